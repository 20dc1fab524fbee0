//! Results as a workbook for people: a summary, a page of charts for each output or range of them, and the first rows.

mod charts;
mod formats;
mod layout;
mod output;
mod rows;
mod series;
mod summary;

use std::io::{self, Write};
use std::ops::Range;

pub use formats::{shown, without_fill};
pub use rows::{FirstRows, SAMPLE_ROWS};
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Workbook, XlsxError};

use self::charts::ChartData;
use super::statistics::{GroupStatistics, Statistics};
use crate::recalc::Report;
use crate::rules::dates::DateSystem;
use crate::workbook::value::Value;

/// The most pages for outputs. Later outputs have only their line of the summary.
const PAGES: usize = 50;

type XlsxResult<T = ()> = Result<T, XlsxError>;

/// An input or an output, as the model's author knows it.
pub struct ReportColumn {
    pub title: String,
    /// Empty if it is in no cell.
    pub place: String,
    /// The code of its number format.
    pub format: String,
}

/// The outputs of one row or column of a range, such as a cash flow by month.
pub struct OutputSeries {
    pub title: String,
    pub place: String,
    pub outputs: Range<usize>,
    pub periods: Vec<String>,
}

pub struct Contents<'a> {
    pub model: String,
    pub facts: Vec<(&'static str, String)>,
    pub inputs: Vec<ReportColumn>,
    /// How each input varies, and its value in the base case.
    pub rules: Vec<String>,
    pub base_inputs: &'a [Option<Value>],
    pub outputs: Vec<ReportColumn>,
    pub series: Vec<OutputSeries>,
    pub statistics: &'a [Statistics],
    pub by: &'a [String],
    pub groups: &'a [GroupStatistics],
    pub report: &'a Report,
    pub sample: FirstRows,
    pub dates: DateSystem,
}

/// The names of the sheets of the outputs that are in no series, and of the series. Some have none.
struct Pages {
    outputs: Vec<(usize, Option<String>)>,
    series: Vec<Option<String>>,
}

impl Pages {
    fn of(contents: &Contents) -> Self {
        let mut numbers = 1..=PAGES;
        // The leading number keeps sheet names distinct when titles are cut short or lose characters.
        let mut name = |title: &str| {
            let kept =
                title.chars().map(|c| if c.is_alphanumeric() && c.len_utf16() == 1 || c == '_' { c } else { ' ' });
            let words = kept.take(26).collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
            numbers.next().map(|number| format!("{number} {words}").trim_end().to_owned())
        };
        let single = (0..contents.outputs.len())
            .filter(|place| !contents.series.iter().any(|series| series.outputs.contains(place)));
        let page = |place: usize| {
            (place, (contents.statistics[place].numbers() > 0).then(|| name(&contents.outputs[place].title)).flatten())
        };
        let outputs = single.map(page).collect();
        Self { outputs, series: contents.series.iter().map(|series| name(&series.title)).collect() }
    }
}

pub fn write(mut out: impl Write, contents: &Contents) -> io::Result<()> {
    let build = || {
        let (mut book, pages, mut data) = (Workbook::new(), Pages::of(contents), ChartData::new()?);
        // A fixed date makes the same run give the same bytes.
        book.set_properties(&DocProperties::new().set_creation_datetime(&ExcelDateTime::from_ymd(2000, 1, 1)?));
        book.push_worksheet(summary::summary(contents, &pages)?);
        summary::warnings(contents)?.into_iter().for_each(|sheet| book.push_worksheet(sheet));
        for (place, name) in pages.outputs.iter().filter_map(|(place, name)| Some((*place, name.as_ref()?))) {
            book.push_worksheet(output::page(name, contents, place, &mut data)?);
        }
        for (series, name) in
            contents.series.iter().zip(&pages.series).filter_map(|(series, name)| Some((series, name.as_ref()?)))
        {
            book.push_worksheet(series::page(name, contents, series, &mut data)?);
        }
        summary::groups(contents)?.into_iter().for_each(|sheet| book.push_worksheet(sheet));
        book.push_worksheet(rows::page(contents)?);
        book.push_worksheet(data.finish());
        book.save_to_buffer()
    };
    out.write_all(&build().map_err(io::Error::other)?)
}
