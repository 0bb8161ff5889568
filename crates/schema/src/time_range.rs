//! Periods of time, and the rows that have one.

/// Both ends belong to the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeRange {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl TimeRange {
    pub const ALL: Self = Self { start_ns: 0, end_ns: u64::MAX };

    pub fn overlaps(self, other: Self) -> bool {
        self.start_ns <= other.end_ns && other.start_ns <= self.end_ns
    }

    pub fn contains(self, other: Self) -> bool {
        self.start_ns <= other.start_ns && other.end_ns <= self.end_ns
    }

    /// The smallest range that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self { start_ns: self.start_ns.min(other.start_ns), end_ns: self.end_ns.max(other.end_ns) }
    }
}

pub trait Timed {
    fn time_range(&self) -> TimeRange;

    /// 0 if the end lies before the start.
    fn duration_ns(&self) -> u64 {
        let range = self.time_range();
        range.end_ns.saturating_sub(range.start_ns)
    }
}

impl Timed for TimeRange {
    #[inline]
    fn time_range(&self) -> TimeRange {
        *self
    }
}
