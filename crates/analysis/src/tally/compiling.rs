//! The work and the idle time that are put down to a compiler.

use crate::intervals::Periods;
use crate::steps::{Choice, Marks};
use crate::timeline::{Cause, Gap, Work};

pub struct Compiling<'m> {
    /// Its ranges, on the host.
    ranges: &'m Periods,
    /// The steps that it held up, on the GPU.
    steps: Periods,
}

impl<'m> Compiling<'m> {
    pub fn new(marks: &'m Marks, choice: &Choice) -> Self {
        Self { ranges: &marks.compiling, steps: choice.compiling_steps(&marks.compiling).collect() }
    }

    #[inline]
    pub fn holds(&self, work: &Work) -> bool {
        self.steps.contains(work.start_ns)
            || self.ranges.contains(work.origin.call.map_or(work.start_ns, |call| call.start_ns))
    }

    #[inline]
    pub fn take_over(&self, gap: &Gap) -> Gap {
        let is_held_up = gap.cause != Cause::Profiler && self.steps.contains(gap.period.start_ns);
        if is_held_up {
            Gap { cause: Cause::Compiling, ns: gap.ns - gap.shared_ns, shared_ns: 0, ..*gap }
        } else {
            *gap
        }
    }
}
