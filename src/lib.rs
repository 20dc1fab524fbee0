#![doc = include_str!("../docs/library.md")]

mod address;
mod api;
mod bind;
mod cpu;
mod device;
mod engine;
mod error;
mod files;
mod formula;
mod functions;
#[cfg(fuzzing)]
pub mod fuzzing;
mod graph;
mod import;
mod index;
mod limits;
mod numeric;
#[cfg(feature = "opencl")]
mod opencl;
mod plan;
mod reference;
mod rules;
mod scenarios;
mod sweep;
#[cfg(test)]
mod testing;
mod value;
mod workbook;
mod xlsx;

pub use api::{Column, Devices, FunctionInfo, GroupProgram, Sweep, SweepOutcome, Workbook};
pub use device::{DeviceInfo, DeviceKind, DeviceRequirements, Precision};
pub use engine::{
    Backend, Cancel, DeviceUse, Difference, ErrorCells, GroupPlan, Misspelling, NotCalculated, Options, Progress,
    Report, Timings, Verification,
};
pub use error::{Error, Result};
pub use functions::CustomFunction;
pub use limits::Limits;
#[cfg(feature = "opencl")]
pub use opencl::runtime::OpenClContext;
pub use scenarios::{Batch, Bin, DateOrder, DecimalMark, Scenarios, Sensitivity, Statistics};
pub use value::{ErrorKind, Value};
pub use xlsx::abandon_saves;

#[cfg(doctest)]
#[doc = include_str!("../docs/sweeps.md")]
struct SweepsPage;
