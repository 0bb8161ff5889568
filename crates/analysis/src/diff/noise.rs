//! Tells a change in time from the scatter of launches and steps.

use super::groups::Group;
use crate::Durations;
use crate::steps::StepTimes;

/// Clocks and temperature move all the launches of a run together, which no spread within it shows.
const DRIFT_SHARE: f64 = 0.03;
const DRIFT_NS_PER_LAUNCH: f64 = 100.0;
const STEP_DRIFT_SHARE: f64 = 0.01;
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

/// How far the totals of `a` and `b` may differ by chance, once each is divided by its divisor.
pub fn noise_ns(a: &Group, b: &Group, [in_a, in_b]: [f64; 2]) -> f64 {
    let mut scatter = (margin_ns(&a.alike) / in_a).hypot(margin_ns(&b.alike) / in_b);
    let drift = drift_ns(a.all.total_ns as f64, a.all.count as f64) / in_a;
    let is_whole = |group: &Group| group.first.len() as u64 == group.all.count;
    let pairs_up = in_a == in_b && a.all.count == b.all.count && a.all.count > 1;
    if pairs_up && is_whole(a) && is_whole(b) {
        // One kernel often serves problems of many sizes. Pairing the launches cancels that.
        let (a, b) = (&a.first, &b.first);
        let changes = || a.iter().zip(b).map(|(&a, &b)| b as f64 - a as f64);
        let change: f64 = changes().sum();
        let mean = change / a.len() as f64;
        let variance =
            changes().map(|change| (change - mean).powi(2)).sum::<f64>() / (a.len() - 1) as f64;
        scatter = scatter.min(margin_of_sum(variance.sqrt(), a.len()) / in_a);
        let votes = changes()
            .zip(a)
            .filter(|&(one, &a)| one * change.signum() > drift_ns(a as f64, 1.0))
            .count();
        if a.len() >= LEAST_VOTES && votes * 10 >= a.len() * 9 {
            return drift;
        }
    }
    scatter.max(drift)
}

/// How far the mean steps may differ by chance. Stalls count in the mean and not in the noise, and
/// the steadier run shows what is chance.
pub fn step_noise_ns(a: &StepTimes, b: &StepTimes) -> f64 {
    let deviations =
        [a, b].into_iter().filter(|times| times.count > 1).map(|times| times.deviation_ns);
    let deviation = deviations.reduce(f64::min).unwrap_or(0.0);
    let scatter =
        STANDARD_ERRORS * deviation * (1.0 / a.count as f64 + 1.0 / b.count as f64).sqrt();
    scatter.max(STEP_DRIFT_SHARE * a.mean_ns)
}

pub fn drift_ns(total_ns: f64, launches: f64) -> f64 {
    (DRIFT_SHARE * total_ns).max(DRIFT_NS_PER_LAUNCH * launches)
}

pub fn placement_ns(row_ns: f64, run_ns: f64) -> f64 {
    (PLACEMENT_SHARE_OF_ROW * row_ns).min(PLACEMENT_SHARE_OF_RUN * run_ns)
}

/// Kernels and grids differ in time by design, so only the scatter within each is noise.
fn margin_ns(alike: &[Durations]) -> f64 {
    let margin = |set: &Durations| match set.deviation_ns() {
        Some(deviation) => margin_of_sum(deviation, set.count as usize),
        None => STANDARD_ERRORS * (SINGLE_SHARE * set.total_ns as f64).max(SINGLE_NS),
    };
    alike.iter().map(margin).fold(0.0, f64::hypot)
}

/// A deviation from few launches is itself uncertain, so the margin widens, much as Student's t does.
fn margin_of_sum(deviation: f64, launches: usize) -> f64 {
    STANDARD_ERRORS * (1.0 + 2.0 / (launches - 1) as f64) * deviation * (launches as f64).sqrt()
}
