//! The chain of work that decided when the last of it ended.
//!
//! The walk goes backwards and asks of each kernel or copy what it waited for last: the work before
//! it on its stream, an event or graph edge from another stream, or its own launch. From a launch
//! it follows the host back to a call that blocked on the GPU.

use capture::{ApiCall, TimeRange, Timed};

use super::{Call, CallKind, LAUNCH_LATENCY_NS, Timeline, Work, WorkKind, submitted_ns};
use crate::intervals::Periods;

/// Queued work starts within this time of the end of what it waited for.
const HANDOVER_NS: u64 = 2_500;
/// An event takes this long to reach another stream.
const EVENT_LATENCY_NS: u64 = 10_000;
/// A thread that makes no call for this long, while another launches work, is waiting for that one.
const SILENCE_NS: u64 = 100_000;
/// A silent thread that launches within this time of the GPU running dry was polling for that.
const POLLING_NS: u64 = 30_000;
/// How far the walk looks for a copy that outlasted its call.
const MOST_UNFINISHED: usize = 16;

/// What the path goes through for some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leg {
    Kernels,
    Copies,
    Gaps,
    Host,
}

impl Leg {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::Copies => "copies",
            Self::Gaps => "gaps",
            Self::Host => "host",
        }
    }
}

/// A part of the path.
pub struct Piece<'t> {
    pub leg: Leg,
    pub period: TimeRange,
    /// For a kernel or a copy: the work, and whether no other stream finished anything meanwhile.
    pub work: Option<(&'t Work, bool)>,
}

impl Timeline<'_> {
    /// Shows `visit` each piece of the path through this stretch, from the last to the first.
    pub fn trace_critical_path(&self, visit: impl FnMut(Piece)) {
        let profiler = self.scopes.iter().filter(|scope| scope.is_the_profilers());
        let profiler = profiler.map(|scope| scope.period).collect();
        Walk { timeline: self, profiler, calls_left: self.calls_by_end.len() }.trace(visit);
    }
}

struct Walk<'t, 'a> {
    timeline: &'t Timeline<'a>,
    /// When the profiler held the program up, or lost its records.
    profiler: Periods,
    /// The calls from this position on end later than where the walk is.
    calls_left: usize,
}

impl Walk<'_, '_> {
    fn trace(&mut self, mut visit: impl FnMut(Piece)) {
        let timeline = self.timeline;
        let Some(first) = timeline.work.first() else { return };
        let first_ns = timeline.before.map_or(first.start_ns, |before| before.end_ns);
        let (mut next, mut now) = (Some(timeline.work.len() - 1), u64::MAX);
        while let Some(position) = next {
            let work = timeline.ending(position);
            let (gate, is_alone) = self.gate(position, work);
            let earlier = gate.map(|gate| timeline.ending(gate)).or(timeline.before.as_ref());
            // Under dependent launch a kernel starts early, and waits for the one before it.
            let start_ns = earlier.map_or(0, |earlier| earlier.end_ns).max(work.start_ns);
            let period = TimeRange { start_ns, end_ns: now.min(work.end_ns) };
            let leg = if work.launch().is_some() { Leg::Kernels } else { Leg::Copies };
            visit(Piece { leg, period, work: Some((work, is_alone)) });
            now = now.min(start_ns);
            let Some(earlier) = earlier else { return };
            let gap = TimeRange { start_ns: earlier.end_ns, end_ns: work.start_ns };
            let (leg, awaited) = match &work.origin.call {
                _ if earlier.end_ns > work.start_ns
                    || self.profiler.overlap_ns(gap) > gap.duration_ns() / 2 =>
                {
                    (Leg::Gaps, gate)
                }
                Some(call)
                    if call_waited_for(work, call, earlier) || self.polled_for(call, earlier) =>
                {
                    (Leg::Host, gate)
                }
                Some(call) if waited_for_launch(work, call, earlier) => {
                    (Leg::Host, self.awaited_by_host(call, position, now))
                }
                _ => (Leg::Gaps, gate),
            };
            let start_ns = awaited.map_or(first_ns, |awaited| timeline.ending(awaited).end_ns);
            if start_ns < now {
                visit(Piece { leg, period: TimeRange { start_ns, end_ns: now }, work: None });
            }
            next = awaited;
        }
    }

    /// A host can wait by reading mapped memory, which no trace records.
    fn polled_for(&self, launch: &ApiCall, earlier: &Work) -> bool {
        let resumed_at_its_end =
            launch.start_ns.checked_sub(earlier.end_ns).is_some_and(|ns| ns < POLLING_NS);
        resumed_at_its_end
            && earlier
                .origin
                .call
                .is_some_and(|call| earlier.end_ns.saturating_sub(call.end_ns) > SILENCE_NS)
            && {
                let calls = &self.timeline.calls;
                let before =
                    &calls[..calls.partition_point(|call| call.record.start_ns < launch.start_ns)];
                before.last().is_none_or(|call| {
                    launch.start_ns.saturating_sub(call.record.end_ns) > SILENCE_NS
                })
            }
    }

    /// The work that `work` would have waited for, and whether `work` then had the GPU to itself.
    /// A dependency that the source does not state shows as the last thing to end before the start.
    fn gate(&self, position: usize, work: &Work) -> (Option<usize>, bool) {
        let (mut latest, mut is_alone) = (None, true);
        for position in (0..position).rev() {
            let earlier = self.timeline.ending(position);
            if earlier.end_ns > work.start_ns {
                // Neighbours on a stream overlap under dependent launch, and in AMD's timestamps.
                if earlier.shares_stream_with(work) && earlier.start_ns < work.start_ns {
                    return (Some(position), is_alone);
                }
                is_alone &= earlier.device != work.device;
            } else if work.start_ns - earlier.end_ns > EVENT_LATENCY_NS {
                return (latest.or(Some(position)), is_alone);
            } else if self.timeline.dependencies.orders(earlier, work) {
                return (Some(position), is_alone);
            } else {
                latest = latest.or(Some(position));
            }
        }
        (latest, is_alone)
    }

    /// The work that the host last blocked on before it made `launch`.
    fn awaited_by_host(
        &mut self,
        launch: &ApiCall,
        mut work_left: usize,
        now: u64,
    ) -> Option<usize> {
        let timeline = self.timeline;
        let (mut thread, mut now) = (launch.thread_id, now.min(launch.start_ns));
        while let Some(position) = self.calls_left.checked_sub(1) {
            self.calls_left = position;
            let &Call { record: ref call, kind, .. } = timeline.returning(position);
            let takes_over =
                kind == CallKind::Launch && now.saturating_sub(call.end_ns) > SILENCE_NS;
            if call.end_ns > now || (call.thread_id != thread && !takes_over) {
                continue;
            }
            (thread, now) = (call.thread_id, call.end_ns);
            if matches!(kind, CallKind::Synchronize | CallKind::Copy | CallKind::Free) {
                if let Some(copy) = self.staged_by(call, work_left) {
                    return Some(copy);
                }
                while work_left > 0 && timeline.ending(work_left - 1).end_ns > call.end_ns {
                    work_left -= 1;
                }
                if let Some(awaited) = self.awaited_by(call, kind, work_left) {
                    return Some(awaited);
                }
            }
        }
        None
    }

    /// A call that stages pageable memory waits its turn and keeps pace with its copy, but returns
    /// before the end of it.
    fn staged_by(&self, call: &ApiCall, work_left: usize) -> Option<usize> {
        let (timeline, by_end) = (self.timeline, &self.timeline.work_by_end[..work_left]);
        let finished =
            by_end.partition_point(|&work| timeline.work[work as usize].end_ns <= call.end_ns);
        let mut later = (finished..work_left)
            .take(MOST_UNFINISHED)
            .map(|position| (position, timeline.ending(position)));
        let (position, copy) =
            later.find(|(_, work)| work.correlation_id == call.correlation_id)?;
        let kept_pace = call.duration_ns() > LAUNCH_LATENCY_NS
            && copy.start_ns.saturating_sub(call.end_ns) < LAUNCH_LATENCY_NS;
        kept_pace.then_some(position)
    }

    fn awaited_by(&self, call: &ApiCall, kind: CallKind, work_left: usize) -> Option<usize> {
        let earlier =
            (0..work_left).rev().map(|position| (position, self.timeline.ending(position)));
        let mut during = earlier.take_while(|(_, work)| work.end_ns > call.start_ns);
        let (position, _) = during.find(|(_, work)| match kind {
            CallKind::Copy => work.correlation_id == call.correlation_id,
            _ => self.timeline.dependencies.call_covers(call.correlation_id, work),
        })?;
        Some(position)
    }
}

/// Whether `work` is a copy whose call blocked until `earlier` had ended.
fn call_waited_for(work: &Work, call: &ApiCall, earlier: &Work) -> bool {
    matches!(work.kind, WorkKind::Copy(_))
        && earlier.shares_stream_with(work)
        && earlier.end_ns <= call.end_ns
        && earlier.end_ns.saturating_sub(call.start_ns) > LAUNCH_LATENCY_NS
}

fn waited_for_launch(work: &Work, call: &ApiCall, earlier: &Work) -> bool {
    let submitted = submitted_ns(call, work);
    let started_late = work.start_ns.saturating_sub(earlier.end_ns) > HANDOVER_NS;
    let was_just_launched = work.start_ns - submitted < LAUNCH_LATENCY_NS;
    !work.shares_launch_with(earlier)
        && (submitted > earlier.end_ns || (was_just_launched && started_late))
}
