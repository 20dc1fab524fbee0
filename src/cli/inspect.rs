//! `xlcalc inspect`

use std::path::PathBuf;

use serde::Serialize;
use xlcalc::{Inspection, LabelledCells};

use crate::cli::options::{EngineArgs, LimitArgs};
use crate::cli::output::{self, DOUBTFUL, HEADING, OfFile, count, thousands};
use crate::cli::progress::Bar;
use crate::cli::set::SetArgs;
use crate::cli::status::{CommandResult, Status};
use crate::cli::values::brief;

/// So many entries of each list are shown.
const LISTED: usize = 40;

const EXAMPLES: &str = "\
Examples:
  xlcalc inspect plan.xlsx          The inputs, the outputs, and what may be mistakes
  xlcalc inspect plan.xlsx npv      The inputs that move npv, the strongest first";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct InspectArgs {
    /// The model. It is not changed
    book: PathBuf,
    /// A cell or name whose inputs are listed by their effect
    #[arg(value_name = "REF")]
    cell: Option<String>,
    /// List every entry, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    inputs: SetArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Serialize)]
struct InspectJson {
    #[serde(flatten)]
    inspection: Inspection,
    status: Status,
}

pub fn run(args: &InspectArgs, json: bool) -> CommandResult {
    let (options, bar) = (args.engine.options()?, Bar::start(&format!("reading {}", args.book.display())));
    let mut book = args.limits.open(&args.book)?;
    args.inputs.apply_and_warn(&mut book)?;
    bar.stage("inspecting");
    let inspection = book.inspect(args.cell.as_deref(), &options)?;
    drop(bar);
    if json {
        output::json(&OfFile::new(&args.book, InspectJson { inspection, status: Status::Done }));
    } else {
        print(args, &inspection);
    }
    Ok(Status::Done)
}

fn print(args: &InspectArgs, inspection: &Inspection) {
    let (inputs, oddities, most) =
        (inspection.inputs(), inspection.oddities(), if args.all { usize::MAX } else { LISTED });
    let counted = |all: &[LabelledCells], noun: &str| count(all.len() as u64, noun);
    if let (Some(reference), [target]) = (&args.cell, inspection.outputs()) {
        let about: Vec<&str> = [target.cells()].into_iter().chain(target.label()).collect();
        let has_address = reference.contains('!');
        say!(
            HEADING,
            "{} is {}, and is moved by {}",
            if has_address { about.join(", ") } else { format!("{reference} ({})", about.join(", ")) },
            brief(target.value(), 7),
            counted(inputs, "input")
        );
        let row = |input: &LabelledCells| {
            let effect = input
                .effect()
                .map(|effect| [effect.change().to_owned(), brief(effect.values()[0], 7), brief(effect.values()[1], 7)]);
            described(input).into_iter().chain(effect.into_iter().flatten()).collect()
        };
        if !inputs.is_empty() {
            output::table(
                "<<<>>>>",
                &["input", "label", "name", "value", "changed by", "down", "up"],
                inputs.iter().take(most).map(row),
            );
        }
        left_out(inputs.len(), most);
    } else {
        say!(
            HEADING,
            "{}: {}, {}",
            args.book.display(),
            counted(inputs, "input"),
            counted(inspection.outputs(), "output")
        );
        for (title, all) in
            [("input", inputs), ("output", inspection.outputs())].into_iter().filter(|list| !list.1.is_empty())
        {
            // Where not all fit, the single cells with a name or a label are the ones that a reader is looking for.
            let mut shown: Vec<(usize, &LabelledCells)> = all.iter().enumerate().collect();
            shown.sort_by_key(|(_, own)| (own.name().is_none(), own.count() > 1, own.label().is_none()));
            shown.truncate(most);
            shown.sort_by_key(|entry| entry.0);
            say!();
            output::table(
                "<<<>",
                &[title, "label", "name", "value"],
                shown.into_iter().map(|entry| described(entry.1)),
            );
            left_out(all.len(), most);
        }
    }
    if !oddities.is_empty() {
        say!();
        say!(DOUBTFUL, "Worth a look:");
        output::table(
            "",
            &[],
            oddities.iter().take(most).map(|own| vec![own.cells().to_owned(), output::cut(own.message(), 200)]),
        );
        left_out(oddities.len(), most);
    }
    inspection.notes().iter().for_each(|note| say!("  note   {note}"));
}

fn described(own: &LabelledCells) -> Vec<String> {
    let value = if own.count() == 1 { brief(own.value(), 7) } else { count(own.count(), "cell") };
    vec![
        own.cells().to_owned(),
        output::cut(own.label().unwrap_or_default(), 50),
        own.name().unwrap_or_default().to_owned(),
        value,
    ]
}

fn left_out(all: usize, most: usize) {
    if all > most {
        say!("  ... and {} more (--all lists them)", thousands((all - most) as u64));
    }
}
