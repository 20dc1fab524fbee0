//! Sweeps: scenarios in, rows and statistics out. Expected values are model-labelled.
#![allow(clippy::unwrap_used)]

use std::fs;
use std::sync::{Arc, Mutex};

use calamine::{Data, Reader};
use xlcalc::{
    Cancel, DateOrder, DecimalMark, Error, ErrorKind, Options, Scenarios, Statistics, Sweep, SweepOutcome, Value,
    Workbook,
};

fn model() -> Workbook {
    let mut book = Workbook::new();
    let cells = [("price", "10"), ("units", "2"), ("kind", "plain"), ("total", "=price*units"), ("each", "=1/price")];
    for ((name, contents), row) in cells.into_iter().chain([("label", "=kind"), ("luck", "=RAND()")]).zip(1..) {
        book.define_name(name, &format!("=Sheet1!$A${row}")).unwrap();
        book.enter(name, contents).unwrap();
    }
    book
}

fn options() -> Options {
    Options::new().seed(7)
}

fn threads(count: usize) -> Options {
    options().pool(Arc::new(rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap()))
}

fn text_of(sweep: &mut Sweep) -> xlcalc::Result<(String, SweepOutcome)> {
    let mut out = Vec::new();
    let outcome = sweep.write_csv(&mut out)?;
    Ok((String::from_utf8(out).unwrap(), outcome))
}

/// The rows, with spaces between them; or the error.
fn rows(scenarios: &Scenarios, output: &str) -> String {
    let text = model().sweep(scenarios, &[output], &options()).and_then(|mut sweep| text_of(&mut sweep));
    text.map_or_else(|error| error.to_string(), |text| text.0.lines().skip(1).collect::<Vec<_>>().join(" "))
}

fn with_file<T>(contents: impl AsRef<[u8]>, work: impl FnOnce(Scenarios) -> T) -> T {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    fs::write(&file, contents).unwrap();
    work(Scenarios::from_file(file.path()))
}

fn file_rows(contents: impl AsRef<[u8]>) -> String {
    with_file(contents, |scenarios| rows(&scenarios, "total"))
}

fn statistics(scenarios: &Scenarios, output: &str, options: &Options) -> Statistics {
    let mut sweep = model().sweep(scenarios, &[output], options).unwrap().with_statistics();
    sweep.run(|_| Ok(())).unwrap().statistics()[0].clone()
}

#[test]
fn lists_and_grids_cross_with_the_last_fastest() {
    let price = |rule| Scenarios::new().vary("price", rule);
    let crossed = || price("1,2").vary("units", "10..30:10");
    let cases = [
        (crossed(), "1,10,10 1,20,20 1,30,30 2,10,20 2,20,40 2,30,60"),
        (crossed().first(4), "2,20,40 2,30,60"),
        (crossed().first(5).count(3), "2,30,60 1,10,10 1,20,20"),
        (price("0..0.3:0.1"), "0,0 0.1,0.2 0.2,0.4 0.3,0.6"),
        (price("3..1"), "3,6 2,4 1,2"),
        (price("-10%..10%:10%"), "-0.1,-0.2 0,0 0.1,0.2"),
        (price("Grid(0, 1, 3)"), "0,0 0.5,1 1,2"),
        (price("TRUE, x,#N/A"), "TRUE,2 x,#VALUE! #N/A,#N/A"),
        (price("triangular(4,4,4)").count(1), "4,8"),
        (price("grid(price*90%,MAX(price,units)+1,2)"), "9,18 11,22"),
    ];
    for (scenarios, expected) in cases {
        assert_eq!(rows(&scenarios, "total"), expected);
    }
}

#[test]
fn faulty_definitions_say_what_to_write() {
    let price = |rule| Scenarios::new().vary("price", rule);
    let cases = [
        (price("unifrom(1,2)"), "did you mean `uniform`?"),
        (price("normal(1)"), "write normal(MEAN,SD)"),
        (price("uniform(2,1)"), "MIN no more than MAX"),
        (price("normal(a,1)"), "`a` is not a number"),
        (price("normal(kind,1)"), "Sheet1!A3 holds none"),
        (price("normal(kind*2,1)"), "`kind*2` does not give a number"),
        (price("normal(units*2,1)").vary("units", "1,2"), "`units*2` depends on the input `units`"),
        (price("normal(A1:A2*2,1)"), "gives more than one value"),
        (price("0..1:0"), "the step is too small"),
        (price("40:60:5"), "steps such as 40..60:5"),
        (price("1,2").first(2), "there is no scenario 2"),
        (price("1,2").vary("A1", "3"), "are the same cell"),
        (Scenarios::new().numbers("price", [1.0]).values("units", [1, 2]), "`price` has 1 values, but `units` has 2"),
    ];
    for (scenarios, expected) in cases {
        let found = rows(&scenarios, "total");
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn doubtful_rules_get_a_warning() {
    let price = |rule| Scenarios::new().vary("price", rule);
    let mixed = || price("normal(10,1)").vary("units", "1,2");
    let cases = [
        (price("40-50"), Some("it puts text in a cell")),
        (price("1,000,1,200"), Some("each comma starts")),
        (price("30%..40%"), Some("the step is 1")),
        (price("normal(44,10%)").count(9), Some("not a tenth of the mean")),
        (mixed(), Some("only 2 scenarios")),
        (mixed().count(2), None),
        (price("normal(0.05,1%)").count(9), None),
        (price("100,200").vary("units", "3..3"), None),
    ];
    for (scenarios, expected) in cases {
        let outcome = model().sweep(&scenarios, &["total"], &options()).unwrap().summarise().unwrap();
        let warnings = outcome.report().warnings();
        assert_eq!(warnings.len(), usize::from(expected.is_some()), "{warnings:?}");
        assert!(expected.is_none_or(|part| warnings[0].contains(part)), "{warnings:?}");
    }
}

#[test]
fn a_scenario_depends_only_on_the_seed_and_its_number() {
    let both = Scenarios::new().vary("price", "normal(5,1)").vary("units", "uniform(0,1)");
    let parts = [(0, 4097), (4097, 903)].map(|(first, count)| rows(&both.clone().first(first).count(count), "luck"));
    assert_eq!(parts.join(" "), rows(&both.clone().count(5000), "luck"));
    let alone = rows(&Scenarios::new().vary("units", "uniform(0,1)").count(1), "luck");
    assert_eq!(rows(&both.count(1), "luck").split_once(',').unwrap().1, alone);
}

#[test]
fn distributions_have_their_moments() {
    let cases = [
        ("uniform(2,8)", 5.0, 3_f64.sqrt()),
        ("normal(-3,2)", -3.0, 2.0),
        ("lognormal(0,0.5)", 1.1331, 0.6039),
        ("triangular(0,1,5)", 2.0, (21.0_f64 / 18.0).sqrt()),
    ];
    for (rule, mean, deviation) in cases {
        let found = statistics(&Scenarios::new().vary("price", rule).count(20_000), "price", &options());
        assert!((found.mean().unwrap() - mean).abs() < 0.03 * deviation, "{rule}");
        assert!((found.standard_deviation().unwrap() / deviation - 1.0).abs() < 0.03, "{rule}");
    }
}

#[test]
fn files_as_people_save_them_read_alike() {
    let files = [
        "price,units\n1250.5,0.25\n-3,2\n",
        "\u{feff}PRICE , Units \r\n 1250.5 , 0.25\r\n\r\n,\r\n  \r\n-3,2",
        "price,units,\r1.2505E3,25%,\r(3),2,\r",
        "Cases, for review\nExported,2024-01-05\n\nprice;units\n1250,5;0,25\n-3;2\n;\n",
        "sep=;\nprice;units\n1.250,5 €;25 %\n3-;2,000\n",
        "price\tunits\n1\u{a0}250,5\t0,25\n−3\t2\n",
        "\"price\", \"units\"\n\"$1,250.50\", \"0.25\"\n\"-3\", \"2\"\n",
        "price,units\n\"1250,5\",\"0,25\"\n-3,2\n",
        "comment,Sheet1!A1,$A$2\n\"two\nlines\",1250.5,0.25\nx,-3,2\n",
    ];
    let wide = "\u{feff}price\tunits\r\n1250.5\t0.25\r\n-3\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    for file in files.map(Vec::from).into_iter().chain([wide.collect()]) {
        assert_eq!(file_rows(&file), "1250.5,0.25,312.625 -3,2,-6", "{}", String::from_utf8_lossy(&file));
    }
    assert_eq!(file_rows("price\n1,5\n2\n0,7%\n"), "1.5,3 2,4 0.007,0.014");
    assert_eq!(file_rows("price\n1.234\ntrue\n#n/a\n'x\n"), "1.234,2.468 TRUE,2 #N/A,#N/A x,#VALUE!");
    for dates in ["2024-03-04\n2024/11/25", "4/3/2024\n25/11/2024", "3/4/24\n11/25/24", "04.03.2024\n25 Nov 2024"] {
        assert_eq!(file_rows(format!("price\n{dates}\n")), "45355,90710 45621,91242", "{dates}");
    }
    assert_eq!(file_rows("price\n2024-03-04T12:00:00\n"), "45355.5,90711");
}

#[test]
fn labels_are_tidied_unless_the_workbook_has_them_so() {
    let mut book = model();
    book.set_values("B1", ["Béta", "North "]).unwrap();
    book.set_formula("C1", "=MATCH(kind,B1:B2,0)").unwrap();
    let mut sweep = with_file("kind\n Be\u{301}ta \nNorth \n", |file| book.sweep(&file, &["C1"], &options()).unwrap());
    assert_eq!(text_of(&mut sweep).unwrap().0, "kind,C1\nBéta,1\n\"North \",2\n");
}

#[test]
fn doubtful_files_get_a_message_with_line_value_and_fix() {
    let cases: [(&[u8], &str); 13] = [
        (b"price;units\n\n1.234;2\n", "line 3, column `price`: `1.234` may have a decimal mark or a thousands mark"),
        (b"price;units\r1,5;2\r2.5;2\r", "line 3, column `price`: `2.5` has another decimal mark"),
        (b"price\r\n\r\n03/04/2024", "line 3, column `price`: `03/04/2024` may have the day or the month first"),
        (b"price\n13/04/2024\n04/13/2024\n", "`04/13/2024` has its day and month in another order"),
        (b"price\n1/2\n", "`1/2` may be a date, a fraction or a code"),
        (b"price,units\n12 kg,1\nNaN,1\n", "line 2, column `price`: `12 kg` is not a number"),
        (b"price,units\n1,5,2\n", "line 2: the header has 2 fields, but `1 5 2` has 3; put quotes"),
        (b"price,units\n1,2\n3\n", "line 3: the header has 2 fields, but `3` has 1"),
        (b"price,units\n1,2\n\"3,4\n5,6\n", "line 3: the row does not end"),
        (b"prise,units\n1,2\n", "line 1: there is no name `prise` (did you mean `price`?)"),
        (b"price,A1\n1,2\n", "set the same cell"),
        (b"kind\ncaf\xe9\n", "is not UTF-8"),
        (b"", "there is no header"),
    ];
    for (file, expected) in cases {
        let found = file_rows(file);
        assert!(found.contains(expected), "{found}");
    }
    let with_mark = |mark| with_file("price;units\n1.234;2\n", |file| rows(&file.decimal_mark(mark), "total"));
    assert_eq!([DecimalMark::Point, DecimalMark::Comma].map(with_mark), ["1.234,2,2.468", "1234,2,2468"]);
    let in_order = |order| with_file("price\n03/04/2024\n", |file| rows(&file.date_order(order), "units"));
    assert_eq!([DateOrder::DayFirst, DateOrder::MonthFirst].map(in_order), ["45385,2", "45355,2"]);
}

#[test]
fn a_row_of_data_is_not_taken_for_the_header() {
    for file in [
        "contract,sum,age\nPOL1001,100000,30\nPOL1002,200000,40\n",
        "contract,owner\nPOL1001,Smith\n",
        "contract,age\nPOL1001,n/a\nPOL1002,40\n",
        "seat\nA1\nA2\n",
        "item,amount\nprice,5\nunits,3\n",
        "POL1001,100000\nPOL1002,200000\n",
    ] {
        assert!(file_rows(file).contains("head each column with its input's cell"), "{file}");
    }
    for file in [
        "contract,zone,price\nPOL1001,AB12,3\n",
        "Case,Price each\nlabel of the case,A1\nPOL1001,3\n",
        "A1,2024\n3,x\n",
    ] {
        assert_eq!(file_rows(file), "3,6", "{file}");
    }
    let (folder, mut table) = (tempfile::tempdir().unwrap(), Workbook::new());
    table.set_values("A1", ["contract", "POL1001", "POL1002"]).unwrap();
    table.set_values("B1", [Value::from("age"), 30.into(), 40.into()]).unwrap();
    table.save(folder.path().join("cases.xlsx")).unwrap();
    assert!(
        rows(&Scenarios::from_file(folder.path().join("cases.xlsx")), "total").contains("`contract` names no cell")
    );
}

#[test]
fn a_long_file_is_read_in_pieces_and_again() {
    let padding = " ".repeat(100);
    let lines: String = (0..12_000).map(|row| format!("{row},{padding}\r\n")).collect();
    with_file(format!("price,remark\r\n{lines},last\r\n"), |file| {
        assert_eq!(rows(&file.clone().first(11_998).count(2), "total"), "11998,23996 11999,23998");
        let mut sweep = model().sweep(&file, &["total"], &options()).unwrap();
        let (text, outcome) = text_of(&mut sweep).unwrap();
        assert_eq!((outcome.scenarios(), text_of(&mut sweep).unwrap().0), (12_001, text));
        let warnings = outcome.report().warnings().join("\n");
        assert!(
            warnings.contains("`remark` names no cell") && warnings.contains("line 12002 has no value"),
            "{warnings}"
        );
    });
}

#[test]
fn scenarios_come_from_a_sheet() {
    let (folder, mut table) = (tempfile::tempdir().unwrap(), Workbook::new());
    table.add_sheet("Cases").unwrap();
    table.set_value("Cases!A1", "A title").unwrap();
    table.set_values("Cases!B3", [Value::from("Price"), 4.into(), Value::Blank, "5%".into()]).unwrap();
    table.set_values("Cases!C3", [Value::from("units"), 3.into(), Value::Blank, 100.into()]).unwrap();
    let path = folder.path().join("cases.xlsx");
    table.save(&path).unwrap();
    assert_eq!(rows(&Scenarios::from_file(&path), "total"), "4,3,12 0.05,100,5");
    assert_eq!(rows(&Scenarios::from_file(&path).table("Cases!C3:C4"), "total"), "3,30");
    assert!(rows(&Scenarios::from_file(&path).table("Sheet1"), "total").contains("no table of scenarios"));
}

#[test]
fn text_stays_text_and_comes_back() {
    let texts = ["=1+1", "007", "true", "-x", "a,\"b\"", "1,5", "'q", "Mar 2024", "plain"];
    let scenarios = Scenarios::new().values("kind", texts);
    let text = text_of(&mut model().sweep(&scenarios, &["A2:A2"], &options()).unwrap()).unwrap().0;
    let fields = ["'=1+1", "'007", "'true", "'-x", "\"a,\"\"b\"\"\"", "\"'1,5\"", "''q", "'Mar 2024", "plain"];
    assert_eq!(text, format!("kind,A2:A2\n{}", fields.map(|field| format!("{field},2\n")).concat()));
    assert_eq!(with_file(&text, |file| rows(&file, "each")), fields.map(|field| format!("{field},2,0.1")).join(" "));
}

#[test]
fn small_runs_have_exact_statistics() {
    let scenarios = Scenarios::new().values("price", [1.into(), 2.into(), 4.into(), 13.into(), Value::from("x")]);
    let found = statistics(&scenarios, "total", &options());
    let figures = [found.mean(), found.min(), found.percentile(0.5), found.percentile(0.75), found.max()];
    assert_eq!(figures.map(Option::unwrap), [10.0, 2.0, 6.0, 12.5, 26.0]);
    assert_eq!(found.standard_deviation(), Some(120_f64.sqrt()));
    assert_eq!((found.numbers(), found.errors().collect()), (4, vec![(ErrorKind::Value, 1)]));
    let bins: Vec<_> = found.histogram(3).iter().map(|bin| (bin.lower(), bin.upper(), bin.count())).collect();
    assert_eq!(bins, [(0.0, 10.0, 3), (10.0, 20.0, 0), (20.0, 30.0, 1)]);
    assert_eq!((found.sensitivities()[0].slope(), found.is_exact()), (2.0, true));
    let none = statistics(&scenarios, "label", &options());
    assert_eq!((none.texts(), none.mean(), none.percentile(0.5), none.histogram(9)), (5, None, None, vec![]));
}

#[test]
fn long_runs_have_close_percentiles_on_any_threads() {
    let scenarios = Scenarios::new().vary("price", "lognormal(0,2)").count(140_000);
    let (mut sweep, mut all) = (model().sweep(&scenarios, &["price"], &threads(3)).unwrap().with_statistics(), vec![]);
    let keep = |batch: &xlcalc::Batch| {
        all.extend(batch.output_numbers(0).iter().map(|number| number.to_bits()));
        Ok(())
    };
    let found = sweep.run(keep).unwrap().statistics()[0].clone();
    assert!(found == statistics(&scenarios, "price", &threads(1)) && !found.is_exact());
    for fraction in [0.0, 0.001, 0.05, 0.5, 0.99, 1.0] {
        let percentile = found.percentile(fraction).unwrap().to_bits();
        let below = all.iter().filter(|&&bits| bits < percentile).count();
        assert!((below as f64 / 140_000.0 - fraction).abs() < 2e-4, "{fraction}");
    }
    assert_eq!(found.histogram(20).iter().map(|bin| bin.count()).sum::<u64>(), 140_000);
}

#[test]
fn a_host_hears_of_progress_and_can_cancel_or_run_again() {
    fn sendable<T: Send>(value: T) -> T {
        value
    }
    let (heard, cancel) = (Arc::new(Mutex::new(Vec::new())), Cancel::new());
    let (progress, completion) = (heard.clone(), heard.clone());
    let options = options()
        .cancel(cancel.clone())
        .on_progress(move |at| progress.lock().unwrap().push(format!("{} of {:?}", at.done(), at.total())))
        .on_complete(move |_| completion.lock().unwrap().push("done".into()));
    let mut sweep =
        sendable(model().sweep(&Scenarios::new().numbers("price", [1.0, 4.0]), &["A4:A5"], &options).unwrap());
    assert_eq!(text_of(&mut sweep).unwrap().0, "price,Sheet1!A4,Sheet1!A5\n1,2,1\n4,8,0.25\n");
    assert_eq!(*heard.lock().unwrap(), ["2 of Some(2)", "done"]);
    sweep.set_scenarios(&Scenarios::new().vary("price", "0")).unwrap();
    assert!(text_of(&mut sweep).unwrap().0.ends_with("\n0,0,#DIV/0!\n"));
    assert!(sweep.set_scenarios(&Scenarios::new().vary("units", "1")).is_err());

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("results.csv");
    fs::write(&path, "old").unwrap();
    cancel.cancel();
    assert!(matches!(sweep.save(&path), Err(Error::Cancelled)));
    assert_eq!((fs::read_to_string(&path).unwrap(), fs::read_dir(&folder).unwrap().count()), ("old".into(), 1));
}

#[test]
fn the_report_has_figures_pages_and_rows() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("report.xlsx");
    let scenarios = Scenarios::new().vary("price", "1..5").vary("kind", "=1+1");
    model().sweep(&scenarios, &["Sheet1!A4", "label"], &options()).unwrap().save(&path).unwrap();
    let mut report = calamine::open_workbook_auto(&path).unwrap();
    assert_eq!(report.sheet_names(), ["Summary", "1 plain A4", "Scenarios", "Chart data"]);
    let mut at = |sheet, place| report.worksheet_range(sheet).unwrap().get_value(place).cloned().unwrap();
    assert_eq!([at("Summary", (3, 3)), at("Summary", (4, 3))], [Data::String("Mean".into()), Data::Float(6.0)]);
    assert_eq!([at("Scenarios", (5, 3)), at("Scenarios", (5, 4))], [Data::Float(10.0), Data::String("=1+1".into())]);
}

#[test]
fn the_report_tells_outputs_with_one_label_apart() {
    let (folder, mut book) = (tempfile::tempdir().unwrap(), model());
    let (path, cells) = (folder.path().join("report.xlsx"), [("C1:C2", "Margin"), ("D1:D2", "=price*ROW()")]);
    cells.iter().for_each(|(range, text)| book.enter(range, text).unwrap());
    book.sweep(&Scenarios::new().vary("price", "1,2"), &["D1", "D2"], &options()).unwrap().save(&path).unwrap();
    assert_eq!(calamine::open_workbook_auto(&path).unwrap().sheet_names()[1..3], ["1 Margin D1", "2 Margin D2"]);
}

#[test]
fn the_report_tells_what_was_not_calculated() {
    let (folder, mut book) = (tempfile::tempdir().unwrap(), model());
    let path = folder.path().join("report.xlsx");
    book.enter("units", "=CUBEVALUE(price)").unwrap();
    book.sweep(&Scenarios::new().vary("price", "1,2"), &["total"], &options()).unwrap().save(&path).unwrap();
    let mut report = calamine::open_workbook_auto(&path).unwrap();
    let mut at = |sheet, place| report.worksheet_range(sheet).unwrap().get_value(place).unwrap().to_string();
    assert!(at("Summary", (1, 0)).contains("could not be calculated"));
    assert!(at("Warnings", (2, 0)) == "Sheet1!A2" && at("Warnings", (2, 1)).contains("CUBEVALUE"));
}

#[test]
fn an_input_that_reaches_no_output_gets_a_warning() {
    let mut book = model();
    let formulas =
        [("C1", "=INDIRECT(\"A1\")"), ("C2", "=total+1"), ("C3", "=CUBEVALUE(price)"), ("D1", "=SEQUENCE(G1)")];
    formulas.iter().for_each(|(cell, formula)| book.enter(cell, formula).unwrap());
    for (inputs, output, unread) in [
        (["price", "units"], "C2", None),
        (["price", "Z9"], "total", Some("`Z9` (Sheet1!Z9)")),
        (["price", "units"], "each", Some("`units` (Sheet1!A2)")),
        (["price", "total"], "C2", Some("`price` (Sheet1!A1)")),
        (["price", "units"], "C1", None),
        (["price", "G1"], "C3", None),
        (["G1", "kind"], "D2", Some("`kind` (Sheet1!A3)")),
    ] {
        let scenarios = inputs.iter().fold(Scenarios::new(), |all, input| all.vary(input, "1,2"));
        let outcome = book.sweep(&scenarios, &[output], &options()).unwrap().run(|_| Ok(())).unwrap();
        let expected = unread.map(|input| format!("no output depends on the input {input}"));
        assert_eq!(outcome.report().warnings(), expected.as_slice(), "{inputs:?} to {output}");
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_command_prints_saves_and_refuses() {
    let folder = tempfile::tempdir().unwrap();
    model().save(folder.path().join("model.xlsx")).unwrap();
    fs::write(folder.path().join("cases.csv"), "price\n0\n4\n").unwrap();
    let run = |arguments: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_xlcalc"));
        let done =
            command.current_dir(&folder).args(["sweep", "model.xlsx"]).args(arguments.split(' ')).output().unwrap();
        (done.status.code().unwrap(), String::from_utf8([done.stdout, done.stderr].concat()).unwrap())
    };
    assert_eq!(run("--vary price=1,2 --set units=3 --get total -o -"), (0, "price,total\n1,3\n2,6\n".into()));
    let (status, text) = run("--scenarios cases.csv --get each -o out.csv --json");
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!((status, &json["scenarios"], &json["outputs"][0]["mean"]), (0, &2.into(), &0.25.into()));
    assert!(json["device"].is_null() && json["seconds"]["calculate"].is_f64() && json["cells"]["cpu"].is_u64());
    assert_eq!(fs::read_to_string(folder.path().join("out.csv")).unwrap(), "price,each\n0,#DIV/0!\n4,0.25\n");
    let cases = [
        ("-n 1e3 --get luck", 0, "1,000 numbers, 0 errors"),
        ("--vary price=8,16 --get each", 0, "0.0625"),
        ("--scenarios cases.csv --get each --fail-on-errors", 1, "#DIV/0!"),
        ("-n 30 --vary price=1,2 --by price --get =total>3 --percentiles 5%,95%", 0, "100%"),
        ("-n 1 --get total -o report.pdf", 0, "report.pdf is written as CSV"),
        ("--get total", 2, "--scenarios"),
        ("-n 1 --get totl", 2, "did you mean `total`?"),
        ("-n 1 --get total -o ./model.xlsx", 2, "must go elsewhere"),
        ("--scenarios cases.csv --get total -o cases.csv", 2, "must go elsewhere"),
        ("--scenarios absent.csv --get total", 3, "cannot read absent.csv"),
        ("--vary price=1 --set units==_xll.MYMACRO(price) --get total -o -", 4, "1,#NOT_CALCULATED"),
    ];
    for (arguments, status, expected) in cases {
        let found = run(arguments);
        assert!(found.0 == status && found.1.contains(expected), "{arguments}: {found:?}");
    }
}
