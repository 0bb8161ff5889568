//! Copies that the driver has to stage through a buffer of its own.

use capture::{Direction, Memory, MemoryCopy, Process, Timed};
use rustc_hash::FxHashSet;

use super::{Finding, Place, Rule, Trace};
use crate::units::{bandwidth, bytes, counted};

/// A smaller copy takes as long from pinned memory.
const LEAST_BYTES: u64 = 64 << 10;
/// What 16 lanes of PCIe 4.0 deliver, for captures with no pinned copy to go by.
const ASSUMED_BYTES_PER_NS: f64 = 25.0;

fn is_large_copy_of(memory: Memory, copy: &MemoryCopy) -> bool {
    matches!(copy.direction, Direction::HostToDevice | Direction::DeviceToHost)
        && [copy.source_memory, copy.destination_memory].contains(&memory)
        && copy.bytes.is_some_and(|bytes| bytes >= LEAST_BYTES)
}

pub fn correlation_ids(process: &Process) -> FxHashSet<u64> {
    let copies =
        process.tables.copies.iter().filter(|copy| is_large_copy_of(Memory::Pageable, copy));
    copies.map(|copy| copy.correlation_id).filter(|&id| id != 0).collect()
}

pub fn pageable_copy(trace: &Trace) -> Option<Finding> {
    let (process, staging) = (trace.timeline.process, &trace.idleness.staging);
    let size = |copy: &MemoryCopy| copy.bytes.unwrap_or(0) as f64;
    let timed = |memory| {
        let copies = process.tables.copies.iter().zip(&trace.path.copies_ns);
        copies.filter(move |(copy, _)| is_large_copy_of(memory, copy) && copy.duration_ns() > 0)
    };
    let pinned_rates =
        timed(Memory::Pinned).map(|(copy, _)| size(copy) / copy.duration_ns() as f64);
    let pinned_rate = pinned_rates.fold(ASSUMED_BYTES_PER_NS, f64::max);
    let (mut count, mut total_bytes, mut total_ns, mut saving_ns) = (0, 0.0, 0.0, staging.total_ns);
    for (copy, &critical_ns) in timed(Memory::Pageable) {
        (count, total_bytes, total_ns) =
            (count + 1, total_bytes + size(copy), total_ns + copy.duration_ns() as f64);
        saving_ns += critical_ns.saturating_sub((size(copy) / pinned_rate) as u64);
    }
    if count == 0 || !trace.matters(saving_ns) {
        return None;
    }
    let basis = if pinned_rate > ASSUMED_BYTES_PER_NS {
        "which this run's pinned copies reach"
    } else {
        "the rate of PCIe 4.0"
    };
    let evidence = format!(
        "{} moved {} to or from pageable host memory at {}, blocking the host. The saving assumes {}, {basis}.",
        counted(count, "copy"),
        bytes(total_bytes),
        bandwidth(total_bytes / total_ns * 1e9),
        bandwidth(pinned_rate * 1e9),
    );
    let next_step = "Use pinned host memory (cudaMallocHost, hipHostMalloc; in PyTorch, pin_memory=True with non_blocking=True), and copy on a second stream while kernels run.";
    let place = staging.longest.map(|gap| Place { kernel: None, ..trace.places.of_gap(&gap) });
    Some(Finding::new(
        Rule::PageableCopy,
        saving_ns,
        evidence,
        next_step,
        place.unwrap_or_default(),
    ))
}
