//! Devices that fail, are small, or have no fp64.

use super::generate::Dice;
use super::run::{agree, calculated, cell, engine, fill, first_difference, on_device, options, put, sample};
use crate::backend::opencl::runtime::{Environment, Faults, test_device};
use crate::backend::opencl::{Device, Dialect, Work};
use crate::device::Precision;
use crate::recalc::{Backend, Options};
use crate::workbook::Book;

pub fn with_faults(faults: Faults) -> Option<Options> {
    let mut options = options(Backend::OpenCl);
    options.environment = Some(Environment::with_faults(test_device()?.info(), faults).unwrap());
    Some(options)
}

fn book(rows: usize) -> Book {
    let mut book = Dice(3).book(rows);
    put(&mut book, "A3", (0..rows).map(|row| (1000.0 + (row as f64).sin()).into()));
    for (column, formula) in
        [("H", "=AVERAGE(A3:A30)-E3"), ("I", "=IF(ISNUMBER(H3),SQRT(H3)*2.5,\"\")"), ("J", "=SUM(E$3:E3)")]
    {
        fill(&mut book, &format!("{column}3:{column}{}", rows + 2), formula);
    }
    book
}

#[test]
fn every_failure_hands_the_work_back_with_a_warning() {
    let none = Faults::default;
    for nth in sample(0..4, 3) {
        let at = Some(nth);
        for faults in [
            Faults { build: at, ..none() },
            Faults { allocation: at.map(|n| 2 * n), ..none() },
            Faults { launch: at, ..none() },
            Faults { transfer: at.map(|n| 2 * n), ..none() },
        ] {
            let Some(options) = with_faults(faults) else { return };
            let report = agree(&book(100), &options, 0.0);
            assert!(
                report.cells(Backend::Cpu) > 0 && report.warnings().iter().any(|warning| warning.contains("CL_")),
                "{nth}: {report:?}"
            );
        }
    }
}

#[test]
fn data_larger_than_the_device_runs_in_pieces() {
    let Some(options) = with_faults(Faults { max_allocation: Some(4096), ..Faults::default() }) else { return };
    let report = agree(&book(2000), &options, 0.0);
    // The later rows of the running sum need more than fits.
    assert!((4000..6000).contains(&report.cells(Backend::OpenCl)), "{report:?}");
}

#[test]
fn a_device_without_fp64_follows_the_precision_rules() {
    let Some(single) = with_faults(Faults { hide_fp64: true, ..Faults::default() }) else { return };
    let report = agree(&book(300), &single, 1e-5);
    assert_eq!((report.cells(Backend::OpenCl), report.device().unwrap().precision()), (900, Precision::F32));
    assert!(report.warnings()[0].contains("no fp64"));
    assert!(agree(&book(300), &single.clone().precision(Precision::F32), 1e-5).warnings().is_empty());

    let forbidden = single.clone().precision(Precision::F64);
    assert!(agree(&book(300), &forbidden, 0.0).device().is_none());
    for refused in [forbidden, single.backend(Backend::Auto)] {
        assert!(matches!(
            engine(&book(40)).calculate(&refused.require_device(true), None),
            Err(crate::Error::NoDevice(_))
        ));
    }
}

#[test]
fn resident_columns_follow_edits() {
    let Some(on_device) = on_device() else { return };
    let mut engine = engine(&book(200));
    for turn in 0..3 {
        engine.calculate(&on_device, None).unwrap();
        assert_eq!(
            first_difference(&engine.book, &calculated(&engine.book, &options(Backend::Reference)).0, 0.0),
            None
        );
        for edited in [cell("A60"), cell("E9")] {
            engine.book.store(edited, f64::from(turn).into());
            engine.touch(edited.area());
        }
    }
}

#[test]
fn matrices_have_the_same_bits_on_a_device() {
    let Some(options) = on_device() else { return };
    let mut book = super::run::empty_book();
    fill(&mut book, "A1:T20", "=RAND()-0.5");
    fill(&mut book, "A21:T40", "=ROW()*0");
    for (anchor, formula) in
        [("V1", "{=MMULT(A1:T20,A1:Q20)}"), ("V21", "{=MINVERSE(A1:T20)}"), ("V41:W41", "{=MINVERSE(A21:T40)}")]
    {
        fill(&mut book, anchor, formula);
    }
    assert_eq!(agree(&book, &options, 0.0).cells(Backend::OpenCl), 20 * 17 + 20 * 20 + 2);
    // The device does both calls of the first, and only a part of the second.
    fill(&mut book, "V50", "{=MMULT(MINVERSE(A1:T20),A1:T20+RAND())}");
    fill(&mut book, "V71", "=SUM(MMULT(A1:T20,A1:T20))+1");
    assert_eq!(agree(&book, &options, 0.0).cells(Backend::OpenCl), 20 * 17 + 2 * 20 * 20 + 2);
}

/// Fills a column with each formula, which may read the seeded numbers of its row: A is between 0 and 1, B is of
/// either sign and from 1e-6 to 1e6 in size, and C and D are from 0.01 to 10,000.
fn assert_same_bits_on_a_device(formulas: &[&str]) {
    const ROWS: usize = 400;
    let Some(on_device) = on_device() else { return };
    let mut book = super::run::empty_book();
    let inputs = ["RAND()", "SIGN(RAND()-0.5)*10^(12*RAND()-6)", "10^(6*RAND()-2)", "10^(6*RAND()-2)"];
    for (column, formula) in ('A'..='Z').zip(inputs.iter().chain(formulas)) {
        fill(&mut book, &format!("{column}1:{column}{ROWS}"), &format!("={formula}"));
    }
    assert_eq!(agree(&book, &on_device, 0.0).cells(Backend::OpenCl), ((inputs.len() + formulas.len()) * ROWS) as u64);
}

#[test]
fn elementary_functions_have_the_same_bits_on_a_device() {
    assert_same_bits_on_a_device(&[
        "SIN(B1)",
        "COS(B1)",
        "TAN(B1)",
        "ASIN(2*A1-1)",
        "ACOS(2*A1-1)",
        "ATAN(B1)",
        "ATAN2(B1,A1-0.5)",
        "SINH(B1)",
        "COSH(B1)",
        "TANH(B1)",
        "ASINH(B1)",
        "ACOSH(B1)",
        "ATANH(2*A1-1)",
        "ACOTH(B1)",
        "ERF(B1)",
        "ERFC(30*A1-3)",
        "GAMMA(B1)",
        "GAMMALN(C1)",
        "EXPON.DIST(A1,C1,1)",
    ]);
}

#[test]
fn continuous_distributions_have_the_same_bits_on_a_device() {
    assert_same_bits_on_a_device(&[
        "BETA.DIST(A1,C1,D1,B1>0)",
        "BETA.INV(A1,C1,D1)",
        "BETA.INV(A1,C1*1E+6,D1*1E+6)",
        "GAMMA.DIST(C1*2*A1,C1,1,B1>0)",
        "GAMMA.INV(A1,C1*D1*10,2)",
        "CHISQ.INV.RT(A1^50,C1)",
        "F.DIST(3*A1,C1,D1,B1>0)",
        "T.DIST(B1,C1,A1>0.5)",
        "T.INV(A1,C1)",
    ]);
}

#[test]
fn discrete_distributions_have_the_same_bits_on_a_device() {
    assert_same_bits_on_a_device(&[
        "BINOM.DIST(C1,C1+D1,A1,B1>0)",
        "BINOM.DIST.RANGE(C1,0.4,C1*A1/2,C1*A1)",
        "BINOM.INV(C1*D1,0.3,A1)",
        "NEGBINOM.DIST(C1,D1,A1,B1>0)",
        "POISSON.DIST(C1,C1*2*A1,B1>0)",
        "HYPGEOM.DIST(C1*A1,C1,D1,2*(C1+D1),B1>0)",
    ]);
}

#[test]
fn statistics_of_lists_and_vdb_have_the_same_bits_on_a_device() {
    assert_same_bits_on_a_device(&[
        "AVEDEV(A1:D1)",
        "DEVSQ(A1:D1)",
        "GEOMEAN(A1:D1)",
        "HARMEAN(A1:D1)",
        "KURT(A1:D1)",
        "SKEW(A1:D1)",
        "SKEW.P(A1:D1)",
        "SUMX2MY2(A1:B1,C1:D1)",
        "SUMX2PY2(A1:B1,C1:D1)",
        "SUMXMY2(A1:B1,C1:D1)",
        "VDB(C1,C1/10,D1,D1*A1/2,D1*A1,2,B1>0)",
    ]);
}

#[test]
fn a_scan_has_the_same_bits_whichever_tiles_hold_only_numbers() {
    let Some(on_device) = on_device() else { return };
    let mut book = super::run::empty_book();
    let value = |row: i32| if row == 300 { "text".into() } else { (1.0 + f64::from(row).sin() / 9.0).into() };
    put(&mut book, "A1", (0..900).map(value));
    for (column, name) in ('B'..).zip(["SUM", "COUNTA", "AVERAGE", "MIN", "MAX", "PRODUCT"]) {
        fill(&mut book, &format!("{column}1:{column}900"), &format!("={name}(A$1:A1)"));
    }
    fill(&mut book, "H1:H40", "=STDEV($A$1:$A$900)*A1");
    assert_eq!(agree(&book, &on_device, 0.0).cells(Backend::OpenCl), 6 * 900 + 40);
    // Without fp64, a total still has every bit.
    fill(&mut book, "H1:H40", "=STDEV(A1:A1100)");
    assert_eq!(agree(&book, &on_device.precision(Precision::F32), 1e-15).cells(Backend::OpenCl), 6 * 900 + 40);
}

/// Small enough for a simulator, and it launches every embedded kernel and a generated one of each kind.
#[test]
fn every_kernel_runs() {
    on_device().inspect(|options| run_every_kernel(options, 0.0, 280));
}

#[test]
fn every_kernel_runs_in_pairs() {
    on_device()
        .map(|options| options.precision(Precision::F32x2))
        .inspect(|options| run_every_kernel(options, 1e-10, 250));
}

/// The device must decide more than `least` of the first 297 cells.
fn run_every_kernel(on_device: &Options, tolerance: f64, least: u64) {
    let mut book = Dice(5).book(1100);
    let formulas = [
        "=SUM($B$3:$B$300)+A3",
        "=VAR($B$3:$B$300)-A3",
        "=MAX(B$3:B300)*A3",
        "=STDEV(B3:B9)/A3",
        "=(SUM(B3:B1090)+A3)",
        "=(AVERAGE(OFFSET(B3,0,0,E3+1))-A3)",
        "=SUMPRODUCT(EXP(-ABS($A$3:$A$9-A3)))+RAND()",
        "=VLOOKUP(A3,$A$3:$F$90,6,0)+MATCH(A3,$F$3:$F$90)+COUNTIF(E3:E9,\">2\")+NPV(0.1,A3:A6)",
        // A loop in batches, of which some are odd and the last is short.
        "=SUMPRODUCT(($B$3:$B$68>A3)*$A$3:$A$68)",
    ];
    for (column, formula) in ('H'..).zip(formulas) {
        fill(&mut book, &format!("{column}3:{column}35"), formula);
    }
    let report = agree(&book, on_device, tolerance.max(1e-12));
    assert!(report.warnings().is_empty() && report.cells(Backend::OpenCl) > least, "{report:?}");

    // A 2-D tile, and recurrences that are carried across and down.
    let mut book = Dice(5).book(40);
    for (cells, formula) in [("H3:J35", "=$A3*COLUMN()"), ("L3:O35", "=K3/2+H3"), ("Q3:AX5", "=Q2/2+$A3")] {
        fill(&mut book, cells, formula);
    }
    assert_eq!(agree(&book, on_device, tolerance).cells(Backend::OpenCl), 7 * 33 + 3 * 34);

    let device = Device::new(test_device().unwrap(), Dialect::DOUBLE).unwrap();
    assert!(device.items_in_budget(Work::Any, 1e3, 1 << 40).unwrap() < 1 << 40);
}

#[test]
fn no_kernel_has_more_arguments_than_every_device_takes() {
    let arguments = |term: &dyn Fn(usize) -> String, terms: usize| {
        let mut book = Dice(1).book(40);
        fill(&mut book, "H3:H42", &format!("={}", (0..terms).map(term).collect::<Vec<_>>().join("+")));
        let plans = engine(&book).explain(&options(Backend::Cpu), None).unwrap();
        let (_, kernel) = plans[0].kernel()?.split_once("kernel void tile(")?;
        Some(kernel.split_once(')')?.0.split(',').count())
    };
    let (cell, range) = (|term| format!("A{}", term + 3), |term| format!("SUM(A{0}:B{0})", term + 3));
    assert_eq!([23, 24].map(|terms| arguments(&cell, terms)), [Some(124), None]);
    assert_eq!([14, 15].map(|terms| arguments(&range, terms)), [Some(121), None]);
}

#[test]
fn generated_kernels_are_as_recorded() {
    let mut book = Dice(1).book(40);
    fill(&mut book, "H3:H42", "=IF(A3>$B$3,\"say \"\"hi\"\"*/\",SUMPRODUCT((A$3:A$9-A3)^2)/2.5)");
    let plans = engine(&book).explain(&options(Backend::Cpu), None).unwrap();
    assert_eq!(plans[0].kernel().unwrap(), include_str!("../../tests/data/generated.cl").replace('\r', ""));
}
