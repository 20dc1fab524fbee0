//! The number formats of a report: the model's own, unless those would hide what is to be shown.

use crate::rules::dates::DateSystem;
use crate::rules::number_format::{Category, Format};
use crate::sweep::statistics::Statistics;
use crate::workbook::value::Value;

pub const COUNT: &str = "#,##0";
pub const SHARE: &str = "0.00%";

/// A value as a cell with this format shows it.
pub fn shown(value: &Value, code: &str, dates: DateSystem) -> String {
    match value {
        Value::Number(number) => {
            let text = Format::parse(code).and_then(|format| format.show_number(*number, dates));
            text.map_or_else(|_| number.to_string(), |text| text.trim().to_owned())
        }
        Value::Text(text) => text.to_string(),
        Value::Bool(truth) => truth.to_string().to_uppercase(),
        Value::Error(error) => error.to_string(),
        _ => String::new(),
    }
}

/// A format that shows `digits` significant digits of `size`, as a percentage if the format `own` is one.
pub fn with_digits(digits: u8, size: f64, own: &str) -> String {
    let (size, sign) = if own.contains('%') { (size * 100.0, "%") } else { (size, "") };
    match if size == 0.0 { 0.0 } else { f64::from(digits - 1) - size.abs().log10().floor() } {
        -11.0..=0.0 => format!("#,##0{sign}"),
        places @ 1.0..=9.0 => format!("#,##0.{}{sign}", "0".repeat(places as usize)),
        _ => "0.000E+00".into(),
    }
}

/// A format in which each of `numbers` looks different from the next. The author's format, `own`, is tried first.
pub fn distinguishing(own: &str, numbers: &[f64], dates: DateSystem) -> String {
    let tells = |code: &String| {
        let show = |number: f64| shown(&number.into(), code, dates);
        numbers.windows(2).all(|pair| pair[0] == pair[1] || show(pair[0]) != show(pair[1]))
    };
    let size = numbers.iter().fold(0.0, |size: f64, number| size.max(number.abs()));
    let is_whole = numbers.iter().all(|number| number.fract() == 0.0) && size < 1e15 && !own.contains('%');
    let authors = (!own.eq_ignore_ascii_case("General") && Category::of(own) != Category::Text).then(|| own.to_owned());
    let others =
        is_whole.then(|| COUNT.to_owned()).into_iter().chain((4..12).map(|digits| with_digits(digits, size, own)));
    authors.into_iter().chain(others).find(tells).unwrap_or_else(|| "General".into())
}

/// A format for numbers between two ends. It shows a tenth of their distance, so that 3.5% does not pass for 4%.
pub fn of_span(own: &str, [low, high]: [f64; 2], are_whole: bool, dates: DateSystem) -> String {
    let steps = if are_whole { 1 } else { 10 };
    let points: Vec<f64> = (0..=steps).map(|step| low + (high - low) * f64::from(step) / f64::from(steps)).collect();
    match distinguishing(own, &points, dates) {
        code if code == COUNT && own != COUNT && !are_whole => with_digits(4, high.abs().max(low.abs()), own),
        code => code,
    }
}

/// The code without the `*` that fills a cell, which in a wide column sets a currency's sign beside the number before.
pub fn without_fill(code: &str) -> String {
    let (mut kept, mut rest, mut is_quoted) = (String::new(), code.chars(), false);
    while let Some(c) = rest.next() {
        is_quoted ^= c == '"';
        match c {
            '*' if !is_quoted => drop(rest.next()),
            '\\' | '_' if !is_quoted => kept.extend([c].into_iter().chain(rest.next())),
            _ => kept.push(c),
        }
    }
    kept
}

/// The format for an output's values.
pub fn of_values(own: &str, output: &Statistics, dates: DateSystem) -> String {
    let ends = [output.percentile(0.05).or(output.min()), output.mean(), output.percentile(0.95).or(output.max())];
    let ends: Vec<f64> = ends.into_iter().flatten().collect();
    // The 5th and the 95th percentile must look different. The mean only decides whether decimals are needed.
    let is_whole = ends.iter().all(|end| end.fract() == 0.0);
    let code = distinguishing(own, &[ends.first(), ends.last()].map(|end| end.copied().unwrap_or(0.0)), dates);
    if code == COUNT && own != COUNT && !is_whole {
        with_digits(4, ends.iter().fold(0.0, |size, end| end.abs().max(size)), own)
    } else {
        code
    }
}

/// The format for a difference between values that have the format `code`. Between dates that is a number of days.
pub fn of_distances(code: &str, size: f64) -> String {
    if Category::of(code) == Category::Number { code.to_owned() } else { with_digits(3, size, "") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_keeps_the_authors_format_only_if_that_is_fine_enough() {
        let cases = [
            ("0%", [0.035, 0.06], false, "#,##0.000%"),
            ("0%", [0.2, 0.6], false, "0%"),
            ("0", [1.0, 3.0], true, "0"),
            ("General", [0.0, 10.0], false, "#,##0.00"),
        ];
        for (own, ends, are_whole, expected) in cases {
            assert_eq!(of_span(own, ends, are_whole, DateSystem::default()), expected);
        }
    }

    #[test]
    fn only_a_fill_is_dropped() {
        assert_eq!(without_fill(r#"_-£* #,##0_*;"*x"\*0*-"#), r#"_-£#,##0_*;"*x"\*0"#);
    }
}
