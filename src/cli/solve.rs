//! `xlcalc solve`

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::ArgGroup;
use serde::Serialize;
use xlcalc::{Problem, Solution, SolvedCell};

use crate::cli::options::{self, EngineArgs, LimitArgs};
use crate::cli::output::{self, BAD, GOOD, OfFile, count};
use crate::cli::progress::Bar;
use crate::cli::requested::{self, RequestedCells};
use crate::cli::set::SetArgs;
use crate::cli::status::{CommandResult, Status};
use crate::cli::summary::{self, Stages};
use crate::cli::{findings, target, uncompiled, values};

/// So many changing cells are listed, and so many constraints.
const LISTED: usize = 50;

const EXAMPLES: &str = "\
Constraints for --subject-to, between cells, ranges, numbers or formulas:
  D4<=F4   D4:D9>=0   SUM(B2:B9)=1   B2:B9=integer   B2:B9=binary   B2:B9=alldifferent

Examples:
  xlcalc solve plan.xlsx --target npv=0 --change price
  xlcalc solve mix.xlsx --maximize profit --change B2:B4=0.. --subject-to 'used<=stock' -o best.xlsx
  xlcalc solve mix.xlsx                        Run the Solver model that the workbook holds";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("aim").requires("change").conflicts_with("sheet"))]
pub struct SolveArgs {
    /// The model. It is not changed
    book: PathBuf,
    /// Seek a goal: a cell, and the number or the cell that it is to equal
    #[arg(long, value_name = "REF=VALUE", group = "aim", value_parser = options::goal)]
    target: Option<(String, String)>,
    /// Make a cell as large as it can be
    #[arg(long, value_name = "REF", group = "aim", alias = "maximise")]
    maximize: Option<String>,
    /// Make a cell as small as it can be
    #[arg(long, value_name = "REF", group = "aim", alias = "minimise")]
    minimize: Option<String>,
    /// A cell or range that may change, with bounds such as 0..100 or 0.. Repeats
    #[arg(long, value_name = "REF[=MIN..MAX]", value_parser = options::changing)]
    change: Vec<(String, String)>,
    /// A constraint. Repeats
    #[arg(long, value_name = "CONSTRAINT")]
    subject_to: Vec<String>,
    /// The sheet whose Solver model is run [default: the only one that has any]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// End the search after so many seconds [default: 30]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Save the workbook with the solution in it
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    inputs: SetArgs,
    /// Print the value of a cell, range or name in the solution. Repeats
    #[arg(long, value_name = "REF")]
    get: Vec<String>,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Serialize)]
struct SolveJson<'a> {
    #[serde(flatten)]
    solution: &'a Solution,
    output: Option<String>,
    #[serde(serialize_with = "requested::by_reference")]
    values: Vec<RequestedCells<'a>>,
    seconds: Stages,
    status: Status,
}

fn seconds(text: &str) -> Result<Duration, String> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| "it must be a number of seconds".into())
}

impl SolveArgs {
    fn problem(&self) -> Problem {
        let mut problem = match (&self.target, &self.maximize, &self.minimize) {
            (Some((target, value)), ..) => Problem::target(target, value),
            (_, Some(objective), _) => Problem::maximize(objective),
            (.., Some(objective)) => Problem::minimize(objective),
            _ => Problem::saved(self.sheet.as_deref()),
        };
        problem = self.change.iter().fold(problem, |problem, (reference, bounds)| problem.change(reference, bounds));
        problem = self.subject_to.iter().fold(problem, |problem, constraint| problem.subject_to(constraint));
        self.time_limit.into_iter().fold(problem, Problem::time_limit)
    }
}

pub fn run(args: &SolveArgs, json: bool) -> CommandResult {
    let (mut start, options) = (Instant::now(), args.engine.options()?);
    let mut lap = || std::mem::replace(&mut start, Instant::now()).elapsed();
    let bar = Bar::start(&format!("reading {}", args.book.display()));
    let mut book = args.limits.open(&args.book)?;
    let output = target::outputs(std::slice::from_ref(&args.book), args.output.as_deref())?.swap_remove(0);
    let saved =
        output.as_deref().map(|path| target::checked(&args.book, Some(path), book.is_converted())).transpose()?;
    args.inputs.apply_and_warn(&mut book)?;
    args.get.iter().try_for_each(|reference| book.shape(reference).map(drop))?;
    let read = lap();

    bar.stage("solving");
    let solution = book.solve(&args.problem(), &options)?;
    let asked = args.get.iter().filter(|_| solution.is_found());
    let requested = asked.map(|reference| RequestedCells::read(&book, reference)).collect::<CommandResult<Vec<_>>>()?;
    let (calculate, saved) = (lap(), saved.filter(|_| solution.is_found()));
    saved.iter().try_for_each(|path| book.save(path))?;
    let stages =
        Stages(vec![("read", read), ("calculate", calculate), ("write", saved.map_or(Duration::ZERO, |_| lap()))]);
    drop(bar);

    let report = solution.report();
    let status = if solution.is_found() { Status::of(report) } else { Status::CheckFailed };
    summary::print_warnings(report);
    if json {
        let output = saved.map(output::name_of);
        let answer = SolveJson { solution: &solution, output, values: requested, seconds: stages, status };
        output::json(&OfFile::new(&args.book, answer));
    } else if !saved.is_some_and(target::is_standard_output) {
        say!(if solution.is_found() { GOOD } else { BAD }, "{}: {}", args.book.display(), solution.verdict());
        solution.reason().iter().for_each(|reason| say!("  cause  {reason}"));
        say!("  by     {}, with {}", solution.method(), count(solution.evaluations(), "evaluation"));
        summary::print_places(report);
        uncompiled::print(report.uncompiled());
        stages.print();
        saved.iter().for_each(|path| say!("  saved  {}", path.display()));
        findings::print_not_calculated(report);
        print_cells(&solution);
        requested.iter().for_each(|requested| requested.print(&book));
    }
    Ok(status)
}

fn print_cells(solution: &Solution) {
    let row = |own: &SolvedCell| {
        let words = [own.cell(), own.label().unwrap_or_default()].map(str::to_owned);
        words.into_iter().chain([own.before(), own.value()].map(|value| values::brief(value, 10))).collect()
    };
    let cells = solution.objective().into_iter().chain(solution.variables().iter().take(LISTED));
    say!();
    output::table(
        "<<>>",
        &["cell", "label", "before", if solution.is_found() { "solution" } else { "nearest" }],
        cells.map(row),
    );
    left_out(solution.variables().len());
    // The broken ones matter most, and then those that hold the solution where it is.
    let mut constraints: Vec<_> = solution.constraints().iter().collect();
    constraints.sort_by_key(|own| (own.is_met(), !own.is_binding()));
    let rows = constraints.iter().take(LISTED).map(|own| {
        let sides = own.sides().map(|side| side.map_or("-".into(), |side| values::rounded(side, 10)));
        let state = if !own.is_met() {
            "broken"
        } else if own.is_binding() {
            "binding"
        } else {
            ""
        };
        [own.constraint().to_owned()].into_iter().chain(sides).chain([state.to_owned()]).collect()
    });
    if !constraints.is_empty() {
        say!();
        output::table("<>><", &["constraint", "left", "right", ""], rows);
        left_out(constraints.len());
    }
}

fn left_out(all: usize) {
    if all > LISTED {
        say!("  ... and {} more (--json lists them all)", all - LISTED);
    }
}
