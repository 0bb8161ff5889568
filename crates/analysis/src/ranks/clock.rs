//! One rank's clock against another's. Ranks enter a collective at any time, but leave it together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Rank;
use super::pairing::Group;
use super::series::Call;
use super::spread::{deviation, median};

/// Quartz is off by some tens of millionths, and NTP slews by up to 500.
const LARGEST_DRIFT: f64 = 2e-3;
/// The ends of one collective lie no further apart than its transfer takes, and this.
const SLACK_NS: f64 = 50_000.0;
const FEWEST_FOR_STATISTICS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    /// The moment, on the other clock, at which `offset_ns` holds.
    at_ns: i128,
    /// This clock minus the other.
    pub offset_ns: i128,
    /// What the offset gains in a nanosecond.
    pub drift: f64,
    pub uncertainty_ns: f64,
}

impl Clock {
    /// The second calls' clock against the first's; `None` if no line makes most ends coincide.
    pub(super) fn fit(pairs: &[(&Call, &Call)]) -> Option<Self> {
        let apart = |(a, b): &(&Call, &Call)| i128::from(b.end_ns) - i128::from(a.end_ns);
        let (at_ns, base_ns) = (i128::from(pairs.first()?.0.end_ns), apart(&pairs[0]));
        let point = |pair: &(&Call, &Call)| {
            ((i128::from(pair.0.end_ns) - at_ns) as f64, (apart(pair) - base_ns) as f64)
        };
        let points: Vec<_> = pairs.iter().map(point).collect();
        let (intercept, drift) = line(&points);
        let residuals = || points.iter().map(|&(time, apart)| apart - intercept - drift * time);
        let transfers = || pairs.iter().map(|(a, b)| a.duration_ns.min(b.duration_ns) as f64);
        let coincide = |&(residual, transfer): &(f64, f64)| residual.abs() <= transfer + SLACK_NS;
        let coinciding = residuals().zip(transfers()).filter(coincide);
        let mut misses: Vec<_> = coinciding.map(|(residual, _)| residual.abs()).collect();
        if misses.len() * 5 < points.len() * 3 {
            return None;
        }
        // The scatter does not average out: some ranks of a ring always finish before others.
        let ninth_decile = misses.len() * 9 / 10;
        let (_, &mut miss_ns, _) = misses.select_nth_unstable_by(ninth_decile, f64::total_cmp);
        let scatter_ns = miss_ns * (1.0 + 3.0 / (points.len() as f64).sqrt());
        let uncertainty_ns = match points.len() {
            FEWEST_FOR_STATISTICS.. => scatter_ns,
            _ => transfers().fold(f64::INFINITY, f64::min).max(scatter_ns),
        };
        Some(Self { at_ns, offset_ns: base_ns + intercept.round() as i128, drift, uncertainty_ns })
    }

    /// A time of this clock, on the other.
    pub fn aligned_ns(&self, own_ns: u64) -> u64 {
        let inverse = self.inverse();
        let time = i128::from(own_ns);
        (time + inverse.offset_at(time)).clamp(0, u64::MAX.into()) as u64
    }

    fn offset_at(&self, other_ns: i128) -> i128 {
        self.offset_ns + (self.drift * (other_ns - self.at_ns) as f64).round() as i128
    }

    fn inverse(&self) -> Self {
        let (at_ns, drift) = (self.at_ns + self.offset_ns, -self.drift / (1.0 + self.drift));
        Self { at_ns, offset_ns: -self.offset_ns, drift, ..*self }
    }

    /// `next` is against this clock; the result is against the one that this is against.
    fn then(&self, next: &Self) -> Self {
        Self {
            at_ns: self.at_ns,
            offset_ns: self.offset_ns + next.offset_at(self.at_ns + self.offset_ns),
            drift: self.drift + next.drift + self.drift * next.drift,
            uncertainty_ns: self.uncertainty_ns + next.uncertainty_ns,
        }
    }
}

/// Intercept and slope: medians find the outliers, and least squares fits the rest. A slope that
/// the scatter could explain, or that no clock has, is 0.
fn line(points: &[(f64, f64)]) -> (f64, f64) {
    let level = median(points.iter().map(|&(_, y)| y));
    let slopes =
        points.iter().zip(&points[points.len() / 2..]).map(|(a, b)| (b.1 - a.1) / (b.0 - a.0));
    let slope = median(slopes.filter(|slope| slope.is_finite()));
    if points.len() < FEWEST_FOR_STATISTICS || slope.is_nan() {
        return (level, 0.0);
    }
    let intercept = median(points.iter().map(|&(x, y)| y - slope * x));
    let residual = |&(x, y): &(f64, f64)| y - intercept - slope * x;
    let scatter = deviation(points.iter().map(residual));
    let kept = || points.iter().filter(|point| residual(point).abs() <= 4.0 * scatter + 1.0);
    let mean =
        |of: &dyn Fn(&(f64, f64)) -> f64| kept().map(of).sum::<f64>() / kept().count() as f64;
    let (mean_x, mean_y) = (mean(&|point| point.0), mean(&|point| point.1));
    let variance = mean(&|(x, _)| (x - mean_x).powi(2));
    let slope = mean(&|(x, y)| (x - mean_x) * (y - mean_y)) / variance;
    let error = scatter / (variance * kept().count() as f64).sqrt();
    match slope.abs() {
        size if size > LARGEST_DRIFT => (level, 0.0),
        size if size > 3.0 * error => (mean_y - slope * mean_x, slope),
        _ => (mean_y, 0.0),
    }
}

/// Each rank's clock against that of the lowest with a partner, by the most certain chain of groups.
pub(super) fn align(ranks: &[Rank], groups: &[Group]) -> Vec<Option<Clock>> {
    let mut links = vec![Vec::new(); ranks.len()];
    for Group(members) in groups {
        for (rank, clock) in members.iter().filter_map(|it| Some((it.rank, it.clock?))) {
            links[members[0].rank].push((rank, clock));
            links[rank].push((members[0].rank, clock.inverse()));
        }
    }
    let mut clocks = vec![None; ranks.len()];
    let Some(reference) = links.iter().position(|links| !links.is_empty()) else { return clocks };
    let at_ns = ranks[reference].gpu.start_ns.into();
    clocks[reference] = Some(Clock { at_ns, offset_ns: 0, drift: 0.0, uncertainty_ns: 0.0 });
    let mut nearest = BinaryHeap::from([Reverse((0, reference))]);
    while let Some(Reverse((_, rank))) = nearest.pop() {
        let Some(own) = clocks[rank] else { continue };
        for (other, link) in std::mem::take(&mut links[rank]) {
            let clock = own.then(&link);
            if clocks[other].is_none_or(|known| clock.uncertainty_ns < known.uncertainty_ns) {
                clocks[other] = Some(clock);
                nearest.push(Reverse((clock.uncertainty_ns as u64, other)));
            }
        }
    }
    clocks
}
