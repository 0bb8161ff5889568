//! How regularly each symbol comes back in a sequence.

use std::ops::Range;

use capture::Timed;

use super::sequence::{Item, Symbol};

/// The lengths, as tenths of the usual one, of an interval that is still one round of the loop.
const REGULAR_TENTHS: Range<usize> = 6..17;
/// Enough intervals to tell the usual one.
const SAMPLED_INTERVALS: usize = 512;
const COMPARED_PAIRS: usize = 9;
const LEAST_LIKENESS: f64 = 0.6;

#[derive(Clone, Debug)]
pub struct Recurrence {
    pub symbol: Symbol,
    /// Where it stands in the sequence.
    pub positions: Vec<u32>,
    /// The usual number of items from one occurrence to the next.
    pub length: usize,
    /// Intervals of about that length, and shorter ones.
    pub regular: usize,
    pub short: usize,
    /// The shares of the sequence's items and of its time that the regular intervals hold.
    pub item_share: f64,
    pub time_share: f64,
}

impl Recurrence {
    /// One for each symbol that stands in `items` twice or more.
    pub fn all(items: &[Item], symbol_count: usize) -> Vec<Self> {
        let mut positions = vec![Vec::new(); symbol_count];
        let mut busy_before = Vec::with_capacity(items.len() + 1);
        busy_before.push(0.0);
        for (position, item) in items.iter().enumerate() {
            positions[item.name as usize].push(position as u32);
            if item.exact != item.name {
                positions[item.exact as usize].push(position as u32);
            }
            busy_before.push(busy_before[position] + item.period.duration_ns() as f64);
        }
        let recurring = positions.into_iter().zip(0..).filter(|(positions, _)| positions.len() > 1);
        recurring.map(|(positions, symbol)| Self::new(symbol, positions, &busy_before)).collect()
    }

    fn new(symbol: Symbol, positions: Vec<u32>, busy_before: &[f64]) -> Self {
        let length = usual_length(&positions);
        let mut own = Self {
            symbol,
            positions,
            length,
            regular: 0,
            short: 0,
            item_share: 0.0,
            time_share: 0.0,
        };
        let (mut regular, mut short, mut items, mut busy_ns) = (0, 0, 0, 0.0);
        for interval in own.intervals() {
            if own.is_regular(&interval) {
                (regular, items) = (regular + 1, items + interval.len());
                busy_ns += busy_before[interval.end] - busy_before[interval.start];
            } else if interval.len() < length {
                short += 1;
            }
        }
        // The round around the first and the last occurrence lies in no interval.
        let rounds = (regular + 1) as f64 / regular as f64;
        let (item_count, total_ns) = (busy_before.len() - 1, busy_before[busy_before.len() - 1]);
        (own.regular, own.short) = (regular, short);
        own.item_share = (items as f64 * rounds / item_count as f64).min(1.0);
        own.time_share = (busy_ns * rounds / total_ns.max(1.0)).min(1.0);
        own
    }

    fn intervals(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.positions.windows(2).map(|pair| pair[0] as usize..pair[1] as usize)
    }

    fn is_regular(&self, interval: &Range<usize>) -> bool {
        REGULAR_TENTHS.contains(&(interval.len() * 10 / self.length))
    }

    pub fn rounds(&self) -> usize {
        self.regular + 1
    }

    pub fn share(&self) -> f64 {
        self.item_share.midpoint(self.time_share)
    }

    /// The more rounds it marks, and the less else, the better it serves to cut the sequence.
    pub fn merit(&self) -> isize {
        self.regular as isize - self.short as isize
    }

    /// How far its occurrences in one round can lie from the first; 0 unless it comes in bursts.
    pub fn burst_length(&self) -> usize {
        if self.short * 2 >= self.regular { self.length / 2 } else { 0 }
    }

    pub fn first_of_burst(&self, position: usize) -> usize {
        let earliest = position.saturating_sub(self.burst_length());
        self.positions[self.positions.partition_point(|&one| (one as usize) < earliest)] as usize
    }

    pub fn span(&self) -> Range<usize> {
        self.positions[0] as usize..self.positions[self.positions.len() - 1] as usize
    }

    /// A late round of the usual length.
    pub fn usual_round(&self) -> Range<usize> {
        self.intervals().rfind(|interval| interval.len() == self.length).unwrap_or(self.span())
    }

    /// Whether neighbouring rounds do much the same. In a random sequence they do not.
    pub fn repeats_its_content(
        &self,
        items: &[Item],
        kind: impl Fn(&Item) -> Option<Symbol>,
    ) -> bool {
        let rounds: Vec<_> =
            self.intervals().filter(|interval| self.is_regular(interval)).collect();
        let pairs = rounds.windows(2).step_by((rounds.len() / COMPARED_PAIRS).max(1));
        let is_alike =
            |pair: &[Range<usize>]| likeness(items, &kind, &pair[0], &pair[1]) >= LEAST_LIKENESS;
        let alike: Vec<bool> = pairs.map(is_alike).collect();
        alike.iter().filter(|&&is_alike| is_alike).count() * 5 >= alike.len() * 3
    }
}

/// The length of the interval in which the middle item lies, with intervals sorted by length. For a
/// symbol that comes in bursts, that is the distance between bursts.
fn usual_length(positions: &[u32]) -> usize {
    let first = positions.len().saturating_sub(SAMPLED_INTERVALS) / 2;
    let sampled = positions[first..].windows(2).take(SAMPLED_INTERVALS);
    let mut lengths: Vec<_> = sampled.map(|pair| (pair[1] - pair[0]) as usize).collect();
    lengths.sort_unstable();
    // One long interval is a pause in the loop, such as an evaluation.
    lengths.truncate(lengths.len() - usize::from(lengths.len() > 2));
    let (half, mut before) = (lengths.iter().sum::<usize>().div_ceil(2), 0);
    let middle = lengths.into_iter().find(|length| {
        before += length;
        before >= half
    });
    middle.unwrap_or(1)
}

/// The share of their pairs of neighbours that two rounds have in common.
fn likeness(
    items: &[Item],
    kind: impl Fn(&Item) -> Option<Symbol>,
    a: &Range<usize>,
    b: &Range<usize>,
) -> f64 {
    let [a, b] = [a, b].map(|round| {
        let pairs = items[round.start..=round.end].windows(2);
        let mut pairs: Vec<_> = pairs.map(|pair| (kind(&pair[0]), kind(&pair[1]))).collect();
        pairs.sort_unstable();
        pairs
    });
    let both = itertools::merge_join_by(&a, &b, Ord::cmp).filter(|pair| pair.is_both());
    2.0 * both.count() as f64 / (a.len() + b.len()) as f64
}
