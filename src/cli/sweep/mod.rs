//! `xlcalc sweep`

mod args;
mod statistics;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Instant;

pub use args::{ScenarioArgs, SweepArgs};
use serde::Serialize;
use xlcalc::{Error, Statistics, Sweep, SweepOutcome, Value};

use self::statistics::StatisticsPrinter;
use crate::cli::output::{self, HEADING, count, thousands};
use crate::cli::progress::Bar;
use crate::cli::status::{CommandFailure, CommandResult, Status};
use crate::cli::summary::{self, Stages};
use crate::cli::{target, uncompiled, values};

/// A run of no more scenarios than this, with nowhere to save them, shows each one.
const SHOWN_ROWS: usize = 25;

#[derive(Serialize)]
struct SweepJson<'a> {
    #[serde(flatten)]
    outcome: &'a SweepOutcome,
    first: u64,
    inputs: Vec<&'a str>,
    output: Option<String>,
    seconds: Stages,
    status: Status,
}

/// The command as it was typed, with the seed that it drew.
fn command(args: &SweepArgs, typed: &[OsString], seed: u64) -> String {
    let typed = typed.iter().map(|word| word.to_string_lossy().into_owned());
    let words = typed
        .chain(args.engine.machine.seed.is_none().then(|| ["--seed".into(), seed.to_string()]).into_iter().flatten());
    words.fold("xlcalc".to_owned(), |line, word| format!("{line} {}", shlex::try_quote(&word).unwrap_or_default()))
}

/// Refuses a file for `--statistics` before the run, which may be long.
fn check_statistics_file(args: &SweepArgs, path: &Path) -> CommandResult<()> {
    let mut others = args.scenarios.iter().chain(&args.output).chain([&args.book]);
    let name = path.display();
    if others.any(|other| target::identity(other) == target::identity(path)) {
        Err(CommandFailure::usage(format!("the sweep reads or writes {name}, so the statistics must go elsewhere")))
    } else if path == Path::new("-") || target::is_workbook(path) {
        Err(CommandFailure::usage(format!("--statistics takes the name of a CSV file, and not {name}")))
    } else {
        Ok(())
    }
}

pub fn run(args: &SweepArgs, typed: &[OsString], json: bool) -> CommandResult {
    let prints_csv =
        args.output.as_deref().is_some_and(|path| path == Path::new("-") || target::is_standard_output(path));
    if prints_csv && json {
        return Err(CommandFailure::usage("-o - and --json both need standard output: give -o a file"));
    }
    args.statistics.iter().try_for_each(|path| check_statistics_file(args, path))?;
    if let Some(path) = args.output.as_deref().filter(|path| target::is_neither_csv_nor_workbook(path)) {
        output::warn(&format!("{} is written as CSV; the name of a report ends in .xlsx", path.display()));
    }
    let (start, options) = (Instant::now(), args.engine.options()?);
    let bar = Bar::start(&format!("reading {}", args.book.display()));
    let mut book = args.limits.open(&args.book)?;
    args.inputs.apply_and_warn(&mut book)?;
    let opened = start.elapsed();

    bar.stage("calculating");
    let sweep = book.sweep(&args.scenarios(), &args.question.get, &bar.follow(&options))?;
    let (command, needs_none) =
        (command(args, typed, sweep.seed()), prints_csv && !args.fail_on_errors && args.statistics.is_none());
    let sweep = if needs_none { sweep } else { sweep.with_statistics() }.with_command(&command);
    let sweep = if args.tornado { sweep.with_tornado() } else { sweep };
    let mut sweep = if args.percentiles.is_empty() { sweep } else { sweep.with_percentiles(&args.percentiles)? };
    let (plan, mut rows) = (start.elapsed() - opened, Vec::new());
    let outcome = match &args.output {
        None if args.scenarios.is_none() && sweep.count() > Some(SHOWN_ROWS as u64) => sweep.summarise(),
        None => keep_first_rows(&mut sweep, &mut rows),
        Some(path) if !prints_csv => sweep.save(path),
        Some(_) if !io::stdout().is_terminal() => sweep.write_csv(io::stdout()),
        Some(_) => {
            drop(bar);
            return print_csv(args, sweep.write_csv(anstream::StripStream::new(io::stdout())));
        }
    };
    drop(bar);
    if prints_csv {
        return print_csv(args, outcome);
    }

    let outcome = outcome?;
    args.statistics.iter().try_for_each(|path| outcome.save_statistics(path))?;
    let (report, status) = (outcome.report(), conclude(args, &outcome));
    let (calculate, write) = (report.timings().calculate(), outcome.writing());
    // Scenarios are read during the calculation, so reading has only the time that the rest does not explain.
    let read = start.elapsed().saturating_sub(plan + calculate + write);
    let stages = Stages(vec![("read", read), ("plan", plan), ("calculate", calculate), ("write", write)]);
    if json {
        let (first, inputs) = (args.first.unwrap_or(0), sweep.inputs().collect());
        let output = args.output.as_deref().map(output::name_of);
        output::json(&SweepJson { outcome: &outcome, first, inputs, output, seconds: stages, status });
        return Ok(status);
    }
    let rate = (outcome.scenarios() as f64 / start.elapsed().as_secs_f64()) as u64;
    let rate = if outcome.scenarios() < 1000 { String::new() } else { format!(", {} a second", thousands(rate)) };
    say!(HEADING, "{}: {}{rate}", args.book.display(), count(outcome.scenarios(), "scenario"));
    summary::print_places(report);
    uncompiled::print(report.uncompiled());
    stages.print();
    args.output.iter().chain(&args.statistics).for_each(|path| say!("  saved  {}", path.display()));
    crate::cli::findings::print_not_calculated(report);
    let is_asked = args.tornado || !args.by.is_empty() || !args.percentiles.is_empty();
    if args.output.is_none() && outcome.scenarios() <= SHOWN_ROWS as u64 && !is_asked {
        let names: Vec<&str> = sweep.inputs().chain(sweep.outputs()).collect();
        say!();
        output::table(&">".repeat(names.len()), &names, rows);
    } else {
        // The library has sorted them.
        let listed = outcome.statistics().first().filter(|_| !args.percentiles.is_empty());
        let asked = listed.map_or(&[][..], Statistics::listed_percentiles);
        StatisticsPrinter { asked, inputs: &sweep.inputs().collect::<Vec<_>>(), by: &args.by }.print(&outcome);
    }
    Ok(status)
}

fn keep_first_rows(sweep: &mut Sweep, rows: &mut Vec<Vec<String>>) -> xlcalc::Result<SweepOutcome> {
    let (inputs, outputs) = (0..sweep.inputs().len(), 0..sweep.outputs().len());
    let shown = |value: Option<Value>| value.as_ref().map_or("(not calculated)".to_owned(), values::shown);
    sweep.run(|batch| {
        for row in 0..batch.rows().min(SHOWN_ROWS - rows.len()) {
            let inputs = inputs.clone().map(|column| batch.input(column, row));
            rows.push(inputs.chain(outputs.clone().map(|column| batch.output(column, row))).map(shown).collect());
        }
        Ok(())
    })
}

/// Ends a run whose rows went to standard output. A reader that has gone away is no fault, unless the run had to
/// finish for `--statistics`.
fn print_csv(args: &SweepArgs, outcome: xlcalc::Result<SweepOutcome>) -> CommandResult {
    let outcome = match outcome {
        Err(Error::Write { cause, .. }) if cause.kind() == io::ErrorKind::BrokenPipe && args.statistics.is_none() => {
            return Ok(Status::Done);
        }
        outcome => outcome?,
    };
    args.statistics.iter().try_for_each(|path| outcome.save_statistics(path))?;
    if let Some(kept) = outcome.report().not_calculated().first() {
        output::warn(&format!("some cells could not be calculated, such as {}: {}", kept.cells(), kept.reason()));
    }
    Ok(conclude(args, &outcome))
}

/// Prints the warnings, and gives the exit status.
fn conclude(args: &SweepArgs, outcome: &SweepOutcome) -> Status {
    summary::print_warnings(outcome.report());
    if args.first.is_some() && args.engine.machine.seed.is_none() && outcome.report().seed().is_some() {
        output::warn("without --seed, the parts of a run do not draw the random numbers of the whole");
    }
    let has_errors = outcome.statistics().iter().any(|output| output.errors().next().is_some());
    if args.fail_on_errors && has_errors { Status::CheckFailed } else { Status::of(outcome.report()) }
}
