//! `xlcalc bench`

mod business_plan;
mod hardware;
mod recalculation;
mod results;
mod samples;
mod scenarios;
mod scratch;
mod workloads;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use serde::Serialize;
use xlcalc::{Backend, Devices, Options, Precision};

use crate::cli::options::{self, LimitArgs, MachineArgs};
use crate::cli::progress::Bar;
use crate::cli::status::{CommandFailure, CommandResult, Status};
use crate::cli::sweep::ScenarioArgs;
use crate::cli::{devices, output};
use hardware::Hardware;
use results::{BackendTimes, WorkloadTimes};
use scratch::Scratch;
pub use scratch::remove_scratch;
use workloads::{WORKLOADS, Workload};

const AFTER_HELP: &str = "\
A cold run is a new process that reads, calculates and writes. A warm run calculates every
formula again in memory, with the inputs still on the device. No time is shown for a wrong result.

Examples:
  xlcalc bench
  xlcalc bench --only options,density --rows 1000000 --backend opencl,auto
  xlcalc bench --only sweep,seek -n 1e6 --each-precision
  xlcalc bench book.xlsx --runs 9 --json
  xlcalc bench plan.xlsx --vary 'price=normal(50,5)' --get npv -n 1e7";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct BenchArgs {
    /// A workbook to time instead of the built-in workloads. It is not changed
    book: Option<PathBuf>,
    /// The rows of each workload; `paths` and `density` have a tenth as many
    #[arg(long, value_name = "N", default_value_t = 100_000, conflicts_with = "book")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_048_000))]
    rows: u32,
    /// The scenarios of each sweep [default: as many as --rows]
    #[arg(short = 'n', long = "count", alias = "scenarios", value_name = "COUNT", value_parser = options::scenario_count)]
    scenarios: Option<u64>,
    /// Only these workloads
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = names(), conflicts_with = "book")]
    only: Vec<String>,
    /// The runs of each kind that a median is taken from
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    #[command(flatten, next_help_heading = "A sweep of BOOK, instead of its recalculation")]
    sweep: ScenarioArgs,
    /// The back ends to compare with `cpu` [default: opencl, if there is a device]
    #[arg(long, value_delimiter = ',', value_parser = options::backend(), help_heading = "Calculation")]
    backend: Vec<Backend>,
    /// Time the device in each precision that it has
    #[arg(long, conflicts_with = "precision", help_heading = "Calculation")]
    each_precision: bool,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(WORKLOADS.iter().map(|workload| workload.name).chain([scenarios::SWEEP, scenarios::SEEK]))
}

/// The built-in sweep keeps its inputs in memory.
const MOST_SCENARIOS: u64 = 20_000_000;

/// One way to calculate.
struct BackendConfig {
    backend: Backend,
    machine: MachineArgs,
    options: Options,
}

impl BackendConfig {
    fn new(backend: Backend, machine: &MachineArgs, options: &Options) -> Self {
        Self {
            backend,
            machine: machine.clone(),
            options: machine.on(backend, options).precision(machine.device.precision),
        }
    }

    fn tolerance(&self) -> f64 {
        devices::tolerance(self.backend, &self.machine, &self.options)
    }
}

fn configs(backends: &[Backend], args: &BenchArgs, options: &Options) -> Vec<BackendConfig> {
    let each = |&backend: &Backend| {
        let is_each = args.each_precision && backend == Backend::OpenCl;
        let precisions = if is_each {
            vec![Precision::F64, Precision::F32x2, Precision::F32]
        } else {
            vec![args.machine.device.precision]
        };
        let with = move |precision| {
            let mut machine = args.machine.clone();
            machine.device.precision = precision;
            BackendConfig::new(backend, &machine, options)
        };
        precisions.into_iter().map(with).filter(move |own| !is_each || Devices::find().chosen(&own.options).is_some())
    };
    backends.iter().flat_map(each).collect()
}

struct Bench<'a> {
    args: &'a BenchArgs,
    options: Options,
    /// The CPU comes first.
    configs: Vec<BackendConfig>,
    scratch: Scratch,
    /// What starts the command in a new process.
    launcher: Vec<OsString>,
    /// As it was before OpenCL was loaded. A loader may cut its list of drivers short in place, and a cold run would
    /// then see only the first.
    environment: Vec<(OsString, OsString)>,
}

#[derive(Serialize)]
struct BenchJson {
    hardware: Hardware,
    skipped: Option<String>,
    runs: u16,
    agree: bool,
    workloads: Vec<WorkloadTimes>,
}

pub fn run(mut args: BenchArgs, launcher: Vec<OsString>, json: bool) -> CommandResult {
    let environment = std::env::vars_os().collect();
    // Results can only be compared if every run has the same random numbers and clock.
    args.machine.seed.get_or_insert(1);
    args.machine.now.get_or_insert_with(|| jiff::ZonedDateTime::now().datetime().to_string());
    let is_wanted =
        |name: &str| args.book.is_none() && (args.only.is_empty() || args.only.iter().any(|only| only == name));
    if args.book.is_none() && args.sweep.is_given() {
        return Err(CommandFailure::usage("--vary, --get and --target need a workbook to sweep"));
    } else if is_wanted(scenarios::SWEEP) && args.scenarios > Some(MOST_SCENARIOS) {
        return Err(CommandFailure::usage(format!("the workload `sweep` takes at most {MOST_SCENARIOS} scenarios")));
    }
    let options = args.machine.options()?;
    let (mut backends, skipped) = devices::to_compare(&args.backend, &args.machine, &options)?;
    backends.retain(|&backend| backend != Backend::Cpu);
    backends.insert(0, Backend::Cpu);
    let device = [Backend::OpenCl, Backend::Auto].into_iter().find(|backend| backends.contains(backend));
    let hardware =
        Hardware::with(device.and_then(|backend| Devices::find().chosen(&options.clone().backend(backend)).cloned()));
    if cfg!(debug_assertions) {
        output::warn("this is a debug build, which is many times slower than a release build");
    }
    if !json {
        hardware.print();
        skipped.iter().for_each(|why| say!("device  none: {why}"));
        say!(
            "times   in ms, medians of {}; start-up to kernel lie within calculate",
            output::count(args.runs.into(), "run")
        );
        output::flush();
    }

    let configs = configs(&backends, &args, &options);
    let bench = Bench { args: &args, options, configs, scratch: Scratch::new()?, launcher, environment };
    let own = args.book.iter().map(|file| match args.sweep.is_given() || args.scenarios.is_some() {
        true => bench.own_sweep(&file.display().to_string(), &args.limits.open(file)?),
        false => bench.file(&file.display().to_string(), file),
    });
    let built_in =
        WORKLOADS.iter().filter(|workload| is_wanted(workload.name)).map(|workload| bench.workload(workload));
    let sweep = is_wanted(scenarios::SWEEP).then_some(&bench).into_iter().map(Bench::sweep);
    let seek = is_wanted(scenarios::SEEK).then_some(&bench).into_iter().map(Bench::seek);
    let (mut comparisons, mut warned) = (Vec::new(), HashSet::new());
    for comparison in own.chain(built_in).chain(sweep).chain(seek) {
        let comparison = comparison?;
        let warnings = comparison.entries.iter().flat_map(|entry| entry.report.warnings());
        warnings.filter(|&warning| warned.insert(warning.clone())).for_each(|warning| output::warn(warning));
        if !json {
            comparison.print();
            output::flush();
        }
        comparisons.push(comparison);
    }
    let agree = comparisons.iter().all(WorkloadTimes::agrees);
    if json {
        output::json(&BenchJson { hardware, skipped, runs: args.runs, agree, workloads: comparisons });
    }
    Ok(if agree { Status::Done } else { Status::CheckFailed })
}

impl Bench<'_> {
    fn workload(&self, workload: &Workload) -> CommandResult<WorkloadTimes> {
        let (rows, file) = (self.args.rows.div_ceil(workload.divisor), self.scratch.file("workload.xlsx"));
        let bar = Bar::start(&format!("making {}", workload.name));
        workload.build(rows)?.save(&file)?;
        drop(bar);
        Ok(WorkloadTimes { about: Some(workload.about), rows: Some(rows), ..self.file(workload.name, &file)? })
    }

    fn file(&self, name: &str, file: &Path) -> CommandResult<WorkloadTimes> {
        self.compare(name, |config| self.recalculation(file, config))
    }

    fn compare(
        &self,
        name: &str,
        mut measure: impl FnMut(&BackendConfig) -> CommandResult<BackendTimes>,
    ) -> CommandResult<WorkloadTimes> {
        let entries = self.configs.iter().map(|config| {
            let _bar = Bar::start(&format!("timing {name} on {}", config.backend));
            measure(config)
        });
        let entries = entries.collect::<CommandResult<_>>()?;
        Ok(WorkloadTimes { name: name.to_owned(), about: None, rows: None, scenarios: None, entries })
    }
}
