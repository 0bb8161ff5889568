//! Memory that is allocated and freed over and over.

use super::{Finding, Place, Rule, Trace};
use crate::timeline::Cause;
use crate::units::duration;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let Some(gaps) = trace.gaps_of(Cause::Allocating) else { return Vec::new() };
    let evidence = format!(
        "The GPU sat idle {}, {} each on average, while the host allocated and freed memory. A long wait was in {}.",
        trace.how_many(gaps.count, "time"),
        duration(gaps.mean_ns()),
        &trace.process.strings[gaps.example.call.unwrap_or_default()],
    );
    let next_step = "Allocate buffers once and reuse them, or take them from a pool (cudaMallocAsync, hipMallocAsync). In PyTorch, drop calls of empty_cache().";
    let place = Place::of_gap(trace.process, &gaps.example);
    vec![Finding::new(Rule("allocation-churn"), gaps.total_ns, evidence, next_step, place)]
}
