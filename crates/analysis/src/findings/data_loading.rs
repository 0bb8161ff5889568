//! A data loader that does not have the next batch ready.

use super::{Finding, Place, Rule, Trace};
use crate::timeline::Cause;
use crate::units::duration;

/// In the name of the range that PyTorch opens for a loader with no workers.
const NO_WORKERS: &str = "SingleProcess";

pub fn find(trace: &Trace) -> Vec<Finding> {
    let Some(gaps) = trace.gaps_of(Cause::Loading) else { return Vec::new() };
    let loader = &trace.process.strings[gaps.example.scope.unwrap_or_default()];
    let evidence = format!(
        "The GPU sat idle {}, {} each on average, while the host waited for a batch in `{loader}`.",
        trace.how_many(gaps.count, "time"),
        duration(gaps.mean_ns()),
    );
    let next_step = if loader.contains(NO_WORKERS) {
        "The loader has no workers, so it prepares each batch only when asked. Give the DataLoader num_workers above 0, and pin_memory=True."
    } else {
        "Prepare batches ahead of the GPU and faster: raise the loader's num_workers, keep them alive with persistent_workers=True, or move decoding and augmentation to the GPU."
    };
    let place = Place { kernel: None, ..Place::of_gap(trace.process, &gaps.example) };
    vec![Finding::new(Rule("data-loading"), gaps.total_ns, evidence, next_step, place)]
}
