//! The cells that a caller's text names.

use super::area_of;
use crate::bind::{bind_text, faults};
use crate::error::{Error, Result, suggestion};
use crate::formula::{self, Expr};
use crate::functions::{Context, Overlay, World};
use crate::workbook::Book;
use crate::workbook::address::{Area, Cell, Pos, SheetId};
use crate::workbook::value::fold_case;

/// Reads `reference` as a formula would, on the first sheet that can make sense of it.
pub fn named_area(world: World, reference: &str) -> Result<Area> {
    let (book, text) = (world.book, reference.trim());
    let on_sheet = |own: Cell, text: &str| {
        let cx = Context::new(world, own.area(), Overlay::None);
        area_of(&cx, bind_text(book, world.customs, own, text)?).filter(|area| book.sheet(area.sheet).link.is_none())
    };
    let mut homes = book.own_sheets().map(|(sheet, _)| Cell { sheet, pos: Pos::default() });
    // A shell eats the quotes of `'My sheet'!A1`, and a name may belong to a later sheet.
    let quoted = text.rsplit_once('!').map(|(sheet, cells)| format!("{}!{cells}", formula::quote_sheet(sheet)));
    homes
        .find_map(|own| on_sheet(own, text).or_else(|| on_sheet(own, quoted.as_deref()?)))
        .ok_or_else(|| unknown(book, text))
}

/// What a caller's text names, where whole tables and sheets are meant too.
pub enum Place {
    /// Its place among the workbook's tables.
    Table(usize),
    Sheet(SheetId),
    Cells(Area),
}

/// A table comes before a sheet of the same name, which `Name!` picks. A sheet comes before a defined name or a cell.
pub fn named_place(world: World, reference: &str) -> Result<Place> {
    let (book, text) = (world.book, reference.trim());
    let bare = text.strip_suffix('!').unwrap_or(text);
    let unquoted = bare.strip_prefix('\'').and_then(|name| name.strip_suffix('\'')).map(|name| name.replace("''", "'"));
    if let Some(index) = book.names.tables.iter().position(|table| fold_case(&table.name) == fold_case(text)) {
        Ok(Place::Table(index))
    } else if let Some(sheet) = book.find_sheet(None, unquoted.as_deref().unwrap_or(bare)) {
        Ok(Place::Sheet(sheet))
    } else {
        named_area(world, text).map(Place::Cells).map_err(|error| {
            let near = suggestion(text, book.own_sheets().map(|(_, sheet)| sheet.name.as_str()));
            if near.is_empty() {
                error
            } else {
                Error::Invalid(format!("there is no sheet, table or name `{text}`{near}"))
            }
        })
    }
}

fn unknown(book: &Book, text: &str) -> Error {
    let own = Cell { sheet: SheetId(0), pos: Pos::default() };
    let sheet = text.rsplit_once('!').and_then(|(sheet, _)| faults::missing_sheet(book, sheet.trim_matches('\'')));
    let expr = formula::parse_expr(text, own.pos, 8).ok();
    let expr = expr.filter(|expr| matches!(expr, Expr::Name(..) | Expr::Table(_)));
    let missing = sheet.or_else(|| faults::missing(book, own, &expr?));
    let why = missing.unwrap_or_else(|| format!("`{text}` does not name a cell or a range"));
    let labels: Vec<String> = book.cells_with_label(text).take(3).map(|cell| book.label(cell.area())).collect();
    Error::Invalid(if !labels.is_empty() {
        format!("give the address of the number, and not its label (see {}); {why}", labels.join(", "))
    } else if text.starts_with('=') {
        format!("{why}: only a sweep's output or a goal can be a formula")
    } else {
        why
    })
}
