//! The chain of work that decided when the last of it ended.
//!
//! The walk goes backwards and asks of each kernel or copy what it waited for last: the work before
//! it on its stream, an event or graph edge from another stream, or its own launch. From a launch
//! it follows the host back to a call that blocked on the GPU.

use capture::{ApiCall, TimeRange, Timed};

use super::dependencies::Dependencies;
use super::{CallKind, Coverage, LAUNCH_LATENCY_NS, Timeline, Work, WorkId, submitted_ns};

/// Queued work starts within this time of the end of what it waited for.
const HANDOVER_NS: u64 = 2_500;
/// An event takes this long to reach another stream.
const EVENT_LATENCY_NS: u64 = 10_000;
/// A thread that makes no call for this long, while another launches work, is waiting for that one.
const SILENCE_NS: u64 = 100_000;
/// How far back the walk looks for a copy that outlasted its call.
const MOST_UNFINISHED: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct CriticalPath {
    /// From the start of the first work to the end of the last, without pauses in recording.
    pub span_ns: u64,
    /// By launch id.
    pub kernels_ns: Vec<u64>,
    /// The part of `kernels_ns` in launches during which no other stream finished anything.
    pub kernels_alone_ns: Vec<u64>,
    /// By position in the table.
    pub copies_ns: Vec<u64>,
    pub memsets_ns: u64,
    /// Between pieces of work that were already queued, or whose launch was not recorded.
    pub gaps_ns: u64,
}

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

impl CriticalPath {
    pub fn new(timeline: &Timeline) -> Self {
        Self::visiting(timeline, |_, _| {})
    }

    /// Shows `visit` each leg, from the last to the first.
    pub fn visiting(timeline: &Timeline, visit: impl FnMut(Leg, TimeRange)) -> Self {
        let tables = &timeline.process.tables;
        let by_launch = vec![0; tables.launches.len()];
        let mut path = Self {
            kernels_ns: by_launch.clone(),
            kernels_alone_ns: by_launch,
            copies_ns: vec![0; tables.copies.len()],
            ..Self::default()
        };
        let mut coverage = Coverage::default();
        timeline.all_work().rev().for_each(|work| coverage.add(timeline, &work));
        path.span_ns = coverage.busy_ns + coverage.idle_ns;
        let mut walk = Walk {
            timeline,
            dependencies: Dependencies::new(timeline.process),
            calls_left: timeline.calls_by_end.len(),
        };
        walk.trace(&mut path, visit);
        path
    }

    fn add(&mut self, timeline: &Timeline, work: &Work, ns: u64, is_alone: bool) {
        match work.id {
            WorkId::Kernel(kernel) => {
                let launch = timeline.process.tables.kernels[kernel].launch_id.index();
                self.kernels_ns[launch] += ns;
                self.kernels_alone_ns[launch] += if is_alone { ns } else { 0 };
            }
            WorkId::Copy(copy) => self.copies_ns[copy] += ns,
            WorkId::Memset(_) => self.memsets_ns += ns,
        }
    }
}

struct Walk<'t, 'a> {
    timeline: &'t Timeline<'a>,
    dependencies: Dependencies,
    /// The calls from this position on end later than where the walk is.
    calls_left: usize,
}

impl Walk<'_, '_> {
    fn trace(&mut self, path: &mut CriticalPath, mut visit: impl FnMut(Leg, TimeRange)) {
        let timeline = self.timeline;
        let mut launches = timeline.launches();
        let (mut next, mut now) = (timeline.work_count().checked_sub(1), u64::MAX);
        while let Some(position) = next {
            let work = timeline.work(position);
            let (gate, is_alone) = self.gate(position, &work);
            let period = TimeRange { start_ns: work.start_ns, end_ns: now.min(work.end_ns) };
            path.add(timeline, &work, period.duration_ns(), is_alone);
            visit(if let WorkId::Kernel(_) = work.id { Leg::Kernels } else { Leg::Copies }, period);
            now = now.min(work.start_ns);
            let earlier = gate.map(|gate| timeline.work(gate));
            next = match (launches.call(work.correlation_id), earlier) {
                (Some(call), Some(earlier)) if call_waited_for(&work, call, &earlier) => {
                    visit(Leg::Host, TimeRange { start_ns: earlier.end_ns, end_ns: now });
                    gate
                }
                (Some(call), Some(earlier)) if waited_for_launch(&work, call, &earlier) => {
                    let awaited = self.awaited_by_host(call, position, now);
                    let since = |awaited| timeline.work(awaited).end_ns;
                    let start_ns = awaited.map_or(timeline.work(0).start_ns, since);
                    visit(Leg::Host, TimeRange { start_ns, end_ns: now });
                    awaited
                }
                (_, Some(earlier)) => {
                    let gap = TimeRange { start_ns: earlier.end_ns, end_ns: now };
                    path.gaps_ns += timeline.recorded_ns(gap);
                    visit(Leg::Gaps, gap);
                    gate
                }
                (_, None) => None,
            };
        }
    }

    /// The work that `work` would have waited for, and whether `work` then had the GPU to itself.
    /// A dependency that the source does not state shows as the last thing to end before the start.
    fn gate(&self, position: usize, work: &Work) -> (Option<usize>, bool) {
        let (mut latest, mut is_alone) = (None, true);
        for position in (0..position).rev() {
            let earlier = self.timeline.work(position);
            if earlier.end_ns > work.start_ns {
                // Neighbours on a stream overlap under dependent launch, and in AMD's timestamps.
                if earlier.shares_stream_with(work) && earlier.start_ns < work.start_ns {
                    return (Some(position), is_alone);
                }
                is_alone &= earlier.device != work.device;
            } else if work.start_ns - earlier.end_ns > EVENT_LATENCY_NS {
                return (latest.or(Some(position)), is_alone);
            } else if self.dependencies.orders(&earlier, work) {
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
            let call = timeline.call(position);
            let kind = timeline.kind(call);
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
                while work_left > 0 && timeline.work(work_left - 1).end_ns > call.end_ns {
                    work_left -= 1;
                }
                if let Some(awaited) = self.awaited_by(call, work_left) {
                    return Some(awaited);
                }
            }
        }
        None
    }

    /// A call that stages pageable memory waits its turn and keeps pace with its copy, but returns
    /// before the end of it.
    fn staged_by(&self, call: &ApiCall, work_left: usize) -> Option<usize> {
        let positions = (0..work_left).rev().take(MOST_UNFINISHED);
        let mut earlier = positions.map(|position| (position, self.timeline.work(position)));
        let (position, copy) =
            earlier.find(|(_, work)| work.correlation_id == call.correlation_id)?;
        let kept_pace = call.duration_ns() > LAUNCH_LATENCY_NS
            && copy.start_ns.saturating_sub(call.end_ns) < LAUNCH_LATENCY_NS;
        (kept_pace && copy.end_ns > call.end_ns).then_some(position)
    }

    fn awaited_by(&self, call: &ApiCall, work_left: usize) -> Option<usize> {
        let earlier = (0..work_left).rev().map(|position| (position, self.timeline.work(position)));
        let mut during = earlier.take_while(|(_, work)| work.end_ns > call.start_ns);
        let (position, _) = during.find(|(_, work)| match self.timeline.kind(call) {
            CallKind::Copy => work.correlation_id == call.correlation_id,
            _ => self.dependencies.call_covers(call.correlation_id, work),
        })?;
        Some(position)
    }
}

/// Whether `work` is a copy whose call blocked until `earlier` had ended.
fn call_waited_for(work: &Work, call: &ApiCall, earlier: &Work) -> bool {
    matches!(work.id, WorkId::Copy(_))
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
