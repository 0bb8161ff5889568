//! Statistics of a set of durations, gathered in one pass.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Durations {
    pub count: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    /// Exact, so that no cancellation spoils the deviation and no order of merging changes it.
    squares: u128,
}

impl Default for Durations {
    fn default() -> Self {
        Self { count: 0, total_ns: 0, min_ns: u64::MAX, max_ns: 0, squares: 0 }
    }
}

impl Durations {
    #[inline]
    pub fn add(&mut self, ns: u64) {
        self.merge(&Self {
            count: 1,
            total_ns: ns,
            min_ns: ns,
            max_ns: ns,
            squares: u128::from(ns).pow(2),
        });
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.min_ns = self.min_ns.min(other.min_ns);
        self.max_ns = self.max_ns.max(other.max_ns);
        self.squares = self.squares.saturating_add(other.squares);
    }

    /// NaN without any.
    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.count as f64
    }

    /// The sample standard deviation, which takes two durations.
    pub fn deviation_ns(&self) -> Option<f64> {
        let (count, total_squared) = (u128::from(self.count), u128::from(self.total_ns).pow(2));
        let whole = self.squares.saturating_sub(total_squared.checked_div(count)?) as f64;
        let around_mean = whole - (total_squared % count) as f64 / count as f64;
        (count > 1).then(|| (around_mean.max(0.0) / (count - 1) as f64).sqrt())
    }
}

/// NaN, and so a missing cell, if the whole is 0.
pub(crate) fn share_pct(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}
