//! The calculation's hot loops, in memory, and what one edit costs beside a full calculation.
#![allow(missing_docs, clippy::unwrap_used)]

use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use xlcalc::{Backend, Options, Workbook};

/// An unoptimised build only shows that the benchmarks work.
const SCALE: usize = if cfg!(debug_assertions) { 1_000 } else { 1 };

/// From row 2: scattered numbers in A and B, small counts in K, and text keys in L.
fn data(rows: usize) -> Workbook {
    let scattered =
        |row: usize, salt: u64| ((row as u64 + salt).pow(2).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) % 100_000;
    let mut book = Workbook::new();
    book.set_values("A2", (0..rows).map(|row| 1.0 + scattered(row, 1) as f64 / 100.0)).unwrap();
    book.set_values("B2", (0..rows).map(|row| 1.0 + scattered(row, 1 << 24) as f64 / 100.0)).unwrap();
    book.set_values("K2", (0..rows).map(|row| (1 + scattered(row, 1 << 25) % 400) as f64)).unwrap();
    book.set_values("L2", (0..rows).map(|row| format!("key {}", scattered(row, 1 << 26) as usize % (rows / 10))))
        .unwrap();
    book
}

/// One formula filled down column C, with `{n}` for the last row.
const LOOPS: [(&str, &str); 31] = [
    ("arithmetic", "=(A2*B2+A2)/(1+B2)"),
    ("choice", "=IF(A2>B2,A2-B2,\"\")"),
    ("exp and ln", "=EXP(-LN(A2))"),
    ("normal", "=NORMSINV(NORMSDIST(A2/500))"),
    ("sliding", "=AVERAGE(A2:A251)"),
    ("expanding", "=SUM(A$2:A2)"),
    ("shrinking", "=SUM(A2:A${n})"),
    ("spans", "=AVERAGE(OFFSET(A2,0,0,K2))"),
    ("array expression", "=SUMPRODUCT(EXP(-(($A$2:$A$101-A2)^2)/2))"),
    ("recurrence", "=C1*0.5+A2"),
    ("whole column", "=A2/SUM(A:A)"),
    ("exact lookup", "=MATCH(L2,$L:$L,0)"),
    ("computed key", "=IFERROR(MATCH(\"key \"&K2,$L:$L,0),0)"),
    ("equal criteria", "=SUMIFS(A:A,L:L,L2)"),
    ("running count", "=COUNTIF(L$2:L2,L2)"),
    ("joined inequality", "=SUMIF(A:A,\">\"&A2,B:B)"),
    ("mixed criteria", "=COUNTIFS(K:K,K2,A:A,\"<=\"&A2)"),
    ("rank", "=RANK(A2,$A$2:$A${n})"),
    ("rank in a group", "=SUMPRODUCT(($K$2:$K${n}=K2)*($A$2:$A${n}>A2))+1"),
    ("greatest by key", "=MAX(IF(L:L=L2,A:A))"),
    ("growing product", "=SUMPRODUCT(A$2:A2,B$2:B2)"),
    ("match on two keys", "=INDEX(A:A,MATCH(1,(L:L=L2)*(K:K=K2),0))"),
    ("filter by key", "=SUM(FILTER(A:A,L:L=L2))"),
    ("running subtotal", "=SUBTOTAL(9,A$2:A2)"),
    ("running median", "=MEDIAN(A$2:A2)"),
    ("running rank", "=RANK(A2,A$2:A2)"),
    ("running correlation", "=CORREL(A$2:A2,B$2:B2)"),
    ("two inequalities", "=COUNTIFS(A:A,\">\"&A2,B:B,\">\"&B2)"),
    ("prefix", "=COUNTIF(L:L,L2&\"*\")"),
    ("contains", "=MATCH(\"*\"&L2&\"*\",L:L,0)"),
    ("text", "=LEFT(L2,3)&K2"),
];

fn recalculate(book: &mut Workbook) {
    book.invalidate();
    assert_eq!(book.calculate(&Options::new().backend(Backend::Cpu)).unwrap().cells(Backend::Reference), 0);
}

fn loops(criterion: &mut Criterion) {
    let (rows, mut group) = (100_000 / SCALE, criterion.benchmark_group("loops"));
    group.throughput(Throughput::Elements(rows as u64));
    for (name, formula) in LOOPS {
        let mut book = data(rows);
        book.set_formula(&format!("C2:C{}", rows + 1), &formula.replace("{n}", &(rows + 1).to_string())).unwrap();
        group.bench_function(name, |bencher| bencher.iter(|| recalculate(&mut book)));
    }
    let mut book = data(rows);
    book.set_formula(&format!("C2:C{}", rows + 1), "=SUM(A$2:A2)/MAX(A:A)").unwrap();
    (10..rows).step_by(10).for_each(|row| book.set_value(&format!("C{row}"), 0).unwrap());
    group.bench_function("overtyped every tenth row", |bencher| bencher.iter(|| recalculate(&mut book)));
}

/// The `arith` workload at a million rows.
fn edits(criterion: &mut Criterion) {
    let (rows, options) = (1_000_000 / SCALE, Options::new().backend(Backend::Cpu));
    let mut book = data(rows);
    for (column, formula) in ('C'..).zip(["=A2+B2", "=A2-B2", "=A2*B2", "=A2/B2", "=(C2*D2+E2)/(1+F2)"]) {
        book.set_formula(&format!("{column}2:{column}{}", rows + 1), formula).unwrap();
    }
    let (mut group, mut value) = (criterion.benchmark_group("arith"), 1.0);
    recalculate(&mut book);
    group.bench_function("full", |bencher| bencher.iter(|| recalculate(&mut book)));
    group.bench_function("one edit", |bencher| {
        bencher.iter(|| {
            value += 1.0;
            book.set_value("A500", value).unwrap();
            assert_eq!(book.calculate(&options).unwrap().cells(Backend::Auto), 5);
        });
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = loops, edits
}
criterion_main!(benches);
