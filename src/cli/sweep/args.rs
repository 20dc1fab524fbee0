//! The options of `xlcalc sweep`.

use std::path::PathBuf;

use clap::ArgGroup;
use xlcalc::{Margin, Sampling, Scenarios};

use crate::cli::options::{self, DateOrderArg, DecimalMarkArg, EngineArgs, LimitArgs};
use crate::cli::set::SetArgs;

const EXAMPLES: &str = "\
Rules for --vary, in which a number may also be a cell or a formula:
  10,20,50  or  low,high      Each in turn. Lists and grids are crossed, the last changing fastest
  40..60:5  or  grid(0,1,11)  From 40 to 60 in steps of 5; 11 evenly spaced points from 0 to 1
  uniform(MIN,MAX)  triangular(MIN,MODE,MAX)  pert(MIN,MODE,MAX)  normal(MEAN,SD)
  lognormal(MEAN,SD of the logarithm)  beta(A,B)  gamma(SHAPE,SCALE)  weibull(SHAPE,SCALE)
  exponential(MEAN)  poisson(MEAN)  binomial(N,P)  integers(MIN,MAX)  discrete(VALUE:WEIGHT,...)
  truncated(DISTRIBUTION,MIN,MAX)

Examples:
  xlcalc sweep loan.xlsx --vary rate=3%..6%:0.5% --vary years=20,30 --get payment
  xlcalc sweep plan.xlsx --vary 'price=normal(50,5)' -n 1e6 --get npv --get '=npv<0' -o report.xlsx
  xlcalc sweep plan.xlsx --vary 'cost=pert(8,10,15)' --target npv=0 --change price
  xlcalc sweep policy.xlsx --scenarios policies.csv --map Age=B2 --by product --get reserve
  xlcalc sweep risk.xlsx -n 1e6                An @RISK model names its own inputs and outputs";

const FILE: &str = "Scenario file";
const DRAWS: &str = "Random scenarios";
const RESULTS: &str = "Results";

/// What varies, and what is wanted.
#[derive(clap::Args)]
pub struct ScenarioArgs {
    /// Give a cell, range or name a list, grid or distribution. Repeats
    #[arg(long, value_name = "REF=RULE", value_parser = options::assignment)]
    vary: Vec<(String, String)>,
    /// An output: a cell, range, name or =FORMULA. Repeats [default: the cells marked with RiskOutput]
    #[arg(long, value_name = "REF")]
    pub get: Vec<String>,
    /// Seek this goal in each scenario
    #[arg(long, value_name = "REF=VALUE", requires = "change", value_parser = options::goal)]
    target: Option<(String, String)>,
    /// The cell that the goal seek changes. It becomes the first output
    #[arg(long, value_name = "REF[=MIN..MAX]", requires = "target", value_parser = options::changing)]
    change: Option<(String, String)>,
}

impl ScenarioArgs {
    pub fn is_given(&self) -> bool {
        !self.vary.is_empty() || !self.get.is_empty() || self.target.is_some()
    }

    pub fn added_to(&self, scenarios: Scenarios) -> Scenarios {
        let all = self.vary.iter().fold(scenarios, |all, (reference, rule)| all.vary(reference, rule));
        let goal = self.target.iter().zip(&self.change);
        goal.fold(all, |all, ((target, value), (changed, bounds))| all.seek(target, value, changed, bounds))
    }
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").arg("vary").required(true).multiple(true))]
pub struct SweepArgs {
    /// The model. It is not changed
    pub book: PathBuf,
    /// A CSV file, a workbook or `-`, with a row for each scenario
    #[arg(long, value_name = "FILE", group = "source")]
    pub scenarios: Option<PathBuf>,
    #[command(flatten)]
    pub question: ScenarioArgs,
    /// How many scenarios [default: all that are listed, or else 10000]
    #[arg(short = 'n', long, group = "source", value_parser = options::scenario_count)]
    count: Option<u64>,
    #[command(flatten)]
    pub inputs: SetArgs,

    /// Save every row as CSV, or a report with charts as .xlsx. `-` prints the CSV
    #[arg(short, long, value_name = "OUT", help_heading = RESULTS)]
    pub output: Option<PathBuf>,
    /// Save the statistics as CSV, with a row for each output of each group
    #[arg(long, value_name = "FILE", help_heading = RESULTS)]
    pub statistics: Option<PathBuf>,
    /// Give statistics for each value of a column or an input. Repeats
    #[arg(long, value_name = "COLUMN", help_heading = RESULTS)]
    pub by: Vec<String>,
    /// The percentiles to list, from 0 to 100
    #[arg(long, value_name = "P,...", value_delimiter = ',', value_parser = percent, help_heading = RESULTS)]
    pub percentiles: Vec<f64>,
    /// Also move one input at a time from the base case, as a report does
    #[arg(long, help_heading = RESULTS)]
    pub tornado: bool,
    /// Exit with 1 if any output is an error value in any scenario
    #[arg(long, help_heading = RESULTS)]
    pub fail_on_errors: bool,

    /// Correlate ranks, by a number or a matrix in the workbook. Repeats
    #[arg(long, value_name = "REF,REF=RHO", value_parser = options::assignment, help_heading = DRAWS)]
    correlate: Vec<(String, String)>,
    /// Plain draws, a Latin hypercube, or a scrambled Sobol sequence
    #[arg(long, default_value = "random", value_parser = options::sampling(), help_heading = DRAWS)]
    sampling: Sampling,
    /// Stop once each mean is within 1% or 500, say, at 95% confidence
    #[arg(long, value_name = "MARGIN", group = "source", value_parser = margin, help_heading = DRAWS)]
    until: Option<Margin>,
    /// Start at scenario K, to run one part of a sweep with a --seed
    #[arg(long, value_name = "K", value_parser = options::whole_number, help_heading = DRAWS)]
    pub first: Option<u64>,
    /// The size of the whole Latin hypercube of which this is a part
    #[arg(long, value_name = "COUNT", value_parser = options::scenario_count, help_heading = DRAWS)]
    strata: Option<u64>,
    /// Which of its values RiskSimtable gives, from 1
    #[arg(long, value_name = "K", help_heading = DRAWS)]
    simulation: Option<u32>,

    /// Feed a cell or range from a column, or from columns FIRST..LAST. Repeats
    #[arg(long, value_name = "COLUMN=REF", requires = "scenarios", value_parser = mapping, help_heading = FILE)]
    map: Vec<(String, String)>,
    /// Copy a column, such as an id, to the results. Repeats
    #[arg(long, value_name = "COLUMN", requires = "scenarios", help_heading = FILE)]
    keep: Vec<String>,
    /// The sheet, range or table that holds the scenarios, if FILE is a workbook
    #[arg(long, value_name = "REF", requires = "scenarios", help_heading = FILE)]
    table: Option<String>,
    /// The decimal mark, if the numbers do not tell
    #[arg(long, value_name = "MARK", requires = "scenarios", help_heading = FILE)]
    decimal: Option<DecimalMarkArg>,
    /// The order of day and month, if the dates do not tell
    #[arg(long, value_name = "ORDER", requires = "scenarios", help_heading = FILE)]
    dates: Option<DateOrderArg>,
    #[command(flatten)]
    pub engine: EngineArgs,
    #[command(flatten)]
    pub limits: LimitArgs,
}

fn percent(text: &str) -> Result<f64, String> {
    text.trim().trim_end_matches('%').parse().map_err(|_| "it must be a list of numbers, such as 5,50,95".to_owned())
}

fn margin(text: &str) -> Result<Margin, String> {
    let size = text.trim_end_matches('%').trim().parse().ok().filter(|size: &f64| size.is_finite() && *size > 0.0);
    let size = size.ok_or("it must be a positive number, or a percentage of the mean")?;
    Ok(if text.ends_with('%') { Margin::Relative(size / 100.0) } else { Margin::Absolute(size) })
}

/// A heading may hold any character, so the last `=` counts.
fn mapping(text: &str) -> Result<(String, String), String> {
    let (column, reference) =
        text.rsplit_once('=').ok_or("it needs a column's heading, then =, then a cell or name")?;
    Ok((column.trim().to_owned(), reference.to_owned()))
}

/// The references in a list, where a comma in a quoted sheet name parts nothing.
fn references(list: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let parts = list.split(|c| {
        is_quoted ^= c == '\'';
        c == ',' && !is_quoted
    });
    parts.map(str::trim).collect()
}

impl SweepArgs {
    pub fn scenarios(&self) -> Scenarios {
        let mut all = self.scenarios.as_ref().map_or_else(Scenarios::new, Scenarios::from_file).sampling(self.sampling);
        all = self.question.added_to(all);
        all = self.correlate.iter().fold(all, |all, (inputs, rho)| all.correlate(&references(inputs), rho));
        all = self.map.iter().fold(all, |all, (column, reference)| all.map(column, reference));
        all = self.keep.iter().fold(all, |all, column| all.keep(column));
        all = self.by.iter().fold(all, |all, column| all.by(column));
        all = self.table.as_deref().into_iter().fold(all, Scenarios::table);
        all = self.decimal.map(Into::into).into_iter().fold(all, Scenarios::decimal_mark);
        all = self.dates.map(Into::into).into_iter().fold(all, Scenarios::date_order);
        all = self.until.into_iter().fold(all, Scenarios::until);
        all = self.strata.into_iter().fold(all, Scenarios::strata);
        all = self.simulation.into_iter().fold(all, Scenarios::simulation);
        self.count.into_iter().fold(all, Scenarios::count).first(self.first.unwrap_or(0))
    }
}
