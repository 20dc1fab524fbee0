//! The formula cases again, filled down, so that they run as vector code and as kernels.

use rayon::prelude::*;

use super::cases::{self, Case};
use super::run::{SHEET, calculated, first_difference, is_exhaustive, on_device, options, sample};
use crate::formula::{BinaryOp, Coord, Expr, Prefix, RelRect};
use crate::functions;
use crate::recalc::{Backend, Options};
use crate::workbook::address::{Col, Pos, Rect};
use crate::workbook::{Book, Formula, Mode, Source};

const ROWS: usize = 33;
const FIRST_COLUMN: u32 = 100;

/// Pins the ranges, and gives each single cell and literal argument a column that repeats its value.
fn broadcast(expr: &mut Expr, book: &mut Book, own: Pos, next: &mut u32, is_argument: bool) {
    let value = match expr {
        Expr::Ref(prefix, cell) if cell.is_cell() && *prefix == Prefix::default() => {
            book.sheet(SHEET).get(cell.corner(0, own))
        }
        Expr::Literal(value) if is_argument && value.as_number().is_some() => book.texts.pack(value),
        Expr::Ref(_, range) => return *range = RelRect::fixed(range.at(own)),
        Expr::Unary(_, inner) | Expr::Brackets(inner) => return broadcast(inner, book, own, next, false),
        Expr::Call(_, args) => {
            return args.iter_mut().enumerate().for_each(|(index, arg)| broadcast(arg, book, own, next, index == 0));
        }
        Expr::Chain(first, rest) if !matches!(rest[0].0, BinaryOp::Range | BinaryOp::Intersect) => {
            return rest
                .iter_mut()
                .map(|link| &mut link.1)
                .chain([&mut **first])
                .for_each(|part| broadcast(part, book, own, next, false));
        }
        _ => return,
    };
    *next += 1;
    book.sheet_mut(SHEET).column_mut(Col(*next)).values.set_all(Default::default(), &[value; ROWS]);
    *expr = Expr::Ref(Prefix::default(), RelRect { rows: [Coord::Relative(0); 2], cols: [Coord::Fixed(*next); 2] });
}

fn filled(case: &Case) -> Option<Book> {
    let (text, mode) = case
        .formula
        .strip_prefix('{')
        .and_then(|text| text.strip_suffix('}'))
        .map_or((&*case.formula, Mode::Plain), |text| (text, Mode::Array));
    let mut book = case.book.clone();
    let mut formula = Formula::parse(text, Rect::cell(case.at).on(SHEET).first(), mode, &book.limits);
    broadcast(formula.expr.as_mut().ok()?, &mut book, case.at, &mut { FIRST_COLUMN }, false);
    formula.template = crate::formula::Template::literal(text);
    let id = book.add_formula(formula);
    book.set_source(Rect::sized(Pos::new(0, FIRST_COLUMN), ROWS, 1)?.on(SHEET), Some(Source::Formula(id)));
    // Cases about limits are slow enough once.
    case.want.is_some().then_some(book)
}

/// Returns the cases that the device had a part in.
fn filled_cases_agree(under_test: &Options, cases: Vec<Case>) -> Vec<Case> {
    let run = |case: Case| {
        let book = filled(&case)?;
        let ((got, report), (want, _)) =
            (calculated(&book, under_test), calculated(&book, &options(Backend::Reference)));
        let fault = first_difference(&got, &want, 0.0).or(report.warnings().first().cloned());
        Some((fault.map(|fault| format!("{}\n    {fault}", case.label)), report.device().map(|_| case)))
    };
    let (faults, on_device): (Vec<_>, Vec<_>) = cases.into_par_iter().filter_map(run).unzip();
    let faults: Vec<String> = faults.into_iter().flatten().collect();
    assert!(faults.is_empty(), "{} cases differ when filled down:\n{}", faults.len(), faults.join("\n"));
    on_device.into_iter().flatten().collect()
}

#[test]
fn cases_filled_down_agree_on_the_cpu() {
    filled_cases_agree(&options(Backend::Cpu), sample(cases::all(), 7));
}

#[test]
fn cases_filled_down_agree_on_a_device() {
    let Some(options) = on_device() else { return };
    let formulas: String =
        filled_cases_agree(&options, sample(cases::all(), 97)).iter().map(|case| case.formula.to_uppercase()).collect();
    let is_numeric =
        |function: &&functions::Function| matches!(function.body, functions::Body::Numeric(_)) && function.max_args > 0;
    let untried: Vec<_> = functions::all()
        .filter(is_numeric)
        .map(|function| function.name)
        .filter(|name| !formulas.contains(&format!("{name}(")))
        .collect();
    let is_every_case = is_exhaustive() && std::env::var_os("XLCALC_CASES").is_none();
    assert!(
        if is_every_case { untried.is_empty() } else { is_exhaustive() || !formulas.is_empty() },
        "no case runs {untried:?} on the device"
    );
}
