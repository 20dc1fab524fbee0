//! Filled formulas keep the complexity that the manual promises. Each is calculated at two sizes, and the steps that
//! [`crate::work`] counts are compared.

use regex_lite::Regex;

use super::run::{options, sample};
use crate::{Backend, Workbook};

/// Ranges of up to 1,024 cells may be read whole, so the fewer rows must be more than that. Indexes are built when a
/// cost has doubled, so a factor that is a power of two finds them at the same stage.
const ROWS: usize = 1100;
const FACTOR: usize = 4;

/// The most that the steps may grow by, for each heading of `complexity.txt`. Quadratic growth is 16.
const GROWTHS: [(&str, f64); 3] = [("[n log n]", 6.0), ("[n^1.5]", 8.0), ("[n^1.67]", 10.1)];

/// `formula` filled down so many rows of column C, beside the data that `complexity.txt` describes.
fn filled(formula: &str, rows: usize) -> Workbook {
    let scattered = |row: usize, salt: u64| (crate::rules::random::mix(row as u64 + (salt << 32)) % 100_000) as usize;
    let mut book = Workbook::new();
    book.set_values("A2", (0..rows).map(|row| 1.0 + scattered(row, 1) as f64 / 100.0)).unwrap();
    book.set_values("B2", (0..rows).map(|row| 1.0 + scattered(row, 2) as f64 / 100.0)).unwrap();
    book.set_values("D2", (0..rows).map(|row| row as f64 / 4.0)).unwrap();
    book.set_values("K2", (0..rows).map(|row| (1 + scattered(row, 3) % 10) as f64)).unwrap();
    book.set_values("L2", (0..rows).map(|row| format!("key {}", scattered(row, 4) % (rows / 10)))).unwrap();
    book.set_values("M2", (0..rows).map(|row| format!("id {:05}", row * 7919 % 100_000))).unwrap();
    book.set_formula(&format!("C2:C{}", rows + 1), &formula.replace("{n}", &(rows + 1).to_string())).unwrap();
    book
}

/// The steps of calculating it, all on that back end.
fn steps(mut book: Workbook, backend: Backend) -> f64 {
    // Each thread has its own count, and this one's starts at zero.
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let report = book.calculate(&options(backend)).unwrap();
        assert_eq!(report.cells(backend), report.formulas(), "{report:?}");
        crate::work::STEPS.get() as f64
    })
}

fn growth(rows: usize, backend: Backend, make: impl Fn(usize) -> Workbook) -> f64 {
    steps(make(rows * FACTOR), backend) / steps(make(rows), backend)
}

/// Each formula of `complexity.txt`, with the most that its steps may grow by.
fn listed() -> Vec<(String, f64)> {
    let (mut most, mut all) = (0.0, Vec::new());
    for line in include_str!("complexity.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match GROWTHS.iter().find(|growth| growth.0 == line) {
            Some(growth) => most = growth.1,
            None => all.push((line.to_owned(), most)),
        }
    }
    all
}

#[track_caller]
fn assert_growths(formulas: &[(String, f64)]) {
    let fault = |(formula, most): &(String, f64)| {
        let growth = growth(ROWS, Backend::Cpu, |rows| filled(formula, rows));
        (growth.is_nan() || growth > *most)
            .then(|| format!("{formula} took {growth:.1} times the steps, and may take {most}"))
    };
    assert_eq!(formulas.iter().filter_map(fault).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_benchmarked_loops_are_at_most_n_log_n() {
    let quoted = Regex::new(r#""(=(?:[^"\\]|\\.)*)"\),\n"#).unwrap();
    let source = include_str!("../../benches/engine.rs").replace('\r', "");
    let loops: Vec<_> = quoted.captures_iter(&source).map(|found| (found[1].replace('\\', ""), GROWTHS[0].1)).collect();
    assert!(source.contains(&format!("LOOPS: [(&str, &str); {}]", loops.len())), "{loops:?}");
    assert_growths(&loops);
}

#[test]
fn each_shape_grows_as_the_manual_says() {
    assert_growths(&sample(listed(), 3));
}

#[test]
fn a_column_in_many_pieces_shares_its_tables() {
    let overtyped = |rows| {
        let mut book = filled("=SUM(A$2:A2)/MAX(A:A)", rows);
        (10..rows).step_by(10).for_each(|row| book.set_value(&format!("C{row}"), 0).unwrap());
        book
    };
    let growth = growth(ROWS, Backend::Cpu, overtyped);
    assert!(growth <= GROWTHS[0].1, "{growth}");
}

/// The reference back end has no index, so this shows that the count sees each way of reading a whole range.
#[test]
fn without_indexes_the_steps_are_quadratic() {
    let formulas = [
        "=SUM(A$2:A2)",
        "=CORREL(A$2:A2,B$2:B2)",
        "=MATCH(M2,M:M,0)",
        "=COUNTIF(A:A,\">\"&A2)",
        "=MEDIAN(A$2:A2)",
        "=SUMPRODUCT(($L$2:$L${n}=L2)*1)",
    ];
    for formula in formulas {
        assert!(growth(50, Backend::Reference, |rows| filled(formula, rows)) > GROWTHS[2].1, "{formula}");
    }
}
