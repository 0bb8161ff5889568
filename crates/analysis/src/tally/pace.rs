//! How long a step takes, and where that time goes.

use std::collections::BTreeMap;

use capture::Timed;

use super::{Part, PathShares, Run};
use crate::operators::{Pass, Throughput};
use crate::steps::{Phase, StepTimes};

#[derive(Clone, Debug)]
pub struct Pace {
    /// Of the chosen steps; with a range that holds no whole step, of that range.
    pub times: StepTimes,
    pub phase: Phase,
    /// Of the chosen range.
    pub range: Option<StepTimes>,
    /// In generation: the steps that make a request's first token, and those that make the rest.
    pub prefills: Option<StepTimes>,
    pub decodes: Option<StepTimes>,
    /// The judged time, and what the figures below are divided by to be of one step or range.
    pub span_ns: u64,
    pub divisor: Option<u64>,
    /// The longest first.
    pub parts: Vec<(Part, u64)>,
    pub passes: [(Pass, u64); 3],
    pub path: PathShares,
    pub throughput: Throughput,
}

impl Pace {
    /// Of the periods of one process; `None` without steps.
    pub fn of(runs: &[&Run]) -> Option<Self> {
        let (range, rounds) = (runs.first()?.choice.ranges, runs.first()?.choice.rounds());
        let chosen = || runs.iter().flat_map(|run| run.choice.chosen()).map(|(_, step)| step);
        let times_in = |phase| {
            StepTimes::new(runs.iter().flat_map(|run| run.choice.times_in(phase)).collect(), rounds)
        };
        let divisor = runs.iter().map(|run| run.choice.divisor()).sum();

        let (mut parts, mut passes) =
            (BTreeMap::<Part, u64>::new(), Pass::ALL.map(|pass| (pass, 0)));
        for run in runs {
            run.judged
                .parts()
                .into_iter()
                .for_each(|(part, ns)| *parts.entry(part).or_default() += ns);
            passes.iter_mut().zip(run.judged.passes()).for_each(|(sum, (_, ns))| sum.1 += ns);
        }
        let mut parts: Vec<_> = parts.into_iter().collect();
        parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        let path = runs.iter().map(|run| run.judged.path()).reduce(PathShares::plus)?;
        Some(Self {
            times: StepTimes::new(chosen().map(Timed::duration_ns).collect(), rounds).or(range)?,
            phase: chosen().next().map_or(Phase::Steady, |step| step.phase),
            range,
            prefills: times_in(Phase::Prefill),
            decodes: times_in(Phase::Decode),
            span_ns: path.total_ns,
            divisor,
            parts,
            passes,
            path,
            throughput: Throughput::of(
                &runs.iter().flat_map(|run| run.judged.costs()).collect::<Vec<_>>(),
            ),
        })
    }

    /// `None` unless the judged time is made of steps.
    pub fn per_step(&self, ns: u64) -> Option<f64> {
        self.divisor.map(|divisor| ns as f64 / divisor as f64)
    }
}
