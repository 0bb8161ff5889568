//! Cutting a capture down to a period.

use capture::{Capture, TimeRange, Timed};
use rustc_hash::FxHashSet;

/// Keeps, whole, the records that overlap `window`, and the counters and samples of those kernels.
pub fn crop(capture: &mut Capture, window: TimeRange) {
    crop_by(capture, window, TimeRange::overlaps);
}

/// The same, without the records that cross an end of `window`.
pub fn crop_strictly(capture: &mut Capture, window: TimeRange) {
    crop_by(capture, window, TimeRange::contains);
}

type Test = fn(TimeRange, TimeRange) -> bool;

fn crop_by(capture: &mut Capture, window: TimeRange, test: Test) {
    fn keep<T: Timed>(rows: &mut Vec<T>, window: TimeRange, test: Test) {
        rows.retain(|row| test(window, row.time_range()));
    }
    if window == TimeRange::ALL {
        return;
    }
    for tables in capture.processes.iter_mut().map(|process| &mut process.tables) {
        keep(&mut tables.kernels, window, test);
        keep(&mut tables.copies, window, test);
        keep(&mut tables.memsets, window, test);
        keep(&mut tables.allocations, window, test);
        keep(&mut tables.api_calls, window, test);
        keep(&mut tables.markers, window, test);
        keep(&mut tables.waits, window, test);
        keep(&mut tables.operator_calls, window, test);
        keep(&mut tables.counter_samples, window, test);
        let kept: FxHashSet<_> = tables.kernels.iter().map(|kernel| kernel.dispatch_id).collect();
        tables.counters.retain(|counter| kept.contains(&counter.dispatch_id));
        tables.collectives.retain(|collective| kept.contains(&collective.dispatch_id));
        tables.pc_samples.retain(|sample| match sample.timestamp_ns {
            Some(time) => (window.start_ns..=window.end_ns).contains(&time),
            None => sample.dispatch_id.is_none_or(|dispatch| kept.contains(&dispatch)),
        });
    }
}
