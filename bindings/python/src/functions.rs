//! Python's functions as worksheet functions.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::RwLock;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use xlcalc::{CustomFunction, Error, HostError, Value, Workbook};

use crate::columns::{Column, Results, Scalar};
use crate::errors::Outcome;
use crate::job::Monitor;

/// What a function takes and gives.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A [`Scalar`] for each argument, and one back.
    Cell,
    /// The [`Results`] of each argument, and a [`Column`] back.
    Batched,
    /// All the values as one [`Results`], and a [`Scalar`] back.
    Aggregate,
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub kind: Kind,
    pub body: Arc<Py<PyAny>>,
}

/// How long the end of the process waits for the functions that are running.
const PATIENCE: Duration = Duration::from_secs(5);

/// Each call holds it for reading. It is true once Python is ending.
static HAVE_ENDED: RwLock<bool> = RwLock::new(false);

/// Waits for the calls in progress, and refuses more. Before 3.14, a Python that is ending kills a thread that asks for
/// the GIL, and that aborts the process if the thread is within Rust.
pub fn end_calls() {
    if let Some(mut have_ended) = HAVE_ENDED.try_write_for(PATIENCE) {
        *have_ended = true;
    }
}

/// A calculation looks at its switch only between batches of cells, which is too seldom for a slow function.
fn call<T>(monitor: &Arc<Monitor>, body: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, HostError> {
    // Reading fails only while `end_calls` waits.
    let running = HAVE_ENDED.try_read().filter(|have_ended| !**have_ended && !monitor.cancel.is_cancelled());
    let called = running.as_ref().and_then(|_| monitor.calling(|| Python::try_attach(body)));
    Ok(called.ok_or(Error::Cancelled)??)
}

impl Function {
    /// Adds it to a workbook whose work `monitor` watches.
    pub fn add_to(&self, book: &mut Workbook, monitor: &Arc<Monitor>) -> Outcome<()> {
        let (body, own) = (self.body.clone(), monitor.clone());
        book.add_function(match self.kind {
            Kind::Cell => CustomFunction::try_new(&self.name, move |values| {
                let arguments = values.iter().cloned().map(Scalar);
                call(&own, |py| Ok(body.call1(py, PyTuple::new(py, arguments)?)?.extract::<Scalar>(py)?.0))
            }),
            Kind::Aggregate => CustomFunction::try_aggregate(&self.name, move |values| {
                call(&own, |py| Ok(body.call1(py, (Results::of(values),))?.extract::<Scalar>(py)?.0))
            }),
            Kind::Batched => CustomFunction::batched(&self.name, move |columns: &[&[Value]]| {
                let arguments = columns.iter().map(|column| Results::of(column));
                call(&own, |py| Ok(body.call1(py, PyTuple::new(py, arguments)?)?.extract::<Column>(py)?.into_values()))
            }),
        })?;
        monitor.has_functions.store(true, Relaxed);
        Ok(())
    }
}
