//! Reads the references and numbers with which a caller describes scenarios.

use std::cell::OnceCell;
use std::sync::Arc;

use super::Workbook;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::recalc::{Engine, Options};
use crate::rules::number_format::Category;
use crate::sweep::scenarios::{InputCell, Resolver};
use crate::workbook::Book;
use crate::workbook::address::{Area, Cell, SheetId};
use crate::workbook::value::Value;

type TextFormats<'a> = Box<dyn Fn(Cell) -> Result<Option<Category>> + 'a>;

pub(super) struct References<'a> {
    workbook: &'a Workbook,
    options: &'a Options,
    text_formats: TextFormats<'a>,
    /// Made when the result of a formula is first wanted.
    calculated: OnceCell<(Arc<Graph>, Engine)>,
}

impl Workbook {
    pub(super) fn references<'a>(&'a self, options: &'a Options) -> Result<References<'a>> {
        let text_formats = Box::new(self.categoriser(|category| category == Category::Text)?);
        Ok(References { workbook: self, options, text_formats, calculated: OnceCell::new() })
    }

    /// A copy of the engine, calculated with the workbook's own inputs and the static values of any distributions.
    pub(super) fn base_case(&self, options: &Options) -> Result<Engine> {
        let mut engine = self.engine.fork();
        if engine.book.sampler.is_some() {
            engine.set_sampler(None);
        }
        engine.calculate(&options.on_cpu(), None)?;
        Ok(engine)
    }
}

impl Resolver for References<'_> {
    fn book(&self) -> &Book {
        &self.workbook.engine.book
    }

    fn area(&self, reference: &str) -> Result<Area> {
        let area = self.workbook.area(reference)?;
        Ok(if self.workbook.merged_cell(area) == Some(area) { area.first().area() } else { area })
    }

    fn input(&self, name: &str, cell: Cell) -> Result<InputCell> {
        let own_value = self.book().get(cell);
        // A number that was given the Text format afterwards is still a number to the model.
        let is_text = !own_value.is_number() && (self.text_formats)(cell)?.is_some();
        Ok(InputCell { name: name.to_owned(), cell, own_value, is_text })
    }

    fn constant(&self, cell: Cell, inputs: &[InputCell]) -> Result<Value> {
        let book = self.book();
        match book.source(cell) {
            None => Ok(book.texts.unpack(book.get(cell)).unwrap_or_default()),
            Some(_) => self.result(cell, &book.label(cell.area()), inputs),
        }
    }

    fn formula(&self, text: &str, inputs: &[InputCell]) -> Result<Value> {
        let mut copy = self.workbook.clone();
        let area = copy.engine.add_scratch_formula(&format!("={text}"), SheetId(0))?;
        if !area.rect.is_cell() {
            return Err(Error::Invalid(format!("`{text}` gives more than one value")));
        }
        copy.references(self.options)?.result(area.first(), &format!("`{text}`"), inputs)
    }
}

impl References<'_> {
    /// The base case of the formula in `cell`, which errors call `label`.
    fn result(&self, cell: Cell, label: &str, inputs: &[InputCell]) -> Result<Value> {
        let (graph, engine) = match self.calculated.get() {
            Some(known) => known,
            None => self
                .workbook
                .base_case(self.options)
                .map(|mut engine| self.calculated.get_or_init(|| (engine.graph(), engine)))?,
        };
        let read = graph.upstream([cell.area()].into_iter().collect()).unwrap_or_default();
        if let Some(input) = inputs.iter().find(|input| input.cell != cell && read.touches(input.cell.area())) {
            let fix = "to draw from a distribution that varies, give its cell a formula such as =RiskNormal(B1,B2)";
            return Err(Error::Invalid(format!("{label} depends on the input `{}`; {fix}", input.name)));
        }
        let value = self.book().texts.unpack(engine.book.get(cell));
        value.ok_or_else(|| Error::Invalid(format!("{label} could not be calculated")))
    }
}
