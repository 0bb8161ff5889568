//! The checks for an AMD machine.

use vendor::amd_smi::AmdSmi;
use vendor::hip::Compiler;
use vendor::rocprofiler::{Agent, Version};

use super::Check;
use super::Verdict::{Broken, Limited, Works};
use crate::amd::specs::Specs;
use crate::amd::{self, DRIVER_DEVICE, Machine};

pub(super) fn checks() -> Vec<Check> {
    if let Err(error) = amd::check_access() {
        let detail = format!(
            "{DRIVER_DEVICE} cannot be opened: {error}. Join the render and video groups or, in a \
             container, pass the GPU in (docker run --device /dev/kfd --device /dev/dri)."
        );
        return vec![Check::new("AMD driver", Broken, detail)];
    }
    let machine = match Machine::open(&[]) {
        Ok(machine) => machine,
        Err(error) => {
            let detail = format!("{error}. A program that brings its own still works.");
            return vec![Check::new("rocprofiler-sdk", Broken, detail)];
        }
    };
    let found = format!("{} at {}", machine.sdk.version, machine.sdk.path.display());
    let mut checks =
        vec![Check::new("rocprofiler-sdk", Works, found), tracing(machine.sdk.version)];
    if machine.agents.gpus.is_empty() {
        let detail = "The amdgpu driver lists no GPU. See whether rocminfo finds one.";
        checks.push(Check::new("GPU", Broken, detail));
    }
    let smi = AmdSmi::open(&machine.search);
    for (device, gpu) in (0..).zip(&machine.agents.gpus) {
        let specs = Specs::gather(&gpu.name, &|name| gpu.fact(name), &smi, &machine.search);
        checks.push(describe(device, gpu, &specs));
        checks.push(counters(&machine, device, gpu, &specs));
        checks.push(sampling(&machine, device));
    }
    checks.push(match Compiler::open(&machine.search) {
        Ok(_) => Check::new("hipRTC", Works, "compiles the roofline's benchmarks"),
        Err(error) => Check::new("hipRTC", Limited, format!("Roofs cannot be measured: {error}.")),
    });
    checks
}

fn tracing(version: Version) -> Check {
    let lacking = match version {
        _ if version < Version::ROCM_6_3 => "RCCL, allocations, rocDecode or rocJPEG",
        _ if version < Version::ROCM_6_4 => "allocations, rocDecode or rocJPEG",
        _ if version < Version::ROCM_7 => "rocJPEG",
        _ => {
            return Check::new("Tracing", Works, "kernels, copies, allocations, calls and markers");
        }
    };
    Check::new("Tracing", Limited, format!("This ROCm does not trace {lacking}. ROCm 7 does."))
}

fn describe(device: u32, gpu: &Agent, specs: &Specs) -> Check {
    let subject = format!("GPU {device}");
    let name =
        format!("{} ({}), {} compute units", gpu.product_name, gpu.name, gpu.fact("cu_count"));
    let stated = ["vbios", "compute_partition", "memory_partition"];
    let stated = specs.values.iter().filter(|value| stated.contains(&value.0));
    let detail = stated
        .fold(name, |text, (key, value)| format!("{text}, {} {value}", key.replace('_', " ")));
    match specs.failures.first() {
        None => Check::new(subject, Works, detail),
        Some(cause) => Check::new(subject, Limited, format!("{detail}. {cause}.")),
    }
}

fn counters(machine: &Machine, device: u32, gpu: &Agent, specs: &Specs) -> Check {
    let subject = format!("Counters on GPU {device}");
    let count = match machine.sdk.counters(gpu.id) {
        Ok(counters) => counters.len(),
        Err(error) => {
            let detail = format!("This ROCm has none for {}: {error}. Try a newer one.", gpu.name);
            return Check::new(subject, Limited, detail);
        }
    };
    let is_rdna = gpu.fact("gfx_target_version") >= 100_000 && gpu.fact("wave_front_size") == 32;
    let limit = if is_rdna && specs.get("power_level") == "auto" {
        "many stay at zero while the power level is auto. An administrator can run: \
         amd-smi set --perf-level STABLE_STD"
    } else if machine.sdk.version < Version::ROCM_6_4 {
        "latency and occupancy metrics need ROCm 6.4"
    } else {
        return Check::new(subject, Works, format!("{count} counters"));
    };
    Check::new(subject, Limited, format!("{count} counters, but {limit}"))
}

fn sampling(machine: &Machine, device: u32) -> Check {
    const NEEDS: &str = "It needs ROCm 6.4 and an MI200 or later";
    let subject = format!("PC sampling on GPU {device}");
    let (cause, fix) = match machine.sampling_offers(device) {
        Ok(offers) if !offers.is_empty() => {
            let offers: Vec<String> = offers.iter().map(ToString::to_string).collect();
            return Check::new(subject, Works, offers.join("; "));
        }
        Ok(_) => ("the GPU offers no method".to_owned(), NEEDS),
        Err(error) => {
            let cause = error.to_string();
            let is_driver = cause.contains("INCOMPATIBLE_KERNEL");
            (
                cause,
                if is_driver { "Update the amdgpu driver, which is too old for it" } else { NEEDS },
            )
        }
    };
    let detail = format!("PC sampling unavailable: {cause}. {fix}.");
    Check::new(subject, Limited, detail)
}
