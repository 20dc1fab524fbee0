//! Prints a sweep's statistics as tables.

use xlcalc::{Bin, Extreme, Sensitivity, Statistics, SweepOutcome};

use crate::cli::output::{self, DOUBTFUL, HEADING, PLAIN, count, thousands};
use crate::cli::values::{self, rounded};

const PERCENTS: [f64; 5] = [5.0, 25.0, 50.0, 75.0, 95.0];
/// With more outputs than this, each has one line and no histogram.
const DETAILED: usize = 6;
/// So many inputs are shown for one output.
const INPUTS: usize = 8;
/// So many rows of groups are shown.
const GROUP_ROWS: usize = 200;
const BAR_WIDTH: u64 = 40;

/// How to print the figures of one run.
pub struct StatisticsPrinter<'a> {
    /// Empty unless some were asked for.
    pub asked: &'a [f64],
    pub inputs: &'a [&'a str],
    pub by: &'a [String],
}

fn errors(output: &Statistics) -> u64 {
    output.errors().map(|error| error.1).sum()
}

fn shown(figure: Option<f64>, digits: usize) -> String {
    figure.map_or("-".to_owned(), |figure| rounded(figure, digits))
}

/// A narrow spread needs more digits to be seen.
fn digits_for(output: &Statistics) -> usize {
    let size =
        output.percentile(0.5).or(output.mean()).unwrap_or(0.0).abs() / output.standard_deviation().unwrap_or(0.0);
    if size.is_finite() { (size.log10() as usize + 3).clamp(5, 15) } else { 10 }
}

impl StatisticsPrinter<'_> {
    pub fn print(&self, outcome: &SweepOutcome) {
        let outputs = outcome.statistics();
        if outputs.len() <= DETAILED {
            outputs.iter().for_each(|output| self.in_detail(output));
        } else if self.by.is_empty() {
            self.table(&[], outputs.iter().map(|output| (Vec::new(), output)));
        }
        if !self.by.is_empty() {
            let key = |values: &[xlcalc::Value]| values.iter().map(values::shown).collect::<Vec<_>>();
            let rows = outcome
                .groups()
                .iter()
                .flat_map(|group| group.statistics().iter().map(move |output| (key(group.key()), output)));
            self.table(self.by, rows.take(GROUP_ROWS));
            if let left @ 1.. = (outcome.groups().len() * outputs.len()).saturating_sub(GROUP_ROWS) {
                say!("  ... and {} more (--statistics FILE.csv and --json have them all)", thousands(left as u64));
            }
        }
    }

    fn percents(&self) -> &[f64] {
        if self.asked.is_empty() { &PERCENTS } else { self.asked }
    }

    fn titles(&self) -> Vec<String> {
        let percents = self
            .percents()
            .iter()
            .map(|&percent| if percent == 50.0 { "median".into() } else { format!("{percent}%") });
        ["mean", "std dev", "min"].map(String::from).into_iter().chain(percents).chain(["max".into()]).collect()
    }

    /// An output that is a condition has its chance in place of a mean.
    fn figures(&self, output: &Statistics) -> Vec<String> {
        let (digits, ranks) =
            (digits_for(output), self.percents().iter().map(|percent| output.percentile(percent / 100.0)));
        let chance = output.chance().filter(|_| output.mean().is_none());
        let mean = chance.map_or(shown(output.mean(), digits), |chance| format!("{}%", rounded(100.0 * chance, 4)));
        let first = [mean, shown(output.standard_deviation(), 4)];
        first
            .into_iter()
            .chain([output.min()].into_iter().chain(ranks).chain([output.max()]).map(|figure| shown(figure, digits)))
            .collect()
    }

    fn table<'a>(&self, keys: &[String], rows: impl Iterator<Item = (Vec<String>, &'a Statistics)>) {
        let titles = [keys, &["output".into(), "sum".into()], &self.titles(), &["errors".into()]].concat();
        let row = |(key, output): (Vec<String>, &Statistics)| {
            [
                key,
                vec![output.name().to_owned(), shown(output.sum().filter(|_| output.numbers() > 0), 7)],
                self.figures(output),
                vec![thousands(errors(output))],
            ]
            .concat()
        };
        say!();
        let alignment = "<".repeat(keys.len() + 1) + &">".repeat(titles.len());
        output::table(&alignment, &titles.iter().map(String::as_str).collect::<Vec<_>>(), rows.map(row));
    }

    fn in_detail(&self, output: &Statistics) {
        say!();
        match output.label().filter(|label| !label.eq_ignore_ascii_case(output.name())) {
            Some(label) => say!(HEADING, "{} ({label})", output.name()),
            None => say!(HEADING, "{}", output.name()),
        }
        counts(output);
        let (digits, error) = (digits_for(output), output.standard_error());
        if let Some(chance) = output.chance() {
            say!(
                "  TRUE in {}%, with a standard error of {}%",
                rounded(100.0 * chance, 4),
                shown(error.map(|error| 100.0 * error), 2)
            );
        }
        if output.numbers() == 0 {
            return;
        }
        let titles = self.titles();
        output::table(
            &">".repeat(titles.len()),
            &titles.iter().map(String::as_str).collect::<Vec<_>>(),
            [self.figures(output)],
        );
        say!("  sum {}; standard error of the mean {}", shown(output.sum(), 7), shown(error, 2));
        if let [first, .., last] | [first @ last] = self.percents() {
            let (below, above) =
                (shown(output.mean_below(first / 100.0), digits), shown(output.mean_above(last / 100.0), digits));
            say!("  mean below the {first}% point {below}; above the {last}% point {above}");
        }
        histogram(output);
        sensitivities(output, digits);
        for (end, extreme) in [("lowest", output.lowest()), ("highest", output.highest())] {
            extreme.iter().for_each(|extreme| {
                say!("  {end} in scenario {}{}", extreme.scenario(), self.inputs_of(extreme, output))
            });
        }
    }

    /// Those with the most effect come first.
    fn inputs_of(&self, extreme: &Extreme, output: &Statistics) -> String {
        let mut all: Vec<_> = self.inputs.iter().zip(extreme.inputs()).collect();
        if all.len() > INPUTS {
            all.sort_by_cached_key(|input| {
                output.sensitivities().iter().position(|own| own.input() == *input.0).unwrap_or(usize::MAX)
            });
        }
        let named: Vec<String> = all
            .iter()
            .take(INPUTS)
            .map(|(name, value)| format!("{name} {}", values::brief(value.as_ref(), 5)))
            .collect();
        if named.is_empty() { String::new() } else { format!(": {}", named.join(", ")) }
    }
}

fn counts(output: &Statistics) {
    let others = [
        (output.texts(), "text"),
        (output.booleans(true), "TRUE"),
        (output.booleans(false), "FALSE"),
        (output.blanks(), "blank"),
        (output.not_calculated(), "not calculated"),
    ];
    let kinds = output.errors().map(|(error, count)| format!("{} {error}", thousands(count))).collect::<Vec<_>>();
    let kinds = if kinds.is_empty() { String::new() } else { format!(" ({})", kinds.join(", ")) };
    let others = others.iter().filter(|other| other.0 > 0).map(|(count, kind)| format!("{} {kind}", thousands(*count)));
    let style = if errors(output) + output.not_calculated() > 0 { DOUBTFUL } else { PLAIN };
    let numbers = (output.numbers() > 0 || output.chance().is_none()).then(|| count(output.numbers(), "number"));
    let parts: Vec<String> = numbers.into_iter().chain(others).collect();
    say!(style, "  {}, {}{kinds}", parts.join(", "), count(errors(output), "error"));
}

fn histogram(output: &Statistics) {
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
}

fn sensitivities(output: &Statistics, digits: usize) {
    let mut inputs: Vec<&Sensitivity> = output.sensitivities().iter().collect();
    let width = |input: &Sensitivity| input.swing().map_or(0.0, |swing| swing.width(output.base_case()));
    inputs.sort_by(|a, b| width(b).total_cmp(&width(a)));
    let span =
        |ends: [Option<f64>; 2], digits: usize| format!("{} to {}", shown(ends[0], digits), shown(ends[1], digits));
    let row = |input: &Sensitivity| {
        let correlations = [Some(input.correlation()), input.rank_correlation()]
            .map(|rho| rho.map_or("-".into(), |rho| format!("{rho:+.2}")));
        let means = input.change_in_mean().map_or("-".into(), |means| span(means.map(Some), digits));
        let swing = input.swing().map(|swing| [span(swing.inputs().map(Some), 5), span(swing.outputs(), digits)]);
        [input.input().to_owned()]
            .into_iter()
            .chain(correlations)
            .chain([means])
            .chain(swing.into_iter().flatten())
            .collect()
    };
    let titles = ["input", "correlation", "of ranks", "change in the mean", "moved alone from", "gives"];
    let titles = if inputs.iter().any(|input| input.swing().is_some()) { &titles[..] } else { &titles[..4] };
    if !inputs.is_empty() {
        output::table("<>>>>>", titles, inputs.into_iter().take(INPUTS).map(row));
    }
    output.base_case().iter().for_each(|&base| say!("  base case {}", rounded(base, digits)));
}
