//! The part of a run that a report shows and judges.

use capture::{Error, Process, TimeRange, Timed};

use super::{Phase, Step, StepTimes, Steps, by_ranges};
use crate::intervals::Periods;

/// A slow step takes this much longer than the median, and stands out from the spread.
const SLOW_SHARE: f64 = 0.25;
const SLOW_DEVIATIONS: f64 = 3.0;
/// A step that compiles and takes this many times as long as the median is all put down to that.
const COMPILING_FACTOR: u64 = 2;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    /// The steps after warm-up, in generation those of the main phase; without a loop, the whole run.
    #[default]
    Steady,
    WholeRun,
    /// What the ranges of this name launched.
    Range(String),
    Step(usize),
    Phase(Phase),
}

/// What a focus picks in one process.
#[derive(Clone, Debug)]
pub struct Choice {
    pub steps: Option<Steps>,
    /// The numbers of the steps that its figures are of, which have one phase.
    pub numbers: Vec<usize>,
    /// The times of the chosen ranges.
    pub ranges: Option<StepTimes>,
    /// What the totals cover.
    pub shown: Periods,
    /// What the findings rest on.
    pub judged: Periods,
}

impl Choice {
    pub fn new(process: &Process, steps: Option<Steps>, focus: &Focus) -> Result<Self, Error> {
        let all = steps.as_ref().map_or(&[][..], |steps| &steps.all);
        let numbers_of = |picks: &dyn Fn(&Step) -> bool| -> Vec<usize> {
            (0..all.len()).filter(|&number| picks(&all[number])).collect()
        };
        let periods_of =
            |numbers: &[usize]| numbers.iter().map(|&number| all[number].period).collect();
        let main = match *focus {
            Focus::Phase(phase) => phase,
            _ => steps.as_ref().map_or(Phase::Steady, Steps::main_phase),
        };
        let steady = numbers_of(&|step| step.phase == main);
        let (mut shown, mut ranges) = (Periods::all(), None);
        let (numbers, judged) = match focus {
            Focus::Steady if !steady.is_empty() => (steady.clone(), periods_of(&steady)),
            Focus::Steady | Focus::WholeRun => (steady, Periods::all()),
            Focus::Phase(_) => {
                let judged = periods_of(&steady);
                (steady, judged)
            }
            &Focus::Step(number) => {
                let numbers: Vec<_> = (number < all.len()).then_some(number).into_iter().collect();
                shown = periods_of(&numbers);
                (numbers, shown.clone())
            }
            Focus::Range(name) => {
                let mut periods = by_ranges::periods_of(process, name)?;
                let warm_ns = all
                    .iter()
                    .rfind(|step| step.phase == Phase::WarmUp)
                    .map_or(0, |step| step.period.end_ns);
                if periods.iter().any(|period| middle_ns(*period) >= warm_ns) {
                    periods.retain(|period| middle_ns(*period) >= warm_ns);
                }
                ranges = StepTimes::new(periods.iter().map(Timed::duration_ns).collect(), 1);
                shown = periods.into_iter().collect();
                (numbers_of(&|step| step.phase == main && is_inside(&shown, step)), shown.clone())
            }
        };
        Ok(Self { steps, numbers, ranges, shown, judged })
    }

    pub fn chosen(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.numbers.iter().map(|&number| (number, &self.all_steps()[number]))
    }

    pub fn all_steps(&self) -> &[Step] {
        self.steps.as_ref().map_or(&[], |steps| &steps.all)
    }

    pub fn rounds(&self) -> u64 {
        self.steps.as_ref().map_or(1, |steps| steps.rounds)
    }

    /// How many steps the judged time is to be divided by; `None` unless it is made of steps.
    pub fn step_count(&self) -> Option<u64> {
        let count = self.numbers.len() as u64 * self.rounds();
        (count > 0 && !self.judged.is_all() && self.ranges.is_none()).then_some(count)
    }

    /// The same, or the number of chosen ranges.
    pub fn divisor(&self) -> Option<u64> {
        self.step_count().or(self.ranges.map(|ranges| ranges.count))
    }

    /// The times of the shown steps of a phase, whether or not that is the one that is judged.
    pub fn times_in(&self, phase: Phase) -> impl Iterator<Item = u64> {
        let steps = self
            .all_steps()
            .iter()
            .filter(move |step| step.phase == phase && is_inside(&self.shown, step));
        steps.map(Timed::duration_ns)
    }

    pub fn times(&self) -> Option<StepTimes> {
        StepTimes::new(self.chosen().map(|(_, step)| step.duration_ns()).collect(), self.rounds())
    }

    /// The steps that a compiler held up. Its ranges leave out the tracing before it and the
    /// tuning after it.
    pub fn compiling_steps(&self, compiling: &Periods) -> impl Iterator<Item = TimeRange> {
        let least_ns = self
            .times()
            .map_or(0, |times| times.median_ns.saturating_mul(COMPILING_FACTOR * self.rounds()));
        let periods = self.chosen().map(|(_, step)| step.period);
        periods.filter(move |&period| {
            period.duration_ns() > least_ns
                && compiling.overlap_ns(period) > period.duration_ns() / 4
        })
    }

    /// The numbers of the steps that stand out, the slowest first.
    pub fn slow(&self) -> Vec<usize> {
        let Some(times) = self.times() else { return Vec::new() };
        let margin_ns =
            (SLOW_SHARE * times.median_ns as f64).max(SLOW_DEVIATIONS * times.deviation_ns);
        let limit_ns = (times.median_ns as f64 + margin_ns) * self.rounds() as f64;
        let mut slow: Vec<_> =
            self.chosen().filter(|(_, step)| step.duration_ns() as f64 > limit_ns).collect();
        slow.sort_by_key(|(_, step)| std::cmp::Reverse(step.duration_ns()));
        slow.into_iter().map(|(number, _)| number).collect()
    }
}

fn middle_ns(period: TimeRange) -> u64 {
    period.start_ns.midpoint(period.end_ns)
}

fn is_inside(periods: &Periods, step: &Step) -> bool {
    periods.overlap_ns(step.period) > step.duration_ns() / 10 * 9
}
