//! Why a process's GPUs had nothing to do. Only time in which all of them were idle counts, since
//! only that is sure to shorten the run when it is removed.

use capture::{ApiCall, Text, TimeRange, Timed};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{CallKind, LAUNCH_LATENCY_NS, Timeline, Work, overlap_ns, submitted_ns};

/// More than a framework needs to get from one launch to the next.
const LONG_GAP_NS: u64 = 250_000;
/// A copy call that returns sooner than this did not wait for the GPU.
const BLOCKING_COPY_NS: u64 = 10_000;
/// An allocation that takes longer than this is a library or a context starting up.
const LONGEST_ALLOCATION_NS: u64 = 50_000_000;
/// Fewer frees or waits than this are setting up, not a habit.
const HABIT: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    pub period: TimeRange,
    /// The part of the period that its cause accounts for.
    pub ns: u64,
    /// What ended it.
    pub next: Work,
    /// The call to blame, if the host was in one.
    pub call: Option<&'a ApiCall>,
    /// The last call to return before the launch of `next`.
    pub previous_call: Option<&'a ApiCall>,
}

/// Gaps with one cause.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps<'a> {
    pub count: u64,
    pub total_ns: u64,
    pub longest: Option<Gap<'a>>,
}

impl<'a> Gaps<'a> {
    #[inline]
    pub fn add(&mut self, gap: &Gap<'a>) {
        self.count += u64::from(gap.ns > 0);
        self.total_ns += gap.ns;
        if gap.ns > self.longest.as_ref().map_or(0, |longest| longest.ns) {
            self.longest = Some(*gap);
        }
    }
}

#[derive(Debug, Default)]
pub struct Idleness<'a> {
    /// Short gaps in which the GPU waited for the next launch.
    pub launching: Gaps<'a>,
    pub allocating: Gaps<'a>,
    /// In calls that copy to or from pageable memory.
    pub staging: Gaps<'a>,
    /// After a call that drained the GPU, by its name.
    pub synchronizing: FxHashMap<Text, Gaps<'a>>,
    /// Long gaps with none of those causes, latest first.
    pub long: Vec<Gap<'a>>,
    /// Before work whose launch was not recorded.
    pub unexplained_ns: u64,
}

impl<'a> Idleness<'a> {
    /// `staged_copies` holds the correlation ids of the pageable copies that matter.
    pub fn new(timeline: &Timeline<'a>, staged_copies: &FxHashSet<u64>) -> Self {
        let mut sweep = Sweep::new(timeline, staged_copies);
        let mut launches = timeline.launches();
        let mut work = timeline.all_work().rev();
        let Some(mut next) = work.next() else { return sweep.idleness };
        for previous in work {
            let period = TimeRange { start_ns: previous.end_ns, end_ns: next.start_ns };
            let ns = timeline.recorded_ns(period);
            if ns > 0 && ns == period.duration_ns() && !next.shares_launch_with(&previous) {
                let gap = Gap { period, ns, next, call: None, previous_call: None };
                sweep.explain(gap, launches.call(next.correlation_id));
            }
            if previous.start_ns < next.start_ns {
                next = previous;
            }
        }
        sweep.idleness
    }
}

struct Sweep<'t, 'a> {
    timeline: &'t Timeline<'a>,
    staged_copies: &'t FxHashSet<u64>,
    /// How often each call was made while there was GPU work, by the index of its name.
    call_counts: Vec<usize>,
    frees_habitually: bool,
    /// The position of the first call that ends after the start of the current gap.
    first_call: usize,
    idleness: Idleness<'a>,
}

impl<'t, 'a> Sweep<'t, 'a> {
    fn new(timeline: &'t Timeline<'a>, staged_copies: &'t FxHashSet<u64>) -> Self {
        let mut ends = timeline.all_work().map(|work| work.end_ns);
        let period =
            TimeRange { start_ns: ends.next().unwrap_or(0), end_ns: ends.next_back().unwrap_or(0) };
        let mut call_counts = vec![0; timeline.call_kinds.len()];
        for call in &timeline.process.tables.api_calls {
            call_counts[call.name.index()] += usize::from(period.overlaps(call.time_range()));
        }
        let mut kinds = timeline.call_kinds.iter().zip(&call_counts);
        let frees_habitually =
            kinds.any(|(&kind, &count)| kind == CallKind::Free && count >= HABIT);
        let first_call = timeline.calls_by_end.len();
        Self {
            timeline,
            staged_copies,
            call_counts,
            frees_habitually,
            first_call,
            idleness: Idleness::default(),
        }
    }

    fn explain(&mut self, mut gap: Gap<'a>, launch: Option<&'a ApiCall>) {
        let Some(launch) = launch else {
            self.idleness.unexplained_ns += gap.ns;
            return self.idleness.long.extend((gap.ns >= LONG_GAP_NS).then_some(gap));
        };
        let submitted = submitted_ns(launch, &gap.next);
        let was_queued =
            submitted < gap.period.start_ns && gap.next.start_ns - submitted > LAUNCH_LATENCY_NS;
        if was_queued && launch.end_ns < gap.period.start_ns {
            return;
        }
        let host = self.host_activity(gap.period, launch);
        gap.previous_call = host.previous;
        let whole = gap;
        let mut blame = |cause: &mut Gaps<'a>, (ns, call): (u64, Option<&'a ApiCall>)| {
            let ns = ns.min(gap.ns);
            cause.add(&Gap { ns, call, ..whole });
            gap.ns -= ns;
        };
        // The first launch after an allocation finds the GPU idle, which is the allocation's doing.
        let allocating_ns = host.allocating.ns + host.allocating.ns.min(LAUNCH_LATENCY_NS);
        blame(&mut self.idleness.allocating, (allocating_ns, host.allocating.call));
        blame(&mut self.idleness.staging, (host.staging.ns, host.staging.call));
        let culprit =
            host.other.call.filter(|_| host.other.longest_ns >= whole.ns.max(LONG_GAP_NS) / 2);
        if let Some(call) = host.drain.filter(|_| culprit.is_none()) {
            // Without the wait, the host would have been ahead by as long as it was blocked.
            let lead_ns = whole.period.start_ns - call.start_ns + LAUNCH_LATENCY_NS;
            blame(self.idleness.synchronizing.entry(call.name).or_default(), (lead_ns, Some(call)));
        }
        if gap.ns >= LONG_GAP_NS {
            self.idleness.long.push(Gap { call: culprit, ..gap });
        } else if !gap.next.is_in_graph && !was_queued {
            self.idleness.launching.add(&gap);
        }
    }

    fn host_activity(&mut self, period: TimeRange, launch: &'a ApiCall) -> HostActivity<'a> {
        let timeline = self.timeline;
        while self.first_call > 0 && timeline.call(self.first_call - 1).end_ns >= period.start_ns {
            self.first_call -= 1;
        }
        let later =
            (self.first_call..timeline.calls_by_end.len()).map(|position| timeline.call(position));
        let inside = later.take_while(|call| call.end_ns <= period.end_ns);
        let mut host = HostActivity::default();
        for call in inside.chain((launch.end_ns > period.end_ns).then_some(launch)) {
            let kind = timeline.kind(call);
            let blocked_ns = period.start_ns.saturating_sub(call.start_ns);
            let drained = match kind {
                CallKind::Synchronize => blocked_ns > 0,
                _ => kind == CallKind::Copy && blocked_ns > BLOCKING_COPY_NS,
            };
            let allocates = matches!(kind, CallKind::Allocate | CallKind::Free)
                && overlap_ns(call.time_range(), period) < LONGEST_ALLOCATION_NS;
            if allocates && self.frees_habitually {
                host.allocating.add(call, period);
            } else if kind == CallKind::Copy && self.staged_copies.contains(&call.correlation_id) {
                host.staging.add(call, period);
            } else if drained && self.call_counts[call.name.index()] >= HABIT {
                host.drain = Some(call);
            } else if call.thread_id == launch.thread_id {
                host.other.add(call, period);
            }
            if call.thread_id == launch.thread_id && call.end_ns <= launch.start_ns {
                host.previous = Some(call);
            }
        }
        host
    }
}

/// What the host did during one gap.
#[derive(Default)]
struct HostActivity<'a> {
    allocating: TimeInCalls<'a>,
    staging: TimeInCalls<'a>,
    other: TimeInCalls<'a>,
    drain: Option<&'a ApiCall>,
    previous: Option<&'a ApiCall>,
}

#[derive(Default)]
struct TimeInCalls<'a> {
    ns: u64,
    /// The call with the most of it.
    call: Option<&'a ApiCall>,
    longest_ns: u64,
    /// Calls come in the order of their ends; this keeps nested ones from counting twice.
    counted_until_ns: u64,
}

impl<'a> TimeInCalls<'a> {
    #[inline]
    fn add(&mut self, call: &'a ApiCall, period: TimeRange) {
        let ns = overlap_ns(call.time_range(), period);
        let uncounted =
            TimeRange { start_ns: period.start_ns.max(self.counted_until_ns), ..period };
        self.ns = ns.max(self.ns + overlap_ns(call.time_range(), uncounted));
        self.counted_until_ns = call.end_ns;
        if ns > self.longest_ns {
            (self.call, self.longest_ns) = (Some(call), ns);
        }
    }
}
