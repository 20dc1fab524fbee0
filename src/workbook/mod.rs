//! A workbook in memory: values, formulas, names and tables. It knows neither files nor evaluation.

pub mod address;
mod column;
mod columns;
mod edit;
mod families;
mod labels;
mod literals;
mod names;
pub mod pivot;
mod rect_tree;
mod resize;
mod runs;
mod sheet;
pub mod simulation;
mod skipping;
mod used_rows;
pub mod value;

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub use column::SheetColumn;
pub use columns::SheetColumns;
pub use families::FamilyKey;
pub use literals::{Instance, Literals, LiteralsId};
pub use names::{ColumnFormula, DefinedName, Names, Table};
pub use rect_tree::RectTree;
pub use resize::{Holder, Resize};
pub use runs::{Run, Runs};
pub use sheet::{Hidden, Sheet};
pub use skipping::Skipping;
pub use used_rows::{Band, UsedRows};

use crate::error::Error;
use crate::formula::{self, Expr, Parsed, SyntaxError, Template, quote_sheet};
use crate::limits::Limits;
use crate::rules::dates::DateSystem;
use crate::rules::locale::{Conventions, Locale};
use crate::rules::sampling::Sampler;
use crate::workbook::address::{Area, Cell, Pos, Rect, SheetId};
use crate::workbook::pivot::PivotTable;
use crate::workbook::value::rich::RichValue;
use crate::workbook::value::{Packed, Texts, same_but_for_case};

/// Names a distinct formula in [`Book::formulas`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FormulaId(pub u32);

/// Names an entry of [`Book::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

/// What calculates a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    /// A formula of its own.
    Formula(FormulaId),
    /// A formula that gives a whole rectangle at once.
    Block(BlockId),
}

/// What a formula does with a range where one value is expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Takes the cell in its own row or column: implicit intersection.
    Plain,
    /// Works on every cell, as a legacy array formula does.
    Array,
    /// The same, but a result of several values spills. Until it does, a cell needs no [`Block`] of its own.
    Dynamic,
}

/// One distinct formula of a sheet, however many cells hold it. They may differ in the literals that are its parameters.
#[derive(Clone, Debug)]
pub struct Formula {
    pub sheet: SheetId,
    pub mode: Mode,
    pub template: Template,
    pub expr: Result<Expr, Unusable>,
    /// The first cell seen to hold it, which settles the table that `[@Column]` means.
    pub origin: Pos,
}

/// Why a formula is never calculated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unusable {
    Syntax(SyntaxError),
    /// The reason, in words for the user.
    Other(String),
}

impl Formula {
    /// Text that does not parse is still a formula: it is kept, and reported when it is calculated.
    pub fn parse(text: &str, cell: Cell, mode: Mode, limits: &Limits) -> Self {
        Self::new(formula::parse(text, cell.pos, limits.nesting), text, cell, mode)
    }

    fn new(parsed: Result<Parsed, SyntaxError>, text: &str, cell: Cell, mode: Mode) -> Self {
        let (template, expr) = match parsed {
            Ok(parsed) => (parsed.template, Ok(parsed.expr)),
            Err(error) => (Template::literal(text), Err(Unusable::Syntax(error))),
        };
        Self { sheet: cell.sheet, mode, template, expr, origin: cell.pos }
    }
}

/// A rectangle that one formula fills. The formula sits in its first cell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub area: Area,
    pub kind: BlockKind,
}

/// Where a data table takes its inputs and its results from.
#[derive(Clone)]
pub struct TableLayout {
    /// Each input cell, with the cell of the margin that gives its value in each of the table's scenarios.
    pub inputs: Vec<(Cell, Vec<Cell>)>,
    /// The formulas that are read off.
    pub outputs: Vec<Cell>,
    rect: Rect,
    has_row_input: bool,
}

impl TableLayout {
    pub fn scenarios(&self) -> usize {
        self.rect.cell_count() as usize / self.outputs.len()
    }

    /// The scenario and the output that a cell of the table shows.
    pub fn place(&self, pos: Pos) -> (usize, usize) {
        let (row, col) = self.rect.place_of(pos);
        match (self.inputs.len(), self.has_row_input) {
            (2, _) => (row * self.rect.width() + col, 0),
            (_, true) => (col, row),
            (_, false) => (row, col),
        }
    }
}

impl Block {
    /// The error says why a data table cannot be calculated.
    pub fn layout(&self) -> Result<TableLayout, &'static str> {
        let Area { sheet, rect } = self.area;
        let (BlockKind::DataTable { row_input, column_input }, Some([above, beside])) = (self.kind, self.margins())
        else {
            return Err("the data table has no room for its inputs");
        };
        let top = |pos: Pos| Cell { sheet, pos: Pos { row: above.top, ..pos } };
        let left = |pos: Pos| Cell { sheet, pos: Pos { col: beside.left, ..pos } };
        let (first_row, first_column) = (Rect { bottom: rect.top, ..rect }, Rect { right: rect.left, ..rect });
        let (scenarios, outputs): (Rect, Vec<Cell>) = match (row_input, column_input) {
            (Some(_), Some(_)) => (rect, vec![Cell { sheet, pos: above.first() }]),
            (Some(_), None) => (first_row, first_column.positions().map(left).collect()),
            (None, Some(_)) => (first_column, first_row.positions().map(top).collect()),
            (None, None) => return Err("the data table's input cell has been deleted"),
        };
        let sources = [(row_input, &top as &dyn Fn(Pos) -> Cell), (column_input, &left)].into_iter();
        let inputs = sources.filter_map(|(input, source)| {
            Some((Cell { sheet, pos: input? }, scenarios.positions().map(source).collect()))
        });
        Ok(TableLayout { inputs: inputs.collect(), outputs, rect, has_row_input: row_input.is_some() })
    }

    pub fn is_spill(&self) -> bool {
        matches!(self.kind, BlockKind::Spill(_))
    }

    /// The row above a data table, from the corner on, and the column to its left.
    pub fn margins(&self) -> Option<[Rect; 2]> {
        let rect = self.area.rect;
        let corner = Pos::new(rect.top.0.checked_sub(1)?, rect.left.0.checked_sub(1)?);
        Some([
            Rect { top: corner.row, bottom: corner.row, left: corner.col, ..rect },
            Rect { left: corner.col, right: corner.col, ..rect },
        ])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// A legacy array formula of several cells, whose extent is fixed.
    Array(FormulaId),
    /// A dynamic array, whose extent follows its result.
    Spill(FormulaId),
    /// A what-if table. The block is its inside; the row above and the column to the left hold its inputs and
    /// formulas. Values from the top row go into `row_input`, and values from the left column into `column_input`.
    DataTable { row_input: Option<Pos>, column_input: Option<Pos> },
}

/// How the workbook asks to be calculated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub dates: DateSystem,
    pub iteration: Option<Iteration>,
    pub precision_as_displayed: bool,
    /// The author's, if the caller has named it. No file records it.
    pub locale: Option<Locale>,
}

impl Settings {
    #[inline]
    pub fn conventions(&self) -> Conventions {
        Conventions { dates: self.dates, locale: self.locale.unwrap_or_default() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Iteration {
    pub count: u32,
    pub delta: f64,
}

/// Excel's defaults.
impl Default for Iteration {
    fn default() -> Self {
        Self { count: 100, delta: 0.001 }
    }
}

impl Iteration {
    /// With the greatest change that a file gives, unless that makes no sense.
    pub fn with_delta(self, delta: Option<f64>) -> Self {
        Self { delta: delta.filter(|delta| (0.0..f64::INFINITY).contains(delta)).unwrap_or(self.delta), ..self }
    }

    /// The most passes over a cycle, within what Excel allows.
    pub fn passes(self) -> u32 {
        self.count.clamp(1, 32_767)
    }
}

/// A whole workbook. Values can be stored through a shared reference; everything else needs an exclusive one.
#[derive(Clone, Default)]
pub struct Book {
    /// Its own sheets in the order of their tabs, and the cached sheets of linked workbooks.
    pub sheets: Vec<Sheet>,
    pub texts: Arc<Texts>,
    pub names: Arc<Names>,
    pub settings: Settings,
    pub limits: Limits,
    /// Format codes, by the numbers in [`SheetColumn::formats`].
    pub number_formats: Arc<[String]>,
    /// The file that it was read from, for `CELL("filename")`.
    pub path: Option<Arc<std::path::Path>>,
    /// By the places in their [stand-ins](value::rich).
    pub rich_values: Arc<[RichValue]>,
    pub pivot_tables: Arc<[PivotTable]>,
    /// Whether its file may define functions of its own.
    pub may_have_macros: bool,
    /// By the ids in [`SheetColumn::literals`].
    pub literals: Arc<Literals>,
    /// With one, @RISK's distributions are drawn from. Without, they give their static values.
    pub sampler: Option<Arc<Sampler>>,
    /// What @RISK's statistics give, while a simulation's results are being stored.
    pub simulated: Option<Arc<simulation::Simulated>>,
    formulas: Vec<Arc<Formula>>,
    /// Formulas by the hash of what makes them equal.
    distinct: HashMap<u64, FormulaId>,
    families: HashMap<FamilyKey, families::FamilyFormulas>,
    changed_families: HashSet<FamilyKey>,
    /// `None` where a block was removed.
    blocks: Vec<Option<Block>>,
}

impl Book {
    pub fn new(limits: Limits) -> Self {
        Self::with_texts(Arc::new(Texts::with_limit(limits.text_bytes)), limits)
    }

    pub fn with_texts(texts: Arc<Texts>, limits: Limits) -> Self {
        Self { limits, texts, ..Self::default() }
    }

    /// Fails once its texts have passed their limit, since results may then be wrong.
    pub fn check_texts(&self) -> crate::error::Result<()> {
        let file = || self.path.as_ref().map_or("the workbook".into(), |path| path.display().to_string());
        self.texts.check().map_err(|reason| Error::Format { file: file(), reason })
    }

    pub fn add_sheet(&mut self, sheet: Sheet) -> SheetId {
        self.sheets.push(sheet);
        SheetId(self.sheets.len() as u32 - 1)
    }

    #[inline]
    pub fn sheet(&self, id: SheetId) -> &Sheet {
        &self.sheets[id.index()]
    }

    pub fn sheet_mut(&mut self, id: SheetId) -> &mut Sheet {
        &mut self.sheets[id.index()]
    }

    /// The sheets of this workbook itself.
    pub fn own_sheets(&self) -> impl Iterator<Item = (SheetId, &Sheet)> {
        (0..).map(SheetId).zip(&self.sheets).filter(|(_, sheet)| sheet.link.is_none())
    }

    /// How many sheets the user sees.
    pub fn tab_count(&self) -> usize {
        self.own_sheets().filter(|(_, sheet)| !sheet.is_scratch).count()
    }

    /// A sheet of this workbook, or of the one behind the link with this number.
    pub fn find_sheet(&self, link: Option<u32>, name: &str) -> Option<SheetId> {
        let same = |known: &str| same_but_for_case(known, name);
        self.sheets.iter().position(|sheet| sheet.link == link && same(&sheet.name)).map(|index| SheetId(index as u32))
    }

    #[inline]
    pub fn get(&self, cell: Cell) -> Packed {
        self.sheet(cell.sheet).get(cell.pos)
    }

    /// Stores a formula's result. Every formula cell has room for one.
    #[inline]
    pub fn store(&self, cell: Cell, value: Packed) {
        if let Some(column) = self.sheet(cell.sheet).column(cell.pos.col) {
            column.values.store(cell.pos.row, value);
        }
    }

    pub fn source(&self, cell: Cell) -> Option<Source> {
        self.sheet(cell.sheet).column(cell.pos.col)?.sources.get(cell.pos.row)
    }

    /// Every formula cell, as runs down single columns.
    pub fn formula_areas(&self) -> impl Iterator<Item = Area> {
        self.own_sheets().flat_map(|(id, sheet)| {
            sheet.columns_of(Rect::SHEET).flat_map(move |(col, column)| {
                column
                    .sources
                    .all()
                    .iter()
                    .map(move |run| Rect { top: run.top, bottom: run.bottom, left: col, right: col }.on(id))
            })
        })
    }

    pub fn formulas(&self) -> &[Arc<Formula>] {
        &self.formulas
    }

    pub fn formula(&self, id: FormulaId) -> &Formula {
        &self.formulas[id.0 as usize]
    }

    pub fn block(&self, id: BlockId) -> Option<&Block> {
        self.blocks.get(id.0 as usize)?.as_ref()
    }

    /// The block that holds `cell`.
    pub fn block_at(&self, cell: Cell) -> Option<(BlockId, &Block)> {
        let Source::Block(id) = self.source(cell)? else { return None };
        Some((id, self.block(id)?))
    }

    /// The cells that one evaluation fills along with `cell`: its block, or itself alone.
    pub fn filled_with(&self, cell: Cell) -> Area {
        self.block_at(cell).map_or(cell.area(), |(_, block)| block.area)
    }

    /// Where the formula of `cell` takes itself to be. A spill is in its first cell, whatever its extent.
    pub fn anchor(&self, cell: Cell) -> Area {
        match self.block_at(cell) {
            Some((_, block)) if block.is_spill() => block.area.first().area(),
            Some((_, block)) => block.area,
            None => cell.area(),
        }
    }

    pub fn blocks(&self) -> impl Iterator<Item = (BlockId, &Block)> {
        (0..).map(BlockId).zip(&self.blocks).filter_map(|(id, block)| Some((id, block.as_ref()?)))
    }

    /// The formula behind a source. A data table has none.
    pub fn formula_of(&self, source: Source) -> Option<FormulaId> {
        match source {
            Source::Formula(id) => Some(id),
            Source::Block(block) => match self.block(block)?.kind {
                BlockKind::Array(id) | BlockKind::Spill(id) => Some(id),
                BlockKind::DataTable { .. } => None,
            },
        }
    }

    /// The text of the formula that calculates a cell, as it is stored, without the `=`.
    pub fn formula_text(&self, cell: Cell) -> Option<String> {
        let (instance, anchor) = (self.instance(cell)?, self.filled_with(cell).rect.first());
        Some(self.formula(instance.formula).template.text_with(anchor, |index| self.spelling(instance, index)))
    }

    /// The place of a cell's format in [`number_formats`](Self::number_formats). General has none.
    pub fn format_place(&self, cell: Cell) -> Option<usize> {
        Some(self.sheet(cell.sheet).column(cell.pos.col)?.formats.get(cell.pos.row)? as usize)
    }

    /// The code of a cell's number format.
    pub fn number_format(&self, cell: Cell) -> &str {
        self.format_place(cell).and_then(|place| self.number_formats.get(place)).map_or("General", String::as_str)
    }

    /// The name of its file, or what Excel calls a workbook that was never saved.
    pub fn file_name(&self) -> Cow<'_, str> {
        self.path.as_deref().and_then(|path| path.file_name()).map_or("Book1".into(), |name| name.to_string_lossy())
    }

    /// `Data!C7:C9`.
    pub fn label(&self, area: Area) -> String {
        format!("{}!{}", quote_sheet(&self.sheet(area.sheet).name), area.rect)
    }
}
