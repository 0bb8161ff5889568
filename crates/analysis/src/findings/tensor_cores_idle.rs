//! Matrix products and convolutions that run on the vector units.

use std::collections::BTreeMap;

use capture::Process;

use super::{Finding, REACHED_SHARE_OF_ROOF, Rule, Trace};
use crate::flops::{Peaks, Unit};
use crate::tally::KernelUse;
use crate::units::percent;
use crate::{Category, durations::share_pct, kernel_label};

/// Memory bounds these on any unit, or they need more precision than tensor cores have.
const NO_GAIN: [&str; 10] = [
    "gemv",
    "gemmSN",
    "gemmk1",
    "depthwise",
    "c1_k1",
    "grouped_direct",
    "dgemm",
    "zgemm",
    "f64",
    "<double",
];
/// What 16-bit tensor cores give at least, on a GPU whose peaks are not known.
const LEAST_SPEEDUP: f64 = 2.0;

const USE_TF32: &str = "Allow TF32 (torch.set_float32_matmul_precision(\"high\") and torch.backends.cudnn.allow_tf32 = True), which the saving is for. BF16 under torch.autocast saves more, with channels_last for convolutions.";
const USE_HALF: &str = "Compute in FP16 or BF16 under torch.autocast, with channels_last for convolutions and sizes that are multiples of 8.";
const CHANGE_SHAPE: &str = "It is in 16 bits already, but the library has no kernel for its shape that uses tensor cores. Use channels_last, pad channels to a multiple of 8, and try torch.backends.cudnn.benchmark = True.";

pub fn find(trace: &Trace) -> Vec<Finding> {
    let name = |kernel| trace.tally.kernel_name(kernel);
    let unit = |kernel| Unit::of_kernel(name(kernel));
    let mut groups = BTreeMap::<_, Vec<&KernelUse>>::new();
    for kernel in &trace.tally.kernels {
        if matches!(kernel.category, Category::Matmul | Category::Convolution)
            && !NO_GAIN.iter().any(|word| name(kernel).contains(word))
        {
            groups.entry((kernel.operator, kernel.category)).or_default().push(kernel);
        }
    }
    let on_vectors = groups.values().flatten().filter(|kernel| unit(kernel) == Some(Unit::Vector));
    let Some(worst) = on_vectors.max_by_key(|kernel| kernel.critical_ns) else { return Vec::new() };
    let device = trace.process.tables.launches[worst.launch.index()].device;
    let Some((speedup, next_step)) = remedy(trace.process, device) else { return Vec::new() };

    let element = trace.cost_of(worst.operator).and_then(|cost| cost.work.element);
    let by_name = || ["bfloat16", "__half"].iter().any(|word| name(worst).contains(word));
    let is_half = element.map_or_else(by_name, |element| element.bytes() == 2);
    let next_step = if is_half { CHANGE_SHAPE } else { next_step };

    let (mut slow_ns, mut saving_ns) = (0.0, 0.0);
    for (&(operator, category), kernels) in &groups {
        let time_on = |wanted| -> f64 {
            let own = kernels.iter().filter(|kernel| unit(kernel) == Some(wanted));
            own.map(|kernel| kernel.durations.total_ns as f64).sum()
        };
        // A convolution's transforms of layout and of domain go with the kernel that they serve.
        let served =
            time_on(Unit::Vector) / (time_on(Unit::Vector) + time_on(Unit::Matrix)).max(1.0);
        let by_memory = trace.cost_of(operator).and_then(|cost| {
            let least_ns = cost.bytes()? / cost.peaks.memory()?.peak / REACHED_SHARE_OF_ROOF;
            Some(cost.duration_ns as f64 / least_ns)
        });
        for kernel in kernels {
            let share = match unit(kernel) {
                Some(Unit::Vector) => 1.0,
                None if category == Category::Convolution => served,
                _ => 0.0,
            };
            slow_ns += share * kernel.durations.total_ns as f64;
            saving_ns +=
                share * super::saved_by(by_memory.map_or(speedup, |it| it.min(speedup)), kernel);
        }
    }
    let evidence = format!(
        "Matrix products and convolutions run without tensor cores for {}, {} of the kernels' time, most in {}.",
        trace.time(slow_ns as u64),
        percent(share_pct(slow_ns as u64, trace.tally.kernel_ns())),
        kernel_label(name(worst)),
    );
    let (rule, place) = (Rule("tensor-cores-idle"), trace.place(worst));
    vec![Finding::new(rule, saving_ns as u64, evidence, next_step, place)]
}

/// The speed-up of the least change that brings the tensor cores in; `None` if there are none.
fn remedy(process: &Process, device: u32) -> Option<(f64, &'static str)> {
    let peaks = Peaks::of(process, device);
    let Some(vector) = peaks.roof("FP32Flops") else {
        let architecture = &process.strings[process.device(device)?.architecture];
        let has_them = architecture.strip_prefix("sm_")?.parse::<u32>().ok()? >= 70;
        return has_them.then_some((LEAST_SPEEDUP, USE_HALF));
    };
    let mut remedies = [("MFMATF32Flops", USE_TF32), ("MFMAF16Flops", USE_HALF)].into_iter();
    remedies.find_map(|(key, next_step)| {
        let speedup = REACHED_SHARE_OF_ROOF * peaks.roof(key)?.peak / vector.peak;
        (speedup >= LEAST_SPEEDUP).then_some((speedup, next_step))
    })
}
