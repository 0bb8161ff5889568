//! Tells a change in time from the scatter of the launches.

use super::groups::Group;
use crate::Durations;

/// Clocks and temperature move all the launches of a run together, which no spread within it shows.
const DRIFT_SHARE: f64 = 0.03;
const DRIFT_NS_PER_LAUNCH: f64 = 100.0;
/// Where its tensors happen to lie moves all the launches of one kernel by more: 6.5% was seen. A
/// change this small in both the row and the run is put down to that.
const PLACEMENT_SHARE_OF_ROW: f64 = 0.08;
const PLACEMENT_SHARE_OF_RUN: f64 = 0.005;
/// The deviation that is assumed of a single launch.
const SINGLE_SHARE: f64 = 0.02;
const SINGLE_NS: f64 = 500.0;
const STANDARD_ERRORS: f64 = 3.0;
/// When nine in ten of this many launches or more move one way, a few outliers do not hide it.
const LEAST_VOTES: usize = 10;

/// How far the totals of `a` and `b` may differ by chance.
pub fn noise_ns(a: &Group, b: &Group) -> f64 {
    let mut scatter = margin_ns(&a.alike).hypot(margin_ns(&b.alike));
    let (a, b) = (&a.durations, &b.durations);
    let drift = drift_ns(total(a), a.len());
    if a.len() == b.len() && a.len() > 1 {
        // One kernel often serves problems of many sizes. Pairing the launches cancels that.
        let changes = || a.iter().zip(b).map(|(&a, &b)| b as f64 - a as f64);
        let change = total(b) - total(a);
        let mean = change / a.len() as f64;
        let variance =
            changes().map(|change| (change - mean).powi(2)).sum::<f64>() / (a.len() - 1) as f64;
        scatter = scatter.min(margin_of_sum(variance.sqrt(), a.len()));
        let votes = changes()
            .zip(a)
            .filter(|&(one, &a)| one * change.signum() > drift_ns(a as f64, 1))
            .count();
        if a.len() >= LEAST_VOTES && votes * 10 >= a.len() * 9 {
            return drift;
        }
    }
    scatter.max(drift)
}

pub fn drift_ns(total_ns: f64, launches: usize) -> f64 {
    (DRIFT_SHARE * total_ns).max(DRIFT_NS_PER_LAUNCH * launches as f64)
}

pub fn placement_ns(row_ns: u64, run_ns: u64) -> f64 {
    (PLACEMENT_SHARE_OF_ROW * row_ns as f64).min(PLACEMENT_SHARE_OF_RUN * run_ns as f64)
}

fn total(durations: &[u64]) -> f64 {
    durations.iter().map(|&ns| ns as f64).sum()
}

/// Kernels and grids differ in time by design, so only the scatter within each is noise. Those
/// that ran once show none, and are taken together.
fn margin_ns(alike: &[Durations]) -> f64 {
    let mut singles = Durations::default();
    alike.iter().filter(|one| one.count == 1).for_each(|one| singles.merge(one));
    let sets =
        alike.iter().filter(|one| one.count > 1).chain((singles.count > 0).then_some(&singles));
    let margin = |set: &Durations| match set.deviation_ns() {
        Some(deviation) => margin_of_sum(deviation, set.count as usize),
        None => STANDARD_ERRORS * (SINGLE_SHARE * set.total_ns as f64).max(SINGLE_NS),
    };
    sets.map(margin).fold(0.0, f64::hypot)
}

/// A deviation from few launches is itself uncertain, so the margin widens, much as Student's t does.
fn margin_of_sum(deviation: f64, launches: usize) -> f64 {
    STANDARD_ERRORS * (1.0 + 2.0 / (launches - 1) as f64) * deviation * (launches as f64).sqrt()
}
