//! The three forms of a numeric function, all made from its one definition.
//!
//! A debug build has no versions for newer processors. They would be no faster there, and take long to compile.

use super::numeric::{Checked, Real};
use super::{Facts, Program, Symbol, Type, record};
use crate::workbook::value::Packed;

/// A function of `N` numbers. The `numeric!` macro implements this.
pub trait Numeric<const N: usize> {
    fn apply<R: Real>(args: [R; N]) -> Checked<R>;
}

/// A [`Numeric`] without its type. Each form takes exactly `arity` arguments.
#[derive(Clone, Copy)]
pub struct NumericForms {
    pub arity: usize,
    pub one: fn(&[f64]) -> Checked<f64>,
    /// Fills a chunk. A lane whose arguments are not all numbers, or whose result is not one, is left pending, and
    /// the answer is whether there is any.
    pub many: fn(&[&[Packed]], &mut [Packed]) -> bool,
    trace: fn(&[Symbol]) -> Checked<Symbol>,
}

impl NumericForms {
    pub const fn of<F: Numeric<N>, const N: usize>() -> Self {
        Self {
            arity: N,
            one: one::<F, N>,
            many: many::<F, N>,
            trace: |args| F::apply(std::array::from_fn(|i| args[i])),
        }
    }

    /// Its instructions, which give the value and the fault.
    pub fn program(&self) -> Program {
        let Ok(program) =
            record::<std::convert::Infallible>(&vec![(Type::Real, Facts::UNKNOWN); self.arity], |params| {
                let Checked { value, fault } = (self.trace)(&params.iter().copied().map(Symbol).collect::<Vec<_>>());
                Ok(vec![value.0, fault.0])
            });
        program.without_dead_code()
    }
}

// Without the feature, `floor` and `mul_add` would be calls.
#[cfg_attr(not(debug_assertions), multiversion::multiversion(targets("x86_64+avx2+fma")))]
fn one<F: Numeric<N>, const N: usize>(args: &[f64]) -> Checked<f64> {
    let Some(&args) = args.first_chunk() else { return f64::NAN.into() };
    F::apply(args)
}

// The loop vectorises because it has no branch: odd lanes are computed too, and replaced afterwards. Other
// processors get the baseline version, which on 64-bit Arm is NEON.
#[cfg_attr(
    not(debug_assertions),
    multiversion::multiversion(targets("x86_64+avx512f+avx512dq+avx512vl+avx2+fma", "x86_64+avx2+fma"))
)]
fn many<F: Numeric<N>, const N: usize>(args: &[&[Packed]], out: &mut [Packed]) -> bool {
    let len = out.len();
    // Not `from_fn`: unless that is inlined, the lengths are unknown, and the bounds checks stay in the loop.
    let mut inputs: [&[Packed]; N] = [&[]; N];
    for i in 0..N {
        inputs[i] = &args[i][..len];
    }
    let mut odd = 0;
    for lane in 0..len {
        let (mut numbers, mut plain) = ([0.0; N], true);
        for i in 0..N {
            numbers[i] = inputs[i][lane].number_or_nan();
            plain &= !numbers[i].is_nan();
        }
        let Checked { value, fault } = F::apply(numbers);
        plain &= (fault == 0.0) & (value.abs() <= f64::MAX);
        // `Packed::from`, spelled without branches.
        let number = if value.abs() < f64::MIN_POSITIVE { 0 } else { value.to_bits() };
        out[lane] = Packed::from_bits(if plain { number } else { Packed::PENDING.bits() });
        odd |= u64::from(!plain);
    }
    odd != 0
}
