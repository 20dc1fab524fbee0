//! Runs groups on a device, one tile for each launch. A tile is part of one line (a row or a column), or if it is
//! two-dimensional, of several neighbouring lines.

use std::sync::Arc;

use rayon::prelude::*;

use super::arguments::{KernelInput, LaunchTile};
use super::codegen::{FormulaInput, Launch, PlanSplit};
use super::device::{Device, Failure};
use super::pace::Work;
use super::readback::{Readback, read_back};
use super::reductions::reduce;
use super::resident::{DeviceCells, Resident};
use super::runtime::{Buffer, KernelArg, WorkGroup};
use crate::backend::cpu::{Cpu, Hoisted, Lanes};
use crate::compile::plan::{Plan, PlanOp, Search, size_of};
use crate::ranges::exact_finder;
use crate::workbook::address::{Area, Direction, Rect};
use crate::workbook::value::Packed;
use crate::workbook::{Book, Sheet};

/// How many launches of a synchronous job are queued before their results are read back.
const IN_FLIGHT: usize = 4;
/// How many launches of all asynchronous jobs together may wait to be read back.
const MAX_ASYNC_LAUNCHES: usize = 64;
/// The most cells in a 2-D tile: enough to hide what a launch costs, and few enough to be stored while the next tile is
/// transferred.
const MAX_TILE_CELLS: usize = 1 << 20;

/// Some cells of one group.
pub struct GroupJob<'a> {
    pub plan: &'a Plan,
    pub area: Area,
    /// The direction of its lanes.
    pub direction: Direction,
    /// Its lines may read the ones before them.
    pub is_recurrence: bool,
    /// See [`PlanSplit::new`].
    pub reduces_fixed: bool,
}

impl GroupJob<'_> {
    /// A bound on the results of asynchronous launches, which wait in pinned memory.
    pub const MAX_ASYNC_CELLS: u64 = 1 << 23;
}

pub struct GroupExecutor {
    pub device: Arc<Device>,
    resident: Resident,
    async_readbacks: Vec<Readback>,
}

impl GroupExecutor {
    pub fn new(device: Arc<Device>) -> Self {
        Self { device, resident: Resident::default(), async_readbacks: Vec::new() }
    }

    /// Notes that the cells of `area` have changed on the host.
    pub fn forget(&mut self, area: Area) {
        self.resident.forget(area);
    }

    /// Settles what it can of the pending cells of a job, and adds their number to `settled`, also when it fails.
    /// What the device decided in full stays there too, for the next group to read.
    pub fn run(&mut self, cpu: &Cpu, job: &GroupJob, settled: &mut u64) -> Result<(), Failure> {
        let split = self.split(cpu, job)?;
        let (mut waiting, mut readbacks) = (self.pieces(job, &split)?, Vec::new());
        while !waiting.is_empty() && !cpu.observer.is_cancelled() {
            while readbacks.len() < IN_FLIGHT * job.plan.outputs.len() && !waiting.is_empty() {
                readbacks.extend(self.launch_next(cpu, job, &split, &mut waiting)?);
            }
            let (stored, outcome) = read_back(cpu.world.book, std::mem::take(&mut readbacks), Sheet::settle);
            for (cells, count) in stored {
                cpu.observer.advance(count);
                *settled += count;
                if count == cells.area.rect.cell_count() {
                    self.resident.keep(&self.device, cells);
                }
            }
            outcome?;
        }
        Ok(())
    }

    /// Launches a job whose cells are not pending, and does not wait for it. Later launches read its results on the
    /// device, and nothing else may read its cells until [`read_back_async`](Self::read_back_async).
    pub fn launch_async(&mut self, cpu: &Cpu, job: &GroupJob) -> Result<(), Failure> {
        let cells_in_flight: u64 = self.resident.in_flight.iter().map(|area| area.rect.cell_count()).sum();
        if self.async_readbacks.len() >= MAX_ASYNC_LAUNCHES || cells_in_flight > GroupJob::MAX_ASYNC_CELLS {
            return Err(Failure::ResultsInFlight);
        }
        let split = self.split(cpu, job)?;
        if job.is_recurrence && !split.has_2d_tiles {
            return Err(Failure::Declined("its lines need a launch each".into()));
        }
        let is_self_sufficient = split.formula.is_self_sufficient();
        let on_host = job.plan.nodes.iter().zip(&split.varying).filter(|(_, varies)| !(**varies && is_self_sufficient));
        for (sheet, reference) in on_host.flat_map(|(node, _)| node.op.references()) {
            self.resident.check_read_back(reference.reach(job.area.rect).unwrap_or(Rect::SHEET).on(sheet))?;
        }
        let (mut waiting, before) = (self.pieces(job, &split)?, self.async_readbacks.len());
        let jobs_before = self.resident.in_flight.len();
        job.plan.areas(job.area).for_each(|area| self.resident.forget(area));
        self.resident.in_flight.extend(job.plan.areas(job.area));
        while !waiting.is_empty() {
            match self.launch_next(cpu, job, &split, &mut waiting) {
                Ok(readbacks) => {
                    readbacks.iter().for_each(|readback| self.resident.keep(&self.device, readback.cells.clone()));
                    self.async_readbacks.extend(readbacks);
                }
                Err(failure) => {
                    self.async_readbacks.truncate(before);
                    self.resident.in_flight.truncate(jobs_before);
                    job.plan.areas(job.area).for_each(|area| self.resident.forget(area));
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// Stores the results of the asynchronous jobs, and says of each output whether the device decided all its cells. If not,
    /// each cell holds its old value or its new one.
    pub fn read_back_async(&mut self, book: &Book) -> (Vec<bool>, Result<(), Failure>) {
        let (stored, outcome) = read_back(book, std::mem::take(&mut self.async_readbacks), Sheet::replace);
        let mut whole = Vec::new();
        for area in std::mem::take(&mut self.resident.in_flight) {
            let own = stored.iter().filter(|(cells, _)| cells.area.intersect(area).is_some());
            let is_whole = own.map(|(_, count)| count).sum::<u64>() == area.rect.cell_count();
            if !is_whole {
                self.resident.forget(area);
            }
            whole.push(is_whole);
        }
        (whole, outcome)
    }

    fn split(&self, cpu: &Cpu, job: &GroupJob) -> Result<PlanSplit, Failure> {
        PlanSplit::new(cpu.world, job.plan, job.area, job.direction, self.device.dialect, job.reduces_fixed)
            .map_err(Failure::Declined)
    }

    /// Cuts a job into the tiles to launch. They are in reverse order, to be popped from the end.
    fn pieces(&self, job: &GroupJob, split: &PlanSplit) -> Result<Vec<Rect>, Failure> {
        let (rect, direction) = (job.area.rect, job.direction);
        let most = self.device.launch_len(Work::Any, job.plan.cost(rect), rect.cell_count() as usize)?;
        let lanes = rect.extent(direction).div_ceil(rect.extent(direction).div_ceil(most));
        let lines = if split.has_2d_tiles { (most.min(MAX_TILE_CELLS) / lanes).max(1) } else { 1 };
        Ok(rect.pieces(direction.other(), lines).flat_map(|band| band.pieces(direction, lanes)).rev().collect())
    }

    /// Launches the last of `waiting`, or if it is too large puts its halves back.
    fn launch_next(
        &mut self,
        cpu: &Cpu,
        job: &GroupJob,
        split: &PlanSplit,
        waiting: &mut Vec<Rect>,
    ) -> Result<Vec<Readback>, Failure> {
        let Some(rect) = waiting.pop() else { return Ok(Vec::new()) };
        let cut = if rect.extent(job.direction.other()) > 1 { job.direction.other() } else { job.direction };
        match self.launch(cpu, job.plan, split, rect.on(job.area.sheet), job.direction) {
            Err(Failure::TooLarge) if cut != job.direction || rect.extent(cut) > 64 => {
                waiting.extend(rect.pieces(cut, rect.extent(cut).div_ceil(2)).rev());
                Ok(Vec::new())
            }
            launched => launched,
        }
    }

    /// Launches one tile, and starts to read back each of the plan's outputs.
    fn launch(
        &mut self,
        cpu: &Cpu,
        plan: &Plan,
        split: &PlanSplit,
        area: Area,
        direction: Direction,
    ) -> Result<Vec<Readback>, Failure> {
        let (device, len, lines) =
            (self.device.clone(), area.rect.extent(direction), area.rect.extent(direction.other()));
        let hoisted = Hoisted::new(cpu, plan, area.first(), split.varying.clone());
        let tile = LaunchTile { cpu, plan, hoisted, lanes: Lanes::along(area.first(), direction, len), direction };
        let bind = |(&input, &back): (&FormulaInput, &usize)| {
            // An input that reads earlier lines of this launch needs a buffer only for the first `back` lines.
            let readers = area.rect.pieces(direction.other(), if back > 0 { back } else { lines }).next();
            self.bind(&tile, readers.unwrap_or(area.rect), input)
        };
        let inputs: Vec<KernelInput> =
            split.formula.inputs.iter().zip(&split.carried).map(bind).collect::<Result<_, _>>()?;
        let buffers = match &split.launch {
            Launch::Input(index) if let KernelInput::Cells(buffer, [_, 1, _, _], _) = &inputs[*index] => {
                vec![buffer.clone()]
            }
            Launch::Input(_) => return Err(Failure::Declined("its result is the same in every cell".into())),
            Launch::Operator(name, nodes) => {
                let (out, placeholder) = (device.buffer(len, 8)?, Arc::new(device.buffer(1, 8)?));
                let operands =
                    nodes.map(|node| match (split.formula.input_of[node].map(|index| &inputs[index]), plan.op(node)) {
                        (Some(KernelInput::Cells(buffer, place, _)), _) => {
                            [KernelInput::Cells(buffer.clone(), *place, None), KernelInput::Value(Packed::ZERO)]
                        }
                        (Some(&KernelInput::Value(value)), _) | (None, &PlanOp::Const(value)) => {
                            [KernelInput::Cells(placeholder.clone(), [-1; 4], None), KernelInput::Value(value)]
                        }
                        (None, _) => [
                            KernelInput::Cells(placeholder.clone(), [-1; 4], None),
                            KernelInput::Value(Packed::PENDING),
                        ],
                    });
                let args: Vec<KernelArg> = [KernelArg::I32(len as i32), KernelArg::Out(&out)]
                    .into_iter()
                    .chain(operands.iter().flatten().flat_map(KernelInput::args))
                    .collect();
                device.environment.launch(
                    &*device.embedded("arithmetic.cl")?,
                    &format!("operator_{name}"),
                    &args,
                    len,
                    WorkGroup::Any,
                )?;
                vec![Arc::new(out)]
            }
            Launch::Generated(text) => {
                let buffers = plan.outputs.iter().map(|_| device.buffer(len * lines, 8).map(Arc::new));
                let buffers: Vec<Arc<Buffer>> = buffers.collect::<Result<_, _>>()?;
                let (out, own) = (DeviceCells::by_columns(buffers[0].clone(), area), area.first());
                let head = [
                    KernelArg::I32(len as i32),
                    KernelArg::I32(lines as i32),
                    KernelArg::I32(out.step(direction)),
                    KernelArg::I32(out.step(direction.other())),
                    KernelArg::U64(cpu.world.scenario.stream()),
                    KernelArg::U32(own.sheet.0),
                    KernelArg::U32(own.pos.row.0),
                    KernelArg::U32(own.pos.col.0),
                ];
                let outputs = buffers.iter().map(|buffer| KernelArg::Out(buffer));
                let args: Vec<KernelArg> =
                    head.into_iter().chain(outputs).chain(inputs.iter().flat_map(KernelInput::args)).collect();
                device.environment.launch(
                    &*device.program(cpu.world.customs, text)?,
                    "tile",
                    &args,
                    if split.is_recurrence() { len } else { len * lines },
                    WorkGroup::Any,
                )?;
                buffers
            }
        };
        let read_back = |(buffer, area): (Arc<Buffer>, Area)| {
            let download = device.environment.download(&buffer, 0, len * lines * 8)?;
            Ok(Readback { cells: DeviceCells::by_columns(buffer, area), download })
        };
        buffers.into_iter().zip(plan.areas(area)).map(read_back).collect()
    }

    /// Makes the kernel arguments for `input`. `readers` are the cells that read it, which start at `tile`.
    fn bind(&mut self, tile: &LaunchTile, readers: Rect, input: FormulaInput) -> Result<KernelInput, Failure> {
        let (world, own) = (tile.cpu.world, tile.lanes.first.pos);
        Ok(match input {
            FormulaInput::Constant(value) => KernelInput::Value(value),
            FormulaInput::Hoisted(node) => KernelInput::Value(tile.hoisted.value(node).unwrap_or(Packed::PENDING)),
            FormulaInput::Parameter(index, cell) => {
                let area = cell.reach(readers).unwrap_or(readers).on(tile.lanes.first.sheet);
                let mut values = vec![Packed::ZERO; readers.height() * readers.width()];
                world.book.read_parameter(area.first(), readers.height(), index, &mut values);
                let cells = DeviceCells::by_columns(Arc::new(self.device.upload(&values)?), area);
                let [step, jump] = [tile.direction, tile.direction.other()].map(|direction| cells.step(direction));
                KernelInput::Cells(cells.buffer.clone(), [0, step, jump, cells.limit()], None)
            }
            FormulaInput::Cell((sheet, range)) | FormulaInput::Range((sheet, range)) => {
                let reach = range
                    .reach(readers)
                    .ok_or_else(|| Failure::Declined("a reference wraps around the sheet".into()))?;
                let cells = if input.is_range() {
                    self.resident.rows(&self.device, world.book, reach.on(sheet), false)?
                } else {
                    self.resident.cells(&self.device, world.book, reach.on(sheet))?
                };
                let [step, jump] = [tile.direction, tile.direction.other()]
                    .map(|direction| if range.moves(direction) { cells.step(direction) } else { 0 });
                let (height, width) = size_of((sheet, range));
                if (reach.height() + cells.area.rect.height()) * cells.area.rect.width() > 1 << 30 {
                    return Err(Failure::TooLarge);
                }
                let shape = input.is_range().then(|| [cells.step(Direction::Down), height as i32, width as i32]);
                KernelInput::Cells(
                    cells.buffer.clone(),
                    [cells.index(range.at(own).first()), step, jump, cells.limit()],
                    shape,
                )
            }
            FormulaInput::Index(keys, direction) => {
                let finder = exact_finder(world.book, world.indexes, Search::line_of(keys, direction, own))
                    .ok_or_else(|| Failure::Declined("its keys are not all calculated".into()))?;
                let mut entries: Vec<[u64; 2]> = finder.entries().map(|(key, place)| [key, place.into()]).collect();
                entries.par_sort_unstable();
                let rows = entries.len() as i32;
                KernelInput::Cells(
                    Arc::new(self.device.upload(entries.as_flattened())?),
                    [0, 0, 0, 2 * rows],
                    Some([2, rows, 2]),
                )
            }
            FormulaInput::Reduced(node) => reduce(&self.device, &mut self.resident, tile, node)?,
            FormulaInput::Host(node) => KernelInput::column(
                self.device.upload(&tile.cpu.values(tile.plan, &tile.hoisted, tile.lanes, node))?,
                tile.lanes.len,
            ),
        })
    }
}
