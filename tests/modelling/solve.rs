use xlcalc::{Backend, Problem, Scenarios, Verdict, Workbook};

use crate::{agreed_columns, assert_near, book, cpu, on};

/// A workbook with these cells, and the names of the last line on its sheet.
fn stored(lines: &[&str]) -> Workbook {
    let ((names, cells), mut package) = (lines.split_last().unwrap(), rust_xlsxwriter::Workbook::new());
    package.add_worksheet().set_name("Notes").unwrap();
    package.add_worksheet().set_name("The plan").unwrap();
    for (key, formula) in names.split(' ').map(|name| name.split_once('=').unwrap()) {
        let qualified =
            regex_lite::Regex::new(r"(^|[^:$A-Z])(\$[A-Z])").unwrap().replace_all(formula, "$1'The plan'!$2");
        package.define_name(format!("'The plan'!solver_{key}"), &format!("={qualified}")).unwrap();
    }
    let mut book = Workbook::from_bytes(package.save_to_buffer().unwrap()).unwrap();
    cells
        .iter()
        .map(|line| line.split_once(' ').unwrap())
        .for_each(|(range, text)| book.enter(&format!("'The plan'!{range}"), text).unwrap());
    book
}

#[test]
fn saved_models_agree_with_scipy() {
    let mut faults = Vec::new();
    for model in include_str!("../data/solver_models.txt").split("== ").skip(1) {
        let lines: Vec<&str> = model.trim().lines().collect();
        let [title, verdict, expected] = lines[0].split(" | ").collect::<Vec<_>>()[..] else { panic!("{model}") };
        let solution = stored(&lines[1..]).solve(&Problem::saved(None), &cpu()).unwrap();
        let found = solution.objective().and_then(|objective| objective.value()?.as_number());
        let is_near = expected
            .parse::<f64>()
            .ok()
            .is_none_or(|expected| found.is_some_and(|found| (found / expected - 1.0).abs() < 1e-6));
        if solution.verdict().to_string() != verdict || !is_near {
            faults.push(format!(
                "{title}: {} at {found:?}, by {}; {:?}",
                solution.verdict(),
                solution.method(),
                solution.reason()
            ));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn a_problem_is_stated_in_words() {
    let mut book = book(&[("B1", "=5*A1+4*A2"), ("C1", "6"), ("C2", "4")]);
    let problem = Problem::maximize("B1")
        .change("A1:A2", "0..")
        .subject_to("SUMPRODUCT(A1:A2,C1:C2)<=24")
        .subject_to("A1+2*A2<=6");
    assert_eq!(book.solve(&problem, &cpu()).unwrap().verdict(), Verdict::Optimal);
    assert_eq!(book.numbers("A1:B1").unwrap(), [3.0, 21.0]);
    let solution = book.solve(&problem.clone().subject_to("A1:A2=integer"), &on(Backend::Reference)).unwrap();
    assert_eq!((book.numbers("A1:B1").unwrap(), solution.constraints()[0].is_binding()), (vec![4.0, 20.0], true));
    assert_eq!(
        book.solve(&problem.clone().subject_to("A1:A2*2>=C1:C2"), &cpu()).unwrap().verdict(),
        Verdict::Infeasible
    );
    assert_eq!(book.numbers("A1:B1").unwrap(), [4.0, 20.0]);
    for (constraint, part) in [
        ("A1<3", "needs <=, = or >="),
        ("B1=integer", "not a changing cell"),
        ("A1:A2<=C1:C3", "2 cells"),
        ("A1<=stok", "`stok`"),
    ] {
        let message = book.solve(&problem.clone().subject_to(constraint), &cpu()).unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
    assert!(book.solve(&Problem::saved(None), &cpu()).unwrap_err().to_string().contains("holds no Solver model"));
}

#[test]
fn goal_seek_finds_a_root_or_says_why_not() {
    let mut book =
        book(&[("A1", "1"), ("A2", "9"), ("B1", "=A1^2"), ("B2", "=IF(A1>5,10,0)"), ("B3", "=LN(A1)+RAND()")]);
    let mut seek = |target: &str, value: &str, bounds: &str| {
        let solution = book.solve(&Problem::target(target, value).change("A1", bounds), &cpu()).unwrap();
        (
            solution.reason().unwrap_or_default().to_owned(),
            book.numbers("A1").unwrap()[0],
            book.numbers("B3").unwrap()[0],
        )
    };
    assert_near(seek("B1", "2", "").1, 2_f64.sqrt(), 1e-12);
    assert_near(seek("B3", "-500%", "").2, -5.0, 1e-11);
    assert_near(seek("B1", "A2", "..0").1, -3.0, 1e-12);
    assert!(
        seek("B1", "-1", "").0.contains("did not reach -1")
            && seek("B2", "4", "").0.contains("jumps across 4 where A1 is")
    );
    assert_near(seek("B1", "1000", "0..5").1, -3.0, 1e-12);
    assert!(
        book.solve(&Problem::target("B1", "2").change("A2", ""), &cpu())
            .unwrap_err()
            .to_string()
            .contains("does not depend on")
    );
}

#[test]
fn a_goal_out_of_reach_shows_the_nearest_point_within_the_bounds() {
    for (bounds, nearest) in [("3..9", 3.0), ("7..9", 7.0), ("-9..-4", -4.0)] {
        let problem = Problem::target("B1", "2").change("A1", bounds);
        let solution = book(&[("A1", "5"), ("B1", "=A1^2")]).solve(&problem, &cpu()).unwrap();
        let values = [&solution.variables()[0], solution.objective().unwrap()].map(|own| own.value().cloned());
        assert_eq!((solution.is_found(), values), (false, [nearest, nearest * nearest].map(|x| Some(x.into()))));
    }
}

#[test]
fn each_scenario_seeks_its_own_goal() {
    let book = book(&[("A1", "1"), ("A3", "=RAND()"), ("B1", "=A1^2-A2-A3")]);
    let scenarios = Scenarios::new().vary("A2", "normal(2,3)").count(40).seek("B1", "0", "A1", "0..");
    let (found, plain) = (
        agreed_columns(&book, &scenarios, &["A3"]),
        crate::columns(&book, &Scenarios::new().vary("A2", "normal(2,3)").count(40), &["=A2+A3"], Backend::Cpu),
    );
    for (&root, &square) in found[0].iter().zip(&plain[0]) {
        assert!(if square < 0.0 { root.is_nan() } else { (root * root - square).abs() < 1e-11 }, "{root} for {square}");
    }
    let (lost, outcome) = (
        plain[0].iter().filter(|square| **square < 0.0).count(),
        book.sweep(&scenarios, &[""; 0], &cpu()).unwrap().summarise().unwrap(),
    );
    assert!(
        lost > 0 && outcome.report().warnings()[0].starts_with(&format!("in {lost} of 40 scenarios no value of `A1`"))
    );
}
