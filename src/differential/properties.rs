//! Random formulas over random messy columns give the same bits on every back end.

use super::generate::Dice;
use super::run::{agree, fill, is_exhaustive, on_device, options, put, sample};
use crate::recalc::{Backend, Options};
use crate::workbook::Book;
use crate::workbook::address::Col;

/// On both sides of the short line, the device's fewest lanes, work-groups, chunks and tiles.
const LENGTHS: [usize; 19] = [1, 2, 11, 12, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257, 513];

fn random_book(seed: u64, rows: usize, formulas: u32) -> Book {
    let mut dice = Dice(seed);
    let mut book = dice.book(rows);
    for col in (8..8 + formulas).map(Col) {
        let depth = dice.below(3) + 1;
        fill(&mut book, &format!("{col}3:{col}{}", rows + 2), &format!("={}", dice.formula(depth, rows + 2)));
    }
    book
}

/// `XLCALC_SEEDS=100` looks further.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("XLCALC_SEEDS").map_or(1, |count| count.parse().unwrap())
}

#[test]
fn random_formulas_agree_on_the_cpu() {
    for (seed, rows) in seeds().flat_map(|seed| sample(LENGTHS.map(|rows| (seed << 16 | rows as u64, rows)), 2)) {
        agree(&random_book(seed, rows, if rows < 100 { 120 } else { 20 }), &options(Backend::Cpu), 0.0);
    }
}

#[test]
fn random_formulas_agree_on_a_device() {
    let Some(options) = on_device() else { return };
    let mut on_device = 0;
    for (seed, rows) in seeds().flat_map(|seed| sample(LENGTHS.map(|rows| (seed << 17 | rows as u64, rows)), 6)) {
        let report = agree(&random_book(seed, rows, 6), &options, 0.0);
        assert_eq!(report.warnings(), [] as [String; 0]);
        on_device += report.cells(Backend::OpenCl);
    }
    assert!(on_device > if is_exhaustive() { 3_000 } else { 500 }, "{on_device}");
}

/// Every aggregate over every shape of range, with lengths on both sides of the limit for adding in order.
fn shapes_agree(options: &Options, backend: Backend, rows: usize, windows: &[usize]) {
    let mut dice = Dice(rows as u64);
    let mut book = dice.book(rows);
    let error_near_the_end = |row| if row + 9 == rows { crate::ErrorKind::Ref.into() } else { dice.value(20, false) };
    put(&mut book, "C3", (0..rows).map(error_near_the_end).collect::<Vec<_>>());
    let last = rows + 2;
    let fixed = [
        format!("$B$3:$B${last}"),
        "C$3:C3".into(),
        format!("B3:B${last}"),
        "A3:B5".into(),
        format!("OFFSET(B3,0,0,E3*{}+1)", rows / 8),
    ];
    let ranges: Vec<String> = windows.iter().map(|window| format!("C3:C{}", window + 2)).chain(fixed).collect();
    let aggregates = ["SUM", "COUNT", "COUNTA", "AVERAGE", "MIN", "MAX", "VAR", "STDEVP"];
    for (col, (aggregate, range)) in
        (8..).map(Col).zip(aggregates.iter().flat_map(|aggregate| ranges.iter().map(move |range| (aggregate, range))))
    {
        fill(&mut book, &format!("{col}3:{col}{last}"), &format!("={aggregate}({range})-A3"));
    }
    let verification = super::run::engine(&book).verify_within(options, 1e-11, 2e4).unwrap();
    assert_eq!(verification.differences().first(), None);
    assert_eq!(verification.report().cells(backend), verification.report().formulas(), "{:?}", verification.report());
}

#[test]
fn every_shape_agrees_on_the_cpu() {
    shapes_agree(&options(Backend::Cpu), Backend::Cpu, 1300, &[2, 33, 1024, 1025]);
}

#[test]
fn every_shape_agrees_on_a_device() {
    on_device().inspect(|options| shapes_agree(options, Backend::OpenCl, 1300, &[2, 33, 1024, 1025]));
}

/// Each is some formulas with the cells that they fill, in a book of 300 rows. None needs the reference back end.
const LAYOUTS: &[&[(&str, &str)]] = &[
    &[("H3:H302", "=H2+A3")],
    &[("H3:H302", "=H4*0.5+A3")],
    &[("H3:H302", "=J2"), ("I3:I302", "=IF(H3>0,H3*0.01,-A3)"), ("J3:J302", "=H3+I3+A3")],
    &[("H3:H302", "=MAX(H$2:H2)+E3"), ("I3:I302", "=AVERAGE(I1:I2,A3)"), ("J3:J302", "=COUNTIF(J$2:J2,E3)")],
    &[("H3:Z302", "=G3*0.5+$A3+H$1")],
    &[("H3:Z40", "=G3+H2+1")],
    &[("H3:Z40", "=I3+H4+$A3")],
    &[("H3:CZ3", "=G4+1"), ("H4:CZ4", "=H3*0.5+SUM($G4:G4)/100"), ("H5:CZ5", "=MAX(F3:H3)+SUM(H3:H4)+SUM(H4:$CZ4)")],
    &[("H3:H100", "=SUM(A$3:A3)"), ("H101", "=SUBTOTAL(9,H3:H100)"), ("H102:H302", "=SUM(A$3:A102)")],
    &[("H3:H302", "=SUM(OFFSET($I$3,0,0,E3+1))"), ("I3:I302", "=INDIRECT(\"J\"&ROW())+1"), ("J3:J302", "=A3*2")],
    &[
        ("H3:H302", "=A3*2+SUM(B$3:B3)&E3&\"-\"&C3"),
        ("H10", "=SUBTOTAL(9,H3:H9)"),
        ("H258:H259", "=A258"),
        ("H270", "=H269&H271"),
    ],
    &[("H3:H302", "=OFFSET(H3,-1,0)+A3")],
    &[("H3:H4", "=SUMPRODUCT(--(E:E=E3),A:A)"), ("I3:I42", "=SUMPRODUCT(($E$3:$E$999=E3)*$A$3:$A$999)")],
    &[
        ("H3:H302", "=SUMIFS($D$3:$D$302,$C$3:$C$302,C3)"),
        ("I3:I302", "=COUNTIFS(E:E,E3,B:B,B3)"),
        ("J3:J302", "=AVERAGEIF(E:E,E3,A:A)"),
    ],
    &[("H3:H302", "=A:A*2+$F$3:$F$302"), ("I3:I302", "=H3/$H$303"), ("H303", "=SUM(H3:H302)")],
    &[
        ("H3:H302", "=RANK(A3,A:A)+MEDIAN(A3:A9)"),
        ("I3:I302", "=VLOOKUP(E3+1,$F$3:$H$302,3,FALSE)&\"x\""),
        ("J3:J302", "=NPV(0.1,A3:A12)"),
    ],
];

fn layouts_agree(options: &Options) {
    for layout in LAYOUTS {
        let mut book = Dice(7).book(300);
        layout.iter().for_each(|(cells, formula)| fill(&mut book, cells, formula));
        let report = agree(&book, options, 0.0);
        assert_eq!((report.cells(Backend::Reference), report.warnings()), (0, &[][..]), "{layout:?}");
    }
}

#[test]
fn recurrences_and_other_layouts_agree_on_the_cpu() {
    layouts_agree(&options(Backend::Cpu));
}

#[test]
fn recurrences_and_other_layouts_agree_on_a_device() {
    on_device().inspect(layouts_agree);
}

#[test]
fn random_irregular_components_agree() {
    for seed in seeds().flat_map(|seed| (0..150).map(move |turn| seed << 20 | turn)) {
        let mut dice = Dice(seed);
        let mut book = dice.book(30);
        for _ in 0..5 {
            let (left, top) = (Col(7 + dice.below(4) as u32), 5 + dice.below(12));
            let cells = format!("{left}{top}:{}{}", Col(left.0 + dice.below(2) as u32), top + dice.below(20));
            let mut near = || {
                format!(
                    "{}{}{}",
                    Col(left.0 + dice.below(4) as u32 - 2),
                    dice.pick(&["", "", "", "$"]),
                    top + dice.below(5) - 3
                )
            };
            let formula = format!("=IF(A{top}>0,{},{})+SUM({}:{})/8", near(), near(), near(), near());
            fill(&mut book, &cells, &formula);
        }
        agree(&book, &options(Backend::Cpu), 0.0);
    }
}

#[test]
fn no_chain_overflows_the_stack() {
    let mut book = super::run::empty_book();
    (1..=20_000).for_each(|row| fill(&mut book, &format!("A{row}"), &format!("=$A${}+1", row + 1)));
    fill(&mut book, "B1", &format!("=A1{}", "+1&\"\"".repeat(3_000)));
    for backend in [Backend::Cpu, Backend::Reference] {
        assert_eq!(super::run::calculated(&book, &options(backend)).0.get(super::run::cell("A1")), 20_000.0.into());
    }
}
