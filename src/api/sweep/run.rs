//! The loop over a sweep's batches.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::{Sweep, SweepOutcome, SweepPart};
use crate::backend::cpu::Observer;
use crate::error::{Error, Result};
use crate::recalc::{Meter, Options};
use crate::sweep::scenarios::Batch;
use crate::sweep::statistics::{Gatherer, Position};
use crate::sweep::{CompiledModel, RootOutcome, Seek, Span};

/// The most values that are read ahead of the calculation.
const READ_VALUES: usize = 1 << 25;
/// A run that ends when it is precise enough is first tested after this many scenarios.
const FIRST_LOOK: u64 = 1 << 12;

/// What takes the results.
pub(super) type Receiver<'a> = dyn FnMut(&Batch) -> Result<()> + Send + 'a;

impl Sweep {
    /// Runs every scenario.
    pub(super) fn stream(&mut self, has_statistics: bool, each: Option<&mut Receiver>) -> Result<SweepOutcome> {
        let whole = self.run_range(0..u64::MAX, has_statistics, each)?;
        self.outcome(whole)
    }

    pub(super) fn run_range(
        &mut self,
        range: Range<u64>,
        has_statistics: bool,
        each: Option<&mut Receiver>,
    ) -> Result<SweepPart> {
        let options = self.options.clone();
        options.install(|| {
            self.setup.feed.rewind(&range)?;
            let (setup, margin) = (&self.setup, self.setup.scenarios.margin);
            let (widths, by) = ([setup.inputs.len(), setup.outputs.len()], setup.groups()?);
            let total = self.count().filter(|_| margin.is_none());
            let position = Position { first: setup.feed.first(), skipped: range.start, total };
            let mut gatherer = (has_statistics || margin.is_some()).then(|| Gatherer::new(widths, position, by));
            let (scenarios, report, gathered, unsolved, writing) = Default::default();
            let mut part =
                SweepPart { identity: self.identity(), range, scenarios, report, gathered, unsolved, writing };
            let mut seeking = Duration::ZERO;
            let ended = (self.model.failures())
                .watch(|| self.batches(&mut part, &mut seeking, &options, each, gatherer.as_mut()));
            // Taken even after a failure, so that the next run's counts start from zero.
            part.report = self.model.report();
            // The model times only its own part of a goal seek.
            part.report.timings.calculate = part.report.timings.calculate.max(seeking);
            part.report.warnings.extend(self.setup.feed.warnings());
            let start = ended.map(|()| Instant::now())?;
            Ok(SweepPart { gathered: gatherer.map(Gatherer::finish), writing: part.writing + start.elapsed(), ..part })
        })
    }

    fn batches(
        &mut self,
        part: &mut SweepPart,
        seeking: &mut Duration,
        options: &Options,
        mut each: Option<&mut Receiver>,
        mut gatherer: Option<&mut Gatherer>,
    ) -> Result<()> {
        let Self { model, setup, buffers: [given, next_given, columns], .. } = self;
        let (seek, margin, feed, range) = (setup.seek, setup.scenarios.margin, &mut setup.feed, part.range.clone());
        let (inputs, width) = (setup.inputs.len(), setup.inputs.len() + setup.outputs.len());
        let total = feed.total().map(|total| total.min(range.end).saturating_sub(range.start));
        let (meter, longest) = (Meter::new(options, total), READ_VALUES / inputs.max(1));
        // One part may be too short to repay starting a device, but more parts are likely to follow.
        let coming = feed.total().filter(|_| margin.is_none()).map(|total| total.saturating_sub(range.start));
        model.expect(coming.map(|count| count.saturating_mul(if seek.is_some() { Seek::TURNS } else { 1 })));
        let are_wanted =
            each.is_some() || seek.is_some() || gatherer.as_ref().is_some_and(|gatherer| gatherer.needs_rows());
        let next_look = |done: u64| margin.map_or(u64::MAX, |_| (done + 1).next_power_of_two().max(FIRST_LOOK));
        // A batch that ends where a block of the statistics does leaves no rest to copy.
        let batch_len = |model: &mut CompiledModel, gatherer: Option<&Gatherer>, done: u64| {
            let wanted = (next_look(done) - done).min(model.batch_len(are_wanted).min(longest).max(1) as u64) as usize;
            gatherer.map_or(wanted, |gatherer| gatherer.batch_len(done, wanted))
        };
        let mut first = feed.first().saturating_add(range.start);
        let mut len = feed.read(batch_len(model, gatherer.as_deref(), 0), given)?;
        while len > 0 {
            meter.check()?;
            let (span, most) =
                (Span { first, len, given }, batch_len(model, gatherer.as_deref(), part.scenarios + len as u64));
            let calculate = || match (seek, gatherer.as_deref_mut().filter(|_| !are_wanted)) {
                (Some(seek), _) => {
                    let start = Instant::now();
                    let ends = seek.run(model, span, |lane| first.wrapping_add(lane as u64), inputs, columns)?;
                    *seeking += start.elapsed();
                    part.unsolved.count +=
                        ends.iter().filter(|end| !matches!(end, RootOutcome::Root(_))).count() as u64;
                    part.unsolved.at_steps +=
                        ends.iter().filter(|end| matches!(end, RootOutcome::Step(_))).count() as u64;
                    Ok(None)
                }
                (None, gatherer) => match gatherer.map_or(Ok(None), |gatherer| model.summarise(span, gatherer))? {
                    None => model.run(span, columns).map(|()| None),
                    summarised => Ok(summarised),
                },
            };
            let (summarised, next_len) = rayon::join(calculate, || feed.read(most, next_given));
            model.texts().check().map_err(|reason| Error::Format { file: "the sweep".into(), reason })?;
            part.writing += match summarised? {
                Some(time) => time,
                None => {
                    let (start, (inputs, outputs)) = (Instant::now(), columns[..width * len].split_at(inputs * len));
                    let batch = Batch { first, len, inputs, outputs, texts: model.texts() };
                    let add = || gatherer.as_mut().map_or(Ok(()), |gatherer| gatherer.add(&batch));
                    let (received, added) = rayon::join(|| each.as_mut().map_or(Ok(()), |each| each(&batch)), add);
                    received.and(added)?;
                    start.elapsed()
                }
            };
            let is_a_look = part.scenarios + len as u64 == next_look(part.scenarios);
            part.scenarios += len as u64;
            meter.advance(len as u64);
            if is_a_look && margin.zip(gatherer.as_deref()).is_some_and(|(margin, gatherer)| gatherer.is_within(margin))
            {
                break;
            }
            (first, len) = (first + len as u64, next_len?);
            std::mem::swap(given, next_given);
        }
        // A file's total counts its blank lines.
        meter.advance(total.unwrap_or(0).saturating_sub(part.scenarios));
        Ok(())
    }
}
