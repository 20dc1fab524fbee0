//! Launches the embedded kernel that suits an aggregate's range.

use rayon::prelude::*;

use super::arguments::{KernelInput, LaunchTile};
use super::device::{Device, Failure};
use super::pace::Work;
use super::resident::{DeviceCells, Resident};
use super::runtime::{Buffer, KernelArg, WorkGroup};
use crate::compile::plan::{IN_ORDER_LIMIT, NodeId, PlanOp, Shape};
use crate::functions::Form;
use crate::rules::aggregate::Aggregate;
use crate::workbook::address::{Area, Direction, Rect};

/// The twins of `XL_TILE` and `XL_FAN_OUT_BITS` in `reduce.cl`, and the size of an `xl_tally`.
const TILE: usize = 256;
const FAN_OUT_BITS: u32 = 3;
const TALLY_BYTES: usize = 40;

/// What a scan's one work item spends on a cell, as [`Work::Totals`] counts: an addition, and the loads around it.
const SCAN_STEP: f64 = 0.25;

/// Where a range starts and ends among `cells`, if it is contiguous there.
fn contiguous(cells: &DeviceCells, area: Area) -> Option<[i32; 2]> {
    let (held, rect) = (cells.area.rect, area.rect);
    let is_rows = (rect.left, rect.right) == (held.left, held.right) && rect.top >= held.top;
    let is_part_of_row = rect.height() == 1 && held.covers(rect);
    (area.sheet == cells.area.sheet && (is_rows || is_part_of_row))
        .then(|| [cells.index(rect.first()), cells.index(rect.last()) + 1])
}

/// Works out the aggregate `node` for each lane of `tile`, and gives the results as an input for the next kernel.
pub(super) fn reduce(
    device: &Device,
    resident: &mut Resident,
    tile: &LaunchTile,
    node: NodeId,
) -> Result<KernelInput, Failure> {
    let declined = || Failure::Declined("its ranges do not lie along one row or column".into());
    let PlanOp::Call(call) = tile.plan.op(node) else { return Err(declined()) };
    let (Form::Aggregate(aggregate), Some(argument)) = (call.function.form, call.args[0].node()) else {
        return Err(declined());
    };
    let (lanes, book) = (&tile.lanes, tile.cpu.world.book);
    let areas: Vec<Option<Area>> = match *tile.plan.op(argument) {
        PlanOp::Range(sheet, range) => {
            let all = range.reach(lanes.rect()).filter(|all| all.cell_count() < 1 << 29).ok_or(Failure::TooLarge)?;
            let cells = resident.rows(device, book, all.on(sheet), tile.direction == Direction::Down)?;
            let of_lane = |lane: usize| range.at(lanes.cell(lane).pos).on(sheet);
            let [first, second, last] =
                [0, 1.min(lanes.len - 1), lanes.len - 1].map(|lane| contiguous(&cells, of_lane(lane)));
            let ([start, end], second, last) =
                (first.ok_or_else(declined)?, second.ok_or_else(declined)?, last.ok_or_else(declined)?);
            let (steps, later_lanes) = ([second[0] - start, second[1] - end], lanes.len as i32 - 1);
            match Shape::of(range, tile.direction, lanes.rect().span(tile.direction).0) {
                Shape::Fixed => {
                    return scan(
                        device,
                        &cells,
                        aggregate,
                        [start, (end - start).min(cells.limit() - start).max(1), 1],
                        1,
                    );
                }
                Shape::Expanding(_) if !aggregate.is_variance() => {
                    return scan(device, &cells, aggregate, [start, end - start, steps[1].max(1)], lanes.len);
                }
                _ if last == [start + later_lanes * steps[0], end + later_lanes * steps[1]] => {
                    let moves = [start, steps[0], end, steps[1]].map(KernelArg::I32);
                    return each_lane(
                        device,
                        &cells,
                        aggregate,
                        lanes.len,
                        (end - start).max(last[1] - last[0]),
                        "windows",
                        &moves,
                    );
                }
                _ => (0..lanes.len).map(|lane| Some(of_lane(lane))).collect(),
            }
        }
        _ => tile.cpu.references(tile.plan, &tile.hoisted, *lanes, argument),
    };

    // Lanes whose ranges lie in other columns than the first one's are left to the CPU.
    let first = areas.iter().flatten().next().copied().ok_or_else(declined)?;
    let across = tile.direction.other();
    let is_alike = |area: &&Area| area.sheet == first.sheet && area.rect.span(across) == first.rect.span(across);
    let all = areas.par_iter().flatten().filter(is_alike).map(|area| area.rect).reduce(|| first.rect, Rect::union);
    if all.cell_count() >= 1 << 29 {
        return Err(Failure::TooLarge);
    }
    let cells = resident.rows(device, book, all.on(first.sheet), true)?;
    let bounds = |area: &Option<Area>| -> (i32, i32) {
        area.as_ref().filter(is_alike).and_then(|area| contiguous(&cells, *area)).unwrap_or([-1; 2]).into()
    };
    let (starts, ends): (Vec<i32>, Vec<i32>) = areas.par_iter().map(bounds).unzip();
    let longest = starts.iter().zip(&ends).map(|(start, end)| end - start).max().unwrap_or(0);
    let (starts, ends) = (device.upload(&starts)?, device.upload(&ends)?);
    each_lane(device, &cells, aggregate, lanes.len, longest, "spans", &[KernelArg::In(&starts), KernelArg::In(&ends)])
}

/// Launches `scan`, in which lane `i` takes `head + i * step` cells from `first` on.
fn scan(
    device: &Device,
    cells: &DeviceCells,
    aggregate: Aggregate,
    [first, head, step]: [i32; 3],
    lanes: usize,
) -> Result<KernelInput, Failure> {
    let passes = if aggregate.is_variance() { 4 } else { 1 };
    let steps = passes * (head as usize + step as usize * (lanes - 1));
    // A scan cannot be cut into launches.
    if !device.fits_one_item(Work::Totals, steps as f64 * SCAN_STEP)? {
        return Err(Failure::Declined("its range is too long for one work item to add in order".into()));
    }
    let out = device.buffer(lanes, 8)?;
    let numbers = [first, cells.limit(), head, step, aggregate as i32, lanes as i32].map(KernelArg::I32);
    let args: Vec<KernelArg> =
        [KernelArg::In(&cells.buffer)].into_iter().chain(numbers).chain([KernelArg::Out(&out)]).collect();
    device.environment.launch(&*device.embedded("reduce.cl")?, "scan", &args, TILE, WorkGroup::Single)?;
    Ok(KernelInput::column(out, lanes))
}

/// Launches `windows` or `spans`, whose last arguments are `rest`.
fn each_lane(
    device: &Device,
    cells: &DeviceCells,
    aggregate: Aggregate,
    lanes: usize,
    longest: i32,
    kernel: &str,
    rest: &[KernelArg],
) -> Result<KernelInput, Failure> {
    let blocks = if longest as usize > IN_ORDER_LIMIT {
        blocks(device, cells, aggregate)?
    } else {
        device.buffer(1, TALLY_BYTES)?
    };
    let out = device.buffer(lanes, 8)?;
    let head = [
        KernelArg::In(&cells.buffer),
        KernelArg::I32(cells.limit()),
        KernelArg::In(&blocks),
        KernelArg::I32(aggregate as i32),
        KernelArg::I32(lanes as i32),
        KernelArg::Out(&out),
    ];
    device.environment.launch(
        &*device.embedded("reduce.cl")?,
        kernel,
        &[&head, rest].concat(),
        lanes,
        WorkGroup::Any,
    )?;
    Ok(KernelInput::column(out, lanes))
}

/// Builds the tree of partial aggregates from which long ranges are put together.
fn blocks(device: &Device, cells: &DeviceCells, aggregate: Aggregate) -> Result<Buffer, Failure> {
    let counts = || (1..=10).map(|level| cells.limit() >> (level * FAN_OUT_BITS)).take_while(|&count| count > 0);
    let (blocks, program) =
        (device.buffer(counts().sum::<i32>() as usize, TALLY_BYTES)?, device.embedded("reduce.cl")?);
    let mut first = 0;
    for (level, count) in (1..).zip(counts()) {
        let args = [
            KernelArg::In(&cells.buffer),
            KernelArg::I32(cells.limit()),
            KernelArg::Out(&blocks),
            KernelArg::I32(aggregate as i32),
            KernelArg::I32(level),
            KernelArg::I32(first),
        ];
        device.environment.launch(&program, "summarise", &args, count as usize, WorkGroup::Any)?;
        first += count;
    }
    Ok(blocks)
}
