//! The sheets that cover the whole run.

use rust_xlsxwriter::Worksheet;

use super::formats::{self, COUNT, SHARE};
use super::layout::{Page, ReportCell};
use super::{Contents, Pages, ReportColumn, XlsxResult};
use crate::sweep::statistics::Statistics;

const WARNINGS: &str = "Warnings";
/// The most rows of a list of warnings, or of groups.
const LONGEST: usize = 100_000;

fn headings(first: &[&str], contents: &Contents) -> Vec<String> {
    let percents = contents.statistics.first().map_or(&[][..], Statistics::listed_percentiles);
    let named = first.iter().chain(&["Mean", "Standard error", "Lowest"]).map(|&name| name.to_owned());
    named
        .chain(percents.iter().map(|percent| format!("{percent}%")))
        .chain(["Highest", "Errors"].map(String::from))
        .collect()
}

/// One output's cells under the [`headings`] from "Mean" on. An output that is a condition has its chance in
/// place of a mean.
fn figures(output: &Statistics, code: &str) -> Vec<ReportCell> {
    let (mean, own) = output.chance().map_or((output.mean(), code), |chance| (Some(chance), SHARE));
    let error = ReportCell::number(
        output.standard_error(),
        &formats::with_digits(2, output.standard_error().unwrap_or(0.0), own),
    );
    let ranks = output.listed_percentiles().iter().map(|percent| output.percentile(percent / 100.0));
    let ranks =
        [output.min()].into_iter().chain(ranks).chain([output.max()]).map(|figure| ReportCell::number(figure, code));
    let errors = ReportCell::number(Some(output.errors().map(|error| error.1 as f64).sum()), COUNT);
    [ReportCell::number(mean, own), error].into_iter().chain(ranks).chain([errors]).collect()
}

fn titled(title: &str, page: &Option<String>) -> ReportCell {
    page.clone().map_or_else(|| ReportCell::Text(title.into()), |page| ReportCell::Link(title.into(), page))
}

pub fn summary(contents: &Contents, pages: &Pages) -> XlsxResult<Worksheet> {
    let mut page = Page::new("Summary", &format!("Scenarios of {}", contents.model), contents.dates)?;
    page.sheet.set_landscape();
    // Whoever is given the report has not seen the run's messages.
    match (contents.report.not_calculated(), contents.report.warnings()) {
        ([], []) => {}
        ([], _) => page.caution(&format!("The run gave warnings: see the sheet {WARNINGS}.")),
        _ => page.caution(&format!(
            "Some formulas could not be calculated, and kept any stored result, so these figures may be wrong: see the sheet {WARNINGS}."
        )),
    }
    if !pages.outputs.is_empty() {
        let row = |(place, name): &(usize, Option<String>)| {
            let (ReportColumn { title, place: cell, format }, output) =
                (&contents.outputs[*place], &contents.statistics[*place]);
            let code = formats::of_values(format, output, contents.dates);
            let title = if output.chance().is_some() {
                format!("Chance that {}", title.trim_start_matches('='))
            } else {
                title.clone()
            };
            [titled(&title, name), ReportCell::Text(cell.clone()), ReportCell::number(output.base_case(), &code)]
                .into_iter()
                .chain(figures(output, &code))
                .collect()
        };
        page.heading("Outputs")?;
        page.table(&headings(&["Output", "Cell", "Base case"], contents), pages.outputs.iter().map(row).collect())?;
    }
    if !contents.series.is_empty() {
        let row = |(series, name): (&super::OutputSeries, _)| {
            vec![titled(&series.title, name), ReportCell::Text(series.place.clone())]
        };
        page.heading("Ranges of outputs")?;
        page.table(&["Output", "Cells"], contents.series.iter().zip(&pages.series).map(row).collect())?;
    }
    if !contents.inputs.is_empty() {
        let row = |((input, rule), base): ((&ReportColumn, &String), &Option<_>)| {
            let base = ReportCell::value(base.as_ref(), &input.format);
            vec![
                ReportCell::Text(input.title.clone()),
                ReportCell::Text(input.place.clone()),
                base,
                ReportCell::Wide(rule.clone()),
            ]
        };
        page.heading("Inputs")?;
        page.table(
            &["Input", "Cell", "Base case", "Varies as"],
            contents.inputs.iter().zip(&contents.rules).zip(contents.base_inputs).map(row).collect(),
        )?;
    }
    page.heading("The run")?;
    page.table(
        &[""; 0],
        contents
            .facts
            .iter()
            .map(|(name, fact)| vec![ReportCell::Text((*name).into()), ReportCell::Wide(fact.clone())])
            .collect(),
    )?;
    if !contents.statistics.iter().all(Statistics::is_exact) {
        page.row += 1;
        page.note("Percentiles, tail means and histograms are estimates, within 0.1% in rank.");
    }
    page.finish()
}

pub fn warnings(contents: &Contents) -> XlsxResult<Option<Worksheet>> {
    let report = contents.report;
    let cells = report.not_calculated().iter().map(|kept| (kept.cells(), format!("Not calculated: {}", kept.reason())));
    let entries = cells.chain(report.warnings().iter().map(|warning| ("The run", warning.clone())));
    let rows: Vec<_> = entries
        .take(LONGEST)
        .map(|(place, message)| vec![ReportCell::Text(place.into()), ReportCell::Wide(message)])
        .collect();
    if rows.is_empty() {
        return Ok(None);
    }
    let mut page = Page::new(WARNINGS, WARNINGS, contents.dates)?;
    page.row += 1;
    page.table(&[""; 0], rows)?;
    page.finish().map(Some)
}

pub fn groups(contents: &Contents) -> XlsxResult<Option<Worksheet>> {
    if contents.by.is_empty() {
        return Ok(None);
    }
    let codes: Vec<String> = contents
        .outputs
        .iter()
        .zip(contents.statistics)
        .map(|(own, all)| formats::of_values(&own.format, all, contents.dates))
        .collect();
    let pairs = contents.groups.iter().flat_map(|group| (0..codes.len()).map(move |place| (group, place)));
    let rows = pairs.take(LONGEST).map(|(group, place)| {
        let (output, column, code) = (&group.statistics()[place], &contents.outputs[place], &codes[place]);
        let key = group.key().iter().map(|value| ReportCell::value(Some(value), "General"));
        let sum = output.sum().filter(|_| output.numbers() > 0);
        let sum = ReportCell::number(sum, &formats::of_distances(code, sum.unwrap_or(0.0)));
        let named = [
            ReportCell::Text(column.title.clone()),
            ReportCell::Text(column.place.clone()),
            ReportCell::number(Some(group.scenarios() as f64), COUNT),
            sum,
        ];
        key.chain(named).chain(figures(output, code)).collect()
    });
    let first: Vec<&str> =
        contents.by.iter().map(String::as_str).chain(["Output", "Cell", "Scenarios", "Sum"]).collect();
    let mut page = Page::new("Groups", &format!("By {}", contents.by.join(" and ")), contents.dates)?;
    page.row += 1;
    page.sheet.set_landscape().set_repeat_rows(2, 2)?.set_freeze_panes(3, 0)?;
    page.table(&headings(&first, contents), rows.collect())?;
    page.finish().map(Some)
}
