//! Cutting a capture down to a period.

use capture::{Capture, TimeRange, Timed};
use rustc_hash::FxHashSet;

/// Keeps, whole, the records that overlap `window`, and the counters and samples of those kernels.
pub fn crop(capture: &mut Capture, window: TimeRange) {
    fn keep<T: Timed>(rows: &mut Vec<T>, window: TimeRange) {
        rows.retain(|row| row.time_range().overlaps(window));
    }
    if window == TimeRange::ALL {
        return;
    }
    for tables in capture.processes.iter_mut().map(|process| &mut process.tables) {
        keep(&mut tables.kernels, window);
        keep(&mut tables.copies, window);
        keep(&mut tables.memsets, window);
        keep(&mut tables.allocations, window);
        keep(&mut tables.api_calls, window);
        keep(&mut tables.markers, window);
        keep(&mut tables.waits, window);
        keep(&mut tables.operator_calls, window);
        keep(&mut tables.counter_samples, window);
        let kept: FxHashSet<_> = tables.kernels.iter().map(|kernel| kernel.dispatch_id).collect();
        tables.counters.retain(|counter| kept.contains(&counter.dispatch_id));
        tables.collectives.retain(|collective| kept.contains(&collective.dispatch_id));
        tables.pc_samples.retain(|sample| match sample.timestamp_ns {
            Some(time) => (window.start_ns..=window.end_ns).contains(&time),
            None => sample.dispatch_id.is_none_or(|dispatch| kept.contains(&dispatch)),
        });
    }
}
