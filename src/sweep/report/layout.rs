//! Writes a page from the top down, and makes its columns as wide as their contents.

use rust_xlsxwriter::{Chart, Format, FormatAlign, FormatBorder, Url, Worksheet};

use super::XlsxResult;
use super::formats::shown;
use crate::rules::dates::DateSystem;
use crate::workbook::value::Value;

pub const BLUE: u32 = 0x2F_5D_8C;
const RED: u32 = 0xC0_00_00;
const GREY: u32 = 0x59_59_59;
const A4: u8 = 9;
/// In characters. A longer text is wrapped.
const WIDEST: usize = 42;
const NARROWEST: usize = 9;
/// A page is at least this wide, so that its charts and its long lines have room.
const PAGE_WIDTH: usize = 120;
/// In pixels: a character, a column's margins, and a row.
const PIXELS: [usize; 3] = [7, 5, 20];
/// A cell holds 32,767 units of UTF-16.
const LONGEST_TEXT: usize = 16_000;

pub enum ReportCell {
    Empty,
    Text(String),
    /// With the code of its format.
    Number(f64, String),
    /// A text that leads to the sheet of this name.
    Link(String, String),
    /// A text that takes the rest of its row.
    Wide(String),
}

impl ReportCell {
    pub fn number(number: Option<f64>, code: &str) -> Self {
        number.map_or(Self::Empty, |number| Self::Number(number, code.to_owned()))
    }

    pub fn value(value: Option<&Value>, code: &str) -> Self {
        match value {
            Some(Value::Number(number)) => Self::Number(*number, code.to_owned()),
            Some(other) => Self::Text(shown(other, code, DateSystem::default())),
            None => Self::Empty,
        }
    }
}

pub struct Page {
    pub sheet: Worksheet,
    pub row: u32,
    dates: DateSystem,
    widths: Vec<usize>,
    /// What is placed once the widths are known: wide texts by their row and column, and charts side by side.
    wide: Vec<(u32, u16, String, Format)>,
    charts: Vec<(u32, u32, Vec<Chart>)>,
}

fn cut(text: &str) -> String {
    text.chars().take(LONGEST_TEXT).collect()
}

fn plain() -> Format {
    Format::new().set_align(FormatAlign::Top)
}

impl Page {
    pub fn new(name: &str, title: &str, dates: DateSystem) -> XlsxResult<Self> {
        let mut sheet = Worksheet::new();
        sheet.set_name(name)?.set_screen_gridlines(false).set_paper_size(A4).set_print_fit_to_pages(1, 0);
        sheet.set_footer("&L&A&RPage &P").set_margins(0.5, 0.5, 0.6, 0.7, 0.3, 0.3);
        sheet.write_string_with_format(
            0,
            0,
            cut(title),
            &Format::new().set_bold().set_font_size(16).set_font_color(BLUE),
        )?;
        Ok(Self { sheet, row: 1, dates, widths: Vec::new(), wide: Vec::new(), charts: Vec::new() })
    }

    pub fn note(&mut self, text: &str) {
        self.line(text, plain().set_font_color(GREY));
    }

    pub fn caution(&mut self, text: &str) {
        self.line(text, plain().set_bold().set_font_color(RED));
    }

    fn line(&mut self, text: &str, format: Format) {
        self.wide.push((self.row, 0, cut(text), format));
        self.row += 1;
    }

    /// Leaves a blank row, and starts a part.
    pub fn heading(&mut self, text: &str) -> XlsxResult {
        self.sheet.write_string_with_format(
            self.row + 1,
            0,
            text,
            &Format::new().set_bold().set_font_size(12).set_font_color(BLUE),
        )?;
        self.row += 2;
        Ok(())
    }

    /// Each heading is aligned as the first entry under it that is not empty.
    pub fn table(&mut self, headings: &[impl AsRef<str>], rows: Vec<Vec<ReportCell>>) -> XlsxResult {
        for (heading, col) in headings.iter().map(AsRef::as_ref).zip(0_u16..) {
            let first = rows
                .iter()
                .filter_map(|row| row.get(usize::from(col)))
                .find(|entry| !matches!(entry, ReportCell::Empty));
            let side = if matches!(first, None | Some(ReportCell::Number(..))) {
                FormatAlign::Right
            } else {
                FormatAlign::Left
            };
            let format = Format::new().set_bold().set_text_wrap().set_border_bottom(FormatBorder::Thin).set_align(side);
            let format = if side == FormatAlign::Left && col > 0 { format.set_indent(1) } else { format };
            self.sheet.write_string_with_format(self.row, col, cut(heading), &format)?;
            self.widen(col, heading.split_whitespace().map(|word| word.chars().count()).max().unwrap_or(0));
        }
        self.row += u32::from(!headings.is_empty());
        rows.into_iter().try_for_each(|row| self.add_row(row))
    }

    fn add_row(&mut self, entries: Vec<ReportCell>) -> XlsxResult {
        for (entry, col) in entries.into_iter().zip(0_u16..) {
            let text_format = || plain().set_text_wrap().set_align(FormatAlign::Left).set_indent(u8::from(col > 0));
            let width = match entry {
                ReportCell::Empty => 0,
                ReportCell::Number(number, code) => {
                    self.sheet.write_number_with_format(self.row, col, number, &plain().set_num_format(&code))?;
                    shown(&number.into(), &code, self.dates).chars().count() + 1
                }
                ReportCell::Text(text) => {
                    self.sheet.write_string_with_format(self.row, col, cut(&text), &text_format())?;
                    text.chars().count() + 1
                }
                ReportCell::Link(text, sheet) => {
                    let url =
                        Url::new(format!("internal:'{sheet}'!A1")).set_text(text.chars().take(250).collect::<String>());
                    self.sheet.write_url_with_format(
                        self.row,
                        col,
                        url,
                        &text_format().set_font_color(BLUE).set_underline(rust_xlsxwriter::FormatUnderline::Single),
                    )?;
                    text.chars().count()
                }
                ReportCell::Wide(text) => {
                    self.wide.push((self.row, col, cut(&text), text_format()));
                    0
                }
            };
            self.widen(col, width);
        }
        self.row += 1;
        Ok(())
    }

    fn widen(&mut self, col: u16, characters: usize) {
        let col = usize::from(col);
        self.widths.resize(self.widths.len().max(col + 1), NARROWEST);
        self.widths[col] = self.widths[col].max(characters.min(WIDEST) + 2);
    }

    /// Puts charts side by side, so many rows high.
    pub fn charts(&mut self, rows: u32, charts: Vec<Chart>) {
        self.charts.push((self.row + 1, rows, charts));
        self.row += rows + 1;
    }

    pub fn finish(mut self) -> XlsxResult<Worksheet> {
        // A wide text needs two columns to be merged.
        self.widen(self.wide.iter().map(|wide| wide.1 + 1).max().unwrap_or(0), 0);
        let spare = PAGE_WIDTH.saturating_sub(self.widths.iter().sum()).div_ceil(self.widths.len());
        self.widths.iter_mut().for_each(|width| *width += spare);
        for (&width, col) in self.widths.iter().zip(0..) {
            self.sheet.set_column_width(col, width as f64)?;
        }
        // Spreadsheets do not fit the height of a row to a merged cell's text, so it is set here.
        for (row, col, text, format) in self.wide {
            let room = self.widths[usize::from(col)..].iter().sum::<usize>() * 19 / 20;
            self.sheet.merge_range(row, col, row, self.widths.len() as u16 - 1, &text, &format.set_text_wrap())?;
            if text.chars().count() > room {
                self.sheet.set_row_height(row, (15.0 * text.chars().count().div_ceil(room) as f64).min(409.0))?;
            }
        }
        let [character, margins, row_height] = PIXELS.map(|pixels| pixels as u32);
        let across: u32 = self.widths.iter().map(|&width| width as u32 * character + margins).sum();
        for (row, rows, charts) in self.charts {
            let width = (across - 2 * margins) / charts.len() as u32;
            for (mut chart, place) in charts.into_iter().zip(0..) {
                chart.set_width(width - margins).set_height(rows * row_height);
                self.sheet.insert_chart_with_offset(row, 0, &chart, place * width, 0)?;
            }
        }
        Ok(self.sheet)
    }
}
