//! An open device, with the precision that it calculates in.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use parking_lot::Mutex;
use rayon::prelude::*;

use super::codegen::{self, Dialect};
use super::runtime::{Buffer, ClError, DeviceProgram, DeviceTimes, Environment};
use crate::functions::CustomFunction;

/// The most programs that a device holds on to. A workbook that is edited for long enough needs ever more of them.
const MAX_PROGRAMS: usize = 256;

/// Why the device did not do some work.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Driver(#[from] ClError),
    /// Fewer lanes at a time may fit.
    #[error("its data does not fit the device")]
    TooLarge,
    /// It can be launched once the asynchronous launches before it have been read back.
    #[error("it reads results that are still on the device")]
    ResultsInFlight,
    /// The driver reported no error, but the kernel cannot have run as it was written.
    #[error("it gave an impossible result")]
    Impossible,
    /// Nothing is wrong: the work is not for a device.
    #[error("{0}")]
    Declined(String),
}

/// The speeds that have been measured, as multiples of a CPU core's. Each is measured when it is first needed.
#[derive(Default)]
pub(super) struct Paces {
    /// In the device's own dialect: by the kind of work, and then for one work item and for many.
    pub own: [[OnceLock<f64>; 2]; 2],
    /// For formulas in pairs of floats. `None` if the device cannot calculate in those.
    pub in_pairs: OnceLock<Option<f64>>,
}

pub struct Device {
    pub environment: Arc<Environment>,
    pub dialect: Dialect,
    pub(super) paces: Paces,
    /// What the environment had spent for its earlier users.
    earlier_times: DeviceTimes,
    /// By their text before includes are resolved, which saves generating the headers again.
    programs: Mutex<HashMap<String, Result<Arc<DeviceProgram>, ClError>>>,
}

impl Device {
    /// A device that has yet to pass the known-answer test.
    pub(super) fn untested(environment: Arc<Environment>, dialect: Dialect) -> Self {
        // Every user builds the test's program. So if nothing was built, this is the first, and the start-up is its
        // own.
        let earlier_times = Some(environment.times()).filter(|times| !times.build.is_zero()).unwrap_or_default();
        Self { environment, dialect, paces: Paces::default(), earlier_times, programs: Mutex::default() }
    }

    /// The same device in another dialect, untested in that.
    pub(super) fn with_dialect(self, dialect: Dialect) -> Self {
        Self { earlier_times: self.earlier_times, ..Self::untested(self.environment, dialect) }
    }

    /// The time spent since it was opened. Its environment may be older, since the whole process shares that.
    pub fn times(&self) -> DeviceTimes {
        self.environment.times().since(self.earlier_times)
    }

    pub fn program(&self, customs: &[CustomFunction], text: &str) -> Result<Arc<DeviceProgram>, ClError> {
        let build = || self.environment.program(&codegen::source(self.dialect, customs, text)?);
        if text.contains("\"custom/") {
            // The same text may include another source next time.
            return build();
        }
        let mut programs = self.programs.lock();
        if let Some(known) = programs.get(text) {
            return known.clone();
        }
        if programs.len() >= MAX_PROGRAMS {
            programs.clear();
        }
        programs.entry(text.to_owned()).or_insert(build()).clone()
    }

    /// The program of one embedded file.
    pub fn embedded(&self, file: &str) -> Result<Arc<DeviceProgram>, ClError> {
        self.program(&[], &codegen::include_lines([file]))
    }

    /// Room for `len` values of `size` bytes. Kernels index it with an `int`.
    pub fn buffer(&self, len: usize, size: usize) -> Result<Buffer, Failure> {
        if len.saturating_mul(size) > self.environment.max_allocation() || len > 1 << 30 {
            return Err(Failure::TooLarge);
        }
        Ok(self.environment.buffer(len.max(1) * size)?)
    }

    pub fn upload<T: bytemuck::Pod + Sync>(&self, values: &[T]) -> Result<Buffer, Failure> {
        let buffer = self.buffer(values.len(), size_of::<T>())?;
        let bytes: &[u8] = bytemuck::cast_slice(values);
        self.environment.upload(&buffer, 0, bytes.len(), |staging| copy(staging, bytes))?;
        Ok(buffer)
    }

    pub fn download<T: bytemuck::Pod>(&self, buffer: &Buffer, len: usize) -> Result<Vec<T>, Failure> {
        Ok(bytemuck::cast_slice(&self.environment.download(buffer, 0, len * size_of::<T>())?.wait()?).to_vec())
    }
}

/// Whether the program of `text` seems to be in the cache on disk. This loads no driver.
pub fn was_built(dialect: Dialect, customs: &[CustomFunction], text: &str) -> bool {
    codegen::source(dialect, customs, text).is_ok_and(|source| super::runtime::has_binary_of(&source))
}

/// Copies a long slice on all cores, since one core is slower than the device's bus.
pub fn copy<T: Copy + Send + Sync>(to: &mut [T], from: &[T]) {
    let piece = (1 << 17) / size_of::<T>();
    if from.len() <= 2 * piece {
        to.copy_from_slice(from);
    } else {
        to.par_chunks_mut(piece).zip(from.par_chunks(piece)).for_each(|(to, from)| to.copy_from_slice(from));
    }
}
