//! Runs a compiled model on a device, with a work item for each scenario. The results stay there until they are asked for.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::codegen::ModelSource;
use super::device::{Device, Failure, copy};
use super::pace::{BUDGET, Work};
use super::runtime::{Buffer, DeviceProgram, KernelArg, WorkGroup};
use crate::backend::{Executor, Job, Ran};
use crate::compile::passes::Exchange;
use crate::workbook::value::Packed;

/// The twins of `XL_INTERLEAVED` in `model.cl` and `XL_CODES` in `value.cl`.
const INTERLEAVED: usize = 64;
const CODES: usize = 256;
/// A lane's number and an exit's code share 32 bits.
const MAX_LANES: usize = 1 << 24;
/// The lanes that keep one compute unit busy.
const LANES_PER_UNIT: usize = 2048;
/// The bytes that a job's slots may take, and likewise its columns, unless more are needed to keep the device busy.
const JOB_BYTES: usize = 1 << 29;
/// A job takes at most about this many launches at the full budget, so that progress shows.
const LAUNCHES_PER_JOB: usize = 8;
/// The lanes of one task on the host.
const HOST_LANES: usize = 256;

/// A model that is built and loaded.
pub struct DeviceModel {
    pub device: Arc<Device>,
    source: Arc<ModelSource>,
    program: Arc<DeviceProgram>,
    tables: Buffer,
    /// The most scenarios of one launch, and of one job.
    launch_len: usize,
    batch_len: usize,
    /// The last job's buffers, which the next job reuses unless it is longer.
    buffers: Option<ModelBuffers>,
}

struct ModelBuffers {
    lanes: usize,
    slots: Buffer,
    inputs: Buffer,
    outputs: Buffer,
    exits: Buffer,
}

/// Rounds `lanes` down to whole sets of interleaved lanes, unless there is less than one set. It is at least one.
fn round_to_interleaved(lanes: usize) -> usize {
    if lanes < INTERLEAVED { lanes.max(1) } else { lanes / INTERLEAVED * INTERLEAVED }
}

impl DeviceModel {
    pub fn new(device: Arc<Device>, source: Arc<ModelSource>) -> Result<Self, Failure> {
        let (program, tables, environment) =
            (device.program(&[], &source.text)?, device.upload(&source.tables)?, &device.environment);
        let busy = LANES_PER_UNIT * environment.info().compute_units() as usize;
        let max_bytes = environment.max_allocation().min(environment.memory() / 4).min(8 << 30);
        let fitting = |words: usize| (JOB_BYTES / 8 / words).max(busy).min(max_bytes / 8 / words).min(MAX_LANES);
        // A core takes about a nanosecond for four operations.
        let in_budget = device.launch_len(Work::Formulas, source.cost / 4.0, MAX_LANES)?;
        let launch_len = round_to_interleaved(in_budget).min(fitting(source.slot_words) / INTERLEAVED * INTERLEAVED);
        let batch_len = fitting(source.columns[0].max(source.columns[1]).max(1)).min(LAUNCHES_PER_JOB * in_budget);
        if launch_len == 0 || batch_len == 0 {
            return Err(Failure::TooLarge);
        }
        Ok(Self { device, source, program, tables, launch_len, batch_len, buffers: None })
    }

    /// As [`Executor::run`], but leaves the results in [`columns`](Self::columns).
    pub fn calculate(&mut self, job: Job) -> Result<Ran, Failure> {
        let (begun, buffers) = (Instant::now(), self.buffers_for(job.len)?);
        let environment = &self.device.environment;
        let before = environment.times().kernel;
        let inputs: &[u8] = bytemuck::cast_slice(job.inputs);
        environment.upload(&buffers.inputs, 0, inputs.len(), |staging| copy(staging, inputs))?;
        environment.upload(&buffers.exits, 0, CODES * 4, |staging| staging.fill(0))?;
        for start in (0..job.len).step_by(self.launch_len).take_while(|_| !job.host.is_cancelled()) {
            let lanes = start..job.len.min(start + self.launch_len);
            let args = [
                KernelArg::In(&self.tables),
                KernelArg::Out(&buffers.slots),
                KernelArg::In(&buffers.inputs),
                KernelArg::Out(&buffers.outputs),
                KernelArg::U64(job.len as u64),
                KernelArg::Out(&buffers.exits),
                KernelArg::U32(self.source.slot_words as u32),
                KernelArg::U32(start as u32),
                KernelArg::U32(lanes.len() as u32),
                KernelArg::U64(job.seed),
                KernelArg::U64(job.first),
            ];
            for (stage, exchanges) in self.source.stages.iter().enumerate() {
                environment.launch(&self.program, &format!("stage{stage}"), &args, lanes.len(), WorkGroup::Any)?;
                exchanges.iter().try_for_each(|exchange| self.exchange(exchange, job, &buffers, lanes.clone()))?;
            }
        }
        let header: Vec<u32> = self.device.download(&buffers.exits, CODES)?;
        let listed = environment.download(&buffers.exits, CODES * 4, header[0] as usize * 4)?.wait()?;
        let mut left: Vec<(usize, u8)> =
            bytemuck::cast_slice::<u8, u32>(&listed).iter().map(|&entry| (entry as usize >> 8, entry as u8)).collect();
        left.sort_unstable();
        if left.last().is_some_and(|&(lane, _)| lane >= job.len) {
            return Err(Failure::Impossible);
        }
        self.buffers = Some(buffers);
        // The estimate of a lane's cost does not know how many turns its loops take.
        let (each, took) = (job.len.min(self.launch_len), environment.times().kernel.saturating_sub(before));
        let budgets = took.div_duration_f64(BUDGET) * each as f64 / job.len as f64;
        if budgets > 2.0 {
            self.launch_len = round_to_interleaved(((each as f64 / budgets) as usize).max(each.min(INTERLEAVED)));
        }
        let unconverged = (1..=u8::MAX).filter(|&code| header[usize::from(code)] != 0).collect();
        Ok(Ran { left, unconverged, busy: begun.elapsed() * rayon::current_num_threads() as u32 })
    }

    /// The output columns of the last job, one after another.
    pub fn columns(&self) -> Result<&Buffer, Failure> {
        self.buffers.as_ref().map(|buffers| &buffers.outputs).ok_or(Failure::ResultsInFlight)
    }

    /// Replaces the values at these places in [`columns`](Self::columns).
    pub fn patch(&self, values: impl Iterator<Item = (usize, Packed)>) -> Result<(), Failure> {
        let records: Vec<[u64; 2]> = values.map(|(place, value)| [place as u64, value.bits()]).collect();
        if !records.is_empty() {
            let sent = self.device.upload(&records)?;
            let args = [KernelArg::In(&sent), KernelArg::U32(records.len() as u32), KernelArg::Out(self.columns()?)];
            self.device.environment.launch(&self.program, "patch", &args, records.len(), WorkGroup::Any)?;
        }
        Ok(())
    }

    fn buffers_for(&mut self, lanes: usize) -> Result<ModelBuffers, Failure> {
        if let Some(buffers) = self.buffers.take().filter(|buffers| buffers.lanes >= lanes) {
            return Ok(buffers);
        } else if lanes > MAX_LANES {
            return Err(Failure::TooLarge);
        }
        let (device, [inputs, outputs]) = (&self.device, self.source.columns);
        Ok(ModelBuffers {
            lanes,
            slots: device
                .buffer(lanes.min(self.launch_len).next_multiple_of(INTERLEAVED) * self.source.slot_words, 8)?,
            inputs: device.buffer(lanes * inputs, 8)?,
            outputs: device.buffer(lanes * outputs, 8)?,
            exits: device.buffer(CODES + lanes, 4)?,
        })
    }

    /// Fetches the operands of one formula, has the host evaluate it on every core, and sends its results back.
    fn exchange(
        &self,
        exchange: &Exchange,
        job: Job,
        buffers: &ModelBuffers,
        lanes: Range<usize>,
    ) -> Result<(), Failure> {
        let (environment, bytes) = (&self.device.environment, lanes.len() * 8);
        let offset = |column: u32| (column as usize * job.len + lanes.start) * 8;
        let downloads =
            exchange.operands.clone().map(|column| environment.download(&buffers.outputs, offset(column), bytes));
        let staged = downloads
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .map(|download| download.wait())
            .collect::<Result<Vec<_>, _>>()?;
        let operands: Vec<&[Packed]> = staged.iter().map(|bytes| bytemuck::cast_slice(bytes)).collect();
        let evaluate = |start: usize| {
            let part: Vec<&[Packed]> =
                operands.iter().map(|column| &column[start..lanes.len().min(start + HOST_LANES)]).collect();
            job.host.evaluate(exchange.formula, &part)
        };
        let parts: Vec<Vec<Vec<Packed>>> = (0..lanes.len()).into_par_iter().step_by(HOST_LANES).map(evaluate).collect();
        for &(result, column) in &exchange.results {
            environment.upload(&buffers.inputs, offset(column), bytes, |staging| {
                let targets = bytemuck::cast_slice_mut::<u8, Packed>(staging).chunks_mut(HOST_LANES);
                targets.zip(&parts).for_each(|(target, part)| target.copy_from_slice(&part[result as usize]));
            })?;
        }
        Ok(())
    }
}

impl Executor for DeviceModel {
    type Failure = Failure;

    fn batch_len(&self) -> usize {
        self.batch_len
    }

    fn run(&mut self, job: Job, columns: &mut [Packed]) -> Result<Ran, Failure> {
        /// Each part is copied out of the driver's memory while the next ones cross the bus.
        const PART: usize = 1 << 20;
        let ran = self.calculate(job)?;
        let (buffer, mut in_flight) = (self.columns()?, std::collections::VecDeque::new());
        let mut parts = columns.chunks_mut(PART).enumerate();
        loop {
            for (index, part) in parts.by_ref().take(3 - in_flight.len()) {
                in_flight
                    .push_back((self.device.environment.download(buffer, index * PART * 8, part.len() * 8)?, part));
            }
            let Some((download, part)) = in_flight.pop_front() else { return Ok(ran) };
            copy(part, bytemuck::cast_slice(&download.wait()?));
        }
    }
}
