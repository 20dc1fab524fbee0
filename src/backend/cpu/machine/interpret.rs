//! The machine's loop. Each instruction is a few SIMD operations on every vector of a register.

use std::cell::Cell;

use super::assemble::{Bytecode, CONSTANT, Instruction, MachineOperand, Opcode, ValueLocation};
use super::compare::{self, Reals};
use super::sizes::{FEW_LANES, LANES, VECTORS, WIDTH};
use crate::backend::Job;
use crate::ir::UNDECIDED;
use crate::ir::numeric::Real;
use crate::rules::digits::{NOISE, snap};
use crate::rules::{random, sampling};
use crate::workbook::value::Packed;

/// Reals, or the bits of words.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct SimdVector(pub [f64; WIDTH]);

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct CodeRegister(pub [[u8; WIDTH]; VECTORS]);

/// One thread's registers for one program.
pub struct MachineFrame {
    pub vectors: Vec<SimdVector>,
    pub codes: Vec<CodeRegister>,
    pub routines: Vec<MachineFrame>,
    /// Room for a call's operands.
    pub spare: Vec<f64>,
}

/// The lanes that are in the registers. Those past `len` repeat the first.
pub struct MachineTile<'a, 'c> {
    pub len: usize,
    /// The lanes that have failed a check, if any has.
    pub overflowed: Option<[u8; LANES]>,
    /// Only a model has columns and a host.
    pub scenarios: Option<TileScenarios<'a, 'c>>,
}

pub struct TileScenarios<'a, 'c> {
    pub job: Job<'a>,
    /// Where the tile is in the job.
    pub start: usize,
    pub columns: &'a mut [&'c mut [Packed]],
    /// Where it is in `columns`.
    pub offset: usize,
}

impl<'a, 'c> MachineTile<'a, 'c> {
    #[inline(always)]
    pub fn new(len: usize, scenarios: Option<TileScenarios<'a, 'c>>) -> Self {
        Self { len, overflowed: None, scenarios }
    }
}

impl MachineFrame {
    pub fn new(code: &Bytecode) -> Self {
        let mut vectors: Vec<SimdVector> =
            code.constants.iter().map(|&bits| SimdVector([f64::from_bits(bits); WIDTH])).collect();
        // A constant is read as a register that does not advance, so a whole one must fit behind the last.
        vectors.resize(code.vectors as usize + VECTORS, SimdVector([0.0; WIDTH]));
        let mut codes: Vec<CodeRegister> =
            code.code_constants.iter().map(|&code| CodeRegister([[code; WIDTH]; VECTORS])).collect();
        codes.resize(code.codes as usize, CodeRegister([[0; WIDTH]; VECTORS]));
        Self { vectors, codes, routines: code.routines.iter().map(Self::new).collect(), spare: Vec::new() }
    }

    /// Gives a model's two results. `first` is the number of the tile's first scenario.
    pub fn run_model(&mut self, code: &Bytecode, tile: &mut MachineTile, seed: u64, first: u64) -> [[u8; LANES]; 2] {
        if let [ValueLocation::Real(seeds), ValueLocation::Real(scenario)] = code.params[..] {
            self.register_mut(seeds).fill(f64::from_bits(seed));
            let numbers = (0..LANES).map(|lane| first.wrapping_add(if lane < tile.len { lane as u64 } else { 0 }));
            self.register_mut(scenario)
                .iter_mut()
                .zip(numbers)
                .for_each(|(lane, number)| *lane = f64::from_bits(number));
        }
        run_first(if tile.len <= FEW_LANES { FEW_LANES } else { LANES }, self, code, tile);
        [0, 1].map(|index| {
            if let Some(&ValueLocation::Code(code)) = code.results.get(index) { *self.code(code) } else { [0; LANES] }
        })
    }

    #[inline(always)]
    pub fn register_mut(&mut self, register: MachineOperand) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.vectors[register as usize..][..VECTORS])
    }

    /// The first `L` lanes of a register or a constant.
    #[inline(always)]
    pub fn lanes<const L: usize>(&self, operand: MachineOperand) -> [f64; L] {
        match reals(&self.vectors, operand) {
            Reals::Each(lanes) => *lanes,
            Reals::Same(number) => [number; L],
        }
    }

    pub fn code(&self, register: MachineOperand) -> &[u8; LANES] {
        bytemuck::cast_ref(&self.codes[register as usize])
    }

    pub fn code_mut(&mut self, register: MachineOperand) -> &mut [u8; LANES] {
        bytemuck::cast_mut(&mut self.codes[register as usize])
    }
}

/// The vectors of a register, of `W` lanes each. They are `Cell`s because an instruction's result may overwrite an
/// operand.
#[derive(Clone, Copy)]
struct Register<'a, const W: usize> {
    vectors: &'a [Cell<[f64; W]>],
    /// Zero for a constant, whose every vector is the first.
    step: usize,
}

impl<'a, const W: usize> Register<'a, W> {
    #[inline(always)]
    fn new(all: &'a [Cell<[f64; W]>], operand: MachineOperand) -> Self {
        let first = (operand & !CONSTANT) as usize * (WIDTH / W);
        Self { vectors: &all[first..first + VECTORS], step: if operand & CONSTANT == 0 { VECTORS - 1 } else { 0 } }
    }

    #[inline(always)]
    fn get(self, vector: usize) -> [f64; W] {
        self.vectors[vector & self.step].get()
    }

    #[inline(always)]
    fn set(self, vector: usize, lanes: [f64; W]) {
        self.vectors[vector].set(lanes);
    }
}

#[inline(always)]
fn reals<const L: usize>(vectors: &[SimdVector], operand: MachineOperand) -> Reals<'_, L> {
    let start = (operand & !CONSTANT) as usize;
    match operand & CONSTANT {
        0 => Reals::Each(first(bytemuck::from_bytes(bytemuck::cast_slice(&vectors[start..start + VECTORS])))),
        _ => Reals::Same(vectors[start].0[0]),
    }
}

#[inline(always)]
fn first<T, const L: usize>(lanes: &[T; LANES]) -> &[T; L] {
    &lanes.as_chunks().0[0]
}

#[inline(always)]
fn first_codes<const L: usize>(codes: &mut CodeRegister) -> &mut [u8; L] {
    &mut codes.0.as_flattened_mut().as_chunks_mut().0[0]
}

#[inline(always)]
pub fn flush(number: f64) -> f64 {
    if number.abs() < f64::MIN_POSITIVE { 0.0 } else { number }
}

#[inline(always)]
fn are_finite(numbers: &[f64]) -> bool {
    let mut odd = 0;
    for &number in numbers {
        odd |= nan_unless_finite(number);
    }
    odd == 0
}

/// Zero, or the bits of a NaN. It takes fewer instructions than `is_finite`.
#[inline(always)]
#[allow(clippy::eq_op)]
pub fn nan_unless_finite(number: f64) -> u64 {
    (number - number).to_bits()
}

/// Zero in place of a number that is smaller than `least`, in a vector of `W` lanes.
#[inline(always)]
fn zero_below<const W: usize>(number: f64, least: f64) -> f64 {
    // In a recurrence each result waits for the one before, and a predicted branch adds nothing to that wait.
    if W == 1 && number.abs() < least {
        std::hint::cold_path();
        return 0.0;
    }
    f64::select(W > 1 && number.abs() < least, 0.0, number)
}

/// `flush(snap(sum, last_operand))`, with one comparison.
#[inline(always)]
pub fn snap_and_flush<const W: usize>(sum: f64, last_operand: f64) -> f64 {
    zero_below::<W>(sum, Real::max(last_operand.leading_bit() * NOISE, f64::MIN_POSITIVE))
}

/// Runs `$body` with `$name` as a function from the number of a vector to its lanes. A constant gets a copy of the body
/// to itself, in which it is loaded once.
macro_rules! with_lanes {
    ($name:ident = $register:expr, $body:expr) => {{
        let register = $register;
        if register.step == 0 {
            let lanes = register.get(0);
            let $name = |_: usize| lanes;
            $body
        } else {
            let $name = |vector: usize| register.vectors[vector].get();
            $body
        }
    }};
}

/// The nearest index to `index` among `len`. A conversion would saturate, which is slow.
#[inline(always)]
fn nearest(index: f64, len: usize) -> usize {
    const TWO_TO_52: f64 = (1_u64 << 52) as f64;
    let inside = f64::select(index > 0.0, Real::min(index, len as f64 - 1.0), 0.0);
    (inside + TWO_TO_52).to_bits() as u32 as usize
}

/// Not inlined: its loop does not vectorise, so a copy for each lane would only add code.
#[inline(never)]
fn stratified(key: u64, scenario: u64, strata: u64) -> u64 {
    sampling::stratified(key, scenario, strata).to_bits()
}

/// Runs at least the first `width` lanes of each register.
#[inline]
pub fn run_first(width: usize, frame: &mut MachineFrame, code: &Bytecode, tile: &mut MachineTile) {
    if width <= FEW_LANES { run::<FEW_LANES, WIDTH>(frame, code, tile) } else { run::<LANES, WIDTH>(frame, code, tile) }
}

/// Runs the first `L` lanes of each register, `W` at a time.
#[inline(always)]
pub fn run<const L: usize, const W: usize>(frame: &mut MachineFrame, code: &Bytecode, tile: &mut MachineTile) {
    run_while::<L, W, _>(frame, code, tile, |_, _| false);
}

/// As [`run`], but repeated until `goes_on` returns false. For one lane, a call for each run would cost more than the
/// instructions do.
// In a debug build the versions would be no faster, and take long to compile.
#[cfg_attr(
    not(debug_assertions),
    multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx512bw+avx2+fma", "x86_64+avx2+fma"))
)]
pub fn run_while<const L: usize, const W: usize, F: FnMut(&mut MachineFrame, &MachineTile) -> bool>(
    frame: &mut MachineFrame,
    code: &Bytecode,
    tile: &mut MachineTile,
    mut goes_on: F,
) {
    let flush = |number| zero_below::<W>(number, f64::MIN_POSITIVE);
    let mut rest = code.instructions.iter();
    loop {
        let Some(&Instruction { opcode, out, args }) = rest.next() else {
            if !goes_on(frame, tile) {
                return;
            }
            rest = code.instructions.iter();
            continue;
        };
        let (vectors, _) = bytemuck::cast_slice_mut::<SimdVector, f64>(&mut frame.vectors).as_chunks_mut::<W>();
        let (vectors, codes) = (Cell::from_mut(vectors).as_slice_of_cells(), &mut frame.codes[..]);
        // The body is written for one lane. Each name is a real of the operand with that number.
        macro_rules! each {
            ($vector:ident, $lane:ident, [$($name:ident $at:literal),*], $zero:expr, $body:expr, $store:expr) => {{
                $(let $name = Register::new(vectors, args[$at]);)*
                for $vector in 0..L / W {
                    $(let $name = $name.get($vector);)*
                    let mut lanes = [$zero; W];
                    for $lane in 0..W {
                        $(let $name = $name[$lane];)*
                        lanes[$lane] = $body;
                    }
                    $store($vector, lanes);
                }
            }};
        }
        macro_rules! real {
            (|$($name:ident $at:literal),*| $body:expr) => { real!(vector, lane, |$($name $at),*| $body) };
            ($vector:ident, $lane:ident, |$($name:ident $at:literal),*| $body:expr) => {{
                let out = Register::new(vectors, out);
                each!($vector, $lane, [$($name $at),*], 0.0, $body, |vector, lanes| out.set(vector, lanes))
            }};
        }
        // The same for the commonest instructions, which are worth a loop for each place of a constant.
        macro_rules! binary {
            (|$a:ident, $b:ident| $body:expr) => {{
                let out = Register::new(vectors, out);
                with_lanes!(
                    left = Register::new(vectors, args[0]),
                    with_lanes!(right = Register::new(vectors, args[1]), {
                        for vector in 0..L / W {
                            let (left, right, mut lanes) = (left(vector), right(vector), [0.0; W]);
                            for lane in 0..W {
                                let ($a, $b) = (left[lane], right[lane]);
                                lanes[lane] = $body;
                            }
                            out.set(vector, lanes);
                        }
                    })
                )
            }};
        }
        macro_rules! word {
            (|$($name:ident $at:literal),*| $body:expr) => {
                real!(|$($name $at),*| { $(let $name = $name.to_bits();)* f64::from_bits($body) })
            };
        }
        // These loops run over the whole register, so that the bytes of several vectors are stored together.
        macro_rules! code {
            (|$name:ident| $body:expr) => {{
                let out = first_codes::<L>(&mut frame.codes[out as usize]);
                match reals::<L>(&frame.vectors, args[0]) {
                    Reals::Same($name) => out.fill($body),
                    Reals::Each(lanes) => {
                        for lane in 0..L {
                            let $name = lanes[lane];
                            out[lane] = $body;
                        }
                    }
                }
            }};
        }
        let bytes = |at: usize| *first::<_, L>(bytemuck::cast_ref(&codes[args[at] as usize]));
        match opcode {
            Opcode::Add => binary!(|a, b| a + b),
            Opcode::Sub => binary!(|a, b| a - b),
            Opcode::Mul => binary!(|a, b| a * b),
            Opcode::Div => real!(|a 0, b 1| a / b),
            Opcode::FlushAdd => binary!(|a, b| flush(a + b)),
            Opcode::FlushSub => binary!(|a, b| flush(a - b)),
            Opcode::FlushMul => binary!(|a, b| flush(a * b)),
            Opcode::FlushDiv => real!(|a 0, b 1| flush(a / b)),
            Opcode::LastAdd => binary!(|a, b| snap_and_flush::<W>(a + b, b)),
            Opcode::LastSub => binary!(|a, b| snap_and_flush::<W>(a - b, b)),
            Opcode::Distance => real!(|a 0, b 1| (a - b).abs()),
            Opcode::Min => binary!(|a, b| Real::min(a, b)),
            Opcode::Max => binary!(|a, b| Real::max(a, b)),
            Opcode::Neg => real!(|a 0| -a),
            Opcode::Abs => real!(|a 0| a.abs()),
            Opcode::Floor => real!(|a 0| a.floor()),
            Opcode::Trunc => real!(|a 0| a.trunc()),
            Opcode::Sqrt => real!(|a 0| a.sqrt()),
            Opcode::Fma => real!(|a 0, b 1, c 2| a.mul_add(b, c)),
            Opcode::Pow2 => real!(|a 0| a.pow2()),
            Opcode::Mantissa => real!(|a 0| a.split().0),
            Opcode::Exponent => real!(|a 0| a.split().1),
            Opcode::Snap => real!(|a 0, b 1| snap(a, b)),
            Opcode::Flush => real!(|a 0| flush(a)),
            Opcode::Copy => real!(|a 0| a),
            Opcode::Check => {
                let lanes = match reals::<L>(&frame.vectors, args[0]) {
                    Reals::Each(lanes) => lanes,
                    Reals::Same(number) => &[number; L],
                };
                if !are_finite(lanes) {
                    let overflowed = tile.overflowed.get_or_insert([0; LANES]).iter_mut();
                    overflowed.zip(lanes).for_each(|(overflowed, number)| *overflowed |= u8::from(!number.is_finite()));
                }
            }
            Opcode::Compare(comparison) | Opcode::CompareExactly(comparison) => {
                let (a, b) = (reals::<L>(&frame.vectors, args[0]), reals(&frame.vectors, args[1]));
                let out = first_codes(&mut frame.codes[out as usize]);
                compare::exactly(comparison, a, b, out);
                if let Opcode::Compare(_) = opcode {
                    compare::at_15_digits(comparison, a, b, out);
                }
            }
            Opcode::Is(code) => {
                let mut lanes = bytes(0);
                for lane in &mut lanes {
                    *lane = u8::from(*lane == code);
                }
                *first_codes(&mut codes[out as usize]) = lanes;
            }
            Opcode::Select => {
                let condition = &codes[args[0] as usize].0;
                real!(vector, lane, |a 1, b 2| f64::select(condition[vector][lane] != 0, a, b))
            }
            Opcode::SelectCode => {
                let (condition, yes, mut lanes) = (bytes(0), bytes(1), bytes(2));
                for lane in 0..L {
                    let is_taken = u8::from(condition[lane] != 0).wrapping_neg();
                    lanes[lane] = yes[lane] & is_taken | lanes[lane] & !is_taken;
                }
                *first_codes(&mut codes[out as usize]) = lanes;
            }
            Opcode::CopyCode => {
                let lanes = bytes(0);
                *first_codes(&mut codes[out as usize]) = lanes;
            }
            Opcode::ToReal => {
                let (code, out) = (&codes[args[0] as usize].0, Register::new(vectors, out));
                for (vector, lanes) in code[..L / W].iter().enumerate() {
                    out.set(vector, std::array::from_fn(|lane| lanes[lane].into()));
                }
            }
            Opcode::ToCode => code!(|a| if a < 0.0 { UNDECIDED } else { nearest(a, 256) as u8 }),
            Opcode::Pack => {
                let (kinds, faults) = (bytes(1), bytes(2));
                let mut any = 0;
                for lane in 0..L {
                    any |= kinds[lane] | faults[lane];
                }
                if any == 0 {
                    real!(|a 0| a)
                } else {
                    let mut lanes = frame.lanes::<L>(args[0]);
                    for lane in 0..L {
                        lanes[lane] = Packed::from_parts(lanes[lane], kinds[lane], faults[lane]).number_or_nan();
                    }
                    frame.register_mut(out)[..L].copy_from_slice(&lanes);
                }
            }
            Opcode::NumberOf => {
                let mut lanes = frame.lanes::<L>(args[0]);
                for lane in &mut lanes {
                    *lane = Packed::from_bits(lane.to_bits()).parts().0;
                }
                frame.register_mut(out)[..L].copy_from_slice(&lanes);
            }
            Opcode::KindOf => code!(|a| Packed::from_bits(a.to_bits()).parts().1),
            Opcode::FaultOf => code!(|a| Packed::from_bits(a.to_bits()).parts().2),
            Opcode::Stream => word!(|seed 0, scenario 1| random::stream(seed, scenario)),
            Opcode::Uniform => word!(|stream 0, place 1, draw 2| random::uniform(stream, place, draw).to_bits()),
            Opcode::TableScenario => {
                word!(|scenario 0, table 1, index 2| random::table_scenario(scenario, table, index))
            }
            Opcode::Stratified => word!(|key 0, scenario 1, strata 2| stratified(key, scenario, strata)),
            Opcode::SobolStep => word!(|state 0, pair 1| sampling::sobol_step(state, pair)),
            Opcode::Scrambled => {
                word!(|key 0, state 1, scenario 2| sampling::scrambled(key, state, scenario).to_bits())
            }
            Opcode::Input => {
                let Some(TileScenarios { job, start, .. }) = tile.scenarios else { continue };
                let given = &job.inputs[args[0] as usize * job.len + start..][..tile.len];
                let (own, rest) =
                    bytemuck::cast_slice_mut::<f64, Packed>(frame.register_mut(out)).split_at_mut(tile.len);
                own.copy_from_slice(given);
                rest.fill(given[0]);
            }
            Opcode::Output => {
                let Some(TileScenarios { columns, offset, .. }) = &mut tile.scenarios else { continue };
                let lanes = frame.lanes::<LANES>(args[1]);
                columns[args[0] as usize][*offset..][..tile.len]
                    .copy_from_slice(bytemuck::cast_slice(&lanes[..tile.len]));
            }
            Opcode::GatherConstant => {
                let table = &code.tables[args[1] as usize][..];
                let last = table.len().saturating_sub(1);
                if last < table.len() {
                    real!(|index 0| table[nearest(index, table.len()).min(last)])
                }
            }
            Opcode::Gather => {
                let (array, len) = (&vectors[args[1] as usize * (WIDTH / W)..], args[2] as usize);
                real!(vector, lane, |index 0| array[nearest(index, len) * (LANES / W) + vector].get()[lane])
            }
            Opcode::Call => frame.call(code, &code.calls[args[0] as usize], tile, L),
        }
    }
}
