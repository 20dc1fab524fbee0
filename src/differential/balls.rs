//! The arithmetic of the precisions below fp64. Whatever a device claims to know of a result must be true.

use rayon::prelude::*;

use super::cases;
use super::generate::Dice;
use super::run::{SHEET, is_exhaustive, sample};
use crate::backend::opencl::runtime::{KernelArg, WorkGroup, test_device};
use crate::backend::opencl::{Device, Dialect, c_function, source};
use crate::functions::{self, Body, Function, NumericBody, operators};
use crate::ir::Op;
use crate::rules::random::uniform;
use crate::workbook::address::Pos;
use crate::workbook::value::Packed;

const PAIRS: Dialect = Dialect::Pairs { has_fma: true };
const SINGLE: Dialect = Dialect::Single { has_fma: true };
const MOST_ARGUMENTS: usize = 12;

/// The `M` words that `statements` put in `out` for each row, which they find in `in`.
fn run<const N: usize, const M: usize>(
    dialect: Dialect,
    head: &str,
    statements: &str,
    rows: &[[f64; N]],
) -> Vec<[u64; M]> {
    let device = Device::new(test_device().unwrap(), dialect).unwrap();
    assert_eq!(device.dialect, dialect);
    let text = format!(
        "{head}kernel void test(global const ulong *in, int lanes, global ulong *out) {{
            int lane = get_global_id(0);
            if (lane >= lanes) return;
            in += {N} * lane;
            out += {M} * lane;
            {statements}
        }}"
    );
    let (rows_on_device, out) =
        (device.upload(rows.as_flattened()).unwrap(), device.buffer(rows.len(), 8 * M).unwrap());
    let args = [KernelArg::In(&rows_on_device), KernelArg::I32(rows.len() as i32), KernelArg::Out(&out)];
    device.environment.launch(&device.program(&[], &text).unwrap(), "test", &args, rows.len(), WorkGroup::Any).unwrap();
    device.download::<u64>(&out, rows.len() * M).unwrap().as_chunks().0.to_vec()
}

#[test]
fn fp64_in_integers_has_the_bits_of_the_cpu() {
    let Some(_) = test_device() else { return };
    let edges =
        [0.0, 5e-324, 1e-310, f64::MIN_POSITIVE, 0.1, 1.0, 1.5, 3.0, 1e15, 1e300, f64::MAX, f64::INFINITY, f64::NAN];
    let edges = || edges.into_iter().flat_map(|x| [x, -x]);
    let random = (0..20_000).map(|draw| {
        let [a, b, c] = [0, 1, 2].map(|place| crate::rules::random::mix(3 * draw + place));
        // Any two, two of about one size, two that all but cancel, and two whose results are often ties.
        [[a, b], [a, a ^ b >> 9], [a, (a ^ 1 << 63) ^ b >> (12 + c % 52)], [a >> 26 << 26, (a ^ b >> 6) >> 25 << 25]]
            [draw as usize % 4]
            .map(f64::from_bits)
    });
    let rows: Vec<[f64; 2]> = edges().flat_map(|a| edges().map(move |b| [a, b])).chain(random).collect();
    let statements = "out[0] = xl_f64_add(in[0], in[1]); out[1] = xl_f64_mul(in[0], in[1]); out[2] = xl_f64_div(in[0], in[1]);
        out[3] = xl_f64_sqrt(in[0]); out[4] = xl_f64_snap(in[0], in[1]); out[5] = xl_f64_of_whole((long)in[0] >> (in[1] & 63) | 1);
        out[6] = xl_f64_of_whole(xl_f64_less(in[0], in[1]) + 2 * xl_f64_equal(in[0], in[1]));";
    for (&[a, b], got) in rows.iter().zip(run::<2, 7>(SINGLE, "#include \"value.cl\"\n", statements, &rows)) {
        let (whole, order) = (a.to_bits() as i64 >> (b.to_bits() & 63) | 1, u8::from(a < b) + 2 * u8::from(a == b));
        let want = [a + b, a * b, a / b, a.sqrt(), crate::rules::digits::snap(a, b), whole as f64, order.into()];
        let is_same =
            |(got, want): (&u64, f64)| *got == want.to_bits() || f64::from_bits(*got).is_nan() && want.is_nan();
        assert!(got.iter().zip(want).all(is_same), "{a:e} and {b:e} give {:?}", got.map(f64::from_bits));
    }
}

#[test]
fn a_number_that_is_only_passed_along_keeps_its_bits() {
    let Some(_) = test_device() else { return };
    let random = (0..5000).map(|draw| (uniform(1, 0, draw) - 0.5) * libm::exp10(uniform(1, 1, draw) * 50.0 - 15.0));
    let edges = (0..40).flat_map(|step| [1.0_f64.to_bits() + step, 1.0_f64.to_bits() - step]).map(f64::from_bits);
    let rows: Vec<[f64; 1]> = random.chain(edges).chain([0.0, 123_456_789_012_345.0]).map(|x| [x]).collect();
    let statements = "int left = 0; out[0] = xl_pack(xl_neg(xl_number_of(in[0])), 0, 0, &left);";
    for (&[x], [got]) in rows.iter().zip(run(SINGLE, "#include \"number.cl\"\n", statements, &rows)) {
        assert_eq!(Packed::from_bits(got), Packed::from(-x), "{x:e}");
    }
}

fn body(function: &Function) -> Option<&NumericBody> {
    if let Body::Numeric(body) = &function.body { Some(body) } else { None }
}

/// The arguments of each case that is one call of a numeric function on numbers, with the function's name.
fn plain_calls() -> Vec<(&'static str, Vec<f64>)> {
    let call = |case: &cases::Case| {
        let (name, args) = case.formula.strip_prefix('=')?.strip_suffix(')')?.split_once('(')?;
        let function = functions::find(name)?;
        let number = |arg: &str| match Pos::parse(arg).map(|pos| case.book.sheet(SHEET).get(pos)) {
            Some(value) => (value.is_settled() && !value.is_text() && value.parts().2 == 0).then(|| value.parts().0),
            None => arg.replace("TRUE", "1").replace("FALSE", "0").parse::<f64>().ok(),
        };
        let mut numbers: Vec<f64> = args.split(',').map(number).collect::<Option<_>>()?;
        let body = body(function)?;
        for default in body.defaults.get(numbers.len()..)? {
            numbers.push((*default)?);
        }
        numbers.extend(body.dated.then_some(0.0));
        Some((function.name, numbers))
    };
    cases::all().iter().filter_map(call).collect()
}

/// Holds the ball of each call against the CPU's result, and gives the share of each function's calls that were decided.
fn encloses(dialect: Dialect, functions: &[&Function], calls: &[(usize, Vec<f64>)]) -> Vec<f64> {
    let (mut head, mut cases) =
        ("#define XL_OPERATION XL_NOINLINE\n#include \"number.cl\"\n".to_owned(), String::new());
    let mut iterates = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let lanes = body(function).unwrap().lanes;
        let program = lanes.program();
        iterates.push(program.any(&|op| *op == Op::Estimate));
        let text = c_function(&format!("f{index}"), &program, dialect);
        head += &text.replace(&format!("xl_outcome f{index}("), &format!("XL_NOINLINE xl_outcome f{index}("));
        let args: Vec<String> = (0..lanes.arity).map(|arg| format!("args[{arg}]")).collect();
        cases += &format!("case {index}: result = f{index}({}); break;\n", args.join(", "));
    }
    let statements = format!(
        "xl_ball args[{MOST_ARGUMENTS}];
        #pragma unroll 1
        for (int arg = 0; arg < {MOST_ARGUMENTS}; arg++) args[arg] = xl_number_of(in[arg + 1]);
        xl_outcome result;
        switch (xl_f64_to_int(in[0])) {{ {cases} }}
        int left = 0;
        xl_store_slot(out, 1, result.value);
        out[2] = xl_pack(result.value, 0, xl_fault(result.value, result.fault, XL_UNDECIDED), &left);"
    );
    let row = |(index, args): &(usize, Vec<f64>)| -> [f64; MOST_ARGUMENTS + 1] {
        std::array::from_fn(|place| place.checked_sub(1).map_or(*index as f64, |arg| *args.get(arg).unwrap_or(&0.0)))
    };
    let results = run::<_, 3>(dialect, &head, &statements, &calls.iter().map(row).collect::<Vec<_>>());
    let (mut counts, mut faults) = (vec![[0.0; 2]; functions.len()], Vec::new());
    for ((index, args), [centre, rest, packed]) in calls.iter().zip(results) {
        let (want, got) = ((body(functions[*index]).unwrap().lanes.one)(args), Packed::from_bits(packed));
        let [high, low, radius, _] = bytemuck::cast::<_, [f32; 4]>([centre, rest]).map(f64::from);
        // An iteration stops a little short of its root, at another place than on the CPU.
        let reach = 1.0625 * radius + if iterates[*index] { 1e-13 } else { 0.0 };
        let is_known = (high.abs() + radius).is_finite();
        let is_enclosed = !is_known || want.fault != 0.0 || (want.value - high - low).abs() <= reach;
        let wanted = want.decided().map_or(Packed::PENDING, Packed::from);
        let is_near = (got.number_or_nan() / wanted.number_or_nan() - 1.0).abs() <= 2.0 * dialect.tolerance()
            || iterates[*index] && (got.number_or_nan() - wanted.number_or_nan()).abs() <= 1e-13;
        if !is_enclosed || got != Packed::PENDING && got != wanted && !is_near {
            let name = functions[*index].name;
            faults.push(format!("{name}{args:?} is {want:?}, not {got:?}: {:e} within {radius:e}", high + low));
        }
        counts[*index][usize::from(got != Packed::PENDING)] += 1.0;
    }
    assert!(faults.is_empty(), "{} calls in {dialect:?}:\n{}", faults.len(), faults[..faults.len().min(40)].join("\n"));
    counts.into_iter().map(|[left, decided]| decided / (left + decided)).collect()
}

/// A number of the kinds that workbooks hold, or one that strains a float.
fn number(dice: &mut Dice, is_extreme: bool) -> f64 {
    let (fraction, sign) = (uniform(dice.below(1 << 30) as u64, 0, 0), if dice.below(4) == 0 { -1.0 } else { 1.0 });
    sign * match dice.below(4) + if is_extreme { 4 } else { 0 } {
        0 => fraction,
        1 => (fraction * 40.0).floor(),
        2 => (fraction * 2000.0).round() / 100.0,
        3 => 30.0 * fraction,
        4 => libm::exp10(90.0 * fraction - 45.0),
        5 => libm::exp2(50.0 * fraction).floor(),
        6 => 1.0 + libm::exp10(-17.0 * fraction),
        _ => libm::exp2((300.0 * fraction - 150.0).floor()),
    }
}

#[test]
fn the_commonest_functions_are_enclosed_and_decided() {
    use operators::{ADD, DIVIDE, LAST_SUBTRACT, MULTIPLY, POWER};
    let Some(_) = test_device() else { return };
    let names = ["SQRT", "EXP", "LN", "SIN", "ATAN", "NORMSDIST", "NORMSINV", "INT", "MOD", "ROUND"];
    let named = names.map(|name| functions::find(name).unwrap());
    let functions = [&[&ADD, &LAST_SUBTRACT, &MULTIPLY, &DIVIDE, &POWER][..], &named].concat();
    for dialect in [PAIRS, SINGLE, Dialect::Pairs { has_fma: false }] {
        for is_extreme in [false, true] {
            let mut dice = Dice(1);
            let mut call = |index: usize| {
                (
                    index,
                    (0..body(functions[index]).unwrap().lanes.arity).map(|_| number(&mut dice, is_extreme)).collect(),
                )
            };
            let calls: Vec<_> = (0..1000 * functions.len()).map(|turn| call(turn % functions.len())).collect();
            let shares = encloses(dialect, &functions, &calls);
            let named: Vec<_> = functions.iter().map(|function| function.name).zip(&shares).collect();
            assert!(is_extreme || shares.iter().all(|&share| share > 0.2), "{dialect:?}: {named:?}");
        }
    }
}

#[test]
fn the_cases_of_every_numeric_function_are_enclosed() {
    let Some(_) = test_device() else { return };
    let calls = plain_calls();
    let is_called = |function: &&Function| calls.iter().any(|call| call.0 == function.name);
    let functions: Vec<&Function> = functions::all().filter(is_called).collect();
    assert!(functions.len() > 150 || std::env::var_os("XLCALC_CASES").is_some(), "{}", functions.len());
    let functions = sample(functions, 13);
    // One kernel with every function would take a GPU's driver many minutes to build.
    let shares = |dialect| -> Vec<f64> {
        let of_some = |functions: &[&Function]| {
            let (mut all, mut dice) = (Vec::new(), Dice(1));
            for (name, args) in &calls {
                let Some(place) = functions.iter().position(|function| function.name == *name) else { continue };
                // Also near each case, where the arguments are not such round numbers.
                let nudge = |arg| arg * if dice.below(2) == 0 { 1.0 } else { 1.0 + number(&mut dice, false) / 4e3 };
                all.extend([(place, args.clone()), (place, args.iter().map(nudge).collect())]);
            }
            encloses(dialect, functions, &all)
        };
        functions.par_chunks(8).flat_map_iter(of_some).collect()
    };
    for dialect in [PAIRS, SINGLE] {
        let (shares, least) = (shares(dialect), if is_exhaustive() { 0.7 } else { 0.5 });
        assert!(shares.iter().sum::<f64>() > least * shares.len() as f64, "{dialect:?}: {shares:?}");
    }
}

#[test]
fn kernels_without_fp64_have_no_trace_of_it() {
    let files = [
        "arithmetic.cl",
        "arrays.cl",
        "criteria.cl",
        "lookup.cl",
        "reduce.cl",
        "statistics.cl",
        "trial.cl",
        "functions/IRR.cl",
    ];
    let mut text: String = files.iter().map(|file| format!("#include \"{file}\"\n")).collect();
    let unsuffixed =
        regex_lite::Regex::new(r"\b(\d+\.\d*|\d+(\.\d*)?e[-+]?\d+|0x[\da-f.]+p[-+]?\d+)([^\w.]|$)").unwrap();
    for dialect in [PAIRS, SINGLE] {
        for (index, body) in functions::all().filter_map(body).enumerate() {
            text += &c_function(&format!("f{index}"), &body.lanes.program(), dialect);
        }
        let whole = source(dialect, &[], &text).unwrap();
        let odd = whole.lines().find(|line| {
            line.contains("double") || line.split("//").next().is_some_and(|code| unsuffixed.is_match(code))
        });
        assert_eq!(odd, None);
    }
    assert!(unsuffixed.is_match(&source(Dialect::DOUBLE, &[], "#include \"arrays.cl\"").unwrap()));
}
