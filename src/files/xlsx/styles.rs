//! The styles and number formats of cells. Few runs need them, so they are read only when they are first asked for.

use std::ops::RangeInclusive;
use std::sync::OnceLock;

use foldhash::HashMap;

use super::archive::Archive;
use super::read::FormatCodes;
use super::scan::Scanner;
use super::sheet_part::{SheetPart, SheetPiece};
use super::xml::Tag;
use super::{Fault, Package, pipeline};
use crate::rules::number_format::Category;
use crate::workbook::address::{Cell, Col, Pos, Row};
use crate::workbook::{Book, Resize, Runs};

/// The styles that whole columns give to their absent cells, in order. These columns count from 1.
#[derive(Default)]
pub struct ColumnStyles(Vec<(RangeInclusive<u32>, u32)>);

impl ColumnStyles {
    /// From the XML that comes before a sheet's rows.
    pub fn read(head: &[u8]) -> Self {
        let tags = std::iter::successors(Tag::next(head, 0), |tag| Tag::next(head, tag.end));
        let style = |tag: Tag| Some((tag.number("min")?..=tag.number("max")?, tag.number("style")?));
        let mut styles: Vec<(RangeInclusive<u32>, u32)> = tags.filter(|tag| tag.is("col")).filter_map(style).collect();
        styles.sort_by_key(|(columns, _)| *columns.end());
        Self(styles)
    }

    pub fn of(&self, col: Col) -> u32 {
        let place = self.0.partition_point(|(columns, _)| *columns.end() <= col.0);
        self.0.get(place).filter(|(columns, _)| columns.contains(&(col.0 + 1))).map_or(0, |found| found.1)
    }
}

/// The style that a `<row>` gives to its absent cells.
pub fn row_style(row: &Tag) -> Option<u32> {
    row.flag("customFormat").filter(|&is_set| is_set).and_then(|_| row.number("s"))
}

/// The styles of one sheet, as places in the package's `<cellXfs>`.
#[derive(Default)]
pub struct SheetStyles {
    /// Those of the cells that are in the file.
    pub cells: HashMap<Col, Runs<u32>>,
    rows: Runs<u32>,
    columns: ColumnStyles,
}

impl SheetStyles {
    pub fn read(sheet: &SheetPart, archive: &Archive) -> Result<Self, Fault> {
        let scan = |piece: Result<SheetPiece, Fault>| {
            let (piece, mut rows, mut cells) = (piece?, Vec::<(Row, u32)>::new(), Vec::<(Pos, u32)>::new());
            let xml = piece.xml();
            let mut scanner = Scanner::new(&xml, piece.rows.start);
            while let Some((row, tag)) = scanner.next_row()? {
                rows.extend(row_style(&tag).map(|style| (row, style)));
                while let Some(cell) = scanner.next_cell()? {
                    cells.push((cell.pos, cell.style));
                }
            }
            Ok::<_, Fault>((rows, cells))
        };
        let mut styles = Self { columns: ColumnStyles::read(&sheet.envelope.xml), ..Self::default() };
        pipeline::in_order(archive.parts[sheet.part].size, sheet.pieces(archive), scan, |done| {
            for found in done {
                let (rows, cells) = found?;
                rows.into_iter().for_each(|(row, style)| styles.rows.set(row, row, Some(style)));
                for (Pos { row, col }, style) in cells {
                    styles.cells.entry(col).or_default().set(row, row, Some(style));
                }
            }
            Ok::<(), Fault>(())
        })?;
        Ok(styles)
    }

    /// An absent cell shows the style of its row, or else of its column.
    fn of(&self, Pos { row, col }: Pos) -> u32 {
        let own = self.cells.get(&col).and_then(|styles| styles.get(row));
        own.or_else(|| self.rows.get(row)).unwrap_or_else(|| self.columns.of(col))
    }
}

/// The lock is not held while `read` runs, since a thread of the pool takes on other work when it waits.
fn once<T>(slot: &OnceLock<T>, read: impl FnOnce() -> Result<T, Fault>) -> Result<&T, Fault> {
    match slot.get() {
        Some(known) => Ok(known),
        None => read().map(|new| slot.get_or_init(|| new)),
    }
}

impl Package {
    pub(super) fn format_codes(&self) -> Result<&FormatCodes, Fault> {
        once(&self.format_codes, || {
            let link = self.relationships.iter().find(|link| link.kind == "styles");
            match link.and_then(|link| self.archive.find(&link.target)) {
                Some(part) => Ok(FormatCodes::read(&part.root(&self.archive.xml(part)?)?)),
                None => Ok(FormatCodes::default()),
            }
        })
    }

    /// The style that the file gives to `cell`.
    pub(super) fn style(&self, cell: Cell) -> Result<u32, Fault> {
        let Some(Some(sheet)) = self.sheets.get(cell.sheet.index()) else { return Ok(0) };
        Ok(once(&sheet.styles, || SheetStyles::read(sheet, &self.archive))?.of(cell.pos))
    }
}

/// The number formats of a book's cells: those that the book holds itself, or else those of its package.
pub struct NumberFormats<'a> {
    book: &'a Book,
    package: Option<&'a Package>,
    resizes: Vec<Resize<'a>>,
}

impl<'a> NumberFormats<'a> {
    pub fn new(book: &'a Book, package: Option<&'a Package>) -> Self {
        let resizes = package.map(|package| Resize::between(&package.names.tables, &book.names.tables));
        Self { book, package, resizes: resizes.unwrap_or_default() }
    }

    /// The place of the cell's format among the package's codes.
    fn stored(&self, package: &Package, cell: Cell) -> Result<Option<usize>, Fault> {
        Ok(package.format_codes()?.of_style(package.style(Resize::format_cell(&self.resizes, cell))?))
    }

    /// The code of a cell's format.
    pub fn code(&self, cell: Cell) -> Result<&'a str, Fault> {
        let own = self.book.number_format(cell);
        let Some(package) = self.package.filter(|_| self.book.format_place(cell).is_none()) else { return Ok(own) };
        let codes = &package.format_codes()?.codes;
        Ok(self.stored(package, cell)?.map_or(own, |place| &codes[place]))
    }

    /// A function that gives a cell's category if `is_wanted` accepts it. No sheet is read unless it accepts a format.
    pub fn categories(
        self,
        is_wanted: fn(Category) -> bool,
    ) -> Result<impl Fn(Cell) -> Result<Option<Category>, Fault> + 'a, Fault> {
        let sort = |codes: &[String]| -> Vec<Option<Category>> {
            codes.iter().map(|code| Some(Category::of(code)).filter(|&category| is_wanted(category))).collect()
        };
        let own = sort(&self.book.number_formats);
        let stored = self.package.map(Package::format_codes).transpose()?.map_or(Vec::new(), |all| sort(&all.codes));
        let package = self.package.filter(|_| stored.iter().any(Option::is_some));
        Ok(move |cell| {
            Ok(match (self.book.format_place(cell), package) {
                (Some(place), _) => own.get(place).copied().flatten(),
                (None, Some(package)) => self.stored(package, cell)?.and_then(|place| stored[place]),
                (None, None) => None,
            })
        })
    }
}
