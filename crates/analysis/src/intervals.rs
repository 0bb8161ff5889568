//! Arithmetic on periods of time.

use capture::TimeRange;

/// The union of `periods`, in order and with none touching another.
pub fn merged(mut periods: Vec<TimeRange>) -> Vec<TimeRange> {
    periods.retain(|period| period.start_ns <= period.end_ns);
    periods.sort_unstable_by_key(|period| period.start_ns);
    periods.dedup_by(|next, kept| {
        let touches = next.start_ns <= kept.end_ns;
        if touches {
            *kept = kept.hull(*next);
        }
        touches
    });
    periods
}

#[inline]
pub fn overlap_ns(a: TimeRange, b: TimeRange) -> u64 {
    a.end_ns.min(b.end_ns).saturating_sub(a.start_ns.max(b.start_ns))
}
