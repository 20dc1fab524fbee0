//! Turns [`Scenarios`] into batches of inputs.

use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::definition::ScenarioColumn;
use super::inputs::ColumnMapping;
use super::source::{InputSource, repeat};
use super::table::{self, DataFile, Headings, OpenedTable, TextFile};
use super::{CHUNK, InputCell, InputLookup, Resolver, Scenarios, correlation, vary};
use crate::compile::lower::{Domain, Supply};
use crate::error::{Error, Result};
use crate::workbook::address::{Area, Cell};
use crate::workbook::value::{Packed, Value, same_but_for_case};

const DEFAULT_COUNT: u64 = 10_000;
/// Fewer draws than this say too little of a distribution to have been meant, unless their count was given.
const FEWEST_DRAWS: u64 = 100;
/// The default count for a run that ends when it is precise enough.
const DEFAULT_LIMIT: u64 = 100_000_000;

/// Scenarios, checked against a workbook and ready to be read.
#[derive(Default)]
pub struct Feed {
    /// The inputs that `file` feeds, then one for each of `sources`.
    pub inputs: Vec<InputCell>,
    /// For each of those, how it varies, in words for the user.
    pub rules: Vec<String>,
    /// For each, whether it is only copied to the results.
    pub are_kept: Vec<bool>,
    /// The ranges that are one input, which is their first cell.
    pub ranges: Vec<Area>,
    pub path: Option<PathBuf>,
    file: Option<Box<TextFile>>,
    /// The rows of the file that were read last, and their values.
    held: (Range<u64>, Vec<Packed>),
    sources: Vec<InputSource>,
    /// The combinations of the lists and grids, which each row of a table gets.
    per_row: u64,
    warnings: Vec<String>,
    first: u64,
    end: u64,
    /// The scenarios that are still to be read.
    left: Range<u64>,
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(message.into()))
}

impl Feed {
    pub fn open(scenarios: &Scenarios, resolver: &dyn Resolver) -> Result<Self> {
        let (first, book) = (scenarios.first, resolver.book());
        let mut feed = Self { path: scenarios.file.clone(), first, end: first, ..Self::default() };
        if let Some(path) = &scenarios.file {
            feed.open_file(path, scenarios, resolver)?;
        }
        let (from_file, columns) = (feed.inputs.len(), feed.add_inputs(scenarios, resolver)?);
        feed.check_ranges(resolver)?;
        for ((name, column), place) in columns.into_iter().zip(from_file..) {
            let pack = |values: &[Value]| values.iter().map(|value| book.texts.pack(value)).collect();
            let (source, rule) = match column {
                ScenarioColumn::Numbers(numbers) => (InputSource::Numbers(numbers.clone()), "a column of values"),
                ScenarioColumn::Values(values) => (InputSource::Values(pack(values)), "a column of values"),
                ScenarioColumn::List(values) if values.is_empty() => {
                    return invalid(format!("the list for `{name}` is empty"));
                }
                ScenarioColumn::List(values) => {
                    (InputSource::List { values: pack(values), run: 1 }, "a list of values")
                }
                ScenarioColumn::Rule(rule) => match vary::parse(rule, resolver, &feed.inputs, place) {
                    Ok(source) => {
                        let doubt = vary::doubt(rule.trim(), &source, &feed.inputs[place]);
                        feed.warnings.extend(doubt.map(|why| format!("check the rule `{rule}` for `{name}`: {why}")));
                        (source, rule.trim())
                    }
                    Err(fix) => return invalid(format!("cannot vary `{name}` by `{rule}`: {fix}")),
                },
            };
            feed.rules.push(rule.to_owned());
            feed.sources.push(source);
        }
        correlation::correlate(&scenarios.correlations, resolver, &feed.inputs, &mut feed.sources)?;
        feed.are_kept = feed.inputs.iter().map(|input| book.sheet(input.cell.sheet).is_scratch).collect();
        feed.end = feed.find_end(scenarios)?;
        Ok(feed)
    }

    /// Finds the cells of the inputs that are not in a file, and gives the columns that feed a cell.
    fn add_inputs<'a>(
        &mut self,
        scenarios: &'a Scenarios,
        resolver: &dyn Resolver,
    ) -> Result<Vec<&'a (String, ScenarioColumn)>> {
        let is_in_table = |column: &ScenarioColumn| {
            scenarios.file.is_none() && matches!(column, ScenarioColumn::Numbers(_) | ScenarioColumn::Values(_))
        };
        let in_table = scenarios.columns.iter().filter(|column| is_in_table(&column.1));
        let headings: Vec<String> = in_table.map(|column| column.0.clone()).collect();
        let mapping =
            scenarios.file.is_none().then(|| ColumnMapping::new(scenarios, resolver, &|_| Ok(headings.clone())));
        let (mapping, mut found) = (mapping.transpose()?, Vec::new());
        if let Some(mapping) = &mapping {
            mapping.check(scenarios, &headings, "the table of scenarios")?;
        }
        for column @ (name, values) in &scenarios.columns {
            let mapping = mapping.as_ref().filter(|_| is_in_table(values));
            let area = match mapping.and_then(|mapping| mapping.area(name)).map_or_else(|| resolver.area(name), Ok) {
                Err(_) if mapping.is_some_and(|mapping| !mapping.mapped.is_empty()) => {
                    self.warnings.push(format!("the column `{name}` names no cell of the workbook, and is left out"));
                    continue;
                }
                area => area?,
            };
            if let Some(other) = self.inputs.iter().find(|other| other.cell == area.first()) {
                return invalid(format!("the inputs `{}` and `{name}` are the same cell", other.name));
            }
            self.inputs.push(resolver.input(name, area.first())?);
            self.ranges.extend((!area.rect.is_cell()).then_some(area));
            found.push(column);
        }
        Ok(found)
    }

    fn open_file(&mut self, path: &Path, scenarios: &Scenarios, resolver: &dyn Resolver) -> Result<()> {
        let (Scenarios { table, decimal_mark, date_order, .. }, book) = (scenarios, resolver.book());
        let file =
            DataFile { path: path.into(), table: table.clone(), decimal_mark: *decimal_mark, date_order: *date_order };
        let open = |find: &dyn Fn(&str) -> Result<InputCell>| {
            table::open(
                &file,
                &InputLookup { find, texts: &book.texts, dates: book.settings.dates, limits: book.limits },
                Headings::Cells,
            )
        };
        let headings = |wanted: &str| {
            if !path.is_file() {
                return invalid("a span of columns can be mapped only from a file that can be read twice");
            }
            let any =
                InputCell { name: wanted.into(), cell: resolver.cell("A1")?, own_value: Packed::BLANK, is_text: true };
            let only = |name: &str| if same_but_for_case(name, wanted) { Ok(any.clone()) } else { invalid("") };
            Ok(open(&only).or_else(|_| invalid(format!("{} has no column `{wanted}`", path.display())))?.0.headings)
        };
        let mapping = ColumnMapping::new(scenarios, resolver, &headings)?;
        let (header, table) = open(&|heading| mapping.find(heading))?;
        mapping.check(scenarios, &header.headings, &path.display().to_string())?;
        self.ranges.extend(mapping.mapped.iter().map(|entry| entry.1).filter(|area| !area.rect.is_cell()));
        self.rules =
            header.inputs.iter().map(|input| format!("the column {} of {}", input.name, path.display())).collect();
        (self.inputs, self.warnings) = (header.inputs, header.warnings);
        match table {
            OpenedTable::Text(file) => self.file = Some(file),
            OpenedTable::Columns(columns) => self.sources.extend(columns.into_iter().map(InputSource::Values)),
        }
        Ok(())
    }

    fn check_ranges(&self, resolver: &dyn Resolver) -> Result<()> {
        const MOST_CELLS: u64 = 1 << 20;
        for (place, &range) in self.ranges.iter().enumerate() {
            let others = self.inputs.iter().map(|input| input.cell.area()).filter(|&own| own != range.first().area());
            let label = resolver.book().label(range);
            if range.rect.cell_count() >= MOST_CELLS {
                return invalid(format!("{label} has too many cells to be one input"));
            } else if others.chain(self.ranges[..place].iter().copied()).any(|other| other.intersect(range).is_some()) {
                return invalid(format!("the input {label} overlaps another"));
            }
        }
        Ok(())
    }

    fn find_end(&mut self, scenarios: &Scenarios) -> Result<u64> {
        let (first, combinations, rows) = (self.first, self.cross_lists()?, self.rows()?);
        self.per_row = combinations.unwrap_or(1);
        if scenarios.margin.is_some() && rows.or(combinations).is_some() {
            return invalid(
                "only a run of random scenarios can end when it is precise enough, not one of rows, lists or grids",
            );
        }
        let asked = scenarios.count.map(|count| first.saturating_add(count));
        let usual = first.saturating_add(if scenarios.margin.is_some() { DEFAULT_LIMIT } else { DEFAULT_COUNT });
        let end = match rows.map(|rows| rows.saturating_mul(self.per_row)) {
            Some(all) => all.min(asked.unwrap_or(all)),
            None => asked.or(combinations).unwrap_or(usual),
        };
        if first > 0 && first >= end && scenarios.count != Some(0) {
            return Err(past_the_end(first));
        } else if let Some(combinations) = combinations.filter(|&all| first == 0 && end < all && rows != Some(0)) {
            self.warnings.push(format!("only the first {end} of {combinations} combinations are run"));
        } else if asked.or(rows).is_none()
            && end < FEWEST_DRAWS
            && self.sources.iter().any(|source| matches!(source, InputSource::Draw(_)))
        {
            self.warnings.push(format!("the lists make only {end} scenarios: give a count for more random draws"));
        }
        Ok(end)
    }

    /// Gives the number of combinations, if there is a list.
    fn cross_lists(&mut self) -> Result<Option<u64>> {
        let mut combinations = None;
        for source in self.sources.iter_mut().rev() {
            if let InputSource::List { values, run } = source {
                *run = combinations.unwrap_or(1);
                combinations = run.checked_mul(values.len() as u64);
                if combinations.is_none() {
                    return invalid("the lists and grids have too many combinations to count: use distributions");
                }
            }
        }
        Ok(combinations)
    }

    /// The most rows that the table can have, if there is one.
    fn rows(&self) -> Result<Option<u64>> {
        let inputs = &self.inputs[self.inputs.len() - self.sources.len()..];
        let mut lengths = inputs.iter().zip(&self.sources).filter_map(|(input, source)| Some((input, source.rows()?)));
        let Some((first, rows)) = lengths.next() else { return Ok(self.file.as_ref().map(|_| u64::MAX)) };
        match lengths.find(|(_, len)| *len != rows) {
            _ if self.file.is_some() => invalid("columns in memory cannot be joined to a CSV file"),
            Some((other, len)) => {
                invalid(format!("`{}` has {rows} values, but `{}` has {len}", first.name, other.name))
            }
            None => Ok(Some(rows as u64)),
        }
    }

    /// How many scenarios there are. For a long CSV file it may count blank lines too, and for a pipe it is unknown.
    pub fn total(&self) -> Option<u64> {
        let end = self
            .file
            .as_ref()
            .map_or(Some(self.end), |file| Some(file.rows()?.saturating_mul(self.per_row).min(self.end)))?;
        Some(end.saturating_sub(self.first))
    }

    /// Each input's cell, and what is known of its values.
    pub fn supplies(&self) -> Vec<(Cell, Supply)> {
        let from_file =
            std::iter::repeat_n(Supply::Column(Domain::any_number()), self.inputs.len() - self.sources.len());
        let supplies = from_file.chain(self.sources.iter().map(InputSource::supply)).zip(&self.are_kept);
        // A new text in a column that nothing reads is no reason to compile again.
        let supplies =
            supplies.map(|(supply, &is_kept)| if is_kept { Supply::Column(Domain::anything()) } else { supply });
        self.inputs.iter().map(|input| input.cell).zip(supplies).collect()
    }

    /// The keys of the random streams from which the inputs draw.
    pub fn places(&self) -> impl Iterator<Item = u64> {
        self.sources
            .iter()
            .filter_map(|source| if let InputSource::Draw(draw) = source { Some(draw.mixture.places()) } else { None })
            .flatten()
    }

    /// What was odd about the scenarios read so far.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().cloned().chain(self.file.as_ref().and_then(|file| file.warning()))
    }

    /// The number of the first scenario.
    pub fn first(&self) -> u64 {
        self.first
    }

    /// Prepares to read these scenarios, counted from the first, as far as there are any.
    pub fn rewind(&mut self, part: &Range<u64>) -> Result<()> {
        let [start, end] = [part.start, part.end].map(|offset| self.first.saturating_add(offset).min(self.end));
        let row = start / self.per_row;
        (self.left, self.held.0) = (start..end.max(start), row..row);
        if let Some(file) = &mut self.file
            && !file.seek(row)?
        {
            if self.first > 0 && part.start == 0 {
                return Err(past_the_end(self.first));
            }
            self.left.end = start;
        }
        Ok(())
    }

    /// Puts the next scenarios in `out`, with a column for each input that is not drawn. Gives their number: at most
    /// `most`, and 0 at the end.
    pub fn read(&mut self, most: usize, out: &mut Vec<Packed>) -> Result<usize> {
        let (first, per_row, from_file) = (self.left.start, self.per_row, self.inputs.len() - self.sources.len());
        let (mut len, (rows, held)) = ((self.left.end - first).min(most as u64) as usize, &mut self.held);
        if let Some(file) = self.file.as_mut().filter(|_| len > 0) {
            if first / per_row == rows.end {
                let count = file.advance((len as u64).div_ceil(per_row) as usize)?;
                *rows = rows.end..rows.end + count as u64;
                held.resize(count * from_file, Packed::ZERO);
                if count > 0 {
                    file.convert(held)?;
                }
            }
            len = rows.end.saturating_mul(per_row).saturating_sub(first).min(len as u64) as usize;
        }
        let sources: Vec<&InputSource> =
            self.sources.iter().filter(|source| !matches!(source, InputSource::Draw(_))).collect();
        out.resize(len * (from_file + sources.len()), Packed::ZERO);
        if len == 0 {
            return Ok(0);
        }
        let (read, made) = out.split_at_mut(from_file * len);
        let columns = held.par_chunks(((rows.end - rows.start) as usize).max(1));
        read.par_chunks_mut(len)
            .zip(columns)
            .for_each(|(out, column)| repeat(column, first - rows.start * per_row, per_row, out));
        made.par_chunks_mut(len).zip(sources).for_each(|(out, source)| {
            let chunks = out.par_chunks_mut(CHUNK).enumerate();
            chunks.for_each(|(chunk, out)| source.fill(first + (chunk * CHUNK) as u64, per_row, out));
        });
        self.left.start += len as u64;
        Ok(len)
    }
}

fn past_the_end(first: u64) -> Error {
    Error::Invalid(format!("there is no scenario {first} to start at: they are numbered from 0, and end before that"))
}
