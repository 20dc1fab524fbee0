//! The words that stand beside cells, and so tell a reader what those are.

use std::sync::Arc;

use super::Book;
use super::address::{Area, Cell, Direction, Pos, Rect, Row};
use super::value::{Packed, Unpacked, rich};

/// So many cells are looked through for a label, beyond the numbers of its own row or column.
const REACH: usize = 6;
const LONGEST: usize = 80;
const LAST_SEARCHED: Row = Row(999);

/// A text that was found by walking left or up.
struct FoundLabel {
    text: Arc<str>,
    /// Whether only blanks and units lie between it and the start.
    is_adjacent: bool,
}

/// `$`, `kg`, `EUR/unit` or `(years)`, as often stands between a label and its number.
fn is_unit(text: &str) -> bool {
    let is_word = text.chars().filter(|c| c.is_alphabetic()).count() > 3;
    !is_word || text.starts_with(['(', '[']) || !text.contains(' ') && text.contains(['/', '%', '$', '€', '£'])
}

impl Book {
    /// What a reader would call these cells: the text to their left or above them, or else their defined name.
    pub fn caption(&self, area: Area) -> Option<String> {
        let [beside, above] =
            [Direction::Across, Direction::Down].map(|direction| self.text_before(area.first(), direction));
        let caption = match (beside, above) {
            (_, Some(above)) if area.rect.width() == 1 && area.rect.height() > 1 => above.text.to_string(),
            (Some(beside), _) if beside.is_adjacent || !area.rect.is_cell() => beside.text.to_string(),
            (None, Some(above)) => above.text.to_string(),
            (Some(beside), Some(above)) => format!("{}, {}", beside.text, above.text),
            (Some(beside), None) => beside.text.to_string(),
            (None, None) => self.name_of(area)?.to_owned(),
        };
        let words = caption.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(words.trim_end_matches([':', '=', ' ']).chars().take(LONGEST).collect())
    }

    /// Whether a text stands on the left of `cell`, with no number between.
    pub fn has_label_beside(&self, cell: Cell) -> bool {
        self.text_before(cell, Direction::Across).is_some_and(|found| found.is_adjacent)
    }

    /// The cells near the top of each sheet that hold this text, in any letter case.
    pub fn cells_with_label(&self, label: &str) -> impl Iterator<Item = Cell> {
        let top = Rect { bottom: LAST_SEARCHED, ..Rect::SHEET };
        self.texts.class_of(label).into_iter().flat_map(move |class| {
            let is_label = move |value: Packed| matches!(value.unpack(), Unpacked::Text(id) if id.class() == class);
            self.own_sheets().flat_map(move |(id, sheet)| {
                sheet.occupied(top).filter(move |cell| is_label(cell.1)).map(move |(pos, _)| Cell { sheet: id, pos })
            })
        })
    }

    /// The label of the row that `cell` is in.
    pub fn caption_beside(&self, cell: Cell) -> Option<Arc<str>> {
        self.text_before(cell, Direction::Across).map(|found| found.text)
    }

    fn text_before(&self, start: Cell, direction: Direction) -> Option<FoundLabel> {
        let (own, sheet) = (Rect::cell(start.pos), self.sheet(start.sheet));
        let (mut unit, mut is_adjacent, mut skipped) = (None, true, 0);
        for place in (0..own.span(direction).0).rev() {
            match sheet.get(own.with_span(direction, place, place).first()).unpack() {
                Unpacked::Text(id) if self.texts.get(id).contains(char::is_alphabetic) => {
                    let found = FoundLabel { text: rich::shown(&self.texts.get(id)).trim().into(), is_adjacent };
                    if direction == Direction::Down || !is_unit(&found.text) {
                        return Some(found);
                    }
                    unit.get_or_insert(found);
                }
                Unpacked::Text(_) | Unpacked::Blank if skipped < REACH => skipped += 1,
                Unpacked::Text(_) | Unpacked::Blank => break,
                _ if unit.is_some() => break,
                _ => is_adjacent = false,
            }
        }
        unit
    }

    /// The defined name of just these cells.
    pub fn name_of(&self, area: Area) -> Option<&str> {
        let names = self.names.defined().iter().enumerate().filter(|(_, name)| name.link.is_none());
        let is_own = |name: &str| !["_xl", "solver_", "Risk", "_AtRisk"].iter().any(|prefix| name.starts_with(prefix));
        let is_it = |index: usize| match self.names.expr(index, &self.limits) {
            Ok(crate::formula::Expr::Ref(prefix, rect)) if rect.at(Pos::default()) == area.rect => {
                prefix.book.is_none()
                    && prefix.sheet.as_ref().and_then(|name| self.find_sheet(None, name)) == Some(area.sheet)
            }
            _ => false,
        };
        names.into_iter().find(|(index, name)| is_own(&name.name) && is_it(*index)).map(|(_, name)| name.name.as_str())
    }

    /// The row above a row of cells, or the column left of a column, that heads them as periods: the farthest that is
    /// full, and whose values are texts or rising numbers.
    pub fn periods_of(&self, area: Area) -> Option<Area> {
        let direction = if area.rect.height() == 1 { Direction::Down } else { Direction::Across };
        let is_heading = |line: &Rect| {
            let values = self.sheet(area.sheet).values(*line);
            let rises = |pair: &[Packed]| pair[0].number_or_nan() < pair[1].number_or_nan();
            values.iter().all(|value| value.is_text()) || values.windows(2).all(rises)
        };
        let lines = (0..area.rect.span(direction).0.min(200)).map(|place| area.rect.with_span(direction, place, place));
        lines.into_iter().find(is_heading).map(|line| line.on(area.sheet))
    }
}
