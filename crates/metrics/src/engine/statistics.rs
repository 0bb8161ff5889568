//! Statistics of a column in which NaN is a gap.

use crate::expression::Statistic;

/// Independent accumulators, so that the compiler may add and compare in vector registers.
const LANES: usize = 16;

#[inline(always)]
fn fold(values: &[f64], start: f64, step: impl Fn(f64, f64) -> f64) -> [f64; LANES] {
    let mut lanes = [start; LANES];
    let (whole, rest) = values.as_chunks::<LANES>();
    for values in whole {
        lanes.iter_mut().zip(values).for_each(|(lane, &value)| *lane = step(*lane, value));
    }
    lanes.iter_mut().zip(rest).for_each(|(lane, &value)| *lane = step(*lane, value));
    lanes
}

fn total(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let step = |sum, value: f64| sum + if value.is_nan() { 0.0 } else { term(value) };
    fold(values, 0.0, step).iter().sum()
}

fn extreme(values: &[f64], start: f64, beats: impl Fn(f64, f64) -> bool) -> f64 {
    let step = |best, value| if beats(value, best) { value } else { best };
    fold(values, start, step).into_iter().fold(start, step)
}

/// Fills `results` in the order of `wanted`.
pub fn compute(values: &[f64], wanted: &[Statistic], results: &mut [f64]) {
    let is_empty = values.iter().all(|value| value.is_nan());
    let count = || total(values, |_| 1.0);
    let mut shares = Vec::new();
    for (&statistic, result) in wanted.iter().zip(results) {
        *result = match statistic {
            Statistic::Count => count(),
            _ if is_empty => f64::NAN,
            Statistic::Sum => total(values, |value| value),
            Statistic::Mean => total(values, |value| value) / count(),
            Statistic::Min => extreme(values, f64::INFINITY, |a, b| a < b),
            Statistic::Max => extreme(values, f64::NEG_INFINITY, |a, b| a > b),
            Statistic::Deviation => {
                // Measured from one of the values, equal ones deviate by exactly 0.
                let origin = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
                let mean = total(values, |value| value - origin) / count();
                (total(values, |value| (value - origin - mean).powi(2)) / (count() - 1.0).max(1.0))
                    .sqrt()
            }
            Statistic::Quantile(share) => {
                shares.push((f64::from(share) / f64::from(Statistic::MILLION), result));
                continue;
            }
        };
    }
    if !shares.is_empty() {
        quantiles(values, &mut shares);
    }
}

pub fn median(values: &[f64]) -> f64 {
    let mut median = [0.0];
    compute(values, &[Statistic::MEDIAN], &mut median);
    median[0]
}

/// Sorts nothing: one pass counts the values into ordered buckets, and a second picks out the few
/// buckets that hold a wanted rank.
fn quantiles(values: &[f64], shares: &mut [(f64, &mut f64)]) {
    let histogram = Histogram::new(values);
    let last = histogram.count - 1;
    let place = |share: f64| share * last as f64;
    let neighbours = |share| [place(share) as usize, (place(share) as usize + 1).min(last)];
    let ranks: Vec<usize> = shares.iter().flat_map(|(share, _)| neighbours(*share)).collect();
    let found = histogram.values_at(values, &ranks);
    for ((share, result), &[below, above]) in shares.iter_mut().zip(found.as_chunks().0) {
        let weight = place(*share).fract();
        **result = if weight == 0.0 { below } else { below + (above - below) * weight };
    }
}

struct Histogram {
    lowest: f64,
    /// Buckets in one unit of value.
    scale: f64,
    /// The last bucket is for the gaps.
    counts: Vec<u32>,
    count: usize,
}

impl Histogram {
    const MAX_BUCKETS: usize = 1024;
    const SAMPLES: usize = 64;

    /// The range comes from a sample; values outside it fall in the outermost buckets.
    fn new(values: &[f64]) -> Self {
        let sample = values.iter().step_by(values.len().div_ceil(Self::SAMPLES));
        let (lowest, highest) = (sample.filter(|value| value.is_finite()))
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (value.min(low), value.max(high)));
        let buckets = values.len().div_ceil(16).min(Self::MAX_BUCKETS);
        let scale = (buckets as f64 / (highest - lowest)).clamp(f64::MIN_POSITIVE, f64::MAX);
        let mut histogram = Self { lowest, scale, counts: vec![0; buckets + 1], count: 0 };
        let mut counts = vec![0; buckets + 1];
        histogram.each_bucket(values, |bucket, _| counts[bucket] += 1);
        histogram.count = values.len() - counts[buckets] as usize;
        histogram.counts = counts;
        histogram
    }

    #[inline(always)]
    fn each_bucket(&self, values: &[f64], mut visit: impl FnMut(usize, f64)) {
        /// Adding it leaves a small number's nearest integer in the low bits.
        const SHIFT: f64 = (1_u64 << 52) as f64;
        let gaps = (self.counts.len() - 1) as f64;
        let bucket = |value: f64| {
            let place = (value - self.lowest) * self.scale;
            let place = if place > 0.0 { place } else { 0.0 };
            let place = if place < gaps - 1.0 { place } else { gaps - 1.0 };
            (SHIFT + if value.is_nan() { gaps } else { place }).to_bits() as u32
        };
        let mut buckets = [0; 256];
        for values in values.chunks(buckets.len()) {
            buckets.iter_mut().zip(values).for_each(|(slot, &value)| *slot = bucket(value));
            buckets.iter().zip(values).for_each(|(&bucket, &value)| visit(bucket as usize, value));
        }
    }

    /// The values that would stand at `ranks` if all were sorted.
    fn values_at(&self, values: &[f64], ranks: &[usize]) -> Vec<f64> {
        let mut wanted = vec![false; self.counts.len()];
        let mut ranks_among_picked = ranks.to_vec();
        let (mut start, mut passed_over) = (0, 0);
        for (&count, wanted) in self.counts.iter().zip(&mut wanted) {
            let bucket = start..start + count as usize;
            for (rank, among_picked) in ranks.iter().zip(&mut ranks_among_picked) {
                if bucket.contains(rank) {
                    (*wanted, *among_picked) = (true, rank - passed_over);
                }
            }
            passed_over += if *wanted { 0 } else { bucket.len() };
            start = bucket.end;
        }
        let mut picked = Vec::with_capacity(values.len() - passed_over);
        self.each_bucket(values, |bucket, value| {
            if wanted[bucket] {
                picked.push(value);
            }
        });
        let select = |rank| *picked.select_nth_unstable_by(rank, f64::total_cmp).1;
        ranks_among_picked.into_iter().map(select).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_equal_those_of_the_sorted_values() {
        let mut state = 1_u64;
        let mut random = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 40) as f64
        };
        let kinds: [fn(f64) -> f64; 4] = [
            |value| value - 8e6,
            |value| value % 3.0,
            |value| (value / 1e5).exp(),
            |value| [f64::NAN, f64::INFINITY, value, value, 7.0, value][value as usize % 6],
        ];
        for (kind, length) in kinds.iter().flat_map(|kind| [2, 17, 1000, 30_001].map(|n| (kind, n)))
        {
            let values: Vec<f64> = (0..length).map(|_| kind(random())).chain([1.0]).collect();
            let mut sorted: Vec<f64> = values.iter().copied().filter(|v| !v.is_nan()).collect();
            sorted.sort_by(f64::total_cmp);
            let mut results = [0.0; 3];
            compute(&values, &[0, 250_000, 500_000].map(Statistic::Quantile), &mut results);
            for (share, result) in [0.0, 0.25, 0.5].into_iter().zip(results) {
                let place = share * (sorted.len() - 1) as f64;
                let (below, above) = (sorted[place as usize], sorted[place.ceil() as usize]);
                let step = if below == above { 0.0 } else { (above - below) * place.fract() };
                assert_eq!(result, below + step, "{share} of {length}");
            }
        }
    }
}
