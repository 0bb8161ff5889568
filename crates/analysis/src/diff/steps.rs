//! The change in step time, and what made it.

use std::collections::BTreeMap;

use super::{Change, Verdict, noise};
use crate::steps::{Phase, StepTimes};
use crate::tally::{Pace, Part};
use crate::units::{duration, percent};
use crate::{Column, Kind, Table, row};

/// A part that changes by less of the step than this is the same.
const LEAST_SHARE: f64 = 0.01;
/// Beyond this many times as long, a factor reads better than a percentage.
const LEAST_FACTOR: f64 = 2.0;

#[derive(Clone, Debug)]
pub struct StepChanges<'a> {
    /// The mean step, and in generation then that of the other phase.
    times: Vec<Change<'a>>,
    /// In generation, a mean over both phases in the proportion that A has them.
    mixed: Option<Change<'a>>,
    /// The largest change first.
    parts: Vec<(Part, Change<'a>)>,
    counts: [u64; 2],
}

impl<'a> StepChanges<'a> {
    pub fn new([a, b]: [&Pace; 2]) -> Self {
        let change = |name, a: &StepTimes, b: &StepTimes| {
            Change::of_times(name, [a.mean_ns, b.mean_ns], noise::step_noise_ns(a, b))
        };
        let [times_a, times_b] = [a, b].map(|pace| pace.range.unwrap_or(pace.times));
        let step =
            change(if a.range.is_some() { "range" } else { unit(a.phase) }, &times_a, &times_b);
        let others = match a.phase {
            _ if a.range.is_some() => None,
            Phase::Decode => a.prefills.zip(b.prefills).map(|times| (Phase::Prefill, times)),
            _ => a.decodes.zip(b.decodes).map(|times| (Phase::Decode, times)),
        };
        let other = others.map(|(phase, (a, b))| change(unit(phase), &a, &b));
        let mixed = other.as_ref().zip(others).map(|(other, (_, (others_a, _)))| {
            let share = others_a.count as f64 / (others_a.count + times_a.count) as f64;
            let mix = |own: f64, other: f64| own + share * (other - own);
            let times_ns = [mix(step.a.ns, other.a.ns), mix(step.b.ns, other.b.ns)];
            Change::of_times("request", times_ns, mix(step.noise_ns, other.noise_ns))
        });

        let mut parts = BTreeMap::<Part, [f64; 2]>::new();
        for (side, pace) in [a, b].into_iter().enumerate() {
            for &(part, ns) in &pace.parts {
                parts.entry(part).or_default()[side] = pace.per_step(ns).unwrap_or_default();
            }
        }
        let noise_ns = step.noise_ns.min(LEAST_SHARE * step.a.ns);
        let mut parts: Vec<_> = parts
            .into_iter()
            .map(|(part, ns)| (part, Change::of_times(part.description(), ns, noise_ns)))
            .collect();
        parts.sort_by(|(_, x), (_, y)| y.change_ns().abs().total_cmp(&x.change_ns().abs()));
        Self {
            times: [step].into_iter().chain(other).collect(),
            mixed,
            parts,
            counts: [times_a.count, times_b.count],
        }
    }

    pub fn gated(&self) -> impl Iterator<Item = &Change<'a>> {
        self.times[..1].iter().chain(&self.mixed)
    }

    fn headline(&self) -> String {
        let step = &self.times[0];
        let ([a, b], name) = ([step.a.ns, step.b.ns].map(duration), &step.name);
        let (size, factor) =
            (percent(step.change_pct().unwrap_or(0.0).abs()), step.b.ns / step.a.ns);
        match step.verdict() {
            Verdict::Slower if factor >= LEAST_FACTOR => {
                format!("B is {factor:.1} times slower than A: {b} a {name} against {a}.")
            }
            Verdict::Faster if 1.0 / factor >= LEAST_FACTOR => {
                format!("B is {:.1} times faster than A: {b} a {name} against {a}.", 1.0 / factor)
            }
            Verdict::Slower => format!("B is slower than A, by {size}: {b} a {name} against {a}."),
            Verdict::Faster => {
                format!("B is faster than A, taking {size} less: {b} a {name} against {a}.")
            }
            _ => format!("B's {name} is within the noise of A's: {b} against {a}."),
        }
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new([
            Column::for_people("Time", Kind::Text),
            Column::for_scripts("name", Kind::Text),
            Column::new("a_ns", "A", Kind::Duration),
            Column::new("b_ns", "B", Kind::Duration),
            Column::new("change_ns", "B - A", Kind::Duration),
            Column::new("change_pct", "Change", Kind::Change),
            Column::new("verdict", "Verdict", Kind::Text),
        ]);
        let times = self.times.iter().map(|change| (change.name.replace(' ', "_"), change));
        let parts = self.parts.iter().map(|(part, change)| (part.name().to_owned(), change));
        for (name, change) in times.chain(parts) {
            table.push(row![
                &change.label,
                name,
                change.a.ns,
                change.b.ns,
                change.change_ns(),
                change.change_pct(),
                change.verdict().name()
            ]);
        }
        let [a, b] = self.counts;
        table.notes.push(format!("These are means, of {a} in A and {b} in B."));
        table.titled(self.headline())
    }
}

fn unit(phase: Phase) -> &'static str {
    match phase {
        Phase::Prefill => "first token",
        Phase::Decode => "token",
        Phase::Steady | Phase::WarmUp => "step",
    }
}
