//! Describes a workbook to someone who did not write it: its `inputs_outputs`, the `effects` of those inputs on
//! one cell, and `oddities` that may be mistakes.

mod effects;
mod filled;
mod inputs_outputs;
mod oddities;

pub use effects::by_effect;
pub use inputs_outputs::ReadCells;
pub use oddities::oddities;
use serde::Serialize;

use crate::workbook::Book;
use crate::workbook::address::Area;
use crate::workbook::value::Value;

/// What [`Workbook::inspect`](crate::Workbook::inspect) found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Inspection {
    pub(crate) inputs: Vec<LabelledCells>,
    pub(crate) outputs: Vec<LabelledCells>,
    pub(crate) oddities: Vec<Oddity>,
    pub(crate) notes: Vec<String>,
}

impl Inspection {
    /// The constants that formulas read, and the cells with a `Risk` distribution, in reading order. For one cell, they
    /// are those that move it, the largest [`effect`](LabelledCells::effect) first.
    pub fn inputs(&self) -> &[LabelledCells] {
        &self.inputs
    }

    /// The results that no formula reads, and the cells with a `RiskOutput`. For one cell, that cell.
    pub fn outputs(&self) -> &[LabelledCells] {
        &self.outputs
    }

    /// What may be a mistake. For one cell, only those on which it depends.
    pub fn oddities(&self) -> &[Oddity] {
        &self.oddities
    }

    /// What else a reader should know, in words for a person.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// An input or an output: one cell, or a range of like ones.
#[derive(Clone, Debug, Serialize)]
pub struct LabelledCells {
    cells: String,
    count: u64,
    label: Option<String>,
    name: Option<String>,
    value: Option<Value>,
    pub(crate) effect: Option<Effect>,
}

impl LabelledCells {
    pub(crate) fn new(book: &Book, area: Area) -> Self {
        let (label, name) = (book.caption(area), book.name_of(area).map(str::to_owned));
        let value = book.texts.unpack(book.get(area.first())).map(Value::shown);
        Self { cells: book.label(area), count: area.rect.cell_count(), label, name, value, effect: None }
    }

    /// Their address, with their sheet.
    pub fn cells(&self) -> &str {
        &self.cells
    }

    /// How many they are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The words that stand beside them.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// Their defined name.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The value of the first cell. `None` if it could not be calculated.
    pub fn value(&self) -> Option<&Value> {
        self.value.as_ref()
    }

    /// What changing them does to the cell that was asked about.
    pub fn effect(&self) -> Option<&Effect> {
        self.effect.as_ref()
    }
}

/// What one cell becomes when an input is lowered, and when it is raised.
#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    change: &'static str,
    down: Option<Value>,
    up: Option<Value>,
    size: f64,
}

impl Effect {
    /// By how much the input was changed: `10%`, `1`, `1 point`, `30 days` or `switched`.
    pub fn change(&self) -> &str {
        self.change
    }

    /// The cell's value when the input was lowered, and when it was raised.
    pub fn values(&self) -> [Option<&Value>; 2] {
        [self.down.as_ref(), self.up.as_ref()]
    }

    /// The distance between the least and the greatest of those and the cell's own value, as far as they are numbers.
    pub fn size(&self) -> f64 {
        self.size
    }
}

/// Something in a workbook that may be a mistake.
#[derive(Clone, Debug, Serialize)]
pub struct Oddity {
    #[serde(skip)]
    pub(crate) area: Area,
    cells: String,
    kind: OddityKind,
    label: Option<String>,
    message: String,
}

/// What is odd about some cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OddityKind {
    /// A number stands in a filled range of formulas.
    Overtyped,
    /// A formula differs from those on both sides of it, which agree.
    UnlikeNeighbours,
    /// A formula reads a range that ends before the row or column does.
    ShortRange,
    /// A number stands among inputs, and no formula reads it.
    UnreadInput,
}

impl Oddity {
    fn new(book: &Book, area: Area, kind: OddityKind, message: String) -> Self {
        Self { area, cells: book.label(area), kind, label: book.caption(area), message }
    }

    /// Their address, with their sheet.
    pub fn cells(&self) -> &str {
        &self.cells
    }

    /// What is odd about them.
    pub fn kind(&self) -> OddityKind {
        self.kind
    }

    /// The words that stand beside them.
    pub fn label(&self) -> Option<&str> {
        self.label.as_deref()
    }

    /// What is odd about them, in words for a person.
    pub fn message(&self) -> &str {
        &self.message
    }
}
