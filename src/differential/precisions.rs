//! Sweeps and groups on a device that works with fewer digits than fp64 has: what they give, and where they ran.

use rayon::prelude::*;

use super::devices::with_faults;
use super::generate::Dice;
use super::run::{agree, cell, empty_book, engine, fill, is_exhaustive, on_device, options, put, sample};
use crate::backend::opencl::runtime::Faults;
use crate::compile::lower::{Domain, Supply};
use crate::device::Precision;
use crate::recalc::{Backend, Options, Report};
use crate::rules::random::uniform;
use crate::sweep::{CompiledModel, Span};
use crate::workbook::Book;
use crate::workbook::address::Cell;
use crate::workbook::value::Packed;

/// Each with what the manual promises of its results.
const NARROW: [(Precision, f64); 2] = [(Precision::F32x2, 1e-10), (Precision::F32, 1e-3)];

/// Checks every result of a sweep against the interpreter's. `values` has a column for each input.
#[track_caller]
fn sweep(
    book: &Book,
    inputs: &[Cell],
    values: &[Packed],
    outputs: &[Cell],
    under_test: &Options,
    tolerance: f64,
) -> Report {
    let len = values.len() / inputs.len();
    let [(got, report), (want, _)] = [under_test, &options(Backend::Reference)].map(|options| {
        let supplies = inputs.iter().map(|&input| (input, Supply::Column(Domain::any_number()))).collect();
        let (mut model, mut columns) =
            (CompiledModel::new(&engine(book), supplies, &[inputs, outputs].concat(), options).unwrap(), Vec::new());
        model.run(Span { first: 1 << 40, len, given: values }, &mut columns).unwrap();
        (columns, model.report())
    });
    for (place, (got, want)) in got.iter().zip(&want).enumerate() {
        let is_near = (got.number_or_nan() / want.number_or_nan() - 1.0).abs() <= tolerance;
        let own = [inputs, outputs].concat()[place / len];
        assert!(
            got == want || is_near,
            "{} ={:?}, lane {}: {got:?}, not {want:?}",
            own.pos,
            book.formula_text(own),
            place % len
        );
    }
    report
}

fn share_on_device(report: &Report) -> f64 {
    report.cells(Backend::OpenCl) as f64 / report.cells(Backend::Auto) as f64
}

/// Seeded numbers between the bounds of each input.
fn columns(bounds: &[(f64, f64)], len: u64) -> Vec<Packed> {
    let column = |(input, &(low, high)): (u64, &(f64, f64))| {
        (0..len).map(move |lane| Packed::from(low + (high - low) * uniform(7, input, lane)))
    };
    (0..).zip(bounds).flat_map(column).collect()
}

#[test]
fn a_loan_that_is_paid_off_stays_on_the_device() {
    let Some(on_device) = on_device() else { return };
    let mut book = empty_book();
    put(&mut book, "A1", [50.into(), 0.005.into(), 0.08.into()]);
    put(&mut book, "B5", [900.into(), 0.into(), 0.into(), 250_000.into(), (-90_000).into()]);
    for (cells, formula) in [
        ("C5:AX5", "=B5*(1+$A$2)"),
        ("C6:AX6", "=C5*($A$1-20)-7000-B8*$A$3/12"),
        ("C7:AX7", "=IF(C6>0,MIN(B8,0.8*C6),C6)"),
        ("C8:AX8", "=B8-C7"),
        ("C9:AX9", "=C6-C7"),
        ("A11", "=B9+NPV(0.008,C9:AX9)"),
        ("A12", "=IRR(B9:AX9,0.02)"),
        ("A13", "=COUNTIF(C8:AX8,\">1\")"),
        ("A14", "=IF(AX8=0,\"repaid\",\"owing\")"),
    ] {
        fill(&mut book, cells, formula);
    }
    let (inputs, outputs) = (["A1", "A2", "A3"].map(cell), ["A11", "A12", "A13", "A14"].map(cell));
    let values = columns(&[(40.0, 60.0), (0.0, 0.01), (0.03, 0.12)], 150);
    for (precision, tolerance) in sample(NARROW, 2) {
        let report = sweep(&book, &inputs, &values, &outputs, &on_device.clone().precision(precision), tolerance);
        assert!(share_on_device(&report) > 0.9 && report.cells(Backend::Reference) == 0, "{report:?}");
        assert_eq!((report.device().unwrap().precision(), report.warnings()), (precision, &[][..]));
    }
}

#[test]
fn only_the_scenarios_that_are_too_close_to_call_go_to_the_cpu() {
    let Some(on_device) = on_device() else { return };
    let mut book = empty_book();
    let formulas = [
        "=IF(A1*3>0.3,1,2)",
        "=INT(A1/0.07)",
        "=ROUND(A1*1.1,2)",
        "=A1*7-1.4",
        "=EXP(A1)+RAND()",
        "=MOD(ROUND(A1*9E+6,0)*16807,65521)",
    ];
    let outputs: Vec<Cell> = (1..=formulas.len()).map(|row| cell(&format!("B{row}"))).collect();
    formulas.iter().zip(1..).for_each(|(formula, row)| fill(&mut book, &format!("B{row}"), formula));
    // A tie, a whole quotient, a half, a cancellation and an overflow of floats, among others that are plain.
    let (close, plain) = ([0.1, 0.21, 0.15, 0.2, 99.125], [0.0, 0.5, 0.125, 1.0, 3.0, 0.375]);
    let values: Vec<Packed> =
        close.iter().zip(plain).flat_map(|(&close, plain)| [close, plain]).chain([2.0]).map(Packed::from).collect();
    for (precision, tolerance) in NARROW {
        let report = sweep(&book, &[cell("A1")], &values, &outputs, &on_device.clone().precision(precision), tolerance);
        let scenarios = [Backend::OpenCl, Backend::Cpu, Backend::Reference].map(|backend| report.cells(backend) / 6);
        assert_eq!(scenarios, [6, 5, 0], "{precision}");
        assert!(report.notes()[0].starts_with("cpu: 5 of the scenarios"), "{report:?}");
    }
}

#[test]
fn each_idiom_is_right_with_fewer_digits() {
    let Some(on_device) = on_device() else { return };
    let idioms = super::models::idioms();
    let models = sample(idioms.chunks(if is_exhaustive() { 6 } else { 2 }), 100);
    let on_device_wholly = NARROW.map(|(precision, tolerance)| {
        let is_on_device = |lines: &&&[_]| {
            let (book, outputs) = super::models::model(&mut Dice(1), lines);
            let (inputs, under_test) = (["Z1", "Z2", "Z3"].map(cell), on_device.clone().precision(precision));
            let report = sweep(&book, &inputs, &columns(&[(0.25, 4.0); 3], 9), &outputs, &under_test, tolerance);
            assert!(report.warnings().iter().all(|warning| !warning.contains("device")), "{report:?}");
            share_on_device(&report) > 0.5
        };
        models.par_iter().filter(is_on_device).count()
    });
    assert!(!is_exhaustive() || on_device_wholly[0] >= 4 && on_device_wholly[1] >= 2, "{on_device_wholly:?}");
}

/// Short enough for a simulator that checks every access.
#[test]
fn array_kernels_run_in_pairs() {
    let Some(options) = with_faults(Faults { hide_fp64: true, hide_fma: true, ..Faults::default() }) else { return };
    let (book, outputs) = super::models::model(&mut Dice(1), &super::models::ARRAYS);
    let (inputs, under_test) = (["Z1", "Z2", "Z3"].map(cell), options.precision(Precision::F32x2));
    let report = sweep(&book, &inputs, &columns(&[(0.25, 4.0); 3], 5), &outputs, &under_test, 1e-10);
    assert!(share_on_device(&report) > 0.5, "{report:?}");
}

#[test]
fn a_sweep_says_when_it_has_fewer_digits_than_were_asked_for() {
    let Some(options) = with_faults(Faults { hide_fp64: true, ..Faults::default() }) else { return };
    let mut book = empty_book();
    fill(&mut book, "B1", "=A1/7");
    fill(&mut book, "B2", "=TEXT(B1,\"0.00000000\")");
    let run = |output| sweep(&book, &[cell("A1")], &columns(&[(1.0, 2.0)], 9), &[cell(output)], &options, 1e-6);
    let report = run("B1");
    assert_eq!((report.cells(Backend::OpenCl), report.device().unwrap().precision()), (9, Precision::F32));
    assert!(["no fp64", "7 digits", "f32x2", "% of this speed"].iter().all(|part| report.warnings()[0].contains(part)));
    // The host would write digits that the device has not got.
    assert!(run("B2").device().is_none());
}

/// Fills a column with each formula beside seeded data, checks them, and gives the share of cells that the device
/// decided. A has prices, B whole numbers, and C texts.
#[track_caller]
fn share_of_groups(formulas: &[&str], options: &Options, tolerance: f64) -> f64 {
    const ROWS: u64 = 120;
    let mut book = empty_book();
    put(&mut book, "A1", (0..ROWS).map(|row| ((5000.0 + 1e4 * uniform(1, 0, row)).round() / 100.0).into()));
    put(&mut book, "B1", (0..ROWS).map(|row| (1.0 + 65_000.0 * uniform(1, 1, row)).floor().into()));
    put(&mut book, "C1", (0..ROWS).map(|row| format!("key {}", row % 50).into()));
    put(&mut book, "D1", (0..ROWS).map(|row| (row as f64 * 2.0).into()));
    for (column, formula) in ('F'..='Z').zip(formulas) {
        fill(&mut book, &format!("{column}1:{column}{ROWS}"), formula);
    }
    let report = agree(&book, options, tolerance);
    assert!(report.warnings().is_empty(), "{report:?}");
    share_on_device(&report)
}

#[test]
fn groups_stay_on_a_device_with_fewer_digits() {
    let Some(on_device) = on_device() else { return };
    let formulas = [
        "=AVERAGE(A1:A30)-A1",
        "=A1*NORMSDIST(LN(A1/100)/0.3)-EXP(-0.03*B1/1000)*SQRT(A1)^2/9",
        "=100*EXP(0.05*NORMSINV((MOD(B1*48271,65521)+0.5)/65521))",
        "=SUMPRODUCT(EXP(-(($A$1:$A$120-A1)^2)/2))/120",
        "=SUM(A1/3,B1:B3)+NPV(A1/1200,A1:B1)+VLOOKUP(A1/0.7001,$D$1:$D$120,1)",
    ];
    for (precision, tolerance) in sample(NARROW, 2) {
        let share = share_of_groups(&formulas, &on_device.clone().precision(precision), tolerance);
        assert!(share > 0.98, "{precision}: {share}");
    }
}

#[test]
fn copies_whole_numbers_decimals_and_searches_are_exact_with_fewer_digits() {
    let Some(on_device) = on_device() else { return };
    let formulas = [
        "=IF(B1>30000,MAX(A1,100.01),C1)",
        "=MOD(B1*B1*999+1,7)+B1*B1+DAY(B1)",
        "=VLOOKUP(C1,$C$1:$D$60,2,0)+MATCH(IF(B1>0,A1,0),$A$1:$A$120,0)+COUNTIF($A$1:$A$99,\">\"&D1)",
        "=ROUND(B1/7001,2)",
        "=SUMPRODUCT(A1:A9,B1:B9)",
        "=RAND()",
    ];
    for (precision, _) in sample(NARROW, 2) {
        let share = share_of_groups(&formulas, &on_device.clone().precision(precision), 0.0);
        assert!(share > 0.98, "{precision}: {share}");
    }
}

#[test]
fn a_huge_cell_that_beats_an_inexact_number_keeps_its_size() {
    let Some(on_device) = on_device() else { return };
    let mut book = empty_book();
    put(&mut book, "A1", (0..64).map(|row| (1.1 + f64::from(row)).into()));
    put(&mut book, "B1", (0..64).map(|row| libm::exp2(50.0 + f64::from(row)).into()));
    fill(&mut book, "D1:D64", "=MAX(A1/3,B1:C1)");
    for (precision, tolerance) in sample(NARROW, 2) {
        assert!(share_on_device(&agree(&book, &on_device.clone().precision(precision), tolerance)) > 0.5);
    }
}

#[test]
fn groups_leave_to_the_cpu_what_needs_more_digits() {
    let Some(on_device) = on_device() else { return };
    let formulas = [
        "=B1*1E+30*1E+30",
        "=EXP(-200-A1)",
        "=B1*1E+10+1E+14+1",
        "=(A1+1E+9)-1E+9",
        "=IF(A1*1.1/1.1=A1,1,2)",
        "=INT(B1*0.1*10)",
        "=MATCH(A1*1.1/1.1,$A$1:$A$60,0)",
    ];
    for (precision, _) in sample(NARROW, 2) {
        // A few prices are whole.
        let share = share_of_groups(&formulas, &on_device.clone().precision(precision), 0.0);
        assert!(share < 0.01, "{precision}: {share}");
    }
}
