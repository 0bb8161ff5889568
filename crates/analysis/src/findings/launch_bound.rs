//! A host that launches more slowly than the GPU works.

use super::{Finding, Place, Rule, Trace};
use crate::timeline::Cause;
use crate::units::duration;

/// A few short waits are the start of a run, not its pace.
const LEAST_GAPS: u64 = 16;
/// What stays between two kernels when both are queued, or in a graph.
const QUEUED_GAP_NS: u64 = 1_000;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let Some(gaps) = trace.gaps_of(Cause::Launching).filter(|gaps| gaps.count >= LEAST_GAPS) else {
        return Vec::new();
    };
    let evidence = format!(
        "The GPU finishes work faster than the host launches it: it waited for {}, {} each on average, and a kernel keeps it busy for {}.",
        trace.how_many(gaps.count, "launch"),
        duration(gaps.mean_ns()),
        duration(trace.tally.kernel_ns() as f64 / trace.tally.kernel_count().max(1) as f64),
    );
    let next_step = "Launch less often: replay the steps as a CUDA or HIP graph (torch.compile with mode=\"reduce-overhead\"), fuse small kernels, or use larger batches. Tracing adds to the cost of a launch, so the saving without it is smaller.";
    let saving_ns = gaps.total_ns.saturating_sub(gaps.count * QUEUED_GAP_NS);
    let place = Place::of_gap(trace.process, &gaps.example);
    vec![Finding::new(Rule("launch-bound"), saving_ns, evidence, next_step, place)]
}
