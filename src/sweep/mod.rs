//! Calculates a workbook's outputs for many scenarios, with the scenario as the vector lane.
//!
//! A [`CompiledModel`] compiles the cells between its inputs and outputs, and runs the program on the CPU or a device.
//! The interpreter does what the program cannot: see [`what_if`](crate::recalc::what_if).

mod listing;
mod model;
mod points;
pub mod report;
mod retry;
mod risk;
mod root;
pub mod scenarios;
mod seek;
pub mod statistics;
mod uncompiled;

pub use listing::Listing;
pub use model::{CompiledModel, Numbering, Span};
pub use points::PointModel;
pub use risk::{Marked, RiskModel};
pub use root::RootOutcome;
pub use seek::Seek;
