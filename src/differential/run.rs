use super::cases::enter;
use crate::recalc::{Backend, Engine, Options, Report};
use crate::workbook::address::{Cell, Rect, SheetId};
use crate::workbook::value::{Packed, Value};
use crate::workbook::{Book, Sheet};

pub const SHEET: SheetId = SheetId(0);

/// Options with a fixed seed, and the clock at noon on 15 June 2024.
pub fn options(backend: Backend) -> Options {
    Options::new().backend(backend).seed(1).now("2024-06-15T12:00:00").unwrap()
}

/// Options for the `opencl` back end; `None`, after saying so, if there is no device.
pub fn on_device() -> Option<Options> {
    #[cfg(feature = "opencl")]
    return crate::backend::opencl::runtime::test_device().map(|environment| {
        let mut options = options(Backend::OpenCl);
        options.environment = Some(environment);
        options
    });
    #[cfg(not(feature = "opencl"))]
    None
}

/// `XLCALC_EXHAUSTIVE` makes the slowest tests take every one of their cases.
pub fn is_exhaustive() -> bool {
    std::env::var_os("XLCALC_EXHAUSTIVE").is_some() || std::env::var_os("XLCALC_CASES").is_some()
}

/// One case in `step`, or all of them in an exhaustive run.
pub fn sample<T>(cases: impl IntoIterator<Item = T>, step: usize) -> Vec<T> {
    cases.into_iter().step_by(if is_exhaustive() { 1 } else { step }).collect()
}

pub fn engine(book: &Book) -> Engine {
    Engine::new(book.clone())
}

pub fn calculated(book: &Book, options: &Options) -> (Book, Report) {
    let mut engine = engine(book);
    let report = engine.calculate(options, None).unwrap();
    let missing: u64 = report.not_calculated().iter().map(|cells| cells.count()).sum();
    assert_eq!(report.cells(Backend::Auto) + missing, report.formulas(), "{report:?}");
    (engine.book, report)
}

/// The workbook as the two back ends that take single cells calculate it, with the back end's name.
pub fn on_each_back_end(book: &Book) -> Vec<(&'static str, Book)> {
    vec![
        ("reference", calculated(book, &options(Backend::Reference)).0),
        ("cpu", calculated(book, &options(Backend::Cpu)).0),
    ]
}

pub fn empty_book() -> Book {
    let mut book = Book::default();
    book.add_sheet(Sheet::named("Sheet1"));
    book
}

pub fn cell(name: &str) -> Cell {
    Rect::parse(name).unwrap().on(SHEET).first()
}

/// Puts values down a column from the cell `first`.
pub fn put(book: &mut Book, first: &str, values: impl IntoIterator<Item = Value>) {
    let (values, pos): (Vec<Packed>, _) =
        (values.into_iter().map(|value| book.texts.pack(&value)).collect(), cell(first).pos);
    book.sheet_mut(SHEET).column_mut(pos.col).values.set_all(pos.row, &values);
}

pub fn fill(book: &mut Book, cells: &str, formula: &str) {
    enter(book, SHEET, Rect::parse(cells).unwrap(), formula);
}

/// The first cell in which `got` is not `want`, in words.
pub fn first_difference(got: &Book, want: &Book, tolerance: f64) -> Option<String> {
    let difference = crate::recalc::differences(got, want, tolerance).into_iter().next()?;
    let formula = difference.cell().split_once('!').and_then(|(_, name)| want.formula_text(cell(name)));
    Some(format!("{difference:?} for {formula:?}"))
}

/// Checks `options_under_test` against the reference back end, and returns its report.
#[track_caller]
pub fn agree(book: &Book, options_under_test: &Options, tolerance: f64) -> Report {
    let (got, report) = calculated(book, options_under_test);
    let (want, _) = calculated(book, &options(Backend::Reference));
    assert_eq!(first_difference(&got, &want, tolerance), None, "{options_under_test:?}");
    report
}
