//! The page of one output.

use rust_xlsxwriter::Worksheet;

use super::charts::ChartData;
use super::formats::{self, COUNT};
use super::layout::{Page, ReportCell};
use super::{Contents, XlsxResult};
use crate::sweep::statistics::{Extreme, Sensitivity, Statistics};

/// So many inputs are shown, those with the most effect.
const INPUTS: usize = 12;

pub fn page(name: &str, contents: &Contents, place: usize, data: &mut ChartData) -> XlsxResult<Worksheet> {
    let (column, output) = (&contents.outputs[place], &contents.statistics[place]);
    let code = formats::of_values(&column.format, output, contents.dates);
    let mut page = Page::new(name, &column.title, contents.dates)?;
    page.sheet.set_print_fit_to_pages(1, 1);
    page.note([&column.place, &contents.model].map(String::as_str).join(" of ").trim_start_matches(" of "));
    page.heading("Figures")?;
    figures(&mut page, output, &code)?;
    page.charts(16, data.distribution(output, &column.format, contents.dates)?);

    let mut inputs: Vec<&Sensitivity> = output.sensitivities().iter().collect();
    let width = |input: &Sensitivity| input.swing().map_or(0.0, |swing| swing.width(output.base_case()));
    inputs.sort_by(|a, b| width(b).total_cmp(&width(a)));
    inputs.truncate(INPUTS);
    let bar = |input: &&Sensitivity| {
        let changes = input.swing()?.outputs().map(|end| Some(end? - output.base_case()?));
        (width(input) > 0.0).then_some((contents.inputs[input.place].title.as_str(), changes))
    };
    let bars: Vec<_> = inputs.iter().filter_map(bar).filter(|_| output.base_case().is_some()).collect();
    if let Some(widest) = inputs.first().filter(|_| !bars.is_empty()) {
        page.charts(7 + bars.len() as u32, vec![data.tornado(&bars, &formats::of_distances(&code, width(widest)))?]);
    }
    if !inputs.is_empty() {
        page.heading("What drives it")?;
        drivers(&mut page, contents, output, &inputs, &code)?;
    }
    page.finish()
}

fn figures(page: &mut Page, output: &Statistics, code: &str) -> XlsxResult {
    let fine = |size: Option<f64>| formats::with_digits(2, size.unwrap_or(0.0), code);
    let (deviation, error) = (output.standard_deviation(), output.standard_error());
    let mut figures = vec![
        ("", ReportCell::Text("Value".into())),
        ("Base case", ReportCell::number(output.base_case(), code)),
        ("Mean", ReportCell::number(output.mean(), code)),
        ("Standard error", ReportCell::number(error, &fine(error))),
        ("Standard deviation", ReportCell::number(deviation, &formats::of_distances(code, deviation.unwrap_or(0.0)))),
        ("Lowest", ReportCell::number(output.min(), code)),
        ("Highest", ReportCell::number(output.max(), code)),
        ("Numbers", ReportCell::number(Some(output.numbers() as f64), COUNT)),
    ];
    let others = [
        ("Text", output.texts()),
        ("TRUE", output.booleans(true)),
        ("FALSE", output.booleans(false)),
        ("Blank", output.blanks()),
        ("Not calculated", output.not_calculated()),
    ];
    let others = others
        .into_iter()
        .chain(output.errors().map(|(error, count)| (error.as_str(), count)))
        .filter(|other| other.1 > 0);
    figures.extend(others.map(|(name, count)| (name, ReportCell::number(Some(count as f64), COUNT))));
    let (headings, row): (Vec<&str>, _) = figures.into_iter().unzip();
    page.table(&headings, vec![row])?;

    page.row += 1;
    let percents = output.listed_percentiles();
    let row = |name: &str, figure: fn(&Statistics, f64) -> Option<f64>, code: &str| {
        [ReportCell::Text(name.into())]
            .into_iter()
            .chain(percents.iter().map(|percent| ReportCell::number(figure(output, percent / 100.0), code)))
            .collect()
    };
    let rows = vec![
        row("Value", Statistics::percentile, code),
        row("Standard error", Statistics::percentile_error, &fine(error)),
        row("Mean below it", Statistics::mean_below, code),
        row("Mean above it", Statistics::mean_above, code),
    ];
    page.table(
        &["Percentile".to_owned()]
            .into_iter()
            .chain(percents.iter().map(|percent| format!("{percent}%")))
            .collect::<Vec<_>>(),
        rows,
    )
}

fn drivers(
    page: &mut Page,
    contents: &Contents,
    output: &Statistics,
    inputs: &[&Sensitivity],
    code: &str,
) -> XlsxResult {
    let row = |input: &&Sensitivity| {
        let (column, swing) = (&contents.inputs[input.place], input.swing());
        let ends = swing.map_or([0.0; 2], |swing| swing.inputs());
        let own = formats::of_span(&column.format, ends, ends.iter().all(|end| end.fract() == 0.0), contents.dates);
        let at = |extreme: Option<&Extreme>| {
            ReportCell::value(extreme.and_then(|extreme| extreme.inputs()[input.place].as_ref()), &own)
        };
        let mut row = vec![ReportCell::Text(column.title.clone())];
        row.extend([0, 1].map(|end| ReportCell::number(swing.map(|swing| swing.inputs()[end]), &own)));
        row.extend([0, 1].map(|end| ReportCell::number(swing.and_then(|swing| swing.outputs()[end]), code)));
        row.push(ReportCell::number(input.rank_correlation(), "0.00"));
        row.extend([0, 1].map(|end| ReportCell::number(input.change_in_mean().map(|means| means[end]), code)));
        row.extend([at(output.lowest()), at(output.highest())]);
        row
    };
    let headings = [
        "Input",
        "Low",
        "High",
        "Output\nat low",
        "Output\nat high",
        "Rank\ncorrelation",
        "Least\nmean",
        "Greatest\nmean",
        "At lowest",
        "At highest",
    ];
    page.table(&headings, inputs.iter().map(row).collect())?;
    page.row += 1;
    page.note("Low and high are the input's 5th and 95th percentiles, with the other inputs at their base case. The least and the greatest mean are those of the output over ten equally filled bins of the input. The last two columns have the input in the scenarios with the lowest and the highest output.");
    Ok(())
}
