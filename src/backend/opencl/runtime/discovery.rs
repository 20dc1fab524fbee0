//! Finds the devices of every platform, and reads what each can do.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use opencl3::device::{self, Device};
use opencl3::error_codes::{
    CL_COMPILER_NOT_AVAILABLE, CL_DEVICE_NOT_AVAILABLE, CL_INVALID_DEVICE, CL_PLATFORM_NOT_FOUND_KHR,
    DLOPEN_RUNTIME_LOAD_FAILED,
};
use opencl3::platform::{Platform, get_platforms};

use super::error::{ClResult, During};
use crate::device::{DeviceInfo, DeviceKind};

const QUERY: &str = "clGetDeviceInfo";
pub(super) const POCL: &str = "Portable Computing Language";

/// The devices of this machine.
#[derive(Debug, Default)]
pub struct Discovery {
    pub devices: Vec<DeviceInfo>,
    /// Why `devices` is empty, if it is.
    pub absence: Option<Absence>,
    /// Each platform or device that was left out, with the reason.
    pub skipped: Vec<String>,
    /// One for each of `devices`.
    pub(super) details: Vec<DeviceDetails>,
    pub(super) elapsed: Duration,
}

/// Why a machine has no device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Absence {
    #[error("the OpenCL loader is not installed")]
    Loader,
    #[error("no OpenCL driver is installed")]
    Driver,
    #[error("no OpenCL driver offers a working device")]
    Device,
    #[error("this process is a fork of one that had loaded OpenCL, which drivers do not survive; spawn it instead")]
    Forked,
}

/// The extension that gives a device `double`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fp64Extension {
    Khr,
    Amd,
}

/// The capabilities that only the runtime needs.
#[derive(Clone, Debug)]
pub(super) struct DeviceDetails {
    pub device: Device,
    pub fp64: Option<Fp64Extension>,
    /// Whether `fma` of floats is an instruction. Elsewhere it is a slow routine, or not fused at all.
    pub has_fma: bool,
    /// Whether a long launch may get the device reset. Only NVIDIA's driver tells, so any other GPU is taken to have
    /// a watchdog.
    pub has_watchdog: bool,
    pub build_options: String,
    /// The most items in a one-dimensional work-group.
    pub max_group: usize,
    pub local_memory: u64,
    /// Asked for a binary, PoCL first compiles every kernel, used or not. That takes ten times as long as a later
    /// build from its own cache.
    pub costly_binaries: bool,
}

/// Lists the devices. The first call loads the drivers, which can take half a second.
pub fn discover() -> &'static Discovery {
    static FOUND: OnceLock<Discovery> = OnceLock::new();
    static IN_A_FORK: OnceLock<Discovery> = OnceLock::new();
    static LOADED_BY: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    if LOADED_BY.compare_exchange(0, process, SeqCst, SeqCst).is_err_and(|first| first != process) {
        return IN_A_FORK.get_or_init(|| Discovery { absence: Some(Absence::Forked), ..Discovery::default() });
    }
    FOUND.get_or_init(|| {
        let start = Instant::now();
        let mut found = Discovery::default();
        let absence = match get_platforms() {
            Ok(platforms) if platforms.is_empty() => Absence::Driver,
            Ok(platforms) => {
                platforms.iter().for_each(|platform| found.add(platform));
                Absence::Device
            }
            Err(error) if error.0 == DLOPEN_RUNTIME_LOAD_FAILED => Absence::Loader,
            Err(error) if error.0 == CL_PLATFORM_NOT_FOUND_KHR => Absence::Driver,
            Err(error) => {
                found.skipped.push(format!("every platform: clGetPlatformIDs: {error}"));
                Absence::Device
            }
        };
        found.absence = found.devices.is_empty().then_some(absence);
        found.elapsed = start.elapsed();
        found
    })
}

impl Discovery {
    fn add(&mut self, platform: &Platform) {
        let name = platform.name().unwrap_or_else(|_| "an unnamed platform".to_owned());
        let ids = platform.get_devices(device::CL_DEVICE_TYPE_ALL).during("clGetDeviceIDs").unwrap_or_else(|error| {
            self.skipped.push(format!("{name}: {error}"));
            Vec::new()
        });
        for id in ids {
            match describe(Device::new(id), self.devices.len()) {
                Ok((info, details)) => {
                    self.devices.push(info);
                    self.details.push(details);
                }
                Err(error) => self.skipped.push(format!("a device of {name}: {error}")),
            }
        }
    }
}

/// Reads a device's capabilities. Fails for one that cannot run our programs at all.
pub(super) fn describe(device: Device, index: usize) -> ClResult<(DeviceInfo, DeviceDetails)> {
    let text = |answer: opencl3::Result<String>| answer.map(|text| text.trim().to_owned()).during(QUERY);
    if !device.available().during(QUERY)? {
        return Err(CL_DEVICE_NOT_AVAILABLE).during(QUERY);
    }
    if !device.compiler_available().during(QUERY)? {
        return Err(CL_COMPILER_NOT_AVAILABLE).during(QUERY);
    }
    // Transfers copy numbers as bytes.
    if device.endian_little().during(QUERY)? != cfg!(target_endian = "little") {
        return Err(CL_INVALID_DEVICE).during("CL_DEVICE_ENDIAN_LITTLE");
    }
    let kinds = [
        (device::CL_DEVICE_TYPE_GPU, DeviceKind::Gpu),
        (device::CL_DEVICE_TYPE_CPU, DeviceKind::Cpu),
        (device::CL_DEVICE_TYPE_ACCELERATOR, DeviceKind::Accelerator),
    ];
    let bits = device.dev_type().during(QUERY)?;
    let (extensions, floats) = (text(device.extensions())?, device.single_fp_config().during(QUERY)?);
    if let Some(reason) = missing_feature(&text(device.profile())?, &extensions, floats) {
        return Err(CL_INVALID_DEVICE).during(reason);
    }
    let fp64 = fp64_extension(&extensions);
    let info = DeviceInfo {
        index,
        name: text(device.name())?,
        platform: Platform::new(device.platform().during(QUERY)?).name().during("clGetPlatformInfo")?,
        vendor: text(device.vendor())?,
        version: text(device.version())?,
        driver_version: text(device.driver_version())?,
        kind: kinds.iter().find(|(bit, _)| bits & bit != 0).map_or(DeviceKind::Other, |&(_, kind)| kind),
        fp64: fp64.is_some(),
        memory: device.global_mem_size().during(QUERY)?,
        max_allocation: device.max_mem_alloc_size().during(QUERY)?,
        compute_units: device.max_compute_units().during(QUERY)?,
        // Deprecated since OpenCL 2.0, so a driver may refuse it.
        integrated: device.host_unified_memory().unwrap_or(false),
    };
    let exact_division = floats & device::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    let first_dimension = device.max_work_item_sizes().during(QUERY)?.first().copied().unwrap_or(1);
    let details = DeviceDetails {
        device,
        fp64,
        has_fma: floats & device::CL_FP_FMA != 0,
        has_watchdog: info.kind != DeviceKind::Cpu && !matches!(device.compute_kernel_exec_timeout_nv(), Ok(0)),
        build_options: build_options(&device.opencl_c_version().unwrap_or_default(), exact_division),
        max_group: device.max_work_group_size().during(QUERY)?.min(first_dimension),
        local_memory: device.local_mem_size().during(QUERY)?,
        costly_binaries: info.platform == POCL,
    };
    #[cfg(test)]
    let details = super::test_devices::quick_to_build(&info, details);
    Ok((info, details))
}

/// Why a device cannot run the kernels, if it lacks something that the embedded profile makes optional.
fn missing_feature(profile: &str, extensions: &str, floats: u64) -> Option<&'static str> {
    let needed = device::CL_FP_INF_NAN | device::CL_FP_ROUND_TO_NEAREST;
    let has_int64 = extensions.split_whitespace().any(|word| word == "cles_khr_int64");
    match profile {
        "EMBEDDED_PROFILE" if !has_int64 => Some("it has no 64-bit integers"),
        "EMBEDDED_PROFILE" if floats & needed != needed => Some("it lacks infinities or rounding to nearest"),
        _ => None,
    }
}

fn fp64_extension(extensions: &str) -> Option<Fp64Extension> {
    [("cl_khr_fp64", Fp64Extension::Khr), ("cl_amd_fp64", Fp64Extension::Amd)]
        .into_iter()
        .find_map(|(name, extension)| extensions.split_whitespace().any(|word| word == name).then_some(extension))
}

/// `language` reads `OpenCL C <major>.<minor> <anything>`. Asking for more than a device offers fails the build.
fn build_options(language: &str, exact_division: bool) -> String {
    let version = language.split_whitespace().nth(2).and_then(|number| number.parse::<f32>().ok());
    let standard = if version.is_some_and(|version| version >= 1.2) { "-cl-std=CL1.2 " } else { "" };
    let division = if exact_division { " -cl-fp32-correctly-rounded-divide-sqrt" } else { "" };
    format!("{standard}-w{division}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_extensions_as_whole_words() {
        assert_eq!(fp64_extension("cl_amd_fp64  cl_khr_fp64"), Some(Fp64Extension::Khr));
        assert_eq!(fp64_extension("cl_khr_fp16 cl_amd_fp64 "), Some(Fp64Extension::Amd));
        assert_eq!(fp64_extension("cl_APPLE_fp64_basic_ops cl_khr_fp64_more"), None);
    }

    #[test]
    fn leaves_out_an_embedded_device_that_cannot_run_the_kernels() {
        let floats = device::CL_FP_INF_NAN | device::CL_FP_ROUND_TO_NEAREST;
        assert_eq!(missing_feature("FULL_PROFILE", "", floats), None);
        assert_eq!(missing_feature("EMBEDDED_PROFILE", "cl_khr_icd cles_khr_int64", floats), None);
        assert!(missing_feature("EMBEDDED_PROFILE", "cl_khr_icd", floats).is_some());
        assert!(missing_feature("EMBEDDED_PROFILE", "cles_khr_int64", device::CL_FP_ROUND_TO_NEAREST).is_some());
    }

    #[test]
    fn asks_only_for_what_the_device_offers() {
        assert_eq!(build_options("OpenCL C 1.2 ", true), "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt");
        assert_eq!(build_options("OpenCL C 2.0 beta", false), "-cl-std=CL1.2 -w");
        assert_eq!(build_options("OpenCL C 1.1", false), "-w");
        assert_eq!(build_options("", false), "-w");
    }
}
