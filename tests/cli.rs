//! The binary, as a user runs it. Expected values are model-labelled; those of the fixtures are also LibreOffice's.

mod common;

use std::fs;
use std::process::{Child, Stdio};

use common::{Ran, Scratch, zip};
use serde_json::{Value as Json, json};
use xlcalc::Value;

const COMMANDS: [&str; 10] =
    ["recalc", "explain", "verify", "sweep", "solve", "inspect", "bench", "devices", "functions", "completions"];
const RECALC_KEYS: [&str; 8] =
    ["formulas", "groups", "cells", "device", "seconds", "errors", "not_calculated", "warnings"];
const WITH_ERRORS: [(&str, &str); 4] = [("A1:A4", "2"), ("A2:A3", "0"), ("B1:B4", "=1/A1"), ("D1", "=SUM(B1:B4)")];
const WITH_MACRO: [(&str, &str); 3] = [("A1", "=_xll.MYMACRO(2)"), ("A2", "=A1+1"), ("B1", "=6*7")];

#[track_caller]
fn has_keys(object: &Json, keys: &[&str]) {
    keys.iter().for_each(|key| assert!(object.get(key).is_some(), "no `{key}` in {object}"));
}

fn entries(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn has_device(scratch: &Scratch) -> bool {
    let has_device = !scratch.json("devices", 0)["chosen"]["opencl"].is_null();
    if !has_device {
        eprintln!("skipped in part: there is no OpenCL device");
    }
    has_device
}

#[test]
fn recalc_stores_results_in_place_or_elsewhere() {
    let scratch = Scratch::new();
    let original = scratch.read("loan.xlsx");
    assert_eq!(scratch.stored("loan.xlsx", "payment"), Value::Blank);
    scratch.run("recalc loan.xlsx --dry-run", 0).says("loan.xlsx: 1,443 formulas in");
    scratch.run("recalc loan.xlsx -o out.xlsx", 0).says("saved  out.xlsx").says("on cpu").says("time");
    assert_eq!(scratch.read("loan.xlsx"), original);
    assert_eq!(scratch.stored("out.xlsx", "payment"), 1266.72.into());
    assert_eq!(scratch.run("recalc loan.xlsx", 0).err, "");
    assert_eq!(scratch.read("loan.xlsx"), scratch.read("out.xlsx"));
    assert_eq!(scratch.files(), ["loan.xlsx", "orders.xlsx", "out.xlsx"]);
}

#[test]
fn slips_in_naming_and_setting_cells_are_pointed_out() {
    let scratch = Scratch::new();
    let mut book = xlcalc::Workbook::new();
    book.add_sheet("Model").unwrap();
    let cells = [("Model!A1", "Tax"), ("Model!B1", "35%"), ("Model!A2", "Net income"), ("Model!B2", "=1-B1")];
    cells.iter().for_each(|(cell, text)| book.enter(cell, text).unwrap());
    book.save(scratch.path("a.xlsx")).unwrap();
    for (edit, warning) in [
        ("B1=30%", "Sheet1!B1 was empty; an address without a sheet"),
        ("Model!B1=0,3", "Model!B1 held a number, and now holds text"),
        ("Model!A1=0.3", "Model!A1 held text"),
        ("Model!B2=1", "Model!B2 loses its formula"),
    ] {
        scratch.run(&format!("recalc a.xlsx --dry-run --set {edit}"), 0).complains(warning);
    }
    let sound = "--set Model!B1=30% --set Model!B2==2 --set Model!C1=1 --set Model!A1=";
    assert_eq!(scratch.run(&format!("recalc a.xlsx --dry-run {sound} --get B2"), 0).says("Sheet1!B2 is empty").err, "");
    scratch.run("recalc a.xlsx --dry-run --get TAX", 2).complains("not its label (see Model!A1)");
    scratch.run("solve a.xlsx --target B2=1 --change Model!B1", 2).complains("`B2` (Sheet1!B2) does not depend");
}

#[test]
fn every_back_end_gives_the_fixtures_answers() {
    let scratch = Scratch::new();
    for backend in ["auto", "cpu", "opencl", "reference"] {
        let run = |rest| scratch.run(&format!("recalc --backend {backend} --threads 2 --dry-run -q {rest}"), 0).out;
        assert_eq!(run("loan.xlsx --get payment --get months"), "1266.72\n290\n");
        assert_eq!(run("orders.xlsx --get Summary!B2:B6 --get Summary!B8"), "119\n126\n120\n135\n500\nWest\n");
    }
}

#[test]
fn recalc_json_has_its_keys() {
    let scratch = Scratch::new();
    for backend in ["cpu", "reference", "opencl"] {
        let answer = scratch.json(&format!("recalc loan.xlsx -o out.xlsx --backend {backend}"), 0);
        has_keys(&answer, &RECALC_KEYS);
        has_keys(&answer["device_seconds"], &["start_up", "build", "transfer", "kernel"]);
        let cells = ["opencl", "cpu", "reference"].map(|name| answer["cells"][name].as_u64().unwrap());
        assert_eq!((cells.iter().sum::<u64>(), &answer["formulas"]), (1443, &json!(1443)));
        assert_eq!(answer["device"].is_null(), cells[0] == 0);
        assert!(backend == "opencl" || answer["cells"][backend] == 1443, "{answer}");
        assert!(
            ["read", "plan", "calculate", "write"].iter().all(|stage| answer["seconds"][stage].as_f64() > Some(0.0))
        );
        assert_eq!([&answer["file"], &answer["output"]], ["loan.xlsx", "out.xlsx"]);
    }
}

#[test]
fn set_types_values_and_get_prints_them() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("D1", "=A1*2"), ("C2", "old")]);
    let set = "--set A1=12.5% --set B1=true --set C1='007 --set A2=#N/A --set B2=2024-06-15 --set C2= --set D2==D1+1";
    let answer = scratch.json(&format!("recalc a.xlsx {set} --get D1 --get Sheet1!A1:D2"), 0);
    let grid = json!([[0.125, true, "007", 0.25], [{"error": "#N/A"}, 45458.0, null, 1.25]]);
    assert_eq!(answer["values"], json!({"D1": 0.25, "Sheet1!A1:D2": grid}));
    assert_eq!(scratch.run("recalc a.xlsx -q --get A1:D2", 0).out, "0.125\tTRUE\t007\t0.25\n#N/A\t45458\t\t1.25\n");
    scratch.run("recalc loan.xlsx --set rate=0% --set years=10 --get payment", 0).says("payment = 2083.34\n");
    assert_eq!(scratch.stored("loan.xlsx", "years"), 10.into());
}

#[test]
fn load_fills_cells_and_export_writes_them_out() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("C1:C2", "=B1*2")]);
    scratch.write("in.csv", b"03/04/2024;1.250\n007;2\n");
    let original = scratch.read("a.xlsx");
    let load = "recalc a.xlsx --load A1=in.csv --dates dmy --decimal comma";
    let expected = "2024-04-03,1250,2500\n7,5,10\n";
    let ran = scratch.run(&format!("{load} --set B2=5 --export Sheet1=- --dry-run"), 0);
    assert_eq!(ran.complains("line 2: `007` is read as a number").out, expected);
    for (rest, status, message) in [
        ("recalc a.xlsx --load A1=in.csv", 3, "(--dates)"),
        ("recalc a.xlsx --load A1=absent.csv", 3, "cannot read absent.csv"),
        ("recalc a.xlsx --export Shet1=out.csv", 2, "did you mean `Sheet1`?"),
        ("recalc a.xlsx --export A1=out.xlsx", 2, "as CSV"),
        ("recalc a.xlsx --export A1=- --json", 2, "standard output"),
        ("recalc a.xlsx loan.xlsx --export A1=out.csv", 2, "one workbook"),
        ("recalc a.xlsx --load A1=in.csv --export A1=./in.csv", 2, "must go elsewhere"),
    ] {
        scratch.run(rest, status).complains(message);
    }
    assert_eq!((scratch.read("a.xlsx"), scratch.files().len()), (original, 4));
    let answer = scratch.json(&format!("{load} --set B2=5 --export Sheet1=out.csv"), 0);
    assert_eq!(answer["loaded"], json!([{"reference": "A1", "file": "in.csv", "rows": 2}]));
    assert_eq!((entries(&answer["warnings"]).len(), scratch.read("out.csv")), (1, expected.into()));
    assert_eq!(scratch.stored("a.xlsx", "C1"), 2500.into());
}

#[test]
fn wrong_usage_changes_nothing() {
    let scratch = Scratch::new();
    let original = scratch.read("loan.xlsx");
    scratch.write("macros.xlsm", &original);
    let cases = [
        ("", "Usage"),
        ("recalc", "<BOOK>"),
        ("loan.xlsx", "use 'xlcalc recalc loan.xlsx'"),
        ("recalc loan.xlsx --backend gpu", "possible values"),
        ("recalc loan.xlsx --precision f16", "possible values"),
        ("recalc loan.xlsx --threads 0", "--threads"),
        ("recalc loan.xlsx --now noon", "not a date"),
        ("recalc loan.xlsx --tolerance 1", "--check"),
        ("recalc loan.xlsx --check --tolerance NaN", "zero or more"),
        ("recalc loan.xlsx --check -o out.xlsx", "cannot be used with"),
        ("recalc loan.xlsx --set rate", "then ="),
        ("recalc loan.xlsx --set rate==1+", "rate"),
        ("recalc loan.xlsx --set principle=1", "did you mean `principal`"),
        ("recalc loan.xlsx --get Shedule!A1", "did you mean `Schedule`"),
        ("recalc loan.xlsx orders.xlsx -o out.xlsx", "must be a folder"),
        ("recalc loan.xlsx ./loan.xlsx -o .", "two workbooks"),
        ("recalc loan.xlsx -o out.csv", "end its name in .xlsx"),
        ("recalc macros.xlsm -o out.xlsx", "end its name in .xlsm"),
        ("explain loan.xlsx --cell nowhere", "no name `nowhere`"),
        ("bench --only nothing", "possible values"),
        ("bench loan.xlsx --rows 5", "cannot be used with"),
    ];
    for (arguments, message) in cases {
        assert_eq!(scratch.run(arguments, 2).complains(message).out, "");
    }
    assert_eq!(scratch.read("loan.xlsx"), original);
    assert_eq!(scratch.files(), ["loan.xlsx", "macros.xlsm", "orders.xlsx"]);
}

#[test]
fn check_lists_stale_results_and_writes_nothing() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1", "100"), ("B1:B30", "=$A$1*2")]);
    let original = scratch.read("a.xlsx");
    scratch.run("recalc a.xlsx --check", 1).says("30 stale results").says("and 20 more");
    assert_eq!(entries(&scratch.json("recalc a.xlsx --check", 1)["stale"]).len(), 30);
    assert_eq!(scratch.read("a.xlsx"), original);
    scratch.run("recalc a.xlsx", 0);
    scratch.run("recalc a.xlsx --check", 0).says("No stored result is stale");
    let answer = scratch.json("recalc a.xlsx --check --set A1=100.5", 1);
    assert_eq!(answer["stale"][0], json!({"cell": "Sheet1!B1", "cached": 200.0, "calculated": 201.0}));
    scratch.run("recalc a.xlsx --check --set A1=100.5 --tolerance 0.01", 0);
}

#[test]
fn error_values_are_results_with_causes() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &WITH_ERRORS);
    scratch.run("recalc a.xlsx --fail-on-errors", 1).says("Error values in 3 cells").says("begins in Sheet1!B2: =1/A2");
    assert_eq!(scratch.stored("a.xlsx", "B1"), 0.5.into());
    let range = |cells, count| json!({"cells": cells, "count": count, "error": "#DIV/0!", "cause": "Sheet1!B2", "reason": null});
    let answer = scratch.json("recalc a.xlsx", 0);
    assert_eq!(answer["errors"], json!([range("Sheet1!B2:B3", 2), range("Sheet1!D1", 1)]));
    scratch.run("recalc a.xlsx --fail-on-errors --set A2:A3=1", 0);
}

#[test]
fn a_broken_model_is_told_by_its_causes() {
    let scratch = Scratch::new();
    let effects: Vec<String> = (1..=12).map(|row| format!("--set H{}==H99+{row}", 2 * row)).collect();
    for (formula, status, cause) in [
        (
            "Shedule!A1",
            0,
            "#REF! begins in Loan!H99: =Shedule!A1\n      there is no sheet `Shedule` (did you mean `Schedule`?)",
        ),
        (
            "LET(x,1,x*paymnt)",
            0,
            "there is no name `paymnt` (did you mean `payment`?)\n      13 cells: Loan!H99, Loan!H2,",
        ),
        ("SUMM(1)", 4, "  Loan!H99: unknown function SUMM (did you mean `SUM`?)\n"),
        ("MYMACRO(1)", 4, "#NAME? begins in Loan!H99"),
        (
            "_xll.PRICEOF(1)",
            4,
            "unknown function PRICEOF\n  Loan!H2, Loan!H4, Loan!H6, Loan!H8 and 8 more ranges: it depends",
        ),
        ("H2", 4, "  Loan!H2, Loan!H99: circular reference through Loan!H2, Loan!H99\n"),
    ] {
        let ran =
            scratch.run(&format!("recalc loan.xlsx --dry-run {} --set H99=={formula}", effects.join(" ")), status);
        assert!(!ran.says(cause).out.contains("--json lists"), "{}", ran.out);
    }
    scratch.run("recalc loan.xlsx --dry-run --set H1==_xll.F() --get H1", 4).says("H1 = (not calculated)");
}

#[test]
fn a_name_that_is_broken_or_out_of_reach_is_the_cause() {
    let scratch = Scratch::new();
    let mut file = rust_xlsxwriter::Workbook::new();
    file.add_worksheet().write_formula(0, 0, "gone*2").unwrap().write_formula(0, 2, "local*2").unwrap();
    file.add_worksheet();
    file.define_name("gone", "=Sheet1!#REF!").unwrap().define_name("Sheet2!local", "=Sheet2!$A$1").unwrap();
    file.save(scratch.path("a.xlsx")).unwrap();
    let ran = scratch.run("recalc a.xlsx", 0);
    ran.says("`gone` refers to cells that were deleted").says("`local` is defined only on the sheet Sheet2");
}

#[test]
fn a_spelling_that_excel_does_not_read_is_pointed_out() {
    let scratch = Scratch::new();
    let mut file = rust_xlsxwriter::Workbook::new();
    let sheet = file.add_worksheet();
    for (row, formula) in (0..).zip(["xor(1,0)", "_xlfn.XOR(1,1)", "SUM(1)", "@A1:A9"]) {
        sheet.write_formula(row, 1, formula).unwrap();
    }
    file.save(scratch.path("a.xlsx")).unwrap();
    scratch.run("recalc a.xlsx --get B1", 0).says("another spelling of 2 formulas").says("B1 = TRUE");
    let entry = |cell, spelling| json!({"cell": cell, "spelling": spelling});
    let expected = json!([entry("Sheet1!B1", "=_xlfn.XOR(1,0)"), entry("Sheet1!B4", "=_xlfn.SINGLE(A1:A9)")]);
    assert_eq!(scratch.json("recalc a.xlsx", 0)["misspellings"], expected);
    assert_eq!(scratch.json("recalc a.xlsx --set B1==xor(1,0) --set B4=", 0)["misspellings"], json!([]));
}

#[test]
fn a_column_of_labels_is_a_slip_only_if_its_like_is_missing() {
    let scratch = Scratch::new();
    scratch.write("labels.csv", b"years,Remarks,Case name\n30,checked,low\n");
    scratch.run("sweep loan.xlsx --scenarios labels.csv --get payment", 0).complains("`Remarks` names no cell");
    scratch.write("slip.csv", b"rate,yaers\n0.05,30\n");
    scratch.run("sweep loan.xlsx --scenarios slip.csv --get payment", 3).complains("did you mean `years`");
}

#[test]
fn what_cannot_be_calculated_is_listed_and_the_rest_is_saved() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &WITH_MACRO);
    scratch.run("recalc a.xlsx", 4).says("2 cells could not be calculated").says("MYMACRO");
    assert_eq!(scratch.stored("a.xlsx", "B1"), 42.into());
    let first = &scratch.json("recalc a.xlsx", 4)["not_calculated"][0];
    assert!(first["cells"] == "Sheet1!A1" && first["reason"].to_string().contains("MYMACRO"), "{first}");
    scratch.book("cycle.xlsx", &[("A1", "=B1+1"), ("B1", "=A1*2")]);
    scratch.run("recalc cycle.xlsx", 4).says("circular");
}

#[test]
fn several_books_are_all_tried() {
    let scratch = Scratch::new();
    scratch.book("errors.xlsx", &WITH_ERRORS);
    scratch.book("macro.xlsx", &WITH_MACRO);
    let answer = scratch.json("recalc errors.xlsx absent.xlsx macro.xlsx -o out/", 3);
    has_keys(&answer, &RECALC_KEYS);
    assert_eq!(entries(&answer["books"]).iter().map(|book| &book["status"]).collect::<Vec<_>>(), [0, 3, 4]);
    assert_eq!([&answer["errors"][0]["file"], &answer["books"][1]["file"]], ["errors.xlsx", "absent.xlsx"]);
    assert_eq!(answer["formulas"], 8);
    assert_eq!(scratch.stored("out/macro.xlsx", "B1"), 42.into());
    scratch.run("recalc macro.xlsx errors.xlsx", 4).says("macro.xlsx: 3 formulas").says("errors.xlsx: 5 formulas");
    scratch.run("recalc macro.xlsx errors.xlsx --fail-on-errors", 1);
    scratch.run("recalc orders.xlsx loan.xlsx --get rate", 2).complains("orders.xlsx: there is no name").says("0.045");
}

#[test]
fn seed_and_clock_fix_the_bytes() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1:A5000", "=RAND()"), ("B1", "=NOW()"), ("C1:C50", "=\"n\"&RANDBETWEEN(1,9)")]);
    let bytes = |options: &str| {
        scratch.run(&format!("recalc a.xlsx -o out.xlsx --now 2024-06-15T12:00:00 {options}"), 0);
        scratch.read("out.xlsx")
    };
    assert!(bytes("--seed 7 --threads 1") == bytes("--seed 7 --threads 3"));
    assert!(bytes("--seed 7") != bytes("--seed 8"));
    assert_eq!(scratch.stored("out.xlsx", "B1"), 45458.5.into());
    let drawn = scratch.json("recalc a.xlsx --get A1", 0);
    assert_eq!(scratch.json(&format!("recalc a.xlsx --get A1 --seed {}", drawn["seed"]), 0)["values"], drawn["values"]);
}

#[test]
fn another_format_needs_another_file() {
    let scratch = Scratch::new();
    let content = r#"<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
        xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"><office:body><office:spreadsheet><table:table
        table:name="Data"><table:table-row><table:table-cell office:value-type="float" office:value="3"/><table:table-cell
        table:formula="of:=[.A1]*2" office:value-type="float" office:value="6"/></table:table-row></table:table>
        </office:spreadsheet></office:body></office:document-content>"#;
    let kind = ("mimetype", "application/vnd.oasis.opendocument.spreadsheet");
    let original = zip(&[kind, ("META-INF/manifest.xml", "<manifest/>"), ("content.xml", content)]);
    scratch.write("a.ods", &original);
    scratch.run("recalc a.ods", 2).complains("-o");
    scratch.run("recalc a.ods -o a.ods", 2).complains("end its name in .xlsx");
    scratch.run("recalc a.ods --check", 0);
    scratch.run("recalc a.ods -o . --set A1=4", 0).says("  note   ");
    assert_eq!((scratch.stored("a.xlsx", "B1"), scratch.read("a.ods")), (8.into(), original));
    assert!(!entries(&scratch.json("recalc a.ods -o a.xlsx", 0)["conversion"]).is_empty());
}

#[test]
fn bad_input_gets_one_message_and_is_left_alone() {
    let scratch = Scratch::new();
    let whole = scratch.read("loan.xlsx");
    let mut encrypted = [&[0xd0, 0xcf, 0x11, 0xe0, 0xa1, 0xb1, 0x1a, 0xe1], &[0; 1016][..]].concat();
    encrypted.extend("EncryptedPackage".encode_utf16().flat_map(u16::to_le_bytes).chain([0; 480]));
    let mut partless = whole.clone();
    memchr::memmem::find_iter(&whole, "xl/worksheets/sheet2.xml").for_each(|at| partless[at] = b'y');
    let cases = [
        (Vec::new(), "empty"),
        (whole[..whole.len() / 2].to_vec(), "bad.xlsx"),
        (encrypted, "encrypted"),
        (b"name,amount\nAda,12\n".to_vec(), "bad.xlsx"),
        (zip(&[("letter.txt", "Dear reader")]), "bad.xlsx"),
        (partless, "sheet2.xml"),
    ];
    for (bytes, message) in cases {
        scratch.write("bad.xlsx", &bytes);
        for command in ["recalc", "recalc -o out.xlsx", "explain", "verify --backend cpu"] {
            let ran = scratch.run(&format!("{command} bad.xlsx"), 3);
            ran.complains("bad.xlsx").complains(message);
            assert_eq!((ran.out.as_str(), ran.err.lines().count()), ("", 1), "{}", ran.err);
        }
        has_keys(&scratch.json("recalc bad.xlsx", 3), &["error", "status"]);
        assert_eq!(scratch.read("bad.xlsx"), bytes);
    }
    scratch.run("recalc absent.xlsx", 3).complains("cannot read absent.xlsx");
    assert_eq!(scratch.files(), ["bad.xlsx", "loan.xlsx", "orders.xlsx"]);
}

#[test]
fn a_target_that_cannot_be_written_is_left_alone() {
    let scratch = Scratch::new();
    let original = scratch.read("loan.xlsx");
    let mut permissions = fs::metadata(scratch.path("loan.xlsx")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(scratch.path("loan.xlsx"), permissions).unwrap();
    scratch.run("recalc loan.xlsx", 3).complains("cannot write loan.xlsx").complains("read-only");
    scratch.run("recalc orders.xlsx -o loan.xlsx", 3).complains("read-only");
    scratch.run("recalc loan.xlsx -o absent/out.xlsx", 3).complains("cannot write absent");
    assert_eq!((scratch.read("loan.xlsx"), scratch.files().len()), (original, 2));
}

#[test]
fn limits_can_be_changed() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1", "=SUM(SEQUENCE(1000))"), ("A2", "=ABS(ABS(ABS(ABS(ABS(-1)))))")]);
    scratch.run("recalc loan.xlsx --max-expanded 10K", 3).complains("loan.xlsx");
    scratch.run("recalc a.xlsx --dry-run --max-nesting 3", 4).says("Sheet1!A2");
    scratch.run("recalc a.xlsx --dry-run --max-array 999", 4).says("Sheet1!A1");
    scratch.run("recalc a.xlsx --max-expanded 1M --max-nesting 9 --max-array 1000 --get A1", 0).says("A1 = 500500");
}

#[test]
fn a_missing_device_is_a_warning_unless_it_is_required() {
    let scratch = Scratch::new();
    let original = scratch.read("loan.xlsx");
    for command in ["recalc --backend opencl", "verify", "bench"] {
        scratch.run(&format!("{command} loan.xlsx --device abacus --require-device"), 3).complains("no usable OpenCL");
    }
    assert_eq!(scratch.read("loan.xlsx"), original);
    scratch.run("recalc loan.xlsx --backend opencl --device abacus", 0).complains("warning: ");
    let answer = scratch.json("recalc loan.xlsx --backend opencl --device 99 --precision f64", 0);
    assert!(answer["device"].is_null() && answer["cells"]["cpu"] == 1443 && answer["warnings"][0].is_string());
    scratch.run("verify loan.xlsx --device abacus", 0).says("opencl was not tried");
}

/// Starts to save a large book in place, and returns once the temporary file is there or the process has ended.
#[allow(clippy::unwrap_used)]
fn caught_saving(scratch: &Scratch) -> Child {
    let before = scratch.files();
    let mut child = scratch.command("recalc big.xlsx --threads 1").stdout(Stdio::null()).spawn().unwrap();
    while scratch.files() == before && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child
}

#[test]
fn a_save_that_is_cut_short_leaves_the_old_file_or_the_new() {
    let scratch = Scratch::new();
    scratch.book("big.xlsx", &[("A1:D10000", "=ROW()/7")]);
    scratch.run("recalc big.xlsx -o new.xlsx", 0);
    let (whole, before) = ([scratch.read("big.xlsx"), scratch.read("new.xlsx")], scratch.files());
    if cfg!(unix) {
        let mut child = caught_saving(&scratch);
        if child.try_wait().unwrap().is_none() {
            Ran::of(std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]));
        }
        assert!(matches!(child.wait().unwrap().code(), Some(0 | 130)));
        assert!(whole.contains(&scratch.read("big.xlsx")));
        assert_eq!(scratch.files(), before);
        scratch.write("big.xlsx", &whole[0]);
    }
    let mut child = caught_saving(&scratch);
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(whole.contains(&scratch.read("big.xlsx")));
}

#[cfg(unix)]
#[test]
fn a_signal_removes_the_temporary_file_unless_it_is_ignored() {
    use std::os::unix::process::ExitStatusExt;
    let scratch = Scratch::new();
    let before = scratch.files();
    for (setup, signals) in [(":", "TERM"), ("trap '' INT", "INT TERM"), ("trap '' HUP", "HUP TERM")] {
        let sweep =
            "sweep loan.xlsx --vary rate=1%,2% -n 1e12 --get payment --backend reference --threads 1 -o rows.csv";
        let script = format!("{setup}; exec \"$0\" {sweep}");
        let mut shell = std::process::Command::new("sh");
        let mut child =
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_xlcalc")]).current_dir(scratch.path("")).spawn().unwrap();
        while scratch.files() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        let kill = format!("for signal in {signals}; do kill -$signal {}; done", child.id());
        Ran::of(std::process::Command::new("sh").args(["-c", &kill]));
        assert_eq!(child.wait().unwrap().signal(), Some(15));
        assert_eq!(scratch.files(), before);
    }
}

#[cfg(unix)]
#[test]
fn output_to_a_redirected_stream_is_added_to_it() {
    let scratch = Scratch::new();
    scratch.run("recalc loan.xlsx -o saved.xlsx", 0);
    let sweep = "sweep loan.xlsx --vary years=1,2 --get years";
    for (command, added) in
        [(sweep, b"years,years\n1,1\n2,2\n".to_vec()), ("recalc loan.xlsx", scratch.read("saved.xlsx"))]
    {
        scratch.write("log", b"earlier\n");
        let log = fs::File::options().append(true).open(scratch.path("log")).unwrap();
        assert_eq!(Ran::of(scratch.command(&format!("{command} -o /dev/stdout")).stdout(log)).status, Some(0));
        assert_eq!(scratch.read("log"), [&b"earlier\n"[..], &added].concat());
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu", feature = "opencl"))]
#[test]
fn a_small_book_never_loads_opencl() {
    let scratch = Scratch::new();
    let loads = |arguments| Ran::of(scratch.command(arguments).env("LD_DEBUG", "libs")).err.contains("libOpenCL");
    assert_eq!(["recalc loan.xlsx orders.xlsx", "explain loan.xlsx", "devices"].map(loads), [false, false, true]);
}

#[test]
fn a_closed_pipe_is_quiet_and_stops_no_save() {
    let scratch = Scratch::new();
    for arguments in ["functions", "completions bash", "explain loan.xlsx --json", "recalc orders.xlsx loan.xlsx"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(scratch.command(arguments).stdout(writer));
        assert_eq!((ran.status, ran.err.as_str()), (Some(0), ""), "{arguments}");
    }
    assert_eq!(scratch.stored("loan.xlsx", "payment"), 1266.72.into());
}

#[test]
fn only_our_own_colours_reach_the_terminal() {
    let scratch = Scratch::new();
    let text = "\u{1b}[2J\u{7}\u{9b}\u{202e}\r\n";
    scratch.book("a.xlsx", &[("A1", text), ("A2", "=A1&\"\u{9b}\""), ("A3", "=1/\"\u{9b}\"")]);
    for arguments in
        ["recalc a.xlsx --check --get A1", "recalc a.xlsx -q --get A1:A2", "explain a.xlsx", "recalc \u{1b}c"]
    {
        for json in ["", "--json"] {
            let Ran { out, err, .. } = Ran::of(&mut scratch.command(&format!("{arguments} {json}")));
            let printed = out + &err;
            assert!(
                printed.contains("\\u") && printed.chars().all(|c| c == '\n' || (' '..='~').contains(&c)),
                "{printed:?}"
            );
        }
    }
    assert_eq!(scratch.json("recalc a.xlsx --get A1", 0)["values"]["A1"], text);
    let is_coloured = |no_color| {
        Ran::of(scratch.command("recalc a.xlsx").env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color))
            .out
            .contains('\u{1b}')
    };
    assert_eq!(["", "1"].map(is_coloured), [true, false]);
}

#[test]
fn explain_describes_groups() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1:A99", "1"), ("B1:B99", "=MAX($A$1:$A$99)-A1"), ("C1:C99", "=SUM($B$1:B1)")]);
    scratch
        .run("explain a.xlsx", 0)
        .says("Sheet1!B1:B99 (99 cells)")
        .says("fixed")
        .says("expanding")
        .says("runs on  cpu");
    scratch.run("explain a.xlsx --cell A1", 0).says("no formula in A1");
    let answer = scratch.json("explain a.xlsx --cell C5 --kernel --backend reference", 0);
    let [group] = entries(&answer["groups"]) else { panic!("{answer}") };
    has_keys(group, &["count", "ranges", "reason", "kernel"]);
    assert_eq!(
        [&group["cells"], &group["formula"], &group["backend"]],
        ["Sheet1!C1:C99", "=SUM($B$1:B1)", "reference"]
    );
}

#[test]
fn verify_compares_the_back_ends() {
    let scratch = Scratch::new();
    let original = scratch.read("loan.xlsx");
    scratch.run("verify loan.xlsx --backend cpu --set rate=5%", 0).says("cpu agrees with reference in 1,443 cells");
    let answer = scratch.json("verify orders.xlsx --tolerance 0", 0);
    assert_eq!(
        (entries(&answer["backends"]).len(), &answer["agree"]),
        (1 + usize::from(has_device(&scratch)), &json!(true))
    );
    for result in entries(&answer["backends"]) {
        assert!(
            result["compared"] == result["formulas"]
                && result["sampled"] == false
                && result["differences"] == json!([])
        );
    }
    assert_eq!(scratch.read("loan.xlsx"), original);
    scratch.book("long.xlsx", &[("A1:A8000", "1"), ("B1:B8000", "=MATCH(A1,$A$1:$A$8000,0)")]);
    scratch.run("verify long.xlsx --backend cpu", 0).says("a sample of 8,000 formulas");
    // Shrinking sums are compensated, so their last bits are not those of adding in order.
    scratch.book("sums.xlsx", &[("A1:A1100", "0.1"), ("B1:B1100", "=SUM(A1:A$1100)")]);
    scratch
        .run("verify sums.xlsx --backend cpu --tolerance 0", 1)
        .says("cpu differs from reference")
        .says("Sheet1!B1 ");
}

#[test]
fn bench_times_every_workload() {
    let scratch = Scratch::new();
    let answer = scratch.json("bench --rows 40 --scenarios 20 --runs 1 --backend reference --threads 2", 0);
    assert!(answer["agree"] == true && answer["hardware"]["threads"] == 2, "{answer}");
    assert_eq!(entries(&answer["workloads"]).len(), 13);
    let sweep = &answer["workloads"][11];
    assert!(sweep["scenarios"] == 20 && sweep["backends"][0]["scenarios_per_second"].as_f64() > Some(0.0), "{sweep}");
    for workload in &entries(&answer["workloads"])[..11] {
        let [cpu, reference] = entries(&workload["backends"]) else { panic!("{workload}") };
        assert!(cpu["cells"]["cpu"].as_u64() > Some(0) && cpu["not_calculated"] == json!([]), "{cpu}");
        assert!(cpu["cold"]["speed_up"] == 1.0 && reference["warm"]["speed_up"].is_number(), "{workload}");
        has_keys(
            &cpu["cold"]["seconds"],
            &["read", "plan", "start_up", "build", "transfer", "kernel", "calculate", "write"],
        );
        has_keys(&reference["warm"]["seconds"]["total"], &["median", "min", "max"]);
    }
}

#[test]
fn bench_sweeps_a_book_in_each_precision() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1:A2", "1"), ("B1", "=A1*A2-6"), ("B2", "=IF(A1>1.5,\"high\",1/0)")]);
    let asked =
        "bench a.xlsx --vary A1=uniform(1,2) --get B2 --target B1=0 --change A2 -n 300 --runs 1 --each-precision";
    let answer = scratch.json(asked, 0);
    let backends = entries(&answer["workloads"][0]["backends"]);
    assert!(
        backends.iter().all(|own| own["compile_seconds"].is_number() && own["first_run_seconds"].is_number()),
        "{answer}"
    );
    let precisions: Vec<_> = backends[1..].iter().map(|own| &own["device"]["precision"]).collect();
    assert!(precisions.ends_with(&[&json!("f32x2"), &json!("f32")]) || answer["skipped"].is_string(), "{answer}");
    scratch.run("bench --vary A1=1,2", 2).complains("need a workbook");
}

#[test]
fn bench_gives_no_time_for_results_that_differ() {
    // Adding in order loses the ones beside the large numbers, and the CPU's compensated sum does not.
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1:A3000", "1"), ("A1500", "1e17"), ("A2900", "-1e17"), ("B1:B99", "=SUM(A1:A2901)")]);
    let ran = scratch.run("bench a.xlsx --runs 1 --backend cpu", 1);
    assert!(!ran.says("cpu is not timed, because it differs from reference").out.contains("1.00x"), "{ran:?}");
    let answer = scratch.json("bench a.xlsx --runs 1 --backend reference", 1);
    assert_eq!(answer["agree"], false);
    for entry in [0, 1].map(|index| &answer["workloads"][0]["backends"][index]) {
        assert!(entry["disagreement"].is_string() && entry["cold"].is_null() && entry["warm"].is_null(), "{entry}");
    }
}

#[test]
fn bench_times_a_book_whose_iteration_never_ends() {
    let scratch = Scratch::new();
    let link = |kind: &str, target: &str| {
        let kind = format!("http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}");
        format!(r#"<Relationships><Relationship Id="a" Type="{kind}" Target="{target}"/></Relationships>"#)
    };
    let parts = [
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &link("officeDocument", "b.xml")),
        ("_rels/b.xml.rels", &link("worksheet", "s.xml")),
        ("b.xml", r#"<workbook><sheets><sheet name="S" r:id="a"/></sheets><calcPr iterate="1"/></workbook>"#),
        ("s.xml", r#"<worksheet><sheetData><row r="1"><c r="A1"><f>A1+1</f></c></row></sheetData></worksheet>"#),
    ];
    scratch.write("a.xlsx", &zip(&parts));
    assert_eq!(scratch.json("bench a.xlsx --runs 1 --backend auto", 0)["agree"], true);
}

#[test]
fn bench_leaves_a_book_and_the_disk_as_they_were() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1:A50", "=RAND()+NOW()")]);
    let before = (scratch.read("a.xlsx"), scratch.files());
    let temporary = ["TMPDIR", "TMP"].map(|name| (name, scratch.path("")));
    let ran = Ran::of(scratch.command("bench a.xlsx --runs 2 --backend auto").envs(temporary));
    assert_eq!(ran.says("a.xlsx: 50 formulas").says("cold").says("warm").says("1.00x").status, Some(0));
    assert_eq!((scratch.read("a.xlsx"), scratch.files()), before);
    scratch.run("bench --only delta,ledger --rows 9 --runs 1", 0).says("delta: 9 rows, 27 formulas").says("ledger: ");
}

#[test]
fn devices_lists_them_or_says_what_to_install() {
    let scratch = Scratch::new();
    let answer = scratch.json("devices", 0);
    let has_none = entries(&answer["devices"]).is_empty();
    assert_eq!([answer["absence"].is_string(), answer["chosen"]["opencl"].is_null()], [has_none; 2]);
    assert!(!has_none || answer["advice"][0].is_string());
    for device in entries(&answer["devices"]) {
        has_keys(device, &["name", "kind", "platform", "version", "fp64", "compute_units", "memory", "max_allocation"]);
        assert_eq!(
            scratch.json(&format!("devices --device {}", device["index"]), 0)["chosen"]["opencl"],
            device["index"]
        );
    }
    scratch.run("devices --device abacus", 0).says(if has_none { "To use a GPU" } else { "finds no suitable device" });
    if cfg!(all(target_os = "linux", feature = "opencl")) {
        let mut driverless = scratch.command("devices");
        Ran::of(driverless.env("OCL_ICD_VENDORS", scratch.path("")).env_remove("OCL_ICD_FILENAMES"))
            .says("pocl-opencl-icd");
    }
}

#[test]
fn functions_lists_the_registry() {
    let scratch = Scratch::new();
    assert!(entries(&scratch.json("functions", 0)["functions"]).len() > 450);
    let sqrt =
        json!({"name": "SQRT", "min_arguments": 1, "max_arguments": 1, "backends": ["reference", "cpu", "opencl"]});
    assert_eq!(scratch.json("functions sqrt", 0)["functions"][1], sqrt);
    scratch.run("functions textjoin", 0).says("reference, cpu\n").says("1 function, 0 with a kernel form");
    scratch.run("functions _tro", 1);
    scratch.run("functions mymacro", 1).complains("MYMACRO");
}

#[test]
fn help_and_completions_cover_every_command() {
    let scratch = Scratch::new();
    let overviews =
        ["--help", "completions bash", "completions zsh", "completions fish"].map(|line| scratch.run(line, 0));
    for command in COMMANDS {
        assert!(overviews.iter().all(|overview| overview.out.contains(command)), "{command}");
        scratch.run(&format!("{command} --help"), 0).says(&format!("Examples:\n  xlcalc {command}"));
    }
    assert_eq!(scratch.json("completions bash", 0)["script"], overviews[1].out);
    scratch.run("--version", 0).says(env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_stored_result_from_another_locale_is_not_changed_in_silence() {
    let scratch = Scratch::new();
    for (tag, formula, result) in [
        ("de-DE", "=TEXT(A1,\"TT.MM.JJJJ\")", json!("15.03.2024")),
        ("en-GB", "=MONTH(\"2/3/2024\")", json!(3.0)),
        ("fr-FR", "=\"1 234,5\"*2", json!(2469.0)),
    ] {
        scratch.book("b.xlsx", &[("A1", "45366"), ("B1", formula)]);
        let stored = scratch.json(&format!("recalc b.xlsx --locale {tag} --get B1"), 0);
        assert_eq!((&stored["values"]["B1"], &stored["warnings"]), (&result, &json!([])));
        scratch.run("recalc b.xlsx --dry-run", 0).complains("Sheet1!B1").complains(tag).complains("--locale");
        assert_eq!(scratch.json("recalc b.xlsx --dry-run --locale en-US", 0)["warnings"], json!([]));
    }
    assert_eq!(scratch.json("recalc loan.xlsx --dry-run --set rate=7%", 0)["warnings"], json!([]));
    scratch.run("recalc b.xlsx --locale German", 2).complains("like de-DE");
}

#[test]
fn cycles_are_iterated_on_request() {
    let scratch = Scratch::new();
    scratch.book("b.xlsx", &[("A1", "=MIN(A2+1,10)"), ("A2", "=A1")]);
    scratch.run("recalc b.xlsx --dry-run", 4);
    scratch.run("recalc b.xlsx --iterate --get A1", 0).says("A1 = 10");
}

#[test]
fn explain_prints_the_program_of_a_sweep() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1", "100"), ("A2", "7"), ("B1", "=A1*A2"), ("B2", "=A2/3")]);
    scratch.run("explain a.xlsx --ir", 0).says("As lowered").says("After the passes").says("; Sheet1!B2");
    let listing = scratch.json("explain a.xlsx --ir --vary A1=uniform(1,2) --get B1", 0);
    let text = listing["ir"]["optimised"].as_str().unwrap_or_default();
    assert!(text.contains("mul %") && text.contains(", 7.0") && !text.contains("div"), "{text}");
}

#[test]
fn a_sweep_names_the_cells_that_are_not_compiled() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1", "100"), ("B1", "=TEXT(A1,\"0.0\")"), ("C1", "=A1*2")]);
    let sweep = |output: &str| format!("sweep a.xlsx --vary A1=uniform(1,2) -n 30 --backend cpu --get {output}");
    assert_eq!(scratch.json(&sweep("C1"), 0)["uncompiled"], json!([]));
    scratch.run(&sweep("B1"), 0).says("Sheet1!B1 is interpreted");
    let answer = scratch.json(&sweep("B1"), 0);
    has_keys(&answer["uncompiled"][0], &["cells", "reason", "scenarios", "share_of_time", "whole_scenario"]);
    assert_eq!((&answer["cells"]["reference"], &answer["cells"]["cpu"]), (&json!(30), &json!(0)));
}

#[test]
fn the_manual_shows_the_program_of_its_model() {
    let scratch = Scratch::new();
    let formulas = [("B1", "=100*A1"), ("B2", "=IF(B1>5500,B1*A2,0)"), ("B3", "=B1-SUMIF(C1:C2,\"t*\",B1:B2)")];
    scratch
        .book("small.xlsx", &[&[("A1", "50"), ("A2", "0.25"), ("C1", "sales"), ("C2", "tax")], &formulas[..]].concat());
    let listing = scratch.json("explain small.xlsx --ir --get B3", 0);
    for stage in ["lowered", "optimised"] {
        let text = listing["ir"][stage].as_str().unwrap_or("no listing");
        assert!(include_str!("../docs/architecture.md").contains(text), "{text}");
    }
}

#[test]
fn solve_writes_only_when_asked_and_only_a_solution() {
    let scratch = Scratch::new();
    scratch.write("mix.xlsx", include_bytes!("../fixtures/mix.xlsx"));
    scratch.run("solve mix.xlsx", 0).says("mix.xlsx: optimal").says("binding");
    scratch.run("solve mix.xlsx --subject-to E3>=1e6 -o none.xlsx", 1).says("infeasible");
    scratch.run("solve loan.xlsx --target payment=-5 --change years=1..30 -o none.xlsx", 1).says("did not reach");
    assert_eq!(scratch.files(), ["loan.xlsx", "mix.xlsx", "orders.xlsx"]);
    let solved = scratch
        .json("solve loan.xlsx --target payment=1000 --change principal --set rate=3% --get payment -o out.xlsx", 0);
    has_keys(
        &solved,
        &["verdict", "method", "objective", "variables", "constraints", "evaluations", "seconds", "warnings"],
    );
    assert_eq!((&solved["values"]["payment"], scratch.stored("out.xlsx", "payment")), (&json!(1000.0), 1000.0.into()));
    scratch.run("solve loan.xlsx", 2).complains("holds no Solver model");
    scratch.run("solve loan.xlsx --maximize payment", 2).complains("--change");
}

#[test]
fn inspect_lists_the_ends_and_what_drives_a_cell() {
    let scratch = Scratch::new();
    scratch.run("inspect loan.xlsx", 0).says("Yearly interest").says("Interest paid");
    let odd = scratch.json("inspect loan.xlsx --set Schedule!C50=800", 0);
    assert_eq!((&odd["oddities"][0]["cells"], &odd["inputs"][0]["cells"]), (&json!("Schedule!C50"), &json!("Loan!B2")));
    let drivers = scratch.json("inspect loan.xlsx payment", 0);
    assert!(entries(&drivers["inputs"]).iter().map(|input| &input["name"]).eq(&[
        json!("principal"),
        json!("rate"),
        json!("years")
    ]));
}

#[test]
fn simulate_stores_statistics_that_a_plain_run_lists() {
    let scratch = Scratch::new();
    scratch.write("project.xlsx", include_bytes!("../fixtures/project.xlsx"));
    scratch.run("recalc project.xlsx --simulate 2000 --seed 1", 0);
    let budget = scratch.stored("project.xlsx", "budget");
    let swept = scratch.json("sweep project.xlsx -n 2000 --seed 1 --percentiles 90,99.5", 0);
    assert_eq!(json!(budget), swept["outputs"][0]["percentiles"]["90"]);
    has_keys(&swept["outputs"][0], &["sum", "standard_error", "means_above", "lowest"]);
    scratch.run("recalc project.xlsx", 4).says("RiskMean has a value only after a simulation");
    assert_eq!(scratch.stored("project.xlsx", "budget"), budget);
}

#[test]
fn statistics_replace_neither_the_rows_nor_a_workbook() {
    let scratch = Scratch::new();
    let sweep = |rest: &str| format!("sweep loan.xlsx --vary principal=1,2 --get payment {rest}");
    scratch.run(&sweep("-o rows.csv --statistics ./rows.csv"), 2).complains("must go elsewhere");
    scratch.run(&sweep("--statistics orders.xlsx"), 2).complains("a CSV file");
    scratch.run(&sweep("--statistics -"), 2).complains("a CSV file");
    assert_eq!(scratch.files(), ["loan.xlsx", "orders.xlsx"]);
}

#[test]
fn a_sweep_sorts_its_percentiles_and_keeps_a_blank_cell_of_the_last_row() {
    let scratch = Scratch::new();
    scratch.book("a.xlsx", &[("A1", "1"), ("B1", "=2*A1")]);
    scratch.run("sweep a.xlsx --vary A1=1..100 --get B1 --percentiles 95,5", 0).says("mean below the 5% point");
    assert_eq!(
        scratch.run("sweep a.xlsx --vary A1=1,2 --get A1048576 --get B1 -o -", 0).out,
        "A1,A1048576,B1\n1,,2\n2,,4\n"
    );
}

#[test]
fn scenarios_come_from_standard_input() {
    let scratch = Scratch::new();
    scratch.write("in.csv", b"id,Loan size\nx,100000\ny,200000\n");
    let mut command =
        scratch.command("sweep loan.xlsx --scenarios - --keep id --get payment -o - --statistics sums.csv");
    let ran =
        Ran::of(command.args(["--map", "Loan size=principal"]).stdin(fs::File::open(scratch.path("in.csv")).unwrap()));
    assert_eq!(ran.out, "id,Loan size,payment\nx,100000,506.69\ny,200000,1013.38\n", "{}", ran.err);
    assert!(String::from_utf8(scratch.read("sums.csv")).unwrap().contains("payment,Required payment,2,0,1520.0"));
}
