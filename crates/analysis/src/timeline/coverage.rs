//! The union of work's periods, without holding them.

use capture::TimeRange;

use super::{Timeline, Work};

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub busy_ns: u64,
    /// Between the first work and the last, while recording was on.
    pub idle_ns: u64,
    earliest_start_ns: Option<u64>,
}

impl Coverage {
    /// Work must come in descending order of its end.
    #[inline]
    pub fn add(&mut self, timeline: &Timeline, work: &Work) {
        let covered_from = self.earliest_start_ns.unwrap_or(work.end_ns);
        self.busy_ns += work.end_ns.min(covered_from).saturating_sub(work.start_ns);
        self.idle_ns +=
            timeline.recorded_ns(TimeRange { start_ns: work.end_ns, end_ns: covered_from });
        self.earliest_start_ns = Some(covered_from.min(work.start_ns));
    }
}
