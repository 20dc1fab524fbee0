//! `xlcalc._native`: the public API of xlcalc for the Python package, which gives it its Python shape.
//!
//! Values cross as [`columns`], reports as the JSON of the command line, and all work runs as a [`job`].

mod columns;
mod errors;
mod functions;
mod job;
mod model;
mod options;
mod sweep;
mod threads;
mod workbook;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;
use xlcalc::{Devices, FunctionInfo};

use crate::errors::{Failure, json};

/// Runs the command, and gives its exit status.
#[pyfunction]
fn main(py: Python<'_>, words: Vec<OsString>, launcher: Vec<OsString>) -> PyResult<i32> {
    Ok(py.detach(|| errors::caught(|| Ok(xlcalc::cli::main(words, launcher))))?)
}

#[pyfunction]
fn devices(py: Python<'_>) -> PyResult<String> {
    job::run(py, 0, &job::Monitor::default(), || json(&Devices::find()))
}

#[pyfunction]
fn built_in_functions() -> PyResult<String> {
    Ok(json(&FunctionInfo::all())?)
}

/// Refuses a name for the saved workbook that would belie its contents.
#[pyfunction]
fn check_name(book: PathBuf, output: PathBuf, is_converted: bool) -> PyResult<()> {
    let checked = xlcalc::cli::target::checked(&book, Some(&output), is_converted);
    Ok(checked.map(drop).map_err(|failure| Failure::invalid(failure.message))?)
}

/// Tidies up after interrupted work that is still under way as the process ends: its temporary files, and its calls.
#[pyfunction]
fn shut_down(py: Python<'_>) {
    if threads::check_process().is_ok() && threads::has_calls() {
        xlcalc::abandon_saves();
        py.detach(functions::end_calls);
    }
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        built_in_functions, check_name,
        columns::{serials, unix_days},
        devices, main,
        model::Model,
        shut_down,
        sweep::Sweep,
        workbook::Workbook,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
