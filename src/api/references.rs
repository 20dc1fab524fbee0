//! The cells that a caller's text names.

use super::Workbook;
use crate::address::{Area, Cell, Col, Pos, Rect, Row};
use crate::bind::bind_text;
use crate::error::{Error, Result};
use crate::formula::{self, Expr};
use crate::functions::{Context, Operand, StandIns};
use crate::reference::{Scope, evaluate};

/// " (did you mean X?)", if one of `known` is close to `typed`.
pub(crate) fn suggestion<'a>(typed: &str, known: impl Iterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    let distances = known.map(|name| (strsim::damerau_levenshtein(&typed, &name.to_lowercase()), name));
    let near = distances.min().filter(|(distance, _)| *distance <= typed.chars().count() / 3 + 1);
    near.map_or(String::new(), |(_, name)| format!(" (did you mean `{name}`?)"))
}

impl Workbook {
    pub(crate) fn area(&self, reference: &str) -> Result<Area> {
        let (book, text) = (&self.engine.book, reference.trim());
        let on_sheet = |own: Cell, text: &str| {
            let bound = bind_text(book, &self.engine.bindings.customs, own, text)?;
            let cx = Context::new(self.engine.world(), own.area(), StandIns::None);
            match evaluate(&cx, &Scope::new(&bound.names), &bound.root) {
                Operand::Ref(area) if book.sheet(area.sheet).link.is_none() => Some(area),
                _ => None,
            }
        };
        let mut homes = book.own_sheets().map(|(sheet, _)| Cell { sheet, pos: Pos::default() });
        // A shell eats the quotes of `'My sheet'!A1`, and a name may belong to a later sheet.
        let quoted = text.rsplit_once('!').map(|(sheet, cells)| format!("{}!{cells}", formula::quote_sheet(sheet)));
        homes
            .find_map(|own| on_sheet(own, text).or_else(|| on_sheet(own, quoted.as_deref()?)))
            .ok_or_else(|| self.unknown(text))
    }

    fn unknown(&self, text: &str) -> Error {
        let book = &self.engine.book;
        let names = book
            .names
            .defined()
            .iter()
            .map(|name| name.name.as_str())
            .chain(book.names.tables.iter().map(|table| table.name.as_str()));
        let sheet = text
            .rsplit_once('!')
            .map(|(sheet, _)| sheet.trim_matches('\''))
            .filter(|sheet| book.find_sheet(None, sheet).is_none());
        Error::Invalid(match (sheet, formula::parse(text, Pos::default(), 8).map(|parsed| parsed.expr)) {
            (Some(sheet), _) => format!("there is no sheet `{sheet}`{}", suggestion(sheet, self.sheet_names())),
            (_, Ok(Expr::Name(_, name))) if !names.clone().any(|known| known.eq_ignore_ascii_case(&name)) => {
                format!("there is no name `{name}`{}", suggestion(&name, names))
            }
            _ => format!("`{text}` does not name a cell or a range"),
        })
    }

    pub(crate) fn cell(&self, reference: &str) -> Result<Cell> {
        let area = self.area(reference)?;
        area.rect
            .is_cell()
            .then(|| area.first())
            .ok_or_else(|| Error::Invalid(format!("`{reference}` is more than one cell")))
    }

    /// As [`area`](Self::area), without the blank ends of whole columns and rows. `None` if nothing is left.
    pub(crate) fn used_area(&self, reference: &str) -> Result<Option<Area>> {
        let Area { sheet, rect } = self.area(reference)?;
        if rect.bottom < Row::LAST && rect.right < Col::LAST {
            return Ok(Some(rect.on(sheet)));
        }
        let used = self.engine.book.sheet(sheet).occupied(rect).map(|cell| Rect::cell(cell.0)).reduce(Rect::union);
        let end = |used: Rect| Pos {
            row: if rect.bottom == Row::LAST { used.bottom } else { rect.bottom },
            col: if rect.right == Col::LAST { used.right } else { rect.right },
        };
        Ok(used.map(|used| Rect::between(rect.first(), end(used)).on(sheet)))
    }
}
