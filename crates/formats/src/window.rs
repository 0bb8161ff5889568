//! Cutting a capture down to a period.

use capture::{Capture, TimeRange};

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
    if window == TimeRange::ALL {
        return;
    }
    for process in &mut capture.processes {
        process.tables.crop(|period| test(window, period));
    }
}
