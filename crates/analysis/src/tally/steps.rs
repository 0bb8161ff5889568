//! What the GPU did in each step, and in more detail in the slowest.

use capture::{Text, TimeRange, Timed};
use rustc_hash::FxHashMap;

use crate::intervals::overlap_ns;
use crate::steps::{Choice, Step};
use crate::timeline::{Coverage, Gap, Idleness, Timeline};

const MOST_SLOW_STEPS: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct StepUse {
    /// The union of its kernels, and that with its copies and memsets.
    pub gpu_busy_ns: u64,
    pub gpu_active_ns: u64,
    pub kernel_count: u64,
    /// When the host launched the last of its kernels.
    pub launched_ns: u64,
}

#[derive(Debug)]
pub struct SlowStep {
    pub number: usize,
    pub period: TimeRange,
    pub idleness: Idleness,
    /// By name.
    pub kernels_ns: FxHashMap<Text, u64>,
}

#[derive(Debug)]
pub struct StepUses {
    /// By the step's number.
    pub all: Vec<StepUse>,
    /// The slowest first.
    pub slowest: Vec<SlowStep>,
    pub slow_count: usize,
    /// The first step that has not ended.
    current: usize,
    kernels: Coverage,
    work: Coverage,
}

impl StepUses {
    pub fn new(choice: &Choice) -> Self {
        let (steps, slow) = (choice.all_steps(), choice.slow());
        let detailed = |&number: &usize| SlowStep {
            number,
            period: steps[number].period,
            idleness: Idleness::default(),
            kernels_ns: FxHashMap::default(),
        };
        Self {
            all: vec![StepUse::default(); steps.len()],
            slowest: slow.iter().take(MOST_SLOW_STEPS).map(detailed).collect(),
            slow_count: slow.len(),
            current: 0,
            kernels: Coverage::default(),
            work: Coverage::default(),
        }
    }

    pub fn add(&mut self, timeline: &Timeline, choice: &Choice) {
        let steps = choice.all_steps();
        for work in timeline.work.iter().filter(|_| !steps.is_empty()) {
            self.current += steps[self.current..]
                .iter()
                .take_while(|step| step.period.end_ns <= work.start_ns)
                .count();
            let (steps, uses) = (&steps[self.current..], &mut self.all[self.current..]);
            share_out(self.work.add(work.time_range(), &timeline.recorded), steps, uses, |step| {
                &mut step.gpu_active_ns
            });
            let Some(launch) = work.launch() else { continue };
            share_out(
                self.kernels.add(work.time_range(), &timeline.recorded),
                steps,
                uses,
                |step| &mut step.gpu_busy_ns,
            );
            if steps.first().is_some_and(|step| step.period.start_ns <= work.start_ns) {
                uses[0].kernel_count += 1;
                uses[0].launched_ns = work.origin.call.map_or(work.start_ns, |call| call.start_ns);
                if let Some(slow) = self.slowest.iter_mut().find(|slow| slow.number == self.current)
                {
                    *slow
                        .kernels_ns
                        .entry(timeline.process.tables.launches[launch.index()].name)
                        .or_default() += work.duration_ns();
                }
            }
        }
    }

    #[inline]
    pub fn add_gap(&mut self, gap: &Gap) {
        let holds_most = |slow: &&mut SlowStep| {
            overlap_ns(slow.period, gap.period) > gap.period.duration_ns() / 2
        };
        if let Some(slow) = self.slowest.iter_mut().find(holds_most) {
            slow.idleness.add(gap);
        }
    }
}

#[inline]
fn share_out(
    period: TimeRange,
    steps: &[Step],
    uses: &mut [StepUse],
    figure: fn(&mut StepUse) -> &mut u64,
) {
    let reached =
        steps.iter().zip(uses).take_while(|(step, _)| step.period.start_ns < period.end_ns);
    reached.for_each(|(step, used)| *figure(used) += overlap_ns(step.period, period));
}
