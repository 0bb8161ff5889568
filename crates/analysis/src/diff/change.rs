//! One thing in both runs, and whether it changed.

use super::groups::{Group, Key};
use super::noise;
use crate::kernel_label;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    Added,
    Removed,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Same => "same",
            Self::Added => "added",
            Self::Removed => "removed",
        }
    }
}

/// Of a step if the runs are compared by their steps, else of the whole run.
#[derive(Clone, Debug, Default)]
pub struct Side<'a> {
    pub ns: f64,
    pub count: f64,
    /// The one with the most time.
    pub kernel: Option<&'a str>,
    pub(super) counted: Vec<(u32, u32)>,
}

#[derive(Clone, Debug)]
pub struct Change<'a> {
    pub name: String,
    /// The name, or a kernel's label.
    pub label: String,
    pub a: Side<'a>,
    pub b: Side<'a>,
    pub(super) noise_ns: f64,
    pub(super) has_launch_record: bool,
}

impl<'a> Side<'a> {
    fn of(group: Group<'a>, divisor: f64) -> Self {
        let kernel = group.kernels.iter().max_by_key(|&(_, ns)| ns).map(|(&name, _)| name);
        let [ns, count] = [group.all.total_ns, group.all.count].map(|total| total as f64 / divisor);
        Self { ns, count, kernel, counted: group.counted }
    }

    fn plus(mut self, other: &Self) -> Self {
        self.counted.extend(&other.counted);
        Self { ns: self.ns + other.ns, count: self.count + other.count, ..self }
    }
}

impl<'a> Change<'a> {
    pub(super) fn of_groups(key: &Key, a: Group<'a>, b: Group<'a>, divisors: [f64; 2]) -> Self {
        let name = if a.all.count == 0 { &b.name } else { &a.name };
        Self {
            label: if let Key::Kernel(_) = key { kernel_label(name).into() } else { name.clone() },
            name: name.clone(),
            noise_ns: noise::noise_ns(&a, &b, divisors),
            a: Side::of(a, divisors[0]),
            b: Side::of(b, divisors[1]),
            has_launch_record: *key != Key::NoLaunchRecord,
        }
    }

    pub(super) fn of_times(name: &str, times_ns: [f64; 2], noise_ns: f64) -> Self {
        let [a, b] = times_ns.map(|ns| Side { ns, count: f64::from(ns > 0.0), ..Side::default() });
        Self { name: name.into(), label: name.into(), a, b, noise_ns, has_launch_record: true }
    }

    pub(super) fn total(changes: &[Self]) -> Self {
        let (a, b) = changes.iter().fold(Default::default(), |(a, b): (Side, Side), change| {
            (a.plus(&change.a), b.plus(&change.b))
        });
        let scatter = changes.iter().map(|change| change.noise_ns).fold(0.0, f64::hypot);
        let noise_ns = scatter.max(noise::drift_ns(a.ns, a.count));
        Self { a, b, ..Self::of_times("all kernels together", [0.0; 2], noise_ns) }
    }

    pub fn is_matched(&self) -> bool {
        self.a.count > 0.0 && self.b.count > 0.0
    }

    pub(super) fn change_ns(&self) -> f64 {
        self.b.ns - self.a.ns
    }

    pub(super) fn relative_pct(&self, ns: f64) -> Option<f64> {
        (self.a.ns > 0.0 && self.b.ns > 0.0).then(|| 100.0 * ns / self.a.ns)
    }

    pub fn change_pct(&self) -> Option<f64> {
        self.relative_pct(self.change_ns())
    }

    pub fn verdict(&self) -> Verdict {
        match self.change_ns() {
            _ if self.a.count == 0.0 => Verdict::Added,
            _ if self.b.count == 0.0 => Verdict::Removed,
            change if change > self.noise_ns => Verdict::Slower,
            change if change < -self.noise_ns => Verdict::Faster,
            _ => Verdict::Same,
        }
    }
}
