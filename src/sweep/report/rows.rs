//! The sheet of the first scenarios.

use rust_xlsxwriter::{Format, FormatAlign, FormatBorder, Worksheet};

use super::{Contents, ReportColumn, XlsxResult, formats};
use crate::sweep::scenarios::{Batch, NOT_CALCULATED};
use crate::workbook::address::Col;
use crate::workbook::value::Value;

pub const SAMPLE_ROWS: usize = 10_000;
const SAMPLE_VALUES: usize = 500_000;
/// So many rows and columns are printed, which is one page.
const PRINTED: (u32, u16) = (40, 9);

/// The first scenarios of a run.
#[derive(Default)]
pub struct FirstRows {
    rows: Vec<(u64, Vec<Option<Value>>)>,
}

impl FirstRows {
    pub fn add(&mut self, batch: &Batch) {
        let most = SAMPLE_ROWS.min(SAMPLE_VALUES / batch.columns().count());
        for row in 0..batch.len.min(most - self.rows.len()) {
            self.rows.push((
                batch.first + row as u64,
                batch.columns().map(|column| batch.texts.unpack(column[row])).collect(),
            ));
        }
    }
}

pub fn page(contents: &Contents) -> XlsxResult<Worksheet> {
    let (mut sheet, rows) = (Worksheet::new(), &contents.sample.rows);
    let heading =
        Format::new().set_bold().set_text_wrap().set_border_bottom(FormatBorder::Thin).set_align(FormatAlign::Right);
    sheet
        .set_name("Scenarios")?
        .set_freeze_panes(1, 1)?
        .set_column_width(0, 12)?
        .write_string_with_format(0, 0, "Scenario", &heading)?;
    let mut titles: Vec<&str> =
        contents.inputs.iter().chain(&contents.outputs).map(|column| column.title.as_str()).collect();
    let owned: Vec<(usize, String)> = contents
        .series
        .iter()
        .flat_map(|series| {
            series
                .outputs
                .clone()
                .zip(&series.periods)
                .map(|(place, period)| (contents.inputs.len() + place, format!("{}, {period}", series.title)))
        })
        .collect();
    owned.iter().for_each(|(place, title)| titles[*place] = title);
    let columns = contents.inputs.iter().chain(&contents.outputs).zip(titles).zip(1..Col::COUNT as u16);
    for (place, ((ReportColumn { format: own, .. }, title), col)) in columns.enumerate() {
        let values = || rows.iter().map(|row| row.1[place].clone().map(Value::shown));
        let numbers = || values().filter_map(|value| value?.as_number());
        let ends = [numbers().reduce(f64::min), numbers().reduce(f64::max)].map(Option::unwrap_or_default);
        let code = formats::of_span(own, ends, numbers().all(|number| number.fract() == 0.0), contents.dates);
        let longest = ends
            .map(|end| formats::shown(&end.into(), &code, contents.dates).chars().count())
            .into_iter()
            .fold(12, usize::max);
        let right = Format::new().set_align(FormatAlign::Right);
        let format = right.clone().set_num_format(code);
        sheet
            .write_string_with_format(0, col, title.chars().take(250).collect::<String>(), &heading)?
            .set_column_width(col, longest as f64 + 4.0)?;
        for (value, row) in values().zip(1..) {
            match value {
                Some(Value::Blank | Value::Lambda(_)) => continue,
                Some(Value::Number(number)) => sheet.write_number_with_format(row, col, number, &format),
                Some(Value::Bool(truth)) => sheet.write_boolean_with_format(row, col, truth, &right),
                Some(Value::Text(text)) => sheet.write_string_with_format(row, col, &*text, &format),
                Some(Value::Error(error)) => sheet.write_string_with_format(row, col, error.as_str(), &format),
                None => sheet.write_string_with_format(row, col, NOT_CALCULATED, &format),
            }?;
        }
    }
    for ((scenario, _), row) in rows.iter().zip(1..) {
        sheet.write_number(row, 0, *scenario as f64)?;
    }
    let last = (contents.inputs.len() + contents.outputs.len()).min(PRINTED.1.into()) as u16;
    sheet
        .set_print_area(0, 0, PRINTED.0.min(rows.len() as u32), last)?
        .set_paper_size(9)
        .set_landscape()
        .set_print_fit_to_pages(1, 1);
    sheet.set_footer("&LThe first scenarios&RPage &P");
    Ok(sheet)
}
