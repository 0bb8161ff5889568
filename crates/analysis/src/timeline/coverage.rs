//! The union of work's periods, without holding them.

use capture::{TimeRange, Timed};

use crate::intervals::Periods;

#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    pub busy_ns: u64,
    /// Between the first work and the last, while recording was on.
    pub idle_ns: u64,
    /// From the start of the first work to the end of the last.
    pub hull: Option<TimeRange>,
}

impl Coverage {
    /// Work must come in the order of its start. Returns the part that no earlier work covers.
    #[inline]
    pub fn add(&mut self, work: TimeRange, recorded: &Periods) -> TimeRange {
        let until_ns = self.hull.map_or(work.start_ns, |hull| hull.end_ns);
        let own =
            TimeRange { start_ns: work.start_ns.max(until_ns), end_ns: work.end_ns.max(until_ns) };
        self.busy_ns += own.duration_ns();
        if until_ns < work.start_ns {
            self.idle_ns +=
                recorded.overlap_ns(TimeRange { start_ns: until_ns, end_ns: work.start_ns });
        }
        self.hull = Some(TimeRange { end_ns: own.end_ns, ..self.hull.unwrap_or(work) });
        own
    }

    pub fn span_ns(&self) -> u64 {
        self.busy_ns + self.idle_ns
    }
}
