//! Pivot tables as Excel last laid them out. Their cells are constants, and nothing here refreshes them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use approx::relative_eq;
use foldhash::HashMap;

use super::Book;
use super::address::{Area, Pos, Rect, Row};
use super::value::{Packed, TextId, Unpacked, fold_case};
use crate::rules::digits::round15;

pub struct PivotTable {
    pub name: String,
    /// With the filters above it.
    pub area: Area,
    /// The error is why its values cannot be found, in words for the user.
    pub layout: Result<PivotLayout, String>,
    pub source: Option<Arc<PivotSource>>,
    /// Whether any formula has asked for one of its values.
    pub is_read: AtomicBool,
}

/// The cells from which some pivot tables were made.
pub struct PivotSource {
    /// A range or a name, as a formula would spell it.
    pub reference: String,
    /// A table's name leaves out the headings, and any other reference starts with them.
    pub has_headings: bool,
    /// What each column held under its heading. A formula that had no result is pending.
    pub columns: Vec<Vec<Packed>>,
}

impl PivotSource {
    /// The part of `area`, which the reference names, that holds records. `None` if none does.
    pub fn records_in(&self, book: &Book, Area { sheet, rect }: Area) -> Option<Area> {
        let top = Row(rect.top.0 + u32::from(self.has_headings));
        let rect = (top <= rect.bottom).then_some(Rect { top, ..rect })?;
        Some(book.sheet(sheet).clip(rect)?.on(sheet))
    }

    /// Whether `area`, which the reference now names, holds anything but what the source held.
    pub fn differs_from(&self, book: &Book, area: Area) -> bool {
        let is_empty = |value: Packed| value == Packed::BLANK || value == TextId::EMPTY.into();
        let Some(Area { sheet, rect }) = self.records_in(book, area) else {
            return !self.columns.iter().flatten().all(|&then| is_empty(then));
        };
        let is_same = |then: Packed, now: Packed| match (then.unpack(), now.unpack()) {
            (Unpacked::Pending, _) => true,
            // A cache rounds times to the second, and has one spelling for texts that differ only in letter case.
            (Unpacked::Number(then), Unpacked::Number(now)) => relative_eq!(then, now, max_relative = 1e-9),
            (Unpacked::Text(then), Unpacked::Text(now)) => then.class() == now.class(),
            _ => then == now || is_empty(then) && is_empty(now),
        };
        let is_kept = |(col, column): (usize, &Vec<Packed>)| {
            column.iter().enumerate().all(|(row, &then)| {
                let is_inside = row < rect.height() && col < rect.width();
                is_same(then, if is_inside { book.sheet(sheet).get(rect.at(row, col)) } else { Packed::BLANK })
            })
        };
        let is_added = |(pos, now): (Pos, Packed)| {
            let recorded = self.columns.get(pos.col.index() - rect.left.index()).map_or(0, Vec::len);
            pos.row.index() - rect.top.index() >= recorded && !is_empty(now)
        };
        !self.columns.iter().enumerate().all(is_kept) || book.sheet(sheet).occupied(rect).any(is_added)
    }
}

pub struct PivotLayout {
    /// The cell where the first row and the first column of values meet.
    pub first_value: Pos,
    pub fields: Vec<PivotField>,
    /// The caption of each summarised field, such as "Sum of Cost", and its place in `fields`.
    pub data_fields: Vec<(String, usize)>,
    pub rows: Axis,
    pub columns: Axis,
    /// The place in `fields` of each filter that lets only one item through, and that item.
    pub filters: Vec<(usize, u32)>,
}

/// A column of the source, or a grouping of one.
pub struct PivotField {
    /// Its caption, and its name in the source.
    pub names: [String; 2],
    /// The number of each item, by each way to name it.
    pub items: HashMap<ItemKey, u32>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ItemKey {
    Number(u64),
    Text(String),
}

impl ItemKey {
    pub fn number(number: f64) -> Self {
        Self::Number(round15(number).to_bits())
    }

    pub fn text(text: &str) -> Self {
        Self::Text(fold_case(text).into_owned())
    }
}

/// The rows or the columns of values.
pub struct Axis {
    /// Places in [`PivotLayout::fields`], from the outermost in.
    fields: Vec<usize>,
    lines: Vec<PivotLine>,
    /// The places in `lines`, by how many items a line has and by the last of them.
    by_last_item: HashMap<(usize, Option<u32>), Vec<usize>>,
}

/// One row or column of values.
pub struct PivotLine {
    /// How far it is from the first.
    pub offset: usize,
    /// Its item of each field from the outermost in. A subtotal lacks the inner ones, and a grand total has none.
    pub items: Vec<u32>,
    /// Its place in [`PivotLayout::data_fields`], if those lie along this axis.
    pub data_field: Option<usize>,
    /// It is a line of its own for a total, and not one that an item heads.
    pub is_total: bool,
}

impl Axis {
    pub fn new(fields: Vec<usize>, lines: Vec<PivotLine>) -> Self {
        let mut by_last_item = HashMap::<_, Vec<usize>>::default();
        for (place, line) in lines.iter().enumerate() {
            by_last_item.entry((line.items.len(), line.items.last().copied())).or_default().push(place);
        }
        Self { fields, lines, by_last_item }
    }

    pub fn has_field(&self, field: usize) -> bool {
        self.fields.contains(&field)
    }

    /// The one line that shows a data field for these items, each of which comes after the place of its field. Fields
    /// of the other axis are ignored. An outer field may be left out if that leaves no doubt.
    pub fn find(&self, data_field: usize, wanted: &[(usize, u32)]) -> Option<&PivotLine> {
        let level = |field: usize| self.fields.iter().position(|&known| known == field);
        let wanted: Vec<(usize, u32)> =
            wanted.iter().filter_map(|&(field, item)| Some((level(field)?, item))).collect();
        let key = wanted.iter().max().map_or((0, None), |&(level, item)| (level + 1, Some(item)));
        let fits = |line: &&PivotLine| {
            line.data_field.is_none_or(|own| own == data_field)
                && wanted.iter().all(|&(level, item)| line.items[level] == item)
        };
        let lines = self.by_last_item.get(&key)?.iter().map(|&place| &self.lines[place]).filter(fits);
        // Where a total has a line of its own, the line that its item heads is empty.
        let has_total = lines.clone().any(|line| line.is_total);
        let mut lines = lines.filter(|line| line.is_total == has_total);
        lines.next().filter(|_| lines.next().is_none())
    }

    /// Whether `line` only heads the lines of inner fields, so that it has values only if it doubles as their subtotal.
    pub fn is_heading(&self, line: &PivotLine) -> bool {
        !line.is_total && line.items.len() < self.fields.len()
    }
}
