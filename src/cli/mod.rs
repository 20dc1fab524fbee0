//! The command line, for the binary and for the Python package. It is no part of the stable API.

#[macro_use]
mod output;
mod bench;
mod completions;
mod data_files;
mod devices;
mod explain;
mod findings;
mod functions;
mod inspect;
mod options;
mod password;
mod progress;
mod recalc;
mod requested;
mod set;
mod signals;
mod solve;
mod status;
mod summary;
mod sweep;
pub mod target;
mod uncompiled;
mod values;
mod verify;

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue};
use clap::{Parser, Subcommand};

use status::CommandResult;

const AFTER_HELP: &str = "\
Examples:
  xlcalc recalc book.xlsx                      Recalculate, and store the results in place
  xlcalc recalc book.xlsx --check              List the stored results that are stale
  xlcalc inspect plan.xlsx                     List the inputs and outputs of a model
  xlcalc sweep plan.xlsx --vary 'price=normal(50,5)' --get npv -o report.xlsx
  xlcalc solve plan.xlsx --target npv=0 --change price

Exit status:
  0  done (an error value such as #DIV/0! is a result, not a failure)
  1  a requested check failed, or no solution was found
  2  wrong usage
  3  could not read or write, or a required device is missing; nothing was changed
  4  done, but some formulas could not be calculated";

/// Recalculates Excel workbooks, on a GPU through OpenCL or on every CPU core
#[derive(Parser)]
#[command(name = "xlcalc", version, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object on standard output, and nothing else there
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Recalculate every formula, and store the results
    Recalc(recalc::RecalcArgs),
    /// List each group of formulas, with its ranges, its back end and the reason
    Explain(explain::ExplainArgs),
    /// Calculate on every back end, and list the cells that differ from `reference`
    Verify(verify::VerifyArgs),
    /// Calculate some outputs for many scenarios: from a file, from grids, or at random
    Sweep(Box<sweep::SweepArgs>),
    /// Seek a goal, optimise, or run the Solver model that a sheet holds
    Solve(solve::SolveArgs),
    /// List a model's inputs, outputs and oddities, or what drives one cell
    Inspect(inspect::InspectArgs),
    /// Time the back ends against each other, on built-in workloads or a workbook
    Bench(bench::BenchArgs),
    /// List the OpenCL devices, and the one that would be chosen
    Devices(devices::DevicesArgs),
    /// List the worksheet functions, and the back ends that run each
    Functions(functions::FunctionsArgs),
    /// Print a script that completes commands and options in a shell
    Completions(completions::CompletionsArgs),
}

fn run(Cli { command, json }: Cli, words: &[OsString], launcher: Vec<OsString>) -> CommandResult {
    match command {
        Command::Recalc(args) => recalc::run(&args, json),
        Command::Explain(args) => explain::run(&args, json),
        Command::Verify(args) => verify::run(&args, json),
        Command::Sweep(args) => sweep::run(&args, words, json),
        Command::Solve(args) => solve::run(&args, json),
        Command::Inspect(args) => inspect::run(&args, json),
        Command::Bench(args) => bench::run(args, launcher, json),
        Command::Devices(args) => Ok(devices::run(&args, json)),
        Command::Functions(args) => functions::run(&args, json),
        Command::Completions(args) => Ok(completions::run(&args, json)),
    }
}

/// For a workbook that is given without a command.
fn with_tip(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand)
        && std::path::Path::new(word).is_file()
    {
        let tip = format!("to recalculate it, use 'xlcalc recalc {}'", output::Escaped(word));
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Runs the command with these arguments, and gives its exit status. The process is then to end.
///
/// `launcher` is the program, with any arguments of its own, that starts the command in a new process.
pub fn main(words: Vec<OsString>, launcher: Vec<OsString>) -> i32 {
    let parsed = Cli::try_parse_from([OsString::from("xlcalc")].iter().chain(&words));
    let cli = parsed.unwrap_or_else(|error| with_tip(error).exit());
    let json = cli.json;
    signals::install();
    let ended = run(cli, &words, launcher).and_then(|status| output::finish().map(|()| status));
    let status = ended.unwrap_or_else(|failure| {
        output::error(&failure.message);
        if json {
            output::json(&failure);
        }
        failure.status
    });
    output::flush();
    status.code()
}
