//! What the number formats of cells say about their values.

use std::sync::Arc;

use super::files::UNNAMED;
use super::{Reference, Workbook};
use crate::error::{Error, Result};
use crate::files::xlsx::Fault;
use crate::rules::dates::DateSystem;
use crate::rules::number_format::Category;
use crate::workbook::address::{Area, Cell};

impl Workbook {
    /// The day from which its dates count.
    pub fn date_system(&self) -> DateSystem {
        self.engine.book.settings.dates
    }

    /// The category of each cell's number format, in reading order. Only that tells a date from any other number.
    pub fn categories(&self, reference: impl Reference) -> Result<Vec<Category>> {
        let (area, category) = (self.writable(reference)?, self.categoriser(|category| category != Category::Number)?);
        area.cells().map(|cell| category(cell).map(Option::unwrap_or_default)).collect()
    }

    /// Gives a number format of this category to those of the cells that have none, as typing a date into them does.
    pub fn format_as(&mut self, reference: impl Reference, category: Category) -> Result<()> {
        self.format_general_cells(self.writable(reference)?, category);
        Ok(())
    }

    pub(super) fn format_general_cells(&mut self, area: Area, category: Category) {
        let (formats, code) = (self.origin.number_formats(&self.engine.book), category.iso_code());
        // Styles that cannot be read stay as they are.
        let is_general = |cell: &Cell| formats.code(*cell).is_ok_and(|own| own == "General" && own != code);
        let cells: Vec<Cell> = area.cells().filter(is_general).collect();
        let book = &mut self.engine.book;
        let place = book.number_formats.iter().position(|known| known == code).unwrap_or(book.number_formats.len());
        if place == book.number_formats.len() && !cells.is_empty() {
            book.number_formats = book.number_formats.iter().cloned().chain([code.to_owned()]).collect::<Arc<_>>();
        }
        for Cell { sheet, pos } in cells {
            book.sheet_mut(sheet).column_mut(pos.col).formats.set(pos.row, pos.row, Some(place as u32));
        }
    }

    /// A function that gives the category of a cell's number format, if `is_wanted` accepts it.
    pub(super) fn categoriser(
        &self,
        is_wanted: fn(Category) -> bool,
    ) -> Result<impl Fn(Cell) -> Result<Option<Category>>> {
        let book = &self.engine.book;
        let damaged = move |fault: Fault| Error::Format {
            file: book.path.as_ref().map_or(UNNAMED.into(), |path| path.display().to_string()),
            reason: fault.to_string(),
        };
        let category = self.origin.number_formats(book).categories(is_wanted).map_err(damaged)?;
        Ok(move |cell| category(cell).map_err(damaged))
    }
}
