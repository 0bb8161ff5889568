//! The time in which a process's GPUs had nothing to do, by cause.

use capture::{LaunchId, OperatorId, Process, Text, TimeRange};
use rustc_hash::FxHashMap;

use crate::operators::location;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Cause {
    /// Its own work, or records that it lost.
    Profiler,
    Compiling,
    Loading,
    Allocating,
    /// A copy to or from pageable memory.
    Staging,
    /// After this call drained the GPU.
    Synchronizing(Text),
    /// A short wait for the next launch.
    Launching,
    // Long waits, by what the host was in.
    Call(Text),
    Operator(Text),
    /// One of the program's ranges, modules or functions.
    Range(Text),
    CodeAfter(Text),
    Code,
    /// The work was launched in time, and waited for something that the trace does not show.
    Queued,
    /// Before work whose launch was not recorded.
    Unknown,
}

impl Cause {
    pub fn is_of_the_host(self) -> bool {
        !matches!(self, Self::Profiler | Self::Queued | Self::Unknown)
    }

    /// Goes on from "the GPU sat idle while".
    pub fn activity(self, process: &Process) -> String {
        let name = |text| &process.strings[text];
        match self {
            Self::Profiler => "the profiler was at work or lost records".into(),
            Self::Compiling => "the host compiled".into(),
            Self::Loading => "the host waited for its data loader".into(),
            Self::Allocating => "the host allocated and freed memory".into(),
            Self::Staging => "the host copied pageable memory".into(),
            Self::Synchronizing(call) => format!("the host caught up after {}", name(call)),
            Self::Launching => "the host launched kernels".into(),
            Self::Call(call) => format!("the host was in {}", name(call)),
            Self::Operator(scope) | Self::Range(scope) => {
                format!("the host was in `{}`", name(scope))
            }
            Self::CodeAfter(call) => format!("the host ran its own code after {}", name(call)),
            Self::Code => "the host was in no recorded call".into(),
            Self::Queued => "its next work was already queued".into(),
            Self::Unknown => "the host did something that was not recorded".into(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Gap {
    pub period: TimeRange,
    pub cause: Cause,
    /// The part of the period that its cause accounts for.
    pub ns: u64,
    /// How much of that another cause accounts for too, since either fix would remove it.
    pub shared_ns: u64,
    /// The kernel that ended it.
    pub next: Option<LaunchId>,
    /// The call to blame, if the host was in one.
    pub call: Option<Text>,
    pub operator: Option<OperatorId>,
    /// The loader or the compiler to blame.
    pub scope: Option<Text>,
    /// Whether it goes on from an earlier gap with the same occasion, such as one wait.
    pub continues: bool,
    /// The innermost of the program's own ranges.
    pub range: Option<Text>,
}

#[derive(Clone, Copy, Debug)]
pub struct Gaps {
    pub count: u64,
    pub total_ns: u64,
    shared_ns: u64,
    /// The longest gap at the line of the program that has most of the time.
    pub example: Gap,
    pub longest_ns: u64,
}

impl Gaps {
    fn plus(self, other: &Self, takes_example: bool) -> Self {
        Self {
            count: self.count + other.count,
            total_ns: self.total_ns.saturating_add(other.total_ns),
            shared_ns: self.shared_ns.saturating_add(other.shared_ns),
            example: if takes_example { other.example } else { self.example },
            longest_ns: self.longest_ns.max(other.longest_ns),
        }
    }

    pub fn mean_ns(&self) -> f64 {
        self.total_ns as f64 / self.count.max(1) as f64
    }
}

#[derive(Debug, Default)]
pub struct Idleness(FxHashMap<(Cause, Option<OperatorId>), Gaps>);

impl Idleness {
    #[inline]
    pub fn add(&mut self, gap: &Gap) {
        let gaps = self.0.entry((gap.cause, gap.operator)).or_insert(Gaps {
            count: 0,
            total_ns: 0,
            shared_ns: 0,
            example: *gap,
            longest_ns: 0,
        });
        (gaps.count, gaps.total_ns) =
            (gaps.count + u64::from(!gap.continues), gaps.total_ns.saturating_add(gap.ns));
        gaps.shared_ns = gaps.shared_ns.saturating_add(gap.shared_ns);
        if gap.ns >= gaps.longest_ns {
            (gaps.example, gaps.longest_ns) = (*gap, gap.ns);
        }
    }

    /// Each moment counts once.
    pub fn total_ns(&self, picks: impl Fn(Cause) -> bool) -> u64 {
        let picked = self.0.iter().filter(|((cause, _), _)| picks(*cause));
        picked
            .map(|(_, gaps)| gaps.total_ns.saturating_sub(gaps.shared_ns))
            .fold(0, u64::saturating_add)
    }

    /// The gaps of each cause, the costliest first.
    pub fn by_cause(&self, process: &Process) -> Vec<Gaps> {
        let line = |operator: Option<OperatorId>| operator.and_then(|id| location(process, id));
        let mut all: Vec<_> = self
            .0
            .iter()
            .map(|(&(cause, operator), gaps)| (cause, line(operator), operator, gaps))
            .collect();
        all.sort_by_key(|&(cause, line, operator, _)| (cause, line, operator));
        let of_cause = |of_cause: &[(Cause, _, _, &Gaps)]| {
            let of_lines = of_cause.chunk_by(|a, b| a.1 == b.1).filter_map(|of_line| {
                of_line
                    .iter()
                    .map(|one| *one.3)
                    .reduce(|a, b| a.plus(&b, b.longest_ns > a.longest_ns))
            });
            let mut of_lines: Vec<_> = of_lines.collect();
            of_lines.sort_by_key(|gaps| std::cmp::Reverse(gaps.total_ns));
            of_lines.into_iter().reduce(|a, b| a.plus(&b, false))
        };
        let mut causes: Vec<_> = all.chunk_by(|a, b| a.0 == b.0).filter_map(of_cause).collect();
        causes.sort_by_key(|gaps| std::cmp::Reverse(gaps.total_ns));
        causes
    }
}
