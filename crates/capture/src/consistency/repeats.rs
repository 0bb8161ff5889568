//! Work that has more than one record.

use crate::{MemoryCopy, Tables, Timed};

/// In bytes a nanosecond. A copy both reads and writes, so no GPU's memory allows more.
const FASTEST_COPY: u64 = 5_000;
/// A cache can make a small copy this many times as fast as its twin.
const CACHE_GAIN: u64 = 4;

/// Returns how many were dropped. Counters name kernels by number, so then all stay.
pub fn drop_repeated_kernels(tables: &mut Tables) -> u64 {
    let before = tables.kernels.len();
    if tables.counters.is_empty() {
        tables.kernels.dedup_by(|a, b| {
            (a.correlation_id, a.launch_id, a.time_range())
                == (b.correlation_id, b.launch_id, b.time_range())
                && a.correlation_id != 0
                && a.duration_ns() > 0
        });
    }
    (before - tables.kernels.len()) as u64
}

/// A graph can run a large copy in parts, each of which states the whole size. Returns how many
/// parts were joined to the one before.
pub fn join_split_copies(copies: &mut Vec<MemoryCopy>) -> u64 {
    let before = copies.len();
    copies.dedup_by(|part, first| {
        let identity = |copy: &MemoryCopy| {
            (copy.correlation_id, copy.graph_node_id, copy.stream, copy.direction, copy.bytes)
        };
        let (a, b) = (first.duration_ns(), part.duration_ns());
        let is_part = identity(part) == identity(first)
            && part.correlation_id != 0
            && a.min(b) > 0
            && part.bytes.is_some_and(|bytes| bytes / a.min(b) > FASTEST_COPY)
            && a.max(b) / a.min(b) >= CACHE_GAIN;
        if is_part {
            let whole = first.time_range().hull(part.time_range());
            (first.start_ns, first.end_ns) = (whole.start_ns, whole.end_ns);
        }
        is_part
    });
    (before - copies.len()) as u64
}
