//! The cells that scenarios set, and how their names are looked up.

use std::sync::Arc;

use foldhash::HashMap;

use super::Scenarios;
use crate::error::{Error, Result, suggestion};
use crate::limits::Limits;
use crate::rules::dates::DateSystem;
use crate::workbook::Book;
use crate::workbook::address::{Area, Cell, Pos};
use crate::workbook::value::{Packed, Texts, Value, fold_case, same_but_for_case};

/// A cell that scenarios set, or the first of a column that a file fills.
#[derive(Clone, Debug)]
pub struct InputCell {
    /// As it was typed.
    pub name: String,
    pub cell: Cell,
    /// What the workbook has there, which tells what a file's fields should be.
    pub own_value: Packed,
    /// Whether every field stays text, as what is typed into a cell in the Text format does.
    pub is_text: bool,
}

/// What the reader of a file needs to know of the workbook.
pub struct InputLookup<'a> {
    pub find: &'a dyn Fn(&str) -> Result<InputCell>,
    pub texts: &'a Arc<Texts>,
    pub dates: DateSystem,
    /// They hold for a workbook of scenarios too.
    pub limits: Limits,
}

/// Reads the references in a description of scenarios.
pub trait Resolver {
    fn book(&self) -> &Book;
    /// A merged cell counts as its first one.
    fn area(&self, reference: &str) -> Result<Area>;
    fn input(&self, name: &str, cell: Cell) -> Result<InputCell>;
    /// The calculated value of a cell. It is an error if its formula depends on one of `inputs`.
    fn constant(&self, cell: Cell, inputs: &[InputCell]) -> Result<Value>;
    /// The same for a formula without its `=`, which is in no cell.
    fn formula(&self, text: &str, inputs: &[InputCell]) -> Result<Value>;

    fn cell(&self, reference: &str) -> Result<Cell> {
        let area = self.area(reference)?;
        area.rect
            .is_cell()
            .then(|| area.first())
            .ok_or_else(|| Error::Invalid(format!("`{reference}` is more than one cell")))
    }
}

/// What the columns of a table feed, where their headings do not say.
pub struct ColumnMapping<'a> {
    pub mapped: Vec<(String, Area)>,
    /// Each has a cell of the scratch sheet, which nothing reads.
    pub kept: Vec<&'a str>,
    pub resolver: &'a dyn Resolver,
}

impl<'a> ColumnMapping<'a> {
    /// `headings` gives the table's row that has this heading.
    pub fn new(
        scenarios: &'a Scenarios,
        resolver: &'a dyn Resolver,
        headings: &dyn Fn(&str) -> Result<Vec<String>>,
    ) -> Result<Self> {
        let mut mapped = Vec::new();
        for (column, reference) in &scenarios.maps {
            let area = resolver.area(reference)?;
            let Some((first, last)) = column.split_once("..").filter(|_| !area.rect.is_cell()) else {
                mapped.push((column.clone(), area));
                continue;
            };
            let row = headings(first.trim())?;
            let place = |name: &str| row.iter().position(|own| same_but_for_case(own, name.trim()));
            let columns =
                place(first).zip(place(last)).and_then(|(first, last)| row.get(first..=last)).unwrap_or_default();
            if columns.len() as u64 != area.rect.cell_count() {
                let (found, cells) = (columns.len(), area.rect.cell_count());
                return Err(Error::Invalid(format!(
                    "the table has {found} columns `{column}`, but `{reference}` has {cells} cells"
                )));
            }
            mapped.extend(columns.iter().cloned().zip(area.cells().map(Cell::area)));
        }
        let mut columns = HashMap::default();
        for (column, area) in &mapped {
            if columns.insert(fold_case(column), area).is_some_and(|other| other != area) {
                let fix = "map it to one cell or range, and give the other cells a formula that refers to that";
                return Err(Error::Invalid(format!("the column `{column}` is mapped twice: {fix}")));
            }
        }
        drop(columns);
        Ok(Self { mapped, kept: scenarios.kept.iter().chain(&scenarios.by).map(String::as_str).collect(), resolver })
    }

    /// Makes sure that `table`, which has these headings, has each column that is mapped or kept.
    pub fn check(&self, scenarios: &Scenarios, headings: &[String], table: &str) -> Result<()> {
        let is_missing = |name: &&String| !headings.iter().any(|own| same_but_for_case(own, name));
        match self.mapped.iter().map(|entry| &entry.0).chain(&scenarios.kept).find(is_missing) {
            None => Ok(()),
            Some(_) if headings.is_empty() => {
                Err(Error::Invalid("columns can be mapped or kept only from a table of scenarios".into()))
            }
            Some(name) => {
                let near = suggestion(name, headings.iter().map(String::as_str));
                Err(Error::Invalid(format!("{table} has no column `{name}`{near}")))
            }
        }
    }

    /// The cells of a column that is mapped, or only kept. One that is kept and also names a cell still feeds it.
    pub fn area(&self, heading: &str) -> Option<Area> {
        let mapped = self.mapped.iter().find(|entry| same_but_for_case(&entry.0, heading)).map(|entry| entry.1);
        mapped.or_else(|| {
            let place = self.kept.iter().position(|name| same_but_for_case(name, heading))?;
            let (sheet, _) = self.resolver.book().own_sheets().find(|sheet| sheet.1.is_scratch)?;
            self.resolver.cell(heading).is_err().then(|| Cell { sheet, pos: Pos::new(place as u32, 0) }.area())
        })
    }

    /// What a column of a file feeds.
    pub fn find(&self, heading: &str) -> Result<InputCell> {
        match self.area(heading).map_or_else(|| self.resolver.cell(heading), |area| Ok(area.first())) {
            Ok(cell) if self.resolver.book().sheet(cell.sheet).is_scratch => {
                Ok(InputCell { name: heading.to_owned(), cell, own_value: Packed::BLANK, is_text: true })
            }
            Ok(cell) => self.resolver.input(heading, cell),
            // A file whose columns are mapped was not written with the workbook's names in mind, so a near
            // miss is no typo.
            Err(_) if !self.mapped.is_empty() && !heading.contains('!') => Err(Error::Invalid(String::new())),
            Err(error) => Err(error),
        }
    }
}
