//! Addresses, buffers, compiled models, chains of groups and custom functions, as a host program sees them.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use xlcalc::{
    Address, Backend, Cancel, Cells, CellsMut, CustomFunction, Devices, Error, ErrorKind, GroupChain, HostError, Model,
    Options, Scenarios, Value, Workbook,
};

fn at(text: &str) -> Address {
    text.parse().unwrap()
}

/// The options of each back end that this machine has.
fn backends() -> Vec<(Backend, Options)> {
    let has_device = !Devices::find().all().is_empty();
    assert!(has_device || cfg!(not(feature = "opencl")) || std::env::var_os("XLCALC_REQUIRE_DEVICE").is_none());
    let all = [Backend::Cpu, Backend::Reference].into_iter().chain(has_device.then_some(Backend::OpenCl));
    all.map(|backend| (backend, Options::new().backend(backend).seed(7))).collect()
}

fn counted(count: usize) -> Vec<f64> {
    (0..count).map(|row| row as f64).collect()
}

#[test]
fn types_cross_threads() {
    fn shared<T: Send + Sync>() {}
    fn sent<T: Send>() {}
    fn unwinds<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe + Copy>() {}
    shared::<(Address, Cells, CellsMut, GroupChain, xlcalc::NameInfo, xlcalc::FormulaInfo, xlcalc::Precedents)>();
    sent::<Model>();
    unwinds::<xlcalc::Column>();
}

#[test]
fn addresses_and_text_name_the_same_cells() {
    let mut book = Workbook::new();
    book.add_sheet("My data").unwrap();
    book.define_name("block", "='My data'!$B$2:$C$4").unwrap();
    let block = Address::new(1, 1, 1).unwrap().sized(3, 2).unwrap();
    assert_eq!((book.address("block").unwrap(), at("B2:C4").on_sheet(1)), (block, block));
    assert_eq!(book.label(block).unwrap(), "'My data'!B2:C4");
    book.write(block, Cells::numbers(&counted(6))).unwrap();
    assert_eq!(book.numbers("'My data'!C2:C4").unwrap(), [1.0, 3.0, 5.0]);
    assert_eq!(book.used("'My data'!C:C").unwrap(), Some(at("C1:C4").on_sheet(1)));
    book.write("block", Cells::texts(&["all"])).unwrap();
    assert_eq!(book.values("block").unwrap(), vec![Value::from("all"); 6]);
}

#[test]
fn a_rectangle_of_mixed_values_reads_back() {
    // It is longer than the pieces in which it is converted, and its mask starts within a byte.
    let (block, len) = (at("B3:D1502"), 4500);
    let numbers: Vec<f64> =
        (0..len).map(|index| [f64::NAN, f64::INFINITY, 1e-310].get(index).copied().unwrap_or(index as f64)).collect();
    let mut mask = vec![u8::MAX; 564];
    mask[500] = 0b1111_1101;
    let others = [(10, "ten".into()), (3998, ErrorKind::NotAvailable.into()), (4499, true.into())];
    let mut expected: Vec<Value> = (0..len).map(|index| (index as f64).into()).collect();
    expected.splice(..3, [Value::Blank, ErrorKind::Num.into(), 0.into()]);
    expected[4001 - 5] = Value::Blank;
    others.iter().for_each(|(index, value): &(usize, Value)| expected[*index] = value.clone());

    let mut book = Workbook::new();
    book.write(block, Cells::numbers(&numbers).validity(&mask, 5).others(&others)).unwrap();
    assert_eq!(book.values("B3:D1502").unwrap(), expected);
    let (mut read, mut valid, mut rest) = (vec![0.0; len], vec![0; 563], vec![(0, Value::Blank)]);
    book.read(block, CellsMut::numbers(&mut read).validity(&mut valid).others(&mut rest)).unwrap();
    for (index, value) in expected.iter().enumerate() {
        let is_valid = valid[index / 8] >> (index % 8) & 1 == 1;
        assert_eq!((is_valid.then_some(read[index]), read[index].is_nan()), (value.as_number(), !is_valid));
    }
    assert_eq!(rest, [&[(1, ErrorKind::Num.into())], &others[..]].concat());
}

#[test]
fn a_blank_differs_from_a_formula_without_a_result() {
    let mut book = Workbook::new();
    book.write_formula(at("A2:A3"), "=ROW()").unwrap();
    book.write_formula("A4", "=A4").unwrap();
    assert_eq!([book.get("A1").unwrap(), book.get("A2").unwrap()], [Some(Value::Blank), None]);
    book.calculate(&Options::new()).unwrap();
    assert_eq!([book.get("A2").unwrap(), book.get("A4").unwrap()], [Some(2.into()), None]);
    let mut values = vec![Value::from(9); 4];
    let outcome = book.read("A1:A4", CellsMut::values(&mut values));
    assert!(matches!(outcome, Err(Error::NotCalculated(cell)) if cell == "Sheet1!A4"));
    assert_eq!(values, [Value::Blank, 2.into(), 3.into(), Value::Blank]);
}

#[test]
fn errors_have_kinds() {
    let (mut book, one) = (Workbook::new(), Cells::numbers(&[1.0]));
    assert!(matches!(book.address("nothing"), Err(Error::Reference(_))));
    assert!(matches!(book.value("nothing"), Err(Error::Invalid(_))));
    assert!(matches!(book.get(at("A1").on_sheet(1)), Err(Error::Reference(_))));
    for off in
        [Address::new(0, 1 << 20, 0), at("A1").sized(0, 1), at("A1").offset(-1, 0), at("A1").sized(2, usize::MAX)]
    {
        assert!(matches!(off, Err(Error::Reference(_))));
    }
    assert!(matches!(book.write_formula("A1", "=1+"), Err(Error::Syntax(_))));
    assert!(matches!(book.write("A1:A3", Cells::numbers(&[1.0, 2.0])), Err(Error::Shape(_))));
    assert!(matches!(book.write("A1", one.validity(&[1], 8)), Err(Error::Shape(_))));
    assert!(matches!(book.write("A1", one.validity(&[1], usize::MAX)), Err(Error::Shape(_))));
    assert!(matches!(book.write("A1", one.others(&[(1, true.into())])), Err(Error::Shape(_))));
    assert!(matches!(book.read("A1:A9", CellsMut::numbers(&mut [0.0; 9]).validity(&mut [0])), Err(Error::Shape(_))));
    assert!(matches!(book.write("A1", Cells::texts(&[&"x".repeat(40_000)])), Err(Error::TooLarge(_))));
    assert!(matches!(book.write("A:XFD", one), Err(Error::TooLarge(_))));
}

#[test]
fn names_formulas_and_precedents_are_listed() {
    let mut book = Workbook::new();
    book.define_name("rate", "=Sheet1!$A$1").unwrap();
    book.define_name("twice", "=rate*2").unwrap();
    book.set_formula("C2:E9", "=B2*twice").unwrap();
    book.set_formula("G1", "=OFFSET(A5,A6,0)").unwrap();
    let names: Vec<_> = book.names().iter().map(|name| (name.formula().to_owned(), name.address())).collect();
    assert_eq!(names, [("=Sheet1!$A$1".into(), Some(at("A1"))), ("=rate*2".into(), None)]);
    let formulas = book.formulas();
    let formulas: Vec<_> = formulas.iter().map(|found| (found.address(), found.formula().unwrap())).collect();
    assert_eq!(formulas, [(at("G1"), "=OFFSET(A5,A6,0)"), (at("C2:E9"), "=B2*twice")]);
    let read = book.precedents("D3:F4").unwrap();
    assert_eq!((read.cells(), read.is_complete()), (&[at("A1"), at("C3:D4")][..], true));
    assert!(!book.precedents("G1").unwrap().is_complete());

    // Formulas that differ in a literal are calculated as one group, but are not one formula.
    let mut book = Workbook::new();
    for (row, column) in (1..=20).flat_map(|row| [(row, 'B'), (row, 'C')]) {
        book.set_formula(&format!("{column}{row}"), &format!("=$A{row}*{row}")).unwrap();
    }
    book.calculate(&Options::new()).unwrap();
    let formulas = book.formulas();
    assert_eq!((formulas.len(), formulas[6].address(), formulas[6].formula()), (20, at("B7:C7"), Some("=$A7*7")));
}

#[test]
fn a_model_is_a_function_of_its_columns() {
    let mut book = Workbook::new();
    book.set_value("A3", "a").unwrap();
    book.set_formula("B1", "=A1*A2+LEN(A3)").unwrap();
    book.set_formula("B2", "=IF(A1>2,1/(A1-4),\"low\")").unwrap();
    let (rows, prices) = (300, counted(300));
    for (backend, options) in backends() {
        let mut model = book.compile(&["A1:A2", "A3"], &[at("B1:B2")], &options).unwrap();
        assert_eq!((model.inputs().len(), model.outputs()), (3, &[at("B1"), at("B2")][..]));
        let (mut totals, mut ratios) = (vec![0.0; rows], vec![Value::Blank; rows]);
        let inputs = [Cells::numbers(&prices), Cells::numbers(&[2.0]), Cells::texts(&["abc"])];
        model.evaluate(&inputs, &mut [CellsMut::numbers(&mut totals), CellsMut::values(&mut ratios)]).unwrap();
        assert!(totals.iter().zip(&prices).all(|(total, price)| *total == price * 2.0 + 3.0));
        assert_eq!(ratios[2..6], ["low".into(), (-1).into(), ErrorKind::Div0.into(), 1.into()]);
        assert!(model.report().cells(backend) >= 2 * rows as u64, "{backend}");

        let (mut total, mut ratio) = ([0.0], [0.0]);
        let mut outputs = [CellsMut::numbers(&mut total), CellsMut::numbers(&mut ratio)];
        assert!(matches!(model.evaluate(&inputs, &mut outputs), Err(Error::Shape(_))));
        assert!(matches!(model.evaluate(&inputs[1..], &mut outputs), Err(Error::Shape(_))));
        model.evaluate(&[Cells::numbers(&[6.0]), Cells::numbers(&[f64::NAN]), inputs[2]], &mut outputs).unwrap();
        assert_eq!((total, ratio), ([3.0], [0.5]));
    }
}

#[test]
fn a_model_draws_as_a_sweep_does_and_outlives_a_cancellation() {
    let (mut book, cancel) = (Workbook::new(), Cancel::new());
    book.set_formula("B1", "=RAND()").unwrap();
    let (options, mut swept) = (Options::new().seed(3).cancel(cancel.clone()), Vec::new());
    let keep = |batch: &xlcalc::Batch| {
        swept.extend_from_slice(batch.output_numbers(0));
        Ok(())
    };
    book.sweep(&Scenarios::new().count(20), &["B1"], &options).unwrap().run(keep).unwrap();
    let (mut model, mut drawn) = (book.compile(&[] as &[Address], &["B1"], &options).unwrap(), [0.0; 5]);
    cancel.cancel();
    assert!(matches!(model.evaluate(&[], &mut [CellsMut::numbers(&mut drawn)]), Err(Error::Cancelled)));
    cancel.reset();
    model.evaluate_from(15, &[], &mut [CellsMut::numbers(&mut drawn)]).unwrap();
    assert_eq!(drawn, swept[15..]);
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("no root of {0}")]
struct Negative(f64);

fn root(value: &Value) -> Result<Value, HostError> {
    let number = value.as_number().unwrap_or(0.0);
    if number < 0.0 { Err(Negative(number).into()) } else { Ok(number.sqrt().into()) }
}

/// ROOT, and a count of its calls.
fn batched_root() -> (CustomFunction, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let count = calls.clone();
    let body = move |args: &[&[Value]]| {
        count.fetch_add(1, Relaxed);
        args[0].iter().map(root).collect()
    };
    (CustomFunction::batched("ROOT", body), calls)
}

fn is_negative<T>(outcome: xlcalc::Result<T>, number: f64) -> bool {
    matches!(outcome, Err(Error::Callback(error)) if error.downcast_ref() == Some(&Negative(number)))
}

#[test]
fn a_functions_failure_arrives_intact_unless_its_result_is_not_needed() {
    for function in [CustomFunction::try_new("ROOT", |args| root(&args[0])), batched_root().0] {
        for (_, options) in backends() {
            let mut book = Workbook::new();
            book.add_function(function.clone()).unwrap();
            book.set_values("A1", (0..100).map(|row| if row == 60 { -4 } else { row * row })).unwrap();
            book.set_formula("B1:B100", "=IF(A1<0,0,ROOT(A1))").unwrap();
            book.calculate(&options).unwrap();
            assert_eq!(book.numbers("B60:B62").unwrap(), [59.0, 0.0, 61.0]);

            book.set_formula("C1:C100", "=IFERROR(ROOT(A1),0)").unwrap();
            assert!(is_negative(book.calculate(&options), -4.0) && is_negative(book.verify(&options, 0.0), -4.0));
            book.set_value("A61", 4).unwrap();
            assert!(book.calculate(&options).unwrap().not_calculated().is_empty());
            assert_eq!(book.numbers("C60:C62").unwrap(), [59.0, 2.0, 61.0]);

            let (mut model, mut roots) = (book.compile(&["A1"], &["C1"], &options).unwrap(), [0.0; 2]);
            assert!(is_negative(
                model.evaluate(&[Cells::numbers(&[1.0, -9.0])], &mut [CellsMut::numbers(&mut roots)]),
                -9.0
            ));
            model.evaluate(&[Cells::numbers(&[1.0, 9.0])], &mut [CellsMut::numbers(&mut roots)]).unwrap();
            assert_eq!(roots, [1.0, 3.0]);
            let scenarios = Scenarios::new().vary("A1", "1,-1");
            assert!(is_negative(
                book.sweep(&scenarios, &["C1"], &options).and_then(|mut sweep| sweep.summarise()),
                -1.0
            ));
        }
    }
}

#[test]
fn a_chain_outlives_a_failure_and_a_cancellation() {
    let ((function, calls), mut chain) = (batched_root(), GroupChain::new(&["Sheet1"]).unwrap());
    chain.add_function(function).unwrap();
    chain.add_group(at("B1:B200"), "=ROOT(A1)").unwrap();
    let (cancel, mut roots) = (Cancel::new(), [0.0; 200]);
    // Each further thread could have a call under way when the first one fails.
    let options = Options::new().pool(Arc::new(rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap()));
    let mut run = |number: f64| {
        let outputs = &mut [(at("B1:B200"), CellsMut::numbers(&mut roots))];
        chain.run(&[(at("A1:A200"), Cells::numbers(&[number; 200]))], outputs, &options.clone().cancel(cancel.clone()))
    };
    assert!(is_negative(run(-1.0), -1.0));
    assert!(calls.swap(0, Relaxed) <= 3);
    cancel.cancel();
    assert!(matches!(run(4.0), Err(Error::Cancelled)));
    cancel.reset();
    run(9.0).unwrap();
    assert_eq!((roots, calls.load(Relaxed)), ([3.0; 200], 1));
}

#[test]
fn a_batch_serves_many_rows_elements_and_scenarios() {
    let (rows, fourth_powers) = (2048, counted(2048).iter().map(|row| row.powi(4)).collect::<Vec<_>>());
    for (backend, options) in backends().into_iter().filter(|(backend, _)| *backend != Backend::Reference) {
        let ((function, calls), mut book) = (batched_root(), Workbook::new());
        book.add_function(function).unwrap();
        book.write("A1:A2048", Cells::numbers(&fourth_powers)).unwrap();
        book.set_formula("B1:B2048", "=ROOT(ROOT(A1))").unwrap();
        book.set_formula("C1", "=ROOT(ROOT(A1:A2048))").unwrap();
        book.calculate(&options).unwrap();
        assert_eq!([book.numbers("B:B").unwrap(), book.numbers("C:C").unwrap()], [counted(rows), counted(rows)]);
        assert!(calls.swap(0, Relaxed) <= 2 * rows / 100, "{backend}");

        let (mut model, mut roots) = (book.compile(&["A1"], &["B1"], &options).unwrap(), vec![0.0; rows]);
        model.evaluate(&[Cells::numbers(&fourth_powers)], &mut [CellsMut::numbers(&mut roots)]).unwrap();
        assert_eq!(roots, counted(rows));
        assert!(calls.load(Relaxed) <= 2 * rows / 100, "{backend}");
    }
    let mut book = Workbook::new();
    book.add_function(CustomFunction::batched("SHORT", |_| Ok(Vec::new()))).unwrap();
    book.set_formula("A1", "=SHORT(1)").unwrap();
    assert_eq!(book.calculate(&Options::new()).unwrap_err().to_string(), "SHORT gave 0 results for 1 rows");
}

#[test]
fn a_chain_resolves_the_hosts_names_and_tables() {
    let mut chain = GroupChain::new(&["Orders", "Rates"]).unwrap();
    chain.define_table("Sales", at("A1:C4"), &["Kind", "Price", "Net"], true, false).unwrap();
    chain.define_name("rates", None, "=Rates!$A$1:$B$2").unwrap();
    chain.define_name("total", Some(0), "=SUM(Sales[Net])").unwrap();
    chain.add_group(at("D2:D4"), "=C2/total").unwrap();
    chain.add_group(at("C2:C4"), "=[@Price]*VLOOKUP([@Kind],rates,2,FALSE)").unwrap();
    assert_eq!(chain.reads().unwrap(), [at("A2:B4"), at("A1:B2").on_sheet(1)]);
    for (formula, reason) in [
        ("=other", "defined name"),
        ("=Costs[Net]", "table"),
        ("=Sales[Tax]", "column"),
        ("=Old!A1", "sheet"),
        ("=SUBTOTAL(9,A1:A2)", "SUBTOTAL"),
    ] {
        assert!(
            matches!(chain.add_group(at("F1"), formula), Err(Error::Declined(why)) if why.contains(reason)),
            "{formula}"
        );
    }
    assert!(matches!(chain.add_group(at("B4:C5"), "=1"), Err(Error::Invalid(_))));

    for (_, options) in backends() {
        for rate in [2.0, 6.0] {
            let rates = ["x".into(), rate.into(), "y".into(), 1.into()];
            let inputs = [
                (at("A2:A4"), Cells::texts(&["X", "y", "y"])),
                (at("B2:B4"), Cells::numbers(&[1.0, 2.0, 9.0]).validity(&[0b011], 0)),
                (at("A1:B2").on_sheet(1), Cells::values(&rates)),
            ];
            let mut shares = [0.0; 3];
            let outputs = &mut [(at("D2:D4"), CellsMut::numbers(&mut shares))];
            assert!(
                matches!(chain.run(&inputs[..2], outputs, &options), Err(Error::MissingInput(cells)) if cells == "Rates!A1:B2")
            );
            chain.run(&inputs, outputs, &options).unwrap();
            assert_eq!(shares, [rate / (rate + 2.0), 2.0 / (rate + 2.0), 0.0]);
        }
    }
}

#[test]
fn a_chain_stays_on_its_back_end_and_changes_size() {
    for (backend, options) in backends() {
        let mut chain = GroupChain::new(&["Sheet1"]).unwrap();
        chain.add_group(at("B1"), "=A1*2").unwrap();
        chain.add_group(at("C1"), "=B1+A1").unwrap();
        for rows in [500, 64] {
            let (given, mut out) = (counted(rows), vec![0.0; rows]);
            let [inputs, first, second] = ["A1", "B1", "C1"].map(|cell| at(cell).sized(rows, 1).unwrap());
            [first, second].into_iter().for_each(|cells| chain.resize_group(cells).unwrap());
            let report =
                chain.run(&[(inputs, Cells::numbers(&given))], &mut [(second, CellsMut::numbers(&mut out))], &options);
            assert_eq!(report.unwrap().cells(backend), 2 * rows as u64);
            assert!(out.iter().zip(&given).all(|(out, given)| *out == 3.0 * given));
        }
    }
}

/// Each case is some groups, which read A1:B700 and the first two rows. A workbook gives the right values.
#[test]
fn a_chain_gives_what_a_workbook_does() {
    let cases: [&[(&str, &str)]; 28] = [
        &[("D3:D700", "=A3+B3"), ("E3:E700", "=A3*1E307-B3*1E307"), ("F3:F700", "=(A3-B3)*(B3+1E307)")],
        &[("D3:D700", "=A3/(ABS(B3)*1E307+1)"), ("E3:E700", "=A3*1E307*0"), ("F3:F700", "=2-A3/B3/3")],
        &[("D3:D700", "=A3*ROWS(D$3:D3)"), ("E3:E700", "=ROW(D4)")],
        &[("D3:D700", "=A3/B3")],
        &[("D3:D700", "=(A3-B3)*$A$9-A3")],
        &[("D3:D700", "=A3*B3*1E305"), ("E3:E700", "=D3+A3>0")],
        &[("D3:D700", "=SUM(A3,B3)+MAX(A3,B4)+AND(A3,B3)")],
        &[("D3:D700", "=SUM(IF(A3>0,A3,B3),$B$3:$B$5)+N(B3)")],
        &[("D3:D700", "=SUMIF($B$3:$B$40,\">\"&A3)+VLOOKUP(B3,$A$3:$B$200,2,FALSE)")],
        &[("D3:D700", "=SUMPRODUCT(($A$3:$A$30-A3)*B3)")],
        &[("D3:D700", "=SUMPRODUCT(($A$3:$A$30=A3)*$B$3:$B$30)+B3")],
        &[("D3:D700", "=AVERAGE(A3:A9)*B3"), ("E3:E700", "=SUM(D$3:D3)-D3")],
        &[("D3:Z5", "=D$1+$A3"), ("D6:D700", "=A6*SUM(D$3:Z$5)")],
        &[("D3:E700", "=$A3*$B3+COLUMN()"), ("G3:H700", "=D3*2")],
        &[("D3:D700", "=A3*B3+1")],
        &[("D3:D700", "=A3")],
        &[("D3:D700", "=7")],
        &[("D3:D700", "=IF(A3>B3,A3,\"no\")")],
        &[("D3:D700", "=A2-A5+$B$4+ROW()")],
        &[("D3:D700", "=IFERROR(LN(A3)/B3,-1)&ISBLANK(A3)")],
        &[("D3:D700", "=A3/SUM($B$3:$B$90)+COUNTIF(A:A,B3)")],
        &[("D3:D700", "=INDEX($B$3:$B$700,MATCH(A3,$A$3:$A$700,0))*B3")],
        &[("D3:D700", "=N(D2)+COUNT(A3)")],
        &[("D3:G700", "=$A3*D$1+$B3")],
        &[("D3:Z3", "=D1*D2")],
        &[("E3:G700", "=D3*2"), ("D3:D700", "=A3+RAND()")],
        &[("D3:D700", "=A3*B3"), ("E3:E700", "=D3+D4"), ("F3:F700", "=E3>MAX(D$3:D$9)")],
        &[("D3:D300", "=A3*1E300"), ("D301:D700", "=B301=\"text\""), ("E3:E700", "=D3*D3")],
    ];
    let plain = |salt: usize| (0..700).map(|row| ((row * 37 + salt) % 101) as f64 - 20.0).collect::<Vec<_>>();
    let mut odd = plain(5);
    odd[400..405].copy_from_slice(&[f64::NAN, f64::INFINITY, -0.0, 1e-310, 1e200]);
    let others = [(150, "text".into()), (151, "12".into()), (300, ErrorKind::Ref.into()), (650, true.into())];
    let (a, b, top, mask) =
        (plain(0), plain(9), counted(46), [[u8::MAX; 30], [0b1011_1111; 30], [u8::MAX; 30]].concat());
    let data = [
        [Cells::numbers(&a), Cells::numbers(&b)],
        [Cells::numbers(&odd), Cells::numbers(&b).validity(&mask, 3).others(&others)],
        [Cells::numbers(&b[..500]), Cells::numbers(&a)],
    ];
    for (groups, (backend, options)) in
        cases.iter().flat_map(|case| backends().into_iter().map(move |each| (case, each)))
    {
        let mut chain = GroupChain::new(&["Sheet1"]).unwrap();
        groups.iter().for_each(|(cells, formula)| chain.add_group(at(cells), formula).unwrap());
        for [a, b] in data {
            let inputs = [(at("A1:A700"), a), (at("B1:B700"), b), (at("D1:Z2"), Cells::numbers(&top))];
            let mut book = Workbook::new();
            for (cells, values) in inputs {
                book.write(cells.sized(values.len() / cells.columns(), cells.columns()).unwrap(), values).unwrap();
            }
            groups.iter().for_each(|(cells, formula)| book.set_formula(cells, formula).unwrap());
            book.calculate(&options.clone().backend(Backend::Reference)).unwrap();
            for (cells, formula) in groups.iter() {
                let expected = book.values(cells).unwrap();
                let (mut values, mut numbers, mut rest) = (expected.clone(), vec![0.5; expected.len()], Vec::new());
                values.fill(Value::Blank);
                chain.run(&inputs, &mut [(at(cells), CellsMut::values(&mut values))], &options).unwrap();
                assert!(values == expected, "{formula} on {backend}");
                chain
                    .run(&inputs, &mut [(at(cells), CellsMut::numbers(&mut numbers).others(&mut rest))], &options)
                    .unwrap();
                values = numbers.into_iter().map(Value::Number).collect();
                rest.into_iter().for_each(|(index, value)| values[index] = value);
                assert!(values == expected, "{formula} on {backend}, as numbers");
            }
        }
    }
}

#[test]
fn a_long_column_is_calculated_in_parts_with_nothing_copied() {
    let (rows, options) = (300_000, Options::new().backend(Backend::Cpu));
    let (mut given, mut out, mut others) = (counted(rows), vec![0.0; rows + 1], Vec::new());
    (given[70_000], given[299_999]) = (f64::NAN, 1e200);
    let mut chain = GroupChain::new(&["Sheet1"]).unwrap();
    chain.add_group(at("C1:C300000"), "=A1*B1+1").unwrap();
    let inputs = [(at("A1:A300000"), Cells::numbers(&given)), (at("B1:B300000"), Cells::numbers(&given))];
    let outputs = &mut [(at("C1:C300000"), CellsMut::numbers(&mut out[1..]).others(&mut others))];
    let allocated = allocation_counter::measure(|| _ = chain.run(&inputs, outputs, &options).unwrap());
    assert!(allocated.bytes_total < rows as u64 * 4, "{allocated:?}");
    let expected = |row: usize| if row == 70_000 { 1.0 } else { (row * row + 1) as f64 };
    assert!((0..rows - 1).all(|row| out[row + 1] == expected(row)));
    assert_eq!(others, [(rows - 1, ErrorKind::Num.into())]);
}

#[test]
fn one_row_of_a_model_has_the_bits_that_it_has_among_many() {
    let mut book = Workbook::new();
    book.iterate_cycles();
    book.set_formula("B1:B9", "=IF(ROW()=1,-100,EXP(A$1/300)*ROW()*5)").unwrap();
    book.set_formula("C1", "=IRR(B1:B9)+MEDIAN(B1:B9)").unwrap();
    book.set_formula("C2", "=C2/2+C1").unwrap();
    let mut model = book.compile(&["A1"], &["C2"], &Options::new().backend(Backend::Cpu)).unwrap();
    let (given, mut all) = (counted(256), [0.0; 256]);
    model.evaluate(&[Cells::numbers(&given)], &mut [CellsMut::numbers(&mut all)]).unwrap();
    for rows in [200..201, 3..19, 40..57] {
        let mut few = vec![0.0; rows.len()];
        model.evaluate(&[Cells::numbers(&given[rows.clone()])], &mut [CellsMut::numbers(&mut few)]).unwrap();
        assert_eq!(few, all[rows]);
    }
    assert_eq!(model.report().cells(Backend::Reference), 0);
}
