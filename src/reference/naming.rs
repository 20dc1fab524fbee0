//! The cells that a caller's text names.

use super::{Scope, evaluate};
use crate::address::{Area, Cell, Pos};
use crate::bind::bind_text;
use crate::error::{Error, Result, suggestion};
use crate::formula::{self, Expr};
use crate::functions::{Context, Operand, StandIns, World};
use crate::workbook::Book;

/// Reads `reference` as a formula would, on the first sheet that can make sense of it.
pub fn named_area(world: World, reference: &str) -> Result<Area> {
    let (book, text) = (world.book, reference.trim());
    let on_sheet = |own: Cell, text: &str| {
        let bound = bind_text(book, world.customs, own, text)?;
        let cx = Context::new(world, own.area(), StandIns::None);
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
        .ok_or_else(|| unknown(book, text))
}

fn unknown(book: &Book, text: &str) -> Error {
    let sheets = book.own_sheets().map(|(_, sheet)| sheet.name.as_str());
    let tables = book.names.tables.iter().map(|table| table.name.as_str());
    let names = book.names.defined().iter().map(|name| name.name.as_str()).chain(tables);
    let sheet = text
        .rsplit_once('!')
        .map(|(sheet, _)| sheet.trim_matches('\''))
        .filter(|sheet| book.find_sheet(None, sheet).is_none());
    Error::Invalid(match (sheet, formula::parse(text, Pos::default(), 8).map(|parsed| parsed.expr)) {
        (Some(sheet), _) => format!("there is no sheet `{sheet}`{}", suggestion(sheet, sheets)),
        (_, Ok(Expr::Name(_, name))) if !names.clone().any(|known| known.eq_ignore_ascii_case(&name)) => {
            format!("there is no name `{name}`{}", suggestion(&name, names))
        }
        _ => format!("`{text}` does not name a cell or a range"),
    })
}
