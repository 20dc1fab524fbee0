//! The options that several commands share.

use std::fmt::Display;
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use xlcalc::{Backend, DateOrder, DecimalMark, DeviceRequirements, Limits, Options, Precision, Sampling, Workbook};

use crate::cli::password::PasswordArgs;
use crate::cli::status::{CommandFailure, CommandResult};

const BACKENDS: [Backend; 4] = [Backend::Auto, Backend::Cpu, Backend::OpenCl, Backend::Reference];
const PRECISIONS: [Precision; 4] = [Precision::Auto, Precision::F64, Precision::F32x2, Precision::F32];
const PRECISION_NAMES: [&str; 4] = ["auto", "f64", "f32x2", "f32"];

/// Where to calculate: [`MachineArgs`], and the back end.
#[derive(clap::Args)]
#[command(next_help_heading = "Calculation")]
pub struct EngineArgs {
    /// What calculates. `auto` picks the faster of the CPU and the GPU
    #[arg(long, default_value = "auto", value_parser = backend())]
    pub backend: Backend,
    #[command(flatten)]
    pub machine: MachineArgs,
}

impl EngineArgs {
    /// See [`MachineArgs::options`].
    pub fn options(&self) -> CommandResult<Options> {
        Ok(self.machine.options()?.backend(self.backend))
    }
}

/// How to calculate, on whichever back end.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Calculation")]
pub struct MachineArgs {
    #[command(flatten)]
    pub device: DeviceArgs,
    /// Fail if no device can be used, instead of using the CPU
    #[arg(long)]
    pub require_device: bool,
    /// CPU threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Fix the random numbers
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Fix the clock, as 2024-06-15 or 2024-06-15T12:00:00
    #[arg(long, value_name = "DATETIME")]
    pub now: Option<String>,
}

impl MachineArgs {
    /// Call this once, before opening a workbook: it also starts the threads, which reading and saving use.
    pub fn options(&self) -> CommandResult<Options> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        threads
            .build_global()
            .map_err(|error| CommandFailure::unavailable(format!("cannot start threads: {error}")))?;
        let mut options = self.device.options().require_device(self.require_device);
        if let Some(seed) = self.seed {
            options = options.seed(seed);
        }
        if let Some(now) = &self.now {
            options = options.now(now)?;
        }
        Ok(options)
    }

    /// The same options for one of several back ends, of which only some can be required to use a device.
    pub fn on(&self, backend: Backend, options: &Options) -> Options {
        options
            .clone()
            .backend(backend)
            .require_device(self.require_device && matches!(backend, Backend::Auto | Backend::OpenCl))
    }

    /// These options as they would be typed, all but `--require-device`.
    pub fn to_words(&self) -> impl Iterator<Item = String> {
        let precision = PRECISIONS.iter().zip(PRECISION_NAMES).find(|(known, _)| **known == self.device.precision);
        let device = [word("device", self.device.device.as_ref()), word("precision", precision.map(|(_, name)| name))];
        let rest = [word("threads", self.threads), word("seed", self.seed), word("now", self.now.as_ref())];
        device.into_iter().chain(rest).flatten()
    }
}

/// Which device to choose.
#[derive(Clone, clap::Args)]
pub struct DeviceArgs {
    /// One of `xlcalc devices` [default: the best GPU]
    #[arg(long, value_name = "N|NAME")]
    device: Option<String>,
    /// A device's floating point: f32x2 has about 14 digits, and f32 about 7
    #[arg(long, default_value = "auto", value_parser = one_of(PRECISIONS, PRECISION_NAMES))]
    pub precision: Precision,
}

impl DeviceArgs {
    pub fn options(&self) -> Options {
        let any = DeviceRequirements::new();
        let requirements = match self.device.as_deref().map(|name| (name.parse(), name)) {
            Some((Ok(index), _)) => any.index(index),
            Some((Err(_), name)) => any.name(name),
            None => any,
        };
        Options::new().device(requirements).precision(self.precision)
    }
}

/// How to open a workbook, and what it may ask for.
#[derive(clap::Args)]
#[command(next_help_heading = "Opening the workbook")]
pub struct LimitArgs {
    /// The most that a file may expand to, such as 500M or 16G [default: 4G]
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    max_expanded: Option<u64>,
    /// The deepest nesting in a formula [default: 256]
    #[arg(long, value_name = "LEVELS", value_parser = clap::value_parser!(u16).range(1..=1024))]
    max_nesting: Option<u16>,
    /// The most cells in one array [default: 16777216]
    #[arg(long, value_name = "CELLS")]
    max_array: Option<usize>,
    /// The most that a workbook's distinct texts may add up to [default: 1G]
    #[arg(long, value_name = "BYTES", value_parser = bytes)]
    max_text: Option<u64>,
    #[command(flatten)]
    password: PasswordArgs,
}

impl LimitArgs {
    pub fn open(&self, path: &Path) -> CommandResult<Workbook> {
        let limits = Limits::default();
        let limits = self.max_expanded.map_or(limits, |bytes| limits.expanded_bytes(bytes));
        let limits = self.max_nesting.map_or(limits, |levels| limits.nesting(levels.into()));
        let limits = self.max_array.map_or(limits, |cells| limits.array_cells(cells));
        let limits = self.max_text.map_or(limits, |bytes| limits.text_bytes(bytes));
        self.password.open(path, limits)
    }

    /// These options as they would be typed.
    pub fn to_words(&self) -> impl Iterator<Item = String> {
        [
            word("max-expanded", self.max_expanded),
            word("max-nesting", self.max_nesting),
            word("max-array", self.max_array),
            word("max-text", self.max_text),
            word("password-file", self.password.password_file.as_deref().map(Path::display)),
        ]
        .into_iter()
        .flatten()
    }
}

fn word(option: &str, value: Option<impl Display>) -> Option<String> {
    value.map(|value| format!("--{option}={value}"))
}

/// The values of `--decimal`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DecimalMarkArg {
    Point,
    Comma,
}

impl From<DecimalMarkArg> for DecimalMark {
    fn from(mark: DecimalMarkArg) -> Self {
        match mark {
            DecimalMarkArg::Point => Self::Point,
            DecimalMarkArg::Comma => Self::Comma,
        }
    }
}

/// The values of `--dates`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DateOrderArg {
    Dmy,
    Mdy,
}

impl From<DateOrderArg> for DateOrder {
    fn from(order: DateOrderArg) -> Self {
        match order {
            DateOrderArg::Dmy => Self::DayFirst,
            DateOrderArg::Mdy => Self::MonthFirst,
        }
    }
}

/// Splits `REF=VALUE` at the first `=` that is not in a quoted sheet name or a table's brackets.
pub fn assignment(text: &str) -> Result<(String, String), String> {
    let is_outside = |&(at, _): &(usize, &str)| {
        let count = |mark| text[..at].matches(mark).count();
        count('[') == count(']') && (!text.starts_with('\'') || count('\'') % 2 == 0)
    };
    match text.match_indices('=').find(is_outside) {
        Some((at, _)) if at > 0 => Ok((text[..at].to_owned(), text[at + 1..].to_owned())),
        _ => Err("it needs a cell or name, then =, then a value".to_owned()),
    }
}

/// `REF`, or `REF=BOUNDS`.
pub fn changing(text: &str) -> Result<(String, String), String> {
    Ok(assignment(text).unwrap_or_else(|_| (text.to_owned(), String::new())))
}

/// The same as [`assignment`], but the left side may be a formula with its own `=`.
pub fn goal(text: &str) -> Result<(String, String), String> {
    match text.strip_prefix('=').and_then(|formula| formula.rsplit_once('=')) {
        Some((formula, value)) => Ok((format!("={formula}"), value.to_owned())),
        None => assignment(text),
    }
}

pub fn whole_number(text: &str) -> Result<u64, String> {
    // A comma parts thousands only before three digits. In `1,5e6` it is a decimal mark, and is refused.
    let is_grouped = text.rsplit_once(',').is_none_or(|(_, last)| last.len() == 3 && last.parse::<u16>().is_ok());
    let digits = text.replace(if is_grouped { &['_', ','][..] } else { &['_'] }, "");
    let scientific = || {
        digits.parse().ok().filter(|n: &f64| n.fract() == 0.0 && (0.0..9e15).contains(n) && digits.contains(['e', 'E']))
    };
    digits
        .parse()
        .ok()
        .or_else(|| Some(scientific()? as u64))
        .ok_or_else(|| "it must be a whole number, such as 5000 or 1e6".into())
}

pub fn scenario_count(text: &str) -> Result<u64, String> {
    whole_number(text).and_then(|count| if count > 0 { Ok(count) } else { Err("it must be at least 1".into()) })
}

pub fn sampling() -> impl TypedValueParser<Value = Sampling> {
    one_of([Sampling::Random, Sampling::LatinHypercube, Sampling::Sobol], ["random", "lhs", "sobol"])
}

pub fn backend() -> impl TypedValueParser<Value = Backend> {
    one_of(BACKENDS, ["auto", "cpu", "opencl", "reference"])
}

fn one_of<T: Copy + Default + Send + Sync + 'static, const N: usize>(
    values: [T; N],
    names: [&'static str; N],
) -> impl TypedValueParser<Value = T> {
    let value = move |name: String| names.iter().position(|&known| known == name).map_or(T::default(), |at| values[at]);
    PossibleValuesParser::new(names).map(value)
}

pub fn tolerance(text: &str) -> Result<f64, String> {
    let tolerance = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    tolerance.ok_or_else(|| "it must be a number, zero or more".to_owned())
}

fn bytes(text: &str) -> Result<u64, String> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let unit = text[digits.len()..].to_ascii_uppercase();
    let power =
        ["", "K", "M", "G", "T"].iter().position(|&known| known == unit.trim_end_matches("IB").trim_end_matches('B'));
    let bytes =
        power.zip(digits.trim().parse::<u64>().ok()).and_then(|(power, count)| count.checked_mul(1 << (10 * power)));
    bytes.ok_or_else(|| "it must be a whole number of bytes, with K, M, G or T after it if you like".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_assignments() {
        let cases = [
            ("A1=2", Some(("A1", "2"))),
            ("A1==B1=2", Some(("A1", "=B1=2"))),
            ("A1=", Some(("A1", ""))),
            ("'a=b'!A1='x", Some(("'a=b'!A1", "'x"))),
            ("Bob's!A1=it's", Some(("Bob's!A1", "it's"))),
            ("Sales[a=b]=1", Some(("Sales[a=b]", "1"))),
            ("=2", None),
            ("A1", None),
        ];
        for (text, expected) in cases {
            let found = assignment(text).ok();
            assert_eq!(found.as_ref().map(|(left, right)| (left.as_str(), right.as_str())), expected, "{text}");
        }
    }

    #[test]
    fn reads_counts() {
        for text in ["1500000", "1,500,000", "15,00,000", "1_500_000", "1.5e6"] {
            assert_eq!(whole_number(text), Ok(1_500_000), "{text}");
        }
        for text in ["1,5", "1,5e6", "1.5", "1.500", "-1", ""] {
            assert!(whole_number(text).is_err(), "{text}");
        }
    }

    #[test]
    fn reads_sizes() {
        let cases = [("12", Some(12)), ("2k", Some(2048)), ("3 MiB", Some(3 << 20)), ("16GB", Some(16 << 30))];
        for (text, expected) in
            cases.into_iter().chain(["", "G", "1X", "-1", "1é", "99999999T"].map(|text| (text, None)))
        {
            assert_eq!(bytes(text).ok(), expected, "{text}");
        }
    }
}
