//! What changed between two runs, which may be from different vendors.

mod groups;
mod measures;
mod noise;

use std::cmp::Reverse;

use capture::Capture;

use crate::durations::share_pct;
use crate::timeline::is_disturbed;
use crate::units::{duration, percent};
use crate::{Column, KernelFilter, Kind, Table, kernel_label, row};
use groups::{Basis, Group, Key};

/// A smaller part of the run does not fail the gate by itself.
const GATED_SHARE_PCT: f64 = 1.0;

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

/// A group of kernels in one of the runs.
#[derive(Clone, Debug, Default)]
pub struct Side<'a> {
    pub total_ns: u64,
    pub count: usize,
    /// The one with the most time.
    pub kernel: Option<&'a str>,
    counted: Vec<(u32, u32)>,
}

#[derive(Clone, Debug)]
pub struct Change<'a> {
    pub name: String,
    /// The name, or a kernel's label.
    pub label: String,
    pub a: Side<'a>,
    pub b: Side<'a>,
    noise_ns: f64,
    has_launch_record: bool,
}

#[derive(Clone, Debug)]
pub struct Diff<'a> {
    captures: [&'a Capture; 2],
    basis: Basis,
    /// The largest change first.
    pub changes: Vec<Change<'a>>,
    pub total: Change<'a>,
}

impl<'a> Side<'a> {
    fn of(group: Group<'a>) -> Self {
        let total_ns = group.durations.iter().copied().fold(0, u64::saturating_add);
        let kernel = group.kernels.iter().max_by_key(|&(_, ns)| ns).map(|(&name, _)| name);
        Self { total_ns, count: group.durations.len(), kernel, counted: group.counted }
    }

    fn plus(mut self, other: &Self) -> Self {
        self.counted.extend(&other.counted);
        Self {
            total_ns: self.total_ns.saturating_add(other.total_ns),
            count: self.count + other.count,
            ..self
        }
    }
}

impl<'a> Change<'a> {
    fn new(key: &Key, a: Group<'a>, b: Group<'a>) -> Self {
        let name = if a.durations.is_empty() { &b.name } else { &a.name };
        Self {
            label: if let Key::Kernel(_) = key { kernel_label(name).into() } else { name.clone() },
            name: name.clone(),
            noise_ns: noise::noise_ns(&a, &b),
            a: Side::of(a),
            b: Side::of(b),
            has_launch_record: *key != Key::NoLaunchRecord,
        }
    }

    pub fn is_matched(&self) -> bool {
        self.a.count > 0 && self.b.count > 0
    }

    fn change_ns(&self) -> f64 {
        self.b.total_ns as f64 - self.a.total_ns as f64
    }

    fn relative_pct(&self, ns: f64) -> Option<f64> {
        (self.a.total_ns > 0 && self.b.total_ns > 0).then(|| 100.0 * ns / self.a.total_ns as f64)
    }

    pub fn change_pct(&self) -> Option<f64> {
        self.relative_pct(self.change_ns())
    }

    pub fn verdict(&self) -> Verdict {
        match self.change_ns() {
            _ if self.a.count == 0 => Verdict::Added,
            _ if self.b.count == 0 => Verdict::Removed,
            change if change > self.noise_ns => Verdict::Slower,
            change if change < -self.noise_ns => Verdict::Faster,
            _ => Verdict::Same,
        }
    }
}

impl<'a> Diff<'a> {
    pub fn new(a: &'a Capture, b: &'a Capture, filter: &KernelFilter) -> Self {
        let (captures, basis) = ([a, b], Basis::common_to([a, b]));
        let groups = |capture| groups::groups(capture, basis, filter);
        let (a, mut b) = rayon::join(|| groups(a), || groups(b));
        let in_a = a
            .into_iter()
            .map(|(key, group)| Change::new(&key, group, b.remove(&key).unwrap_or_default()));
        let mut changes: Vec<_> = in_a.collect();
        changes
            .extend(b.into_iter().map(|(key, group)| Change::new(&key, Group::default(), group)));
        let total = total(&changes);
        for change in &mut changes {
            change.noise_ns =
                change.noise_ns.max(noise::placement_ns(change.a.total_ns, total.a.total_ns));
        }
        changes.sort_by_key(|change| {
            (
                change.verdict() == Verdict::Same,
                Reverse(change.a.total_ns.abs_diff(change.b.total_ns)),
            )
        });
        Self { captures, basis, total, changes }
    }

    /// Some counter files have no times, and a filter can leave one run without kernels.
    pub fn is_timed(&self) -> bool {
        self.total.a.total_ns > 0 && self.total.b.total_ns > 0
    }

    /// The total and the sizeable rows that are slower by more than `limit_pct`, beyond noise.
    pub fn regressions(&self, limit_pct: f64) -> impl Iterator<Item = &Change<'a>> {
        let is_sizeable = |change: &&Change| {
            share_pct(change.b.total_ns, self.total.b.total_ns) >= GATED_SHARE_PCT
        };
        let gated = std::iter::once(&self.total).chain(self.changes.iter().filter(is_sizeable));
        gated.filter(move |change| {
            change.verdict() == Verdict::Slower
                && change.change_pct().is_some_and(|pct| pct > limit_pct)
        })
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new([
            Column::for_people(
                if self.basis == Basis::Kernel { "Kernel" } else { "Operator" },
                Kind::Text,
            ),
            Column::for_scripts("name", Kind::Text),
            Column::new("a_ns", "A", Kind::Duration),
            Column::new("b_ns", "B", Kind::Duration),
            Column::new("change_pct", "Change", Kind::Change),
            Column::new("verdict", "Verdict", Kind::Text),
            Column::detail("noise_pct", "Noise", Kind::Percent),
            Column::detail("a_count", "Launches in A", Kind::Count),
            Column::detail("b_count", "Launches in B", Kind::Count),
        ]);
        for change in &self.changes {
            let [a_ns, b_ns] =
                [&change.a, &change.b].map(|side| (side.total_ns > 0).then_some(side.total_ns));
            table.push(row![
                &change.label,
                &change.name,
                a_ns,
                b_ns,
                change.change_pct(),
                (self.is_timed() || !change.is_matched()).then(|| change.verdict().name()),
                change.relative_pct(change.noise_ns),
                change.a.count,
                change.b.count,
            ]);
        }
        table.notes.extend(self.is_timed().then(|| self.coverage()));
        let [a, b] = self.captures.map(|capture| capture.processes.iter().any(is_disturbed));
        if a != b {
            table.notes.push(format!(
                "Only {} ran under counters or sampling, with its kernels one at a time, so the \
                 times are not like for like.",
                if a { "A" } else { "B" }
            ));
        }
        table.titled(self.headline())
    }

    fn headline(&self) -> String {
        let [a, b] = [&self.total.a, &self.total.b].map(|side| duration(side.total_ns as f64));
        let size = percent(self.total.change_pct().unwrap_or(0.0).abs());
        match self.total.verdict() {
            _ if !self.is_timed() => "The times cannot be compared: one run has none.".to_owned(),
            Verdict::Slower => format!("B takes {size} more kernel time than A: {b} against {a}."),
            Verdict::Faster => format!("B takes {size} less kernel time than A: {b} against {a}."),
            _ => {
                format!("B's kernel time is within the noise of A's: {b} against {a}.")
            }
        }
    }

    fn coverage(&self) -> String {
        let known = || self.changes.iter().filter(|change| change.has_launch_record);
        let matched = |side: fn(&Change) -> u64| {
            let part =
                known().filter(|change| change.is_matched()).map(side).fold(0, u64::saturating_add);
            percent(share_pct(part, known().map(side).fold(0, u64::saturating_add).max(1)))
        };
        let basis = match self.basis {
            Basis::Kernel => "kernel name",
            Basis::Operator => "operator",
            Basis::OperatorAndShape => "operator and shape",
        };
        let unknown = self.changes.iter().find(|change| !change.has_launch_record);
        let scope = unknown.map_or(String::new(), |unknown| {
            format!(
                ", of the time that has a launch record; {} of A and {} of B have none",
                percent(share_pct(unknown.a.total_ns, self.total.a.total_ns)),
                percent(share_pct(unknown.b.total_ns, self.total.b.total_ns))
            )
        });
        format!(
            "Matched by {basis}: {} of A and {} of B{scope}.",
            matched(|change| change.a.total_ns),
            matched(|change| change.b.total_ns)
        )
    }
}

fn total<'a>(changes: &[Change<'a>]) -> Change<'a> {
    let (a, b) = changes.iter().fold(Default::default(), |(a, b): (Side, Side), change| {
        (a.plus(&change.a), b.plus(&change.b))
    });
    let scatter = changes.iter().map(|change| change.noise_ns).fold(0.0, f64::hypot);
    let name = "all kernels together".to_owned();
    let noise_ns = scatter.max(noise::drift_ns(a.total_ns as f64, a.count));
    Change { label: name.clone(), name, a, b, noise_ns, has_launch_record: true }
}
