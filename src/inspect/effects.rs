//! How far each input moves one cell.

use super::{Effect, LabelledCells};
use crate::compile::lower::Domain;
use crate::error::Result;
use crate::recalc::{Engine, Options};
use crate::rules::number_format::Category;
use crate::sweep::PointModel;
use crate::workbook::address::{Area, Cell};
use crate::workbook::value::{Packed, Value};

/// The most input cells that are tried, since the work grows with the inputs times their cells.
const MOST_CELLS: u64 = 1 << 13;

/// A way to lower and to raise all the cells of one input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Tenth,
    /// For a small whole number, which may be an index or a switch, and for zero.
    One,
    /// For a percentage that is zero.
    Point,
    Month,
    Switch,
}

impl Change {
    fn apply(self, value: Packed, sign: f64) -> Packed {
        match (self, value.as_number()) {
            (Self::Tenth, Some(number)) => (number + sign * number.abs() / 10.0).into(),
            (Self::One, Some(number)) => (number + sign).into(),
            (Self::Point, Some(number)) => (number + sign / 100.0).into(),
            (Self::Month, Some(number)) => (number + sign * 30.0).into(),
            _ if value.is_bool() => (sign > 0.0).into(),
            _ => value,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Tenth => "10%",
            Self::One => "1",
            Self::Point => "1 point",
            Self::Month => "30 days",
            Self::Switch => "switched",
        }
    }

    /// The changes to try, of which the first that gives numbers and moves the cell counts.
    fn suited_to(values: &[Packed], format: &str) -> &'static [Self] {
        let is_small_whole =
            |value: &Packed| value.as_number().is_some_and(|number| number.fract() == 0.0 && number.abs() < 10.0);
        match values {
            _ if values.iter().all(|value| value.is_bool()) => &[Self::Switch],
            _ if Category::of(format) >= Category::Date => &[Self::Month],
            _ if values.iter().all(|&value| value == Packed::ZERO) => {
                if format.contains('%') {
                    &[Self::Point]
                } else {
                    &[Self::One]
                }
            }
            [only] if is_small_whole(only) => &[Self::Tenth, Self::One],
            _ => &[Self::Tenth],
        }
    }
}

/// Those of `inputs` that move `target`, the strongest first, and how many were too large to try. `engine` is calculated.
pub fn by_effect(
    engine: &Engine,
    mut inputs: Vec<Area>,
    target: Cell,
    format: impl Fn(Cell) -> String,
    options: &Options,
) -> Result<(Vec<LabelledCells>, usize)> {
    let (book, all, mut room) = (&engine.book, inputs.len(), MOST_CELLS);
    inputs.sort_by_key(|area| area.rect.cell_count());
    inputs.retain(|area| room.checked_sub(area.rect.cell_count()).inspect(|&left| room = left).is_some());
    let values = |area: Area| book.sheet(area.sheet).values(area.rect);
    let changes = |(place, &area): (usize, &Area)| {
        Change::suited_to(&values(area), &format(area.first())).iter().map(move |&change| (place, change))
    };
    let tries: Vec<(usize, Change)> = inputs.iter().enumerate().flat_map(changes).collect();
    let cells: Vec<(usize, Cell)> =
        inputs.iter().enumerate().flat_map(|(place, area)| area.cells().map(move |cell| (place, cell))).collect();
    let domain = |&(place, cell): &(usize, Cell)| {
        let own =
            &tries[tries.partition_point(|entry| entry.0 < place)..tries.partition_point(|entry| entry.0 <= place)];
        let changed = own.iter().flat_map(|entry| [-1.0, 1.0].map(|sign| entry.1.apply(book.get(cell), sign)));
        (cell, Domain::of(&changed.chain([book.get(cell)]).collect::<Vec<_>>()))
    };
    let own: Vec<Packed> = cells.iter().map(|entry| book.get(entry.1)).collect();
    // Two points for each try, and last the workbook as it is.
    let input = |point: usize, index: usize| match tries.get(point / 2) {
        Some(&(place, change)) if place == cells[index].0 => {
            change.apply(own[index], if point.is_multiple_of(2) { -1.0 } else { 1.0 })
        }
        _ => own[index],
    };
    let results = PointModel::new(engine, &cells.iter().map(domain).collect::<Vec<_>>(), &[target], None, options)?
        .evaluate(2 * tries.len() + 1, input)?;
    let base = results[2 * tries.len()];
    let mut found: Vec<(usize, Change, &[Packed])> =
        tries.iter().zip(results.chunks(2)).map(|(&(place, change), ends)| (place, change, ends)).collect();
    found.retain(|entry| entry.2 != [base; 2]);
    // A change that gives another number tells more than one that gives only an error.
    found.sort_by_key(|entry| (entry.0, entry.2.iter().all(|&end| end.is_error() || end == base)));
    found.dedup_by_key(|entry| entry.0);
    let labelled = |(place, change, ends): (usize, Change, &[Packed])| {
        let numbers = || {
            ends.iter().chain([&base]).filter(|value| value.is_number() || value.is_bool()).map(|value| value.parts().0)
        };
        let size = numbers().reduce(f64::max).unwrap_or(0.0) - numbers().reduce(f64::min).unwrap_or(0.0);
        let [down, up] = [ends[0], ends[1]].map(|end| book.texts.unpack(end).map(Value::shown));
        LabelledCells {
            effect: Some(Effect { change: change.name(), down, up, size }),
            ..LabelledCells::new(book, inputs[place])
        }
    };
    let mut moving: Vec<LabelledCells> = found.into_iter().map(labelled).collect();
    let size = |input: &LabelledCells| input.effect.as_ref().map_or(0.0, Effect::size);
    moving.sort_by(|a, b| size(b).total_cmp(&size(a)));
    Ok((moving, all - inputs.len()))
}
