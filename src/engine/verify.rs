//! Holds a calculation against the cached values, or against the reference back end.

use super::findings::differences;
use super::{Backend, Difference, Engine, Options, Report};
use crate::address::{Area, Rect};
use crate::error::Result;
use crate::graph::Group;
use crate::workbook::{Book, Source};

/// A group for which the reference back end would read more cells than this is only sampled.
const AFFORDABLE_READS: f64 = 3e7;
const MIN_SAMPLES: f64 = 32.0;

/// A calculation, and how it compares with the cached values or with the reference back end.
#[derive(Clone, Debug)]
pub struct Verification {
    backend: Backend,
    report: Report,
    compared: u64,
    differences: Vec<Difference>,
}

impl Verification {
    /// The back end that was asked for.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Its calculation.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The cells compared. They are fewer than the formulas where the reference back end would be quadratic.
    pub fn compared(&self) -> u64 {
        self.compared
    }

    /// The cells that differ.
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }
}

impl Engine {
    /// Calculates, and compares the cached values with the results.
    pub fn check(&mut self, options: &Options, tolerance: f64) -> Result<Verification> {
        let cached = self.book.clone();
        let report = self.calculate(options, None)?;
        let differences = differences(&cached, &self.book, tolerance);
        Ok(Verification { backend: options.backend, compared: report.formulas, differences, report })
    }

    /// Calculates a copy on `options.backend`, and another on the reference back end.
    pub fn verify(&self, options: &Options, tolerance: f64) -> Result<Verification> {
        self.verify_within(options, tolerance, AFFORDABLE_READS)
    }

    /// The same, letting the reference back end read about `reads` cells for each group.
    pub fn verify_within(&self, options: &Options, tolerance: f64, reads: f64) -> Result<Verification> {
        let mut fast = self.fork();
        fast.touch_all();
        let report = fast.calculate(options, None)?;
        let graph = fast.graph();
        let samples: Vec<Option<Vec<Area>>> =
            graph.groups().iter().map(|group| sample(&fast.book, group, reads)).collect();
        let mut slow = self.fork();
        let mut compared = report.formulas;
        slow.touch_all();
        // The cells outside a sample become constants, with the values that the fast back end gave them.
        for (group, sample) in
            graph.groups().iter().zip(&samples).filter_map(|(group, sample)| Some((group, sample.as_ref()?)))
        {
            let area = group.area;
            slow.book.sheet(area.sheet).write(area.rect, &fast.book.sheet(area.sheet).values(area.rect));
            slow.book.set_source(area, None);
            sample.iter().for_each(|&cell| slow.book.set_source(cell, Some(group.source)));
            compared -= area.rect.cell_count() - sample.len() as u64;
            slow.formulas_changed();
        }
        slow.calculate(&options.at(fast.moment).quiet().backend(Backend::Reference), None)?;
        Ok(Verification {
            backend: options.backend,
            compared,
            differences: differences(&fast.book, &slow.book, tolerance),
            report,
        })
    }
}

/// Evenly spaced cells from the first to the last; `None` if the whole group is affordable.
fn sample(book: &Book, group: &Group, affordable: f64) -> Option<Vec<Area>> {
    let (rect, Source::Formula(_)) = (group.area.rect, group.source) else { return None };
    let middle = rect.at(rect.height() / 2, rect.width() / 2);
    let used = group
        .precedents
        .refs
        .iter()
        .map(|(sheet, range)| book.sheet(*sheet).clip(range.at(middle)).map_or(0, Rect::cell_count));
    // A reaching formula's ranges are unknown, and may be as long as its column.
    let reads = (used.sum::<u64>() + u64::from(group.precedents.is_reaching) * rect.height() as u64 / 8) as f64;
    let (cells, count) = (rect.cell_count(), (affordable / reads).max(MIN_SAMPLES) as u64);
    let nth = |index: u64| (index * (cells - 1) / (count - 1)) as usize;
    (count < cells).then(|| {
        (0..count)
            .map(|index| Rect::cell(rect.at(nth(index) / rect.width(), nth(index) % rect.width())).on(group.area.sheet))
            .collect()
    })
}
