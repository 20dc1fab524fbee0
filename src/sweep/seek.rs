//! Goal seek in every lane at once. Each turn runs the model for the lanes that are still searching.

use rayon::prelude::*;

use super::root::{Next, RootOutcome, RootSearch};
use super::{CompiledModel, Span};
use crate::compile::lower::{Domain, Supply};
use crate::error::Result;
use crate::workbook::address::Cell;
use crate::workbook::value::{ErrorKind, Packed};

/// So many lanes are worth a task of their own.
const TASK: usize = 1 << 12;

/// A goal seek. It runs a model with listed scenarios, whose last input is `changed` and whose last output is `target`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Seek {
    pub target: Cell,
    pub goal: f64,
    pub changed: Cell,
    pub start: f64,
    pub bounds: [f64; 2],
}

impl Seek {
    /// About how often the model runs for each scenario.
    pub const TURNS: u64 = 10;

    pub fn input(&self) -> (Cell, Supply) {
        (self.changed, Supply::Column(Domain::any_number()))
    }

    /// Fills `columns` with the outputs at each lane's root, and says how each search ended. `span` lacks the last input,
    /// and `number` gives each lane's scenario. Where there is no root, the outputs from `first_lost` on are `#N/A`.
    pub fn run(
        &self,
        model: &mut CompiledModel,
        span: Span,
        number: impl Fn(usize) -> u64 + Sync,
        first_lost: usize,
        columns: &mut Vec<Packed>,
    ) -> Result<Vec<RootOutcome>> {
        let start = self.start.clamp(self.bounds[0], self.bounds[1]);
        let mut searches: Vec<RootSearch> =
            (0..span.len).into_par_iter().with_min_len(TASK).map(|_| RootSearch::new(start, self.bounds)).collect();
        let (mut open, mut ends): (Vec<(usize, f64)>, _) =
            ((0..span.len).map(|lane| (lane, start)).collect(), vec![RootOutcome::NoCrossing(start); span.len]);
        let mut given = Vec::new();
        let mut evaluate = |tries: &[(usize, f64)], columns: &mut Vec<Packed>| {
            let lanes = || tries.par_iter().with_min_len(TASK);
            given.clear();
            span.given.chunks(span.len).for_each(|column| given.par_extend(lanes().map(|&(lane, _)| column[lane])));
            given.par_extend(lanes().map(|&(_, x)| Packed::from(x)));
            given.par_extend(lanes().map(|&(lane, _)| Packed::from_bits(number(lane))));
            model.run(Span { first: 0, len: tries.len(), given: &given }, columns)
        };
        while !open.is_empty() {
            evaluate(&open, columns)?;
            let reached = &columns[columns.len() - open.len()..];
            let advance = |(search, value): (&mut RootSearch, &Packed)| search.next(value.number_or_nan() - self.goal);
            let nexts: Vec<Next> = searches.par_iter_mut().with_min_len(TASK).zip(reached).map(advance).collect();
            let mut kept = 0;
            for (place, next) in nexts.into_iter().enumerate() {
                match next {
                    Next::End(end) => ends[open[place].0] = end,
                    Next::Try(x) => {
                        open[kept] = (open[place].0, x);
                        if kept < place {
                            searches.swap(kept, place);
                        }
                        kept += 1;
                    }
                }
            }
            open.truncate(kept);
            searches.truncate(kept);
        }
        let root = |end: &RootOutcome| if let RootOutcome::Root(x) = *end { Some(x) } else { None };
        evaluate(&ends.iter().map(|end| root(end).unwrap_or(start)).enumerate().collect::<Vec<_>>(), columns)?;
        for lane in (0..span.len).filter(|&lane| root(&ends[lane]).is_none()) {
            columns
                .chunks_mut(span.len)
                .skip(first_lost)
                .for_each(|column| column[lane] = ErrorKind::NotAvailable.into());
        }
        Ok(ends)
    }
}
