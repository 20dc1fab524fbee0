//! Random groups that read each other, edited and calculated again on a device that may fail or be cancelled.
//!
//! The sheet has bands of a few lines. A band reads only those before it in a shuffled order, so there is no cycle and
//! the order of steps is not that of the sheet. The formulas have few shapes, since each costs a build.

use super::generate::Dice;
use super::properties::seeds;
use super::run::{first_difference, options, sample};
use crate::backend::opencl::runtime::{Environment, Faults, test_device};
use crate::recalc::{Backend, Cancel, Options};
use crate::workbook::address::Col;
use crate::workbook::value::{ErrorKind, Value};
use crate::{Error, Workbook};

const BANDS: usize = 6;
/// The first line of a band has only values.
const LINES: usize = 5;
const LANES: usize = 100;

struct Layout {
    dice: Dice,
    is_across: bool,
    /// The first line of each band, in the order in which they may read each other.
    bands: Vec<usize>,
    /// Edited alike, and calculated on the device and by the reference back end.
    twins: [Workbook; 2],
    history: Vec<String>,
}

impl Layout {
    fn new(seed: u64, is_across: bool) -> Self {
        let (mut dice, mut bands) = (Dice(seed), Vec::new());
        (0..BANDS).for_each(|band| bands.insert(dice.below(band + 1), band * LINES));
        let mut layout = Self { dice, is_across, bands, twins: [(); 2].map(|()| Workbook::new()), history: Vec::new() };
        (0..BANDS * LINES).filter(|line| line % LINES == 0).for_each(|line| layout.put_values(line, 0, LANES));
        (0..LINES).for_each(|line| layout.put_values(layout.bands[0] + line, 0, LANES));
        (0..12).for_each(|_| layout.put_formulas());
        layout
    }

    /// With `$` as `fixed`, an absolute reference.
    fn name(&self, line: usize, lane: usize, fixed: &str) -> String {
        let (col, row) = if self.is_across { (lane, line) } else { (line, lane) };
        format!("{fixed}{}{fixed}{}", Col(col as u32), row + 1)
    }

    fn enter(&mut self, cells: &str, formula: &str) {
        self.history.push(format!("{cells}: {formula}"));
        self.twins.iter_mut().for_each(|twin| twin.set_formula(cells, formula).unwrap());
    }

    fn put_values(&mut self, line: usize, first: usize, len: usize) {
        self.history.push(format!("{len} values from {}", self.name(line, first, "")));
        for lane in first..first + len {
            // Only the CPU reads a number in a text.
            let value: Value = match self.dice.below(600) {
                0 => "7".into(),
                1 => ErrorKind::Div0.into(),
                2..6 => Value::Blank,
                _ => (self.dice.below(50) as f64).into(),
            };
            let cell = self.name(line, lane, "");
            self.twins.iter_mut().for_each(|twin| twin.set_value(&cell, value.clone()).unwrap());
        }
    }

    fn put_formulas(&mut self) {
        let rank = 1 + self.dice.below(BANDS - 1);
        let lines = self.dice.pick(&[1, 1, 2, 4]);
        let line = self.bands[rank] + 1 + self.dice.below(LINES - lines);
        let (lane, lanes) = self.dice.pick(&[(1, 90), (1, 40), (41, 50), (20, 33), (55, 45)]);
        let [(a, at), (b, near)] = [(); 2].map(|()| {
            let band = self.bands[self.dice.below(rank)];
            (band + self.dice.below(LINES + 1 - lines), self.dice.pick(&[lane, lane, lane + 1, 0, 30]))
        });
        let (x, y, own) = (self.name(a, at, ""), self.name(b, near, ""), self.name(line, lane, ""));
        let (top, bottom) = (self.name(a, 0, "$"), self.name(a, LANES - 1, "$"));
        let formula = match self.dice.below(14) {
            0..3 => format!("={x}+{y}"),
            3 => format!("={x}+{}", self.name(b, near, "$")),
            4 | 5 => format!("={}+{y}", self.name(line - 1, lane, "")),
            6 => format!("={}+{y}", self.name(line, lane - 1, "")),
            7 => format!("=SUM({x}:{})+{y}", self.name(a, at + 5, "")),
            8 => format!("=SUM({top}:{x})+{y}"),
            9 => format!("=SUM({top}:{bottom})+{y}"),
            10 if lines == 1 => format!("=MATCH({y},{top}:{bottom},0)"),
            11 if self.dice.below(3) == 0 => format!("=SUM(OFFSET({x},0,0,1,1))+{y}"),
            12 => {
                let name = format!("total_{}", self.history.len());
                let total = format!("=SUM(Sheet1!{top}:{bottom})");
                self.twins.iter_mut().for_each(|twin| twin.define_name(&name, &total).unwrap());
                format!("={name}+{y}")
            }
            _ => {
                // One anchor to a line, so that no two spills compete.
                let count = format!("IFERROR(MOD(SUM({top}:{bottom}),60),9)+1");
                let size = if self.is_across { format!("1,{count}") } else { count };
                return self.enter(&self.name(line, 0, ""), &format!("=SEQUENCE({size})"));
            }
        };
        self.enter(&format!("{own}:{}", self.name(line + lines - 1, lane + lanes - 1, "")), &formula);
    }

    fn edit(&mut self) {
        let line = self.bands[0] + self.dice.below(LINES);
        let (anywhere, lane) = (self.dice.below(BANDS * LINES), self.dice.below(60));
        match self.dice.below(6) {
            0 | 1 => self.put_formulas(),
            2 => self.put_values(anywhere, lane, 1),
            3 => self.put_values(line, lane, 40),
            _ => (0..LINES).for_each(|line| self.put_values(self.bands[0] + line, 0, LANES)),
        }
    }
}

/// Options that cancel the calculation at a report of its progress.
fn cancelling(options: &Options, reports: usize) -> Options {
    let (cancel, seen) = (Cancel::new(), std::sync::atomic::AtomicUsize::new(0));
    options.clone().cancel(cancel.clone()).on_progress(move |_| {
        if seen.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == reports {
            cancel.cancel();
        }
    })
}

#[test]
fn edited_layouts_agree_on_a_device() {
    let Some(device) = test_device() else { return };
    // The second has room for less than two lines, so it cuts every 2-D tile.
    let environments = [None, Some(1400)].map(|max_allocation| {
        Environment::with_faults(device.info(), Faults { max_allocation, ..Faults::default() }).unwrap()
    });
    let mut on_device_count = 0;
    for (seed, turn) in
        seeds().flat_map(|seed| sample((0..12).rev(), 2).into_iter().map(move |turn| (seed << 8 | turn, turn)))
    {
        let (mut layout, environment) = (Layout::new(seed, turn % 4 == 3), &environments[usize::from(turn % 6 == 5)]);
        let mut on_device = options(Backend::OpenCl);
        on_device.environment = Some(environment.clone());
        for _ in 0..10 {
            let (nth, mut faults) = (layout.dice.below(12), Faults::default());
            let mishap = layout.dice.below(16);
            match mishap {
                0 => faults.allocation = Some(nth),
                1 => faults.launch = Some(nth),
                2 => faults.transfer = Some(nth),
                3..6 => {
                    let outcome = layout.twins[0].calculate(&cancelling(&on_device, nth));
                    assert!(matches!(outcome, Ok(_) | Err(Error::Cancelled)));
                }
                _ => {}
            }
            layout.history.push(format!("calculate, with mishap {mishap} at {nth}"));
            environment.fail_next(faults);
            let [got, want] = &mut layout.twins;
            let report = got.calculate(&on_device).unwrap();
            want.calculate(&options(Backend::Reference)).unwrap();
            let difference = first_difference(&got.engine.book, &want.engine.book, 0.0);
            assert_eq!(difference, None, "seed {seed}: {:#?}", layout.history);
            on_device_count += report.cells(Backend::OpenCl);
            environment.fail_next(Faults::default());
            (0..=layout.dice.below(2)).for_each(|_| layout.edit());
        }
    }
    assert!(on_device_count > 10_000, "{on_device_count}");
}
