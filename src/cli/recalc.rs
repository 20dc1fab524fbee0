//! `xlcalc recalc`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use xlcalc::{
    Backend, DeviceUse, ErrorCells, LoadOutcome, Misspelling, NotCalculated, Options, Report, Sampling, Scenarios,
    Workbook,
};

use crate::cli::data_files::{DataArgs, Transfers};
use crate::cli::options::{self, EngineArgs, LimitArgs};
use crate::cli::output::{self, BAD, GOOD, HEADING, OfFile, count};
use crate::cli::progress::Bar;
use crate::cli::requested::{self, RequestedCells};
use crate::cli::set::SetArgs;
use crate::cli::status::{CommandFailure, CommandResult, Status};
use crate::cli::summary::{self, Stages};
use crate::cli::values::Differences;
use crate::cli::{findings, target, values};

const EXAMPLES: &str = "\
Examples:
  xlcalc recalc book.xlsx                        Store the results in place
  xlcalc recalc old.xls -o new.xlsx              Store them in another file
  xlcalc recalc reports/*.xlsx -o checked/       Several workbooks, into a folder
  xlcalc recalc loan.xlsx --set rate=6% --get payment --dry-run
  xlcalc recalc template.xlsx -o may.xlsx --load Sales=may.csv --export Report=report.csv
  xlcalc recalc risk.xlsx --simulate 1e6         Store the statistics of an @RISK model
  xlcalc recalc book.xlsx --check --fail-on-errors";

const STAGES: [&str; 4] = ["read", "plan", "calculate", "write"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RecalcArgs {
    /// xlsx or xlsm; with -o, also xls, xlsb or ods
    #[arg(value_name = "BOOK", required = true)]
    books: Vec<PathBuf>,
    /// Save in this file or folder, instead of in place
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    inputs: SetArgs,
    /// Print the value of a cell, range or name. Repeats
    #[arg(long, value_name = "REF")]
    get: Vec<String>,
    /// Calculate and report, but do not save the workbook
    #[arg(long, conflicts_with = "output")]
    dry_run: bool,
    /// Write nothing; list the stored results that are stale, and exit with 1 if there are any
    #[arg(long, conflicts_with = "output")]
    check: bool,
    /// How far a stored number may be off, relative or absolute
    #[arg(long, value_name = "T", requires = "check", default_value = "1e-9", value_parser = options::tolerance)]
    tolerance: f64,
    /// Save an encrypted workbook without its password
    #[arg(long, conflicts_with_all = ["dry_run", "check"])]
    decrypt: bool,
    /// Exit with 1 if any formula gives an error value
    #[arg(long)]
    fail_on_errors: bool,
    /// Draw the random numbers that this scenario of a sweep with the same seed drew
    #[arg(long, value_name = "K", requires = "seed")]
    scenario: Option<u64>,
    /// Run the workbook's @RISK distributions COUNT times, and store its @RISK statistics
    #[arg(long, value_name = "COUNT", conflicts_with = "check", value_parser = options::scenario_count)]
    simulate: Option<u64>,
    /// How that simulation draws
    #[arg(long, default_value = "random", requires = "simulate", value_parser = options::sampling())]
    sampling: Sampling,
    /// Print only the values of --get, with tabs between columns
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    data: DataArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

/// What became of one workbook.
#[derive(Serialize)]
struct RecalcJson<'a> {
    #[serde(flatten)]
    report: Report,
    output: Option<String>,
    encrypted: bool,
    status: Status,
    seconds: Stages,
    device_seconds: Stages,
    errors: Vec<ErrorCells>,
    misspellings: Vec<Misspelling>,
    #[serde(serialize_with = "requested::by_reference")]
    values: Vec<RequestedCells<'a>>,
    conversion: Vec<String>,
    #[serde(flatten)]
    transfers: Transfers,
    /// `None` without `--check`.
    #[serde(skip_serializing_if = "Option::is_none")]
    stale: Option<Differences>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum BookResult<'a> {
    Done(Box<RecalcJson<'a>>),
    Failed(CommandFailure),
}

/// The object for several workbooks. It has the keys of one, so that a script need not count what a pattern matched.
#[derive(Serialize)]
struct AllBooksJson<'a> {
    formulas: u64,
    groups: usize,
    cells: BTreeMap<String, u64>,
    device: Option<&'a DeviceUse>,
    seconds: Stages,
    errors: Vec<OfFile<&'a ErrorCells>>,
    not_calculated: Vec<OfFile<&'a NotCalculated>>,
    misspellings: Vec<OfFile<&'a Misspelling>>,
    warnings: Vec<&'a String>,
    status: Status,
    books: Vec<OfFile<&'a BookResult<'a>>>,
}

pub fn run(args: &RecalcArgs, json: bool) -> CommandResult {
    let mut start = Instant::now();
    let printed = usize::from(args.output.as_deref().is_some_and(target::is_standard_output)) + args.data.printed();
    let prints_file = printed > 0;
    if printed > 1 {
        return Err(CommandFailure::usage("only one file can be written to standard output"));
    } else if prints_file && (json || !args.get.is_empty()) {
        return Err(CommandFailure::usage(
            "--json and --get need standard output, so nothing else can be written there",
        ));
    }
    let outputs = target::outputs(&args.books, args.output.as_deref())?;
    args.data.check(&outputs)?;
    let options = args.engine.options()?.scenario(args.scenario.unwrap_or(0));
    let (mut worst, mut ended, mut last) = (Status::Done, Vec::new(), None);
    for (file, output) in args.books.iter().zip(&outputs) {
        drop(last.take());
        match recalculate(args, &options, file, output.as_deref(), start) {
            Ok((done, book)) => {
                summary::print_warnings(&done.report);
                (worst, last) = (worst.max(done.status), Some(book));
                match (json, args.quiet || prints_file) {
                    (true, _) => ended.push((file.as_path(), BookResult::Done(Box::new(done)))),
                    (_, true) => done.values.iter().for_each(RequestedCells::print_bare),
                    _ => last.iter().for_each(|book| done.print(file, book)),
                }
            }
            Err(failure) if args.books.len() == 1 => return Err(failure),
            Err(failure) => {
                let (name, message) = (file.display().to_string(), &failure.message);
                output::error(&if message.contains(&name) { message.clone() } else { format!("{name}: {message}") });
                worst = worst.max(failure.status);
                ended.push((file, BookResult::Failed(failure)));
            }
        }
        output::flush();
        start = Instant::now();
    }
    match ended.as_slice() {
        _ if !json => {}
        [(file, only)] => output::json(&OfFile::new(file, only)),
        all => output::json(&AllBooksJson::new(all, worst)),
    }
    // The process is about to end, which frees a large workbook sooner than dropping it does.
    std::mem::forget((last, ended));
    Ok(worst)
}

/// All the time since `start` is assigned to one stage or another.
fn recalculate<'a>(
    args: &'a RecalcArgs,
    options: &Options,
    file: &'a Path,
    output: Option<&'a Path>,
    mut start: Instant,
) -> CommandResult<(RecalcJson<'a>, Workbook)> {
    let mut lap = || std::mem::replace(&mut start, Instant::now()).elapsed();
    let bar = Bar::start(&format!("reading {}", file.display()));
    let mut book = args.limits.open(file)?;
    let saved =
        (!args.check && !args.dry_run).then(|| target::checked(file, output, book.is_converted())).transpose()?;
    if args.decrypt {
        book.remove_password();
    }
    let loaded = args.data.load(&mut book)?;
    let slips = args.inputs.apply(&mut book)?;
    let read = lap();

    bar.stage("calculating");
    let options = bar.follow(options);
    let (mut report, stale) = if args.check {
        book.check(&options, args.tolerance)
            .map(|found| (found.report().clone(), Some(found.differences().to_vec())))?
    } else if let Some(count) = args.simulate {
        (book.simulate(&Scenarios::new().count(count).sampling(args.sampling), &options)?, None)
    } else {
        (book.calculate(&options)?, None)
    };
    let requested =
        args.get.iter().map(|reference| RequestedCells::read(&book, reference)).collect::<CommandResult<_>>()?;
    let plan = report.timings().plan();
    let look = || (book.error_cells(), book.misspellings());
    let used = saved.and(report.device()).map(DeviceUse::precision);
    target::check_precision(file, output, args.engine.machine.device.precision, used)?;
    let calculate = lap();
    // Before the save, so that a failure leaves the workbook unchanged.
    args.data.export(&book)?;
    let exporting = if args.data.exports() { lap() } else { Duration::ZERO };
    let ((errors, misspellings), calculate, write) = if let Some(path) = saved {
        bar.stage(&format!("writing {}", path.display()));
        // Tracing errors takes one thread, which can go on while the others write or wait for the disk.
        let mut found = Default::default();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| found = look());
            book.save(path)
        })?;
        (found, calculate, exporting + lap())
    } else {
        (look(), calculate + lap(), exporting)
    };
    let calculate = calculate.saturating_sub(plan);
    let has_failed =
        stale.as_ref().is_some_and(|stale| !stale.is_empty()) || (args.fail_on_errors && !errors.is_empty());
    let status = if has_failed { Status::CheckFailed } else { Status::of(&report) };
    report.warnings.splice(..0, loaded.iter().flat_map(LoadOutcome::warnings).cloned().chain(slips));
    let done = RecalcJson {
        output: saved.map(output::name_of),
        encrypted: book.is_encrypted(),
        status,
        seconds: Stages(STAGES.into_iter().zip([read, plan, calculate, write]).collect()),
        device_seconds: summary::device_stages(&report),
        errors,
        misspellings,
        values: requested,
        conversion: book.conversion_notes().to_vec(),
        transfers: args.data.transfers(loaded),
        stale: stale.map(|all| Differences { all, names: ["cached", "calculated"] }),
        report,
    };
    Ok((done, book))
}

impl RecalcJson<'_> {
    fn print(&self, file: &Path, book: &Workbook) {
        let (file, report) = (file.display(), &self.report);
        say!(HEADING, "{file}: {} in {}", count(report.formulas(), "formula"), count(report.groups() as u64, "group"));
        summary::print_places(report);
        crate::cli::uncompiled::print(report.uncompiled());
        self.seconds.print();
        self.transfers.print();
        if let Some(path) = &self.output {
            say!("  saved  {path}{}", if self.encrypted { ", encrypted" } else { "" });
            self.conversion.iter().for_each(|note| say!("  note   {note}"));
        }
        findings::print_errors(book, &self.errors);
        findings::print_not_calculated(report);
        findings::print_misspellings(&self.misspellings);
        match &self.stale {
            Some(stale) if stale.all.is_empty() => say!(GOOD, "No stored result is stale."),
            Some(stale) => {
                say!(BAD, "{}:", count(stale.all.len() as u64, "stale result"));
                values::print_differences(&stale.all, stale.names);
            }
            None => {}
        }
        self.values.iter().for_each(|requested| requested.print(book));
    }
}

impl<'a> AllBooksJson<'a> {
    fn new(all: &'a [(&Path, BookResult)], status: Status) -> Self {
        fn listed<'a, T>(all: &[(&Path, &'a RecalcJson)], list: fn(&'a RecalcJson) -> &'a [T]) -> Vec<OfFile<&'a T>> {
            all.iter().flat_map(|&(file, done)| list(done).iter().map(move |own| OfFile::new(file, own))).collect()
        }
        let done: Vec<(&Path, &RecalcJson)> = all
            .iter()
            .filter_map(|(file, own)| if let BookResult::Done(done) = own { Some((*file, &**done)) } else { None })
            .collect();
        let reports = || done.iter().map(|own| &own.1.report);
        let cells = |backend: Backend| (backend.to_string(), reports().map(|report| report.cells(backend)).sum());
        let time = |(stage, name): (usize, _)| (name, done.iter().map(|own| own.1.seconds.0[stage].1).sum());
        Self {
            formulas: reports().map(Report::formulas).sum(),
            groups: reports().map(Report::groups).sum(),
            cells: summary::PRODUCERS.map(cells).into(),
            device: reports().find_map(Report::device),
            seconds: Stages(STAGES.into_iter().enumerate().map(time).collect()),
            errors: listed(&done, |own| &own.errors),
            not_calculated: listed(&done, |own| own.report.not_calculated()),
            misspellings: listed(&done, |own| &own.misspellings),
            warnings: reports().flat_map(Report::warnings).collect(),
            status,
            books: all.iter().map(|(file, own)| OfFile::new(file, own)).collect(),
        }
    }
}
