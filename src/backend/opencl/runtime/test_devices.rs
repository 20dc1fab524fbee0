//! Devices for tests: a real one, and one made to fail.

use std::io::Write;
use std::sync::Arc;

use parking_lot::Mutex;

use super::discovery::{DeviceDetails, POCL, discover};
use super::environment::Environment;
use super::error::ClResult;
use super::faults::Faults;
use crate::device::{DeviceInfo, DeviceKind, DeviceRequirements, choose};

impl Environment {
    /// An environment of its own, which fails as `faults` says.
    pub fn with_faults(info: &DeviceInfo, faults: Faults) -> ClResult<Arc<Self>> {
        let mut environment = Self::open(info)?;
        if faults.hide_fp64 {
            environment.info.fp64 = false;
            environment.details.fp64 = None;
        }
        environment.details.has_fma &= !faults.hide_fma;
        if faults.claim_gpu {
            (environment.info.kind, environment.details.has_watchdog) = (DeviceKind::Gpu, true);
        }
        if let Some(bytes) = faults.max_allocation {
            environment.info.max_allocation = info.max_allocation.min(bytes as u64);
        }
        environment.faults = Mutex::new(faults);
        Ok(Arc::new(environment))
    }

    /// Counts the calls that are to fail from now on.
    pub fn fail_next(&self, faults: Faults) {
        *self.faults.lock() = faults;
    }
}

/// The tests spend most of their time in PoCL's compiler, so its optimiser runs only in an exhaustive run.
pub(super) fn quick_to_build(info: &DeviceInfo, mut details: DeviceDetails) -> DeviceDetails {
    if info.platform == POCL && std::env::var_os("XLCALC_EXHAUSTIVE").is_none() {
        details.build_options += " -cl-opt-disable";
    }
    details
}

/// The best device of any kind. With none, a test says that it is skipped, or fails if
/// `XLCALC_REQUIRE_DEVICE` is set.
pub fn test_device() -> Option<Arc<Environment>> {
    let found = discover();
    let Some(info) = choose(&found.devices, &DeviceRequirements::new(), false) else {
        assert!(std::env::var_os("XLCALC_REQUIRE_DEVICE").is_none(), "no OpenCL device: {found:?}");
        let reason = found.absence.map(|absence| absence.to_string()).unwrap_or_default();
        // The test harness would capture `eprintln!`.
        std::io::stderr().write_all(format!("skipped: no OpenCL device ({reason})\n").as_bytes()).unwrap();
        return None;
    };
    Some(Environment::shared(info).unwrap())
}
