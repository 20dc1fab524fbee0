//! `xlcalc verify`

use std::path::PathBuf;

use serde::Serialize;
use xlcalc::{Backend, Report, Verification};

use crate::cli::options::{self, LimitArgs, MachineArgs};
use crate::cli::output::{self, BAD, GOOD, OfFile, count, thousands};
use crate::cli::progress::Bar;
use crate::cli::set::SetArgs;
use crate::cli::status::{CommandResult, Status};
use crate::cli::{devices, summary, values};

const EXAMPLES: &str = "\
Examples:
  xlcalc verify book.xlsx
  xlcalc verify book.xlsx --require-device --precision f32 --tolerance 1e-3";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct VerifyArgs {
    /// The workbook. It is not changed
    book: PathBuf,
    /// How far a number may be off, relative or absolute [default: 1e-9, or 1e-3 for a device in f32]
    #[arg(long, value_name = "T", value_parser = options::tolerance)]
    tolerance: Option<f64>,
    #[command(flatten)]
    inputs: SetArgs,
    /// The back ends to hold against `reference` [default: cpu, and opencl if there is a device]
    #[arg(long, value_delimiter = ',', value_parser = options::backend(), help_heading = "Calculation")]
    backend: Vec<Backend>,
    #[command(flatten)]
    machine: MachineArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub fn run(args: &VerifyArgs, json: bool) -> CommandResult {
    let options = args.machine.options()?;
    let bar = Bar::start(&format!("reading {}", args.book.display()));
    let mut book = args.limits.open(&args.book)?;
    args.inputs.apply_and_warn(&mut book)?;
    let (backends, skipped) = devices::to_compare(&args.backend, &args.machine, &options)?;
    let mut results = Vec::new();
    for backend in backends {
        bar.stage(&format!("verifying {backend}"));
        let options = args.machine.on(backend, &bar.follow(&options));
        let tolerance = args.tolerance.unwrap_or_else(|| devices::tolerance(backend, &args.machine, &options));
        results.push((book.verify(&options, tolerance)?, tolerance));
    }
    drop(bar);
    let agree = results.iter().all(|(result, _)| result.differences().is_empty());
    results.iter().for_each(|(result, _)| summary::print_warnings(result.report()));
    if json {
        let backends = results.iter().map(|(result, tolerance)| VerifiedBackendJson::new(result, *tolerance)).collect();
        output::json(&OfFile::new(&args.book, VerifyJson { agree, backends, skipped }));
    } else {
        results.iter().for_each(|(result, _)| print(result));
        skipped.iter().for_each(|why| say!("opencl was not tried: {why}"));
        results.iter().take(1).for_each(|(result, _)| crate::cli::findings::print_not_calculated(result.report()));
    }
    Ok(if agree { Status::Done } else { Status::CheckFailed })
}

fn is_sampled(result: &Verification) -> bool {
    result.compared() < result.report().formulas()
}

#[derive(Serialize)]
struct VerifyJson<'a> {
    agree: bool,
    backends: Vec<VerifiedBackendJson<'a>>,
    skipped: Option<String>,
}

#[derive(Serialize)]
struct VerifiedBackendJson<'a> {
    backend: Backend,
    tolerance: f64,
    compared: u64,
    sampled: bool,
    differences: values::Differences,
    #[serde(flatten)]
    report: &'a Report,
}

impl<'a> VerifiedBackendJson<'a> {
    fn new(result: &'a Verification, tolerance: f64) -> Self {
        Self {
            backend: result.backend(),
            tolerance,
            compared: result.compared(),
            sampled: is_sampled(result),
            differences: values::Differences { all: result.differences().to_vec(), names: ["found", "reference"] },
            report: result.report(),
        }
    }
}

fn print(result: &Verification) {
    let (backend, cells) = (result.backend().to_string(), count(result.compared(), "cell"));
    match result.differences().len() as u64 {
        0 => say!(GOOD, "{backend} agrees with reference in {cells}"),
        different => say!(BAD, "{backend} differs from reference in {} of {cells}", thousands(different)),
    }
    if is_sampled(result) {
        say!(
            "  note   that is a sample of {}: reference would take too long over the rest",
            count(result.report().formulas(), "formula")
        );
    }
    summary::print_places(result.report());
    if !result.differences().is_empty() {
        values::print_differences(result.differences(), [&backend, "reference"]);
    }
}
