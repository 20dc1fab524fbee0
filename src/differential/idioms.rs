//! Array expressions that stand for criteria and lookups, filled down, give the same bits as the reference back end.

use rayon::prelude::*;

use super::generate::Dice;
use super::properties::seeds;
use super::run::{SHEET, agree, calculated, cell, engine, fill, first_difference, on_device, options, put, sample};
use crate::recalc::Backend;
use crate::workbook::address::{Col, Rect};
use crate::workbook::value::{ErrorKind, Value};
use crate::workbook::{Book, Formula, Mode, Source};

/// `{k}`, `{j}` and `{v}` are ranges over the same rows, `{K}`, `{J}` and `{V}` the cells of their columns in the
/// formula's row, `{?}` a comparison and `{f}` an aggregate.
const IDIOMS: &[&str] = &[
    "SUMPRODUCT(({k}={K})*({v}{?}{V}))",
    "SUMPRODUCT(--({V}{?}{v}))+1",
    "SUMPRODUCT(--({k}={K}),--({J}={j}),{v})",
    "SUMPRODUCT(({k}={K})*({j}{?}{J})*{v})",
    "SUMPRODUCT(({k}={K})*ABS({v}-{V})*{J})",
    "SUMPRODUCT((({k}={K})+({j}={J}))*{v})",
    "SUMPRODUCT(({k}&{j}={K}&{J})*ROW({k}))",
    "SUMPRODUCT(({k}={K})*({v}>$A$4),{j})",
    "SUMPRODUCT({j},{v})",
    "SUMPRODUCT(($F$3:$F$152{?}F3)*$A$3:$A$152)",
    "{f}(IF($F$3:$F$152<=F3,$B$3:$B$152))",
    "SUM(({k}={K})*{v})",
    "{f}(IF({k}={K},{v}))",
    "{f}(IF({k}={K},IF({j}{?}{J},{v})))",
    "{f}(IF({j}{?}{J},IF({k}={K},{v},0),0))",
    "{f}(IF(({k}={K})*({j}={J}),{v},1.5))",
    "{f}(IF({v}{?}{V},{j}))",
    "{f}(IFERROR({v}/({k}={K}),\"\"))",
    "{f}(FILTER({v},{k}={K},0))",
    "{f}(({k}={K})*({1,2}=$E3)*{v})",
    "MEDIAN(IF({k}={K},{v}))",
    "SMALL(IF({k}={K},ROW({k})-ROW($A$3)+1,\"\"),2)",
    "AGGREGATE(15,6,{v}/({k}={K}),1)",
    "OR({k}={K})",
    "AND(IF({k}={K},{v}>0,TRUE))",
    "TEXTJOIN(\"-\",TRUE,IF({k}={K},{j},\"\"))",
    "INDEX({v},MATCH(1,({k}={K})*({j}={J}),0))",
    "MATCH(1,INDEX(({k}={K})*({v}{?}{V}),0),0)",
    "MATCH(TRUE,INDEX({v}{?}{V},0,1),0)",
    "MATCH(0,({k}={K})*1,0)",
    "MATCH({K}&{J},{k}&{j},0)",
    "XMATCH(TRUE,{k}={K},0,-1)",
    "XLOOKUP(1,({k}={K})*({j}{?}{J}),{v},\"none\")",
    "LOOKUP(2,1/(({k}={K})*({j}<>\"\")),{v})",
    "LOOKUP(2,1/({k}<>\"\"),{v})",
    "SUMPRODUCT((INDEX($A$3:$G$152,0,5)={K})*(COUNTIF($E$3:$E$152,$E$3:$E$152)>16))",
    "COUNTA(UNIQUE(FILTER({v},({k}={K})*({j}={J}))))",
];

/// With keys in G that `=` finds equal although their bits differ.
fn book(dice: &mut Dice, rows: usize) -> Book {
    let mut book = dice.book(rows);
    let keys: [Value; 8] =
        [(0.1 + 0.2).into(), 0.3.into(), Value::Blank, 0.into(), "".into(), false.into(), "Fig".into(), "fig".into()];
    put(&mut book, "G3", (0..rows).map(|_| dice.pick(&keys)).collect::<Vec<_>>());
    book
}

fn fill_as(book: &mut Book, cells: &str, text: &str, mode: Mode) {
    let area = Rect::parse(cells).unwrap().on(SHEET);
    let id = book.add_formula(Formula::parse(text, area.first(), mode, &book.limits));
    book.set_source(area, Some(Source::Formula(id)));
}

fn spell(dice: &mut Dice, idiom: &str, (top, bottom): (&str, &str)) -> String {
    let aggregates = ["SUM", "SUM", "COUNT", "COUNTA", "AVERAGE", "MIN", "MAX", "PRODUCT", "STDEV"];
    let mut text =
        idiom.replace("{?}", dice.pick(&["<", "<=", ">", ">=", "<>"])).replace("{f}", dice.pick(&aggregates));
    let keys = ["E", "E", "G", "G", "C", "D"];
    for (name, columns) in [("k", keys), ("j", ["E", "E", "G", "B", "F", "C"]), ("v", ["A", "A", "B", "C", "D", "F"])] {
        let (column, pin) = (dice.pick(&columns), dice.pick(&["$", ""]));
        let last_pin = dice.pick(&[pin, pin, ""]);
        text = text.replace(&format!("{{{name}}}"), &format!("{pin}{column}{top}:{last_pin}{column}{bottom}"));
        text = text.replace(&format!("{{{}}}", name.to_uppercase()), &format!("{column}3"));
    }
    text
}

#[test]
fn idioms_agree_over_every_shape_of_range() {
    // The last range has a long blank end, and each is filled past the data.
    let shapes = [("$3", "$152"), ("$3", "3"), ("3", "$152"), ("3", "140"), ("$1", "$300")];
    let turns =
        seeds().flat_map(|seed| sample(0..IDIOMS.len() * shapes.len(), 3).into_iter().map(move |turn| (seed, turn)));
    turns.collect::<Vec<_>>().into_par_iter().for_each(|(seed, turn)| {
        let mut dice = Dice(seed << 20 | turn as u64);
        let mut book = book(&mut dice, 150);
        let text = spell(&mut dice, IDIOMS[turn / shapes.len()], shapes[turn % shapes.len()]);
        fill_as(
            &mut book,
            dice.pick(&["J3:J155", "J3:J90", "J3:K45"]),
            &text,
            dice.pick(&[Mode::Array, Mode::Dynamic]),
        );
        agree(&book, &options(Backend::Cpu), 0.0);
    });
}

#[test]
fn idioms_over_whole_columns_agree_with_shorter_ranges() {
    let idioms = [
        "SUMPRODUCT(({E}=E3)*({A}>A3))",
        "MAX(IF({E}=E3,{A}))",
        "MATCH(1,({E}=E3)*({G}=G3),0)",
        "LOOKUP(2,1/({F}=F3+0.5),{A})",
        "SUM(FILTER({A},{E}=E3+1))",
    ];
    let [whole, short] = [("", ""), ("$1", "$200")].map(|(top, bottom)| {
        let mut book = book(&mut Dice(3), 150);
        for (col, idiom) in (9..).map(Col).zip(idioms) {
            let range =
                |text: String, name| text.replace(&format!("{{{name}}}"), &format!("{name}{top}:{name}{bottom}"));
            let text = ["A", "E", "F", "G"].into_iter().fold(idiom.replace("A3", "ABS(A3)"), range);
            fill_as(&mut book, &format!("{col}3:{col}152"), &text, Mode::Dynamic);
        }
        calculated(&book, &options(if top.is_empty() { Backend::Cpu } else { Backend::Reference }))
    });
    assert_eq!((first_difference(&whole.0, &short.0, 0.0), whole.1.cells(Backend::Reference)), (None, 0));
}

#[test]
fn a_device_leaves_array_queries_to_the_cpu() {
    let Some(options) = on_device() else { return };
    let mut book = book(&mut Dice(5), 150);
    fill_as(&mut book, "J3:J152", "SUMPRODUCT((E$3:E$152=E3)*A$3:A$152)/(1+A3*A3)", Mode::Dynamic);
    assert_eq!(agree(&book, &options, 0.0).cells(Backend::Reference), 0);
}

#[test]
fn filled_dynamic_arrays_are_one_group_until_they_spill() {
    let mut book = Dice(1).book(100);
    fill_as(&mut book, "H3:H102", "SUM(A3:B3*2)", Mode::Dynamic);
    let report = agree(&book, &options(Backend::Cpu), 0.0);
    assert_eq!((report.groups(), report.cells(Backend::Cpu)), (1, 100));

    fill_as(&mut book, "J3:J102", "SEQUENCE(1,E3+1,A3)", Mode::Dynamic);
    fill_as(&mut book, "T3:T102", "TRANSPOSE(FILTER($A$3:$A$102,$F$3:$F$102=F3))", Mode::Dynamic);
    fill_as(&mut book, "X3:X102", "MAP(A3:B3,LAMBDA(x,x+H3))", Mode::Dynamic);
    fill(&mut book, "I3:I102", "=SUM(K3:R3)+SUM(T3#)+Y3");
    assert_eq!(agree(&book, &options(Backend::Cpu), 0.0).cells(Backend::Reference), 200);
}

#[test]
fn a_first_spill_that_is_blocked_spills_once_it_has_room() {
    for backend in [Backend::Cpu, Backend::Reference] {
        let mut book = Dice(1).book(50);
        fill_as(&mut book, "H3:H52", "IF(ROW()=9,{1,2},0)", Mode::Dynamic);
        put(&mut book, "I9", ["in the way".into()]);
        let mut engine = engine(&book);
        engine.calculate(&options(backend), None).unwrap();
        assert_eq!(engine.book.get(cell("H9")), ErrorKind::Spill.into());
        engine.touch(cell("I9").area());
        engine.book.store(cell("I9"), crate::workbook::value::Packed::BLANK);
        engine.calculate(&options(backend), None).unwrap();
        assert_eq!([cell("H9"), cell("I9")].map(|cell| engine.book.get(cell)), [1.0.into(), 2.0.into()]);
    }
}
