//! What a sweep's outputs come to, for a person and for a program.

use serde_json::{Value as Json, json};
use xlcalc::{Bin, Sensitivity, Statistics};

use crate::output::{self, DOUBTFUL, HEADING, PLAIN, count, thousands};

const PERCENTILES: [u8; 9] = [1, 5, 10, 25, 50, 75, 90, 95, 99];
const TITLES: [&str; 9] = ["mean", "std dev", "min", "5%", "25%", "median", "75%", "95%", "max"];
/// With more outputs than this, each has one line and no histogram.
const DETAILED: usize = 6;
const BAR_WIDTH: u64 = 40;

pub fn to_json(output: &Statistics) -> Json {
    let percentile = |&percent: &u8| (percent.to_string(), output.percentile(f64::from(percent) / 100.0));
    let bin = |bin: &Bin| json!({"from": bin.lower(), "to": bin.upper(), "count": bin.count()});
    let input = |to: &Sensitivity| json!({"input": to.input(), "correlation": to.correlation(), "slope": to.slope()});
    json!({
        "name": output.name(),
        "numbers": output.numbers(),
        "errors": errors(output),
        "error_values": output.errors().map(|(error, count)| (error.as_str(), count)).collect::<Json>(),
        "texts": output.texts(),
        "true": output.booleans(true),
        "false": output.booleans(false),
        "blanks": output.blanks(),
        "not_calculated": output.not_calculated(),
        "mean": output.mean(),
        "standard_deviation": output.standard_deviation(),
        "min": output.min(),
        "max": output.max(),
        "percentiles": PERCENTILES.iter().map(percentile).collect::<Json>(),
        "exact": output.is_exact(),
        "histogram": output.histogram(40).iter().map(bin).collect::<Json>(),
        "sensitivity": output.sensitivities().iter().map(input).collect::<Json>(),
    })
}

pub fn print(outputs: &[Statistics]) {
    if outputs.len() <= DETAILED {
        return outputs.iter().for_each(print_in_detail);
    }
    let row = |output: &Statistics| {
        [vec![output.name().to_owned()], figures(output), vec![thousands(errors(output))]].concat()
    };
    say!();
    output::table("<>>>>>>>>>>", &[&["output"], &TITLES[..], &["errors"]].concat(), outputs.iter().map(row));
}

fn errors(output: &Statistics) -> u64 {
    output.errors().map(|error| error.1).sum()
}

fn figures(output: &Statistics) -> Vec<String> {
    let percentiles = [0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0].map(|fraction| output.percentile(fraction));
    // A narrow spread needs more digits to be seen.
    let size = percentiles[3].unwrap_or(0.0).abs() / output.standard_deviation().unwrap_or(0.0);
    let digits = if size.is_finite() { (size.log10() as usize + 3).clamp(5, 15) } else { 10 };
    let shown = |figure: Option<f64>, digits| figure.map_or("-".to_owned(), |figure| rounded(figure, digits));
    let first = [shown(output.mean(), digits), shown(output.standard_deviation(), 4)];
    first.into_iter().chain(percentiles.map(|figure| shown(figure, digits))).collect()
}

/// To `digits` digits, or to the whole number if that has more.
fn rounded(number: f64, digits: usize) -> String {
    let near = format!("{number:.*e}", digits - 1).parse().unwrap_or(number);
    if near != 0.0 && !(1e-6..1e15).contains(&near.abs()) {
        return format!("{near:E}");
    }
    let text = if near.abs() >= 10_f64.powi(digits as i32) { number.round() } else { near }.abs().to_string();
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    format!("{}{}{fraction}", if near < 0.0 { "-" } else { "" }, thousands(whole.parse().unwrap_or(0)))
}

fn print_in_detail(output: &Statistics) {
    say!();
    say!(HEADING, "{}", output.name());
    let others = [
        (output.texts(), "text"),
        (output.booleans(true), "TRUE"),
        (output.booleans(false), "FALSE"),
        (output.blanks(), "blank"),
        (output.not_calculated(), "not calculated"),
    ];
    let kinds = output.errors().map(|(error, count)| format!("{} {error}", thousands(count))).collect::<Vec<_>>();
    let kinds = if kinds.is_empty() { String::new() } else { format!(" ({})", kinds.join(", ")) };
    let others =
        others.iter().filter(|other| other.0 > 0).map(|(count, kind)| format!(", {} {kind}", thousands(*count)));
    let style = if errors(output) + output.not_calculated() > 0 { DOUBTFUL } else { PLAIN };
    let (numbers, errors) = (count(output.numbers(), "number"), count(errors(output), "error"));
    say!(style, "  {numbers}, {errors}{kinds}{}", others.collect::<String>());
    if output.numbers() > 0 {
        output::table(">>>>>>>>>", &TITLES, [figures(output)]);
    }
    let bins = output.histogram(14);
    if bins.len() > 1 {
        let tallest = bins.iter().map(Bin::count).max().unwrap_or(1);
        let row = |bin: &Bin| {
            let share = format!("{:.1}%", bin.count() as f64 / output.numbers() as f64 * 100.0);
            let bar = "█".repeat((bin.count() as f64 / tallest as f64 * BAR_WIDTH as f64).round() as usize);
            vec![rounded(bin.lower(), 15), "to".to_owned(), rounded(bin.upper(), 15), share, bar]
        };
        output::table("><>><", &[], bins.iter().map(row));
    }
    let input = |to: &Sensitivity| format!("{} {:+.2}", to.input(), to.correlation());
    let inputs: Vec<String> = output.sensitivities().iter().take(5).map(input).collect();
    if !inputs.is_empty() {
        say!("  correlation with {}", inputs.join(", "));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_figures_for_reading() {
        let cases = [(0.0, "0"), (-1234567.8, "-1,234,568"), (1234.567, "1,234.6"), (0.0123456, "0.012346")];
        for (number, expected) in cases.into_iter().chain([(1.234567e-9, "1.2346E-9"), (2e20, "2E20")]) {
            assert_eq!(rounded(number, 5), expected);
        }
    }
}
