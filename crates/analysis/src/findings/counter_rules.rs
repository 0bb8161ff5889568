//! What limits a kernel, going by its counters.
//!
//! The busiest unit sets a kernel's pace. A fix takes load off one unit, and saves time in
//! proportion until another unit is the busiest.

use metrics::Unavailable;

use super::Rule;
use crate::kernel_metrics::Measures;
use crate::units::percent;

/// A kernel is called bound by a unit that is this busy.
const BOUND_PCT: f64 = 60.0;
/// With no unit this busy, much of the time is latency, which less load does not remove.
const PACING_PCT: f64 = 50.0;
/// A smaller part of a kernel's time is within the error of these estimates.
const LEAST_SAVING_PCT: f64 = 10.0;
/// The least that matrix units gain on vector units at the same precision.
const MATRIX_SPEEDUP: f64 = 8.0;
const LOW_OCCUPANCY_PCT: f64 = 35.0;

pub struct Counted<'a> {
    pub measures: &'a Measures,
    /// Going by its name or its operator.
    pub is_matrix_product: bool,
    pub blocks_per_unit: Option<f64>,
}

pub struct Diagnosis {
    pub rule: Rule,
    /// Of the kernel's own time.
    pub saving_pct: f64,
    pub evidence: String,
    pub next_step: &'static str,
}

/// Waste explains why a unit is busy, so a kernel is only called bound if it has none.
pub fn diagnose(kernel: &Counted) -> Vec<Diagnosis> {
    let apply = |rules: &[fn(&Counted) -> Option<Diagnosis>]| -> Vec<_> {
        let found = rules.iter().filter_map(|rule| rule(kernel));
        found.filter(|found| found.saving_pct >= LEAST_SAVING_PCT).collect()
    };
    let waste =
        [uncoalesced, bank_conflicts, register_spill, divergence, tensor_cores_idle, low_occupancy];
    match apply(&waste) {
        none if none.is_empty() => apply(&[memory_bound, compute_bound]),
        found => found,
    }
}

/// Whether the counters that every rule needs were collected.
pub fn can_judge(measures: &Measures) -> bool {
    Counted { measures, is_matrix_product: false, blocks_per_unit: None }.busiest().is_some()
}

/// What keeps a kernel from being judged, if that is a fact about the GPU and no counter.
pub fn missing_fact(measures: &Measures) -> Option<&Unavailable> {
    let cause = |key| measures.value(key)?.number.as_ref().err();
    let mut causes = ["instruction_pct", "memory_pct"].into_iter().filter_map(cause);
    causes.find(|cause| matches!(cause, Unavailable::Variable(_)))
}

impl Counted<'_> {
    fn get(&self, key: &str) -> Option<f64> {
        self.measures.get(key)
    }

    fn arithmetic(&self) -> Option<f64> {
        self.get("instruction_pct").or(self.get("compute_pct"))
    }

    fn memory(&self) -> Option<f64> {
        self.measures.most(&["memory_pct", "dram_pct"])
    }

    fn busiest(&self) -> Option<f64> {
        Some(self.arithmetic()?.max(self.memory()?))
    }

    /// The share of the time that goes when only `kept_pct` of `load` stays, while other units
    /// need `floor`.
    fn saved(&self, load: f64, kept_pct: f64, floor: f64) -> Option<f64> {
        let pace = self.busiest()?.max(load).max(PACING_PCT);
        Some(100.0 * (load - (load * kept_pct / 100.0).max(floor)) / pace)
    }
}

fn uncoalesced(kernel: &Counted) -> Option<Diagnosis> {
    let used = kernel.get("coalescing_pct").filter(|&used| used <= 55.0)?;
    let l1 = kernel.get("l1_pct").map(|l1| l1 - kernel.get("shared_pct").unwrap_or(0.0));
    let load = kernel.measures.most(&["l2_pct", "dram_pct"])?.max(l1.unwrap_or(0.0));
    Some(Diagnosis {
        rule: Rule("uncoalesced"),
        saving_pct: kernel.saved(load, used, kernel.arithmetic()?)?,
        evidence: format!(
            "Its global loads and stores are {} efficient, and the memory system is {} busy.",
            percent(used),
            percent(load)
        ),
        next_step: "Make neighbouring threads touch neighbouring addresses: swap the indices, keep \
                    a structure of arrays, or transpose through shared memory.",
    })
}

fn bank_conflicts(kernel: &Counted) -> Option<Diagnosis> {
    let (conflicts, load) = (kernel.get("bank_conflict_pct")?, kernel.get("shared_pct")?);
    let floor = kernel.measures.most(&["l2_pct", "dram_pct"])?.max(kernel.arithmetic()?);
    (conflicts >= 25.0).then_some(Diagnosis {
        rule: Rule("bank-conflicts"),
        saving_pct: kernel.saved(load, 100.0 - conflicts, floor)?,
        evidence: format!(
            "Shared memory is {} busy, and {} of that is repeats for threads that hit one bank.",
            percent(load),
            percent(conflicts)
        ),
        next_step: "Pad each row of the shared array by one element, or swizzle its index, so that \
                    the threads of a warp use different banks.",
    })
}

fn register_spill(kernel: &Counted) -> Option<Diagnosis> {
    let (spills, load) = (kernel.get("spill_pct")?, kernel.memory()?);
    (spills >= 25.0).then_some(Diagnosis {
        rule: Rule("register-spill"),
        saving_pct: kernel.saved(load, 100.0 - spills, kernel.arithmetic()?)?,
        evidence: format!(
            "{} of its memory instructions go to local (scratch) memory, and the memory system is \
             {} busy.",
            percent(spills),
            percent(load)
        ),
        next_step: "Allow more registers (__launch_bounds__, -maxrregcount; in Triton, more warps or \
                    smaller tiles), keep fewer values alive, and index local arrays by constants.",
    })
}

fn divergence(kernel: &Counted) -> Option<Diagnosis> {
    let (active, load) = (kernel.get("active_lanes_pct")?, kernel.arithmetic()?);
    (active <= 60.0).then_some(Diagnosis {
        rule: Rule("divergence"),
        saving_pct: kernel.saved(load, active, kernel.memory()?)?,
        evidence: format!(
            "An instruction runs for {} of a warp's threads on average, and the arithmetic units \
             are {} busy.",
            percent(active),
            percent(load)
        ),
        next_step: "Give the threads of a warp the same branch: sort or compact the work, branch by \
                    warp or block, and make blocks a multiple of the warp size.",
    })
}

fn tensor_cores_idle(kernel: &Counted) -> Option<Diagnosis> {
    let (matrix, load) = (kernel.get("matrix_pct")?, kernel.busiest()?);
    let floor = kernel.measures.most(&["l2_pct", "dram_pct"])?;
    (kernel.is_matrix_product && matrix < 1.0).then_some(Diagnosis {
        rule: Rule("tensor-cores-idle"),
        saving_pct: kernel.saved(load, 100.0 / MATRIX_SPEEDUP, floor)?,
        evidence: format!(
            "By its name or operator it multiplies matrices, but on the vector units, which are {} \
             busy. The matrix units are idle.",
            percent(kernel.arithmetic().unwrap_or(load))
        ),
        next_step: "Use BF16, FP16 or TF32 (torch.autocast, \
                    torch.set_float32_matmul_precision(\"high\")) with sizes that are multiples of \
                    8, and cuBLAS, hipBLASLt or tl.dot for the product.",
    })
}

fn low_occupancy(kernel: &Counted) -> Option<Diagnosis> {
    let (occupancy, busiest) = (kernel.get("occupancy_pct")?, kernel.busiest()?);
    let (limiter, next_step) = super::limiter::of(kernel)?;
    // More warps hide more latency, until a unit is bound or there is no room for them.
    let speedup = (BOUND_PCT / busiest).min(2.0 * LOW_OCCUPANCY_PCT / occupancy);
    (occupancy <= LOW_OCCUPANCY_PCT).then_some(Diagnosis {
        rule: Rule("low-occupancy"),
        saving_pct: 100.0 - 100.0 / speedup,
        evidence: format!(
            "Occupancy is {}, limited by {limiter}. That is too few warps to hide latency: no unit \
             is more than {} busy.",
            percent(occupancy),
            percent(busiest)
        ),
        next_step,
    })
}

fn memory_bound(kernel: &Counted) -> Option<Diagnosis> {
    let (load, arithmetic) = (kernel.memory()?, kernel.arithmetic()?);
    let levels = [
        ("l1_pct", "The L1 cache"),
        ("shared_pct", "Shared memory"),
        ("l2_pct", "The L2 cache"),
        ("dram_pct", "Device memory"),
    ];
    let levels = levels.into_iter().filter_map(|(key, name)| Some((kernel.get(key)?, name)));
    // NVIDIA's L1 includes shared memory, so of levels that are about as busy the later is meant.
    let level = levels.rev().find(|level| level.0 >= 0.95 * load);
    let (level_pct, level) = level.unwrap_or((load, "The memory system"));
    (load >= BOUND_PCT).then_some(Diagnosis {
        rule: Rule("memory-bound"),
        saving_pct: kernel.saved(load, 50.0, arithmetic)?,
        evidence: format!(
            "{level} runs at {} of its peak, and arithmetic at {}. The saving assumes half the \
             traffic.",
            percent(level_pct),
            percent(arithmetic)
        ),
        next_step: "Move fewer bytes: fuse it with its neighbours (torch.compile), store narrower \
                    types, or reuse data from registers and shared memory.",
    })
}

fn compute_bound(kernel: &Counted) -> Option<Diagnosis> {
    let (load, memory) = (kernel.arithmetic()?, kernel.memory()?);
    let is_matrix = kernel.get("matrix_pct").is_some_and(|matrix| matrix >= BOUND_PCT);
    (load >= BOUND_PCT).then_some(Diagnosis {
        rule: Rule("compute-bound"),
        saving_pct: kernel.saved(load, 50.0, memory)?,
        evidence: format!(
            "The {} units run at {} of their peak, and memory at {}. The saving assumes half the \
             arithmetic.",
            if is_matrix { "matrix" } else { "arithmetic" },
            percent(load),
            percent(memory)
        ),
        next_step: if is_matrix {
            "It is well tuned. Only less work makes it faster: a narrower type, or sparsity."
        } else {
            "Do less arithmetic: use a narrower type or fast intrinsics, and move repeated work \
             out of loops."
        },
    })
}
