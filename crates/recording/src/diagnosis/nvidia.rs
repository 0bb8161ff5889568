//! The checks for an NVIDIA machine.

use std::fs;

use vendor::cuda::{self, Driver, Version};
use vendor::cupti::{self, Cupti};

use super::Check;
use super::Verdict::{Broken, Limited, Works};

/// The driver's own view of who may read counters.
const DRIVER_PARAMETERS: &str = "/proc/driver/nvidia/params";
const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;

pub(super) fn checks() -> Vec<Check> {
    let opened = Driver::open().and_then(|driver| Ok((driver.version()?, driver)));
    let (version, driver) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            let detail = format!(
                "There is no GPU to record on: {error}. Install the driver or, in a container, \
                 pass the GPU in (docker run --gpus all). Captures and traces open without one."
            );
            return vec![Check::new("NVIDIA driver", Broken, detail)];
        }
    };
    let mut checks = vec![Check::new("NVIDIA driver", Works, format!("supports CUDA {version}"))];
    checks.extend(devices(&driver).unwrap_or_else(|error| vec![no_device(&error)]));
    checks.extend(cupti(version));
    checks.push(counter_permission());
    checks
}

fn devices(driver: &Driver) -> vendor::Result<Vec<Check>> {
    driver.initialise()?;
    let describe = |device| {
        let detail = format!("{} ({})", driver.device_name(device)?, driver.architecture(device)?);
        Ok(Check::new(format!("GPU {device}"), Works, detail))
    };
    (0..driver.device_count()?).map(describe).collect()
}

fn no_device(error: &vendor::Error) -> Check {
    let fix = match error.code() {
        Some(cuda::status::NO_DEVICE) => {
            "Check CUDA_VISIBLE_DEVICES, and that the job was given a GPU"
        }
        _ => "See whether nvidia-smi works, and that you may open /dev/nvidia*",
    };
    Check::new("GPU", Broken, format!("The driver finds no GPU: {error}. {fix}."))
}

fn cupti(driver: Version) -> Vec<Check> {
    let cupti = match Cupti::find(driver, &cupti::python_folders()) {
        Ok(cupti) => cupti,
        Err(error) => {
            let detail =
                format!("{error}. A program that brings its own, as PyTorch does, still works.");
            return vec![Check::new("CUPTI", Broken, detail)];
        }
    };
    let found = Check::new("CUPTI", Works, cupti.describe(driver));
    let tracing = match cupti.try_tracing() {
        Err(error) => Check::new("Tracing", Broken, cupti.explain(&error, driver)),
        Ok(()) if cupti.can_select_calls() => {
            Check::new("Tracing", Works, "kernels, copies, calls and markers")
        }
        Ok(()) => Check::new(
            "Tracing",
            Limited,
            "This CUPTI traces every call or none, which costs more. Use 12.5 or later.",
        ),
    };
    vec![found, tracing]
}

/// Whether counters are kept for administrators, if the driver says, and whether this is one.
fn counter_rights() -> (Option<u64>, bool) {
    let field = |path: &str, name: &str| {
        let text = fs::read_to_string(path).ok()?;
        u64::from_str_radix(text.lines().find_map(|line| line.strip_prefix(name))?.trim(), 16).ok()
    };
    let capabilities = field("/proc/self/status", "CapEff:").unwrap_or_default();
    let is_admin = capabilities & (1 << CAP_SYS_ADMIN | 1 << CAP_PERFMON) != 0;
    (field(DRIVER_PARAMETERS, "RmProfilingAdminOnly:"), is_admin)
}

pub fn counters_are_refused() -> bool {
    matches!(counter_rights(), (Some(1..), false))
}

fn counter_permission() -> Check {
    let (subject, (admin_only, is_admin)) = ("Counter permission", counter_rights());
    match admin_only {
        Some(0) => Check::new(subject, Works, "open to all users"),
        Some(_) if is_admin => Check::new(subject, Works, "you are an administrator"),
        Some(_) => Check::new(
            subject,
            Limited,
            format!("Tracing works, but not counters. {}", cupti::PERMISSION_FIX),
        ),
        None => Check::new(
            subject,
            Limited,
            format!("Unknown, since {DRIVER_PARAMETERS} does not say."),
        ),
    }
}
