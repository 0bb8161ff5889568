//! Arithmetic on periods of time.

use capture::{Process, TimeRange, Timed};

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

/// A set of moments: periods in order and apart, each without its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Periods(Vec<TimeRange>);

impl FromIterator<TimeRange> for Periods {
    fn from_iter<I: IntoIterator<Item = TimeRange>>(periods: I) -> Self {
        Self(merged(periods.into_iter().collect()))
    }
}

impl Periods {
    pub fn all() -> Self {
        Self(vec![TimeRange::ALL])
    }

    /// When collection was on.
    pub fn recorded(process: &Process) -> Self {
        let windows = &process.tables.windows;
        if windows.is_empty() {
            Self::all()
        } else {
            windows.iter().map(Timed::time_range).collect()
        }
    }

    pub fn is_all(&self) -> bool {
        self.0 == [TimeRange::ALL]
    }

    pub fn hull(&self) -> Option<TimeRange> {
        Some(self.0.first()?.hull(*self.0.last()?))
    }

    pub fn iter(&self) -> impl Iterator<Item = TimeRange> {
        self.0.iter().copied()
    }

    #[inline]
    pub fn contains(&self, time_ns: u64) -> bool {
        self.from(time_ns).first().is_some_and(|period| period.start_ns <= time_ns)
    }

    /// Whether no pause between two periods lies in `period`. Work may outlast the last of them.
    pub fn covers(&self, period: TimeRange) -> bool {
        let next = self.0.partition_point(|one| one.start_ns <= period.start_ns).max(1);
        self.0.get(next).is_none_or(|next| next.start_ns >= period.end_ns)
    }

    #[inline]
    pub fn overlap_ns(&self, period: TimeRange) -> u64 {
        self.within(period).map(|part| part.duration_ns()).sum()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self(other.iter().flat_map(|period| self.within(period)).collect())
    }

    #[inline]
    fn within(&self, period: TimeRange) -> impl Iterator<Item = TimeRange> {
        let overlapping =
            self.from(period.start_ns).iter().take_while(move |one| one.start_ns < period.end_ns);
        overlapping.map(move |one| TimeRange {
            start_ns: one.start_ns.max(period.start_ns),
            end_ns: one.end_ns.min(period.end_ns),
        })
    }

    /// Those that end after `time_ns`.
    #[inline]
    fn from(&self, time_ns: u64) -> &[TimeRange] {
        &self.0[self.0.partition_point(|period| period.end_ns <= time_ns)..]
    }
}
