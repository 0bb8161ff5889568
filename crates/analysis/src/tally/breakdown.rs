//! Where the judged time goes. Each moment counts once: for a kernel that computes if one runs,
//! else for communication, else for a copy, else for the reason why the GPU is idle.

use capture::{TimeRange, Timed};

use super::{KernelUse, Tally};
use crate::Category;
use crate::intervals::Periods;
use crate::operators::Pass;
use crate::timeline::{Cause, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Kernels(Category),
    Copies,
    Compiling,
    Host,
    Profiler,
    /// Hand-overs between queued work, and waits that the trace does not explain.
    Gaps,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels(category) => category.label(),
            Self::Copies => "copies",
            Self::Compiling => "compiling",
            Self::Host => "host",
            Self::Profiler => "profiler",
            Self::Gaps => "gaps",
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Kernels(Category::Other) => "other kernels",
            Self::Host => "waiting for the host",
            Self::Profiler => "the profiler's own",
            Self::Gaps => "gaps between queued work",
            _ => self.name(),
        }
    }
}

/// The length of a union of periods that come in the order of their starts.
#[derive(Clone, Copy, Debug, Default)]
struct Union {
    ns: u64,
    end_ns: u64,
}

impl Union {
    /// Returns how much it grew.
    #[inline]
    fn add(&mut self, work: &Work, judged: &Periods) -> u64 {
        let own = TimeRange { start_ns: work.start_ns.max(self.end_ns), end_ns: work.end_ns };
        let ns = if own.duration_ns() == 0 { 0 } else { judged.overlap_ns(own) };
        (self.ns, self.end_ns) = (self.ns + ns, self.end_ns.max(work.end_ns));
        ns
    }
}

#[derive(Clone, Debug, Default)]
pub struct Breakdown {
    by_category: [u64; Category::ALL.len()],
    by_pass: [u64; Pass::ALL.len()],
    // Each holds the one before it.
    computing: Union,
    kernels: Union,
    work: Union,
    with_compilers: Union,
}

impl Breakdown {
    #[inline]
    pub(super) fn add_kernel(&mut self, work: &Work, kernel: &KernelUse, judged: &Periods) {
        if kernel.category != Category::Communication {
            let ns = self.computing.add(work, judged);
            self.by_category[kernel.category as usize] += ns;
            if let Some(pass) = kernel.pass {
                self.by_pass[pass as usize] += ns;
            }
        }
        self.kernels.add(work, judged);
        self.add_copy(work, judged);
    }

    #[inline]
    pub(super) fn add_copy(&mut self, work: &Work, judged: &Periods) {
        self.work.add(work, judged);
        self.add_compiling(work, judged);
    }

    /// Work that a compiler launches to choose among kernels.
    #[inline]
    pub(super) fn add_compiling(&mut self, work: &Work, judged: &Periods) {
        self.with_compilers.add(work, judged);
    }
}

impl Tally<'_> {
    /// They add up to the judged time. The longest comes first, and those with none are left out.
    pub fn parts(&self) -> Vec<(Part, u64)> {
        let all = &self.breakdown;
        let computing = Category::ALL
            .map(|category| (Part::Kernels(category), all.by_category[category as usize]));
        let mut idle_ns = self.span_ns.saturating_sub(all.with_compilers.ns);
        let mut idle = |picks: fn(Cause) -> bool| {
            let ns = self.idleness.total_ns(picks).min(idle_ns);
            idle_ns -= ns;
            ns
        };
        let others = [
            (Part::Kernels(Category::Communication), all.kernels.ns - all.computing.ns),
            (Part::Copies, all.work.ns - all.kernels.ns),
            (Part::Compiling, self.tuning_ns() + idle(|cause| cause == Cause::Compiling)),
            (Part::Host, idle(|cause| cause.is_of_the_host() && cause != Cause::Compiling)),
            (Part::Profiler, idle(|cause| cause == Cause::Profiler)),
        ];
        let mut parts: Vec<_> =
            computing.into_iter().chain(others).chain([(Part::Gaps, idle_ns)]).collect();
        parts.retain(|&(_, ns)| ns > 0);
        parts.sort_by_key(|&(part, ns)| (std::cmp::Reverse(ns), part));
        parts
    }

    /// The time in which kernels compute, for those whose operators are known.
    pub fn passes(&self) -> [(Pass, u64); 3] {
        Pass::ALL.map(|pass| (pass, self.breakdown.by_pass[pass as usize]))
    }

    /// The time in which kernels compute, whatever else runs.
    pub fn computing_ns(&self) -> u64 {
        self.breakdown.computing.ns
    }

    /// The time in which the GPU runs nothing but what a compiler launched.
    pub fn tuning_ns(&self) -> u64 {
        self.breakdown.with_compilers.ns - self.breakdown.work.ns
    }
}
