//! Fewer bars for a row that has too many.

use super::Bar;

/// A row of so few bars, such as the steps of a run, is kept.
const FEWEST_BARS: usize = 100;
const FIRST_PERIOD_NS: u64 = 1_000;

/// Bars that fit in one period are merged. Long bars and long gaps stay as they are.
#[derive(Default)]
pub struct Row {
    pub bars: Vec<Bar>,
    /// How many it was given.
    pub given: usize,
    /// `None` while it keeps every bar.
    period_ns: Option<u64>,
}

impl Row {
    /// Bars come by start. One that overlaps the last is merged with it. Returns whether the row
    /// has grown.
    #[inline]
    pub fn push(&mut self, bar: Bar) -> bool {
        self.given += 1;
        let period_ns = self.period_ns;
        let belongs = |last: &&mut Bar| {
            bar.start_ns < last.end_ns || Some(bar.end_ns - last.start_ns) <= period_ns
        };
        let merged = self.bars.last_mut().filter(belongs).map(|last| last.absorb(&bar));
        merged.is_none().then(|| self.bars.push(bar)).is_some()
    }

    /// Lengthens the period until there is room for the bars, if it was given more than `most`.
    pub fn thin(&mut self, most: usize) {
        // A merged bar takes twice the room.
        let goal = if self.given > most { (most / 2).max(FEWEST_BARS) } else { most };
        while self.bars.len() > goal {
            let period_ns = self.period_ns.map_or(FIRST_PERIOD_NS, |last| last.saturating_mul(2));
            self.period_ns = Some(period_ns);
            self.bars.dedup_by(|next, kept| {
                (next.end_ns - kept.start_ns <= period_ns).then(|| kept.absorb(next)).is_some()
            });
        }
        self.bars.shrink_to_fit();
    }

    /// One row with the bars of several.
    pub fn shared(rows: impl Iterator<Item = Self>) -> Self {
        let (mut bars, mut given, mut shared) = (Vec::new(), 0, Self::default());
        for row in rows {
            bars.extend(row.bars);
            given += row.given;
        }
        bars.sort_by_key(|bar| bar.start_ns);
        bars.into_iter().for_each(|bar| _ = shared.push(bar));
        Self { given, ..shared }
    }
}

impl Bar {
    #[inline]
    fn absorb(&mut self, next: &Self) {
        let weighed = |a: &Self, b: &Self| u128::from(a.busy_ns) * u128::from(b.count);
        if weighed(next, self) > weighed(self, next) {
            self.name = next.name;
        }
        self.end_ns = self.end_ns.max(next.end_ns);
        self.count = self.count.saturating_add(next.count);
        self.busy_ns = self.busy_ns.saturating_add(next.busy_ns).min(self.end_ns - self.start_ns);
    }
}
