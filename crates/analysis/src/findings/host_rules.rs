//! Habits of the host that keep the GPU waiting.

use capture::Timed;

use super::{Finding, Rule, Trace};
use crate::timeline::Gaps;
use crate::units::{counted, duration};

/// A few short waits are the start of a run, not its pace.
const LEAST_LAUNCH_GAPS: u64 = 16;
/// What stays between two kernels when both are queued, or in a graph.
const QUEUED_GAP_NS: u64 = 1_000;

pub fn launch_bound(trace: &Trace) -> Option<Finding> {
    let gaps = &trace.idleness.launching;
    let saving_ns = gaps.total_ns.saturating_sub(gaps.count * QUEUED_GAP_NS);
    let longest =
        gaps.longest.filter(|_| gaps.count >= LEAST_LAUNCH_GAPS && trace.matters(saving_ns))?;
    let work_ns: f64 = trace.timeline.all_work().map(|work| work.duration_ns() as f64).sum();
    let evidence = format!(
        "The GPU finishes work faster than the host launches it: it waited for {}, {} each on average, and a launch keeps it busy for {}.",
        counted(gaps.count, "launch"),
        mean(gaps),
        duration(work_ns / trace.timeline.work_count() as f64),
    );
    let next_step = "Launch less often: replay the steps as a CUDA or HIP graph (torch.compile with mode=\"reduce-overhead\"), fuse small kernels, or use larger batches. Tracing adds to the cost of a launch, so the saving without it is smaller.";
    Some(Finding::new(
        Rule::LaunchBound,
        saving_ns,
        evidence,
        next_step,
        trace.places.of_gap(&longest),
    ))
}

pub fn allocation_churn(trace: &Trace) -> Option<Finding> {
    let (gaps, process) = (&trace.idleness.allocating, trace.timeline.process);
    let longest = gaps.longest.filter(|_| trace.matters(gaps.total_ns))?;
    let evidence = format!(
        "The GPU sat idle {}, {} each on average, while the host allocated and freed memory. The longest wait was in {}.",
        counted(gaps.count, "time"),
        mean(gaps),
        &process.strings[longest.call?.name],
    );
    let next_step = "Allocate buffers once and reuse them, or take them from a pool (cudaMallocAsync, hipMallocAsync). In PyTorch, drop calls of empty_cache().";
    Some(Finding::new(
        Rule::AllocationChurn,
        gaps.total_ns,
        evidence,
        next_step,
        trace.places.of_gap(&longest),
    ))
}

pub fn sync_stalls(trace: &Trace) -> Vec<Finding> {
    let process = trace.timeline.process;
    let finding = |(&call, gaps): (_, &Gaps)| {
        let longest = gaps.longest.filter(|_| trace.matters(gaps.total_ns))?;
        let call = &process.strings[call];
        let evidence = format!(
            "{call} let the GPU run dry {}. It then sat idle for {} on average, until the host had launched more.",
            counted(gaps.count, "time"),
            mean(gaps),
        );
        let next_step = "Wait less often, or queue the next work before waiting. Keep results on the GPU: in PyTorch, .item(), .cpu() and printing a tensor all wait.";
        Some(
            Finding::new(
                Rule::SyncStall,
                gaps.total_ns,
                evidence,
                next_step,
                trace.places.of_gap(&longest),
            )
            .about(call),
        )
    };
    trace.idleness.synchronizing.iter().filter_map(finding).collect()
}

fn mean(gaps: &Gaps) -> String {
    duration(gaps.total_ns as f64 / gaps.count as f64)
}
