//! One process's GPU work and host calls in time order. It adds four bytes to a kernel and eight
//! to a call, and everything that reads it makes a single pass.

mod call_kind;
mod coverage;
mod critical_path;
mod dependencies;
mod idle;
mod work;

use capture::{ApiCall, Process, TimeRange, Timed};
use rayon::slice::ParallelSliceMut;

use crate::intervals::{merged, overlap_ns};
pub use call_kind::CallKind;
pub use coverage::Coverage;
pub use critical_path::{CriticalPath, Leg};
pub use idle::{Gap, Gaps, Idleness};
pub use work::{Work, WorkId};

/// Work that starts within this time of its launch did not wait in a queue.
const LAUNCH_LATENCY_NS: u64 = 20_000;

pub struct Timeline<'a> {
    pub process: &'a Process,
    work_by_end: Vec<u32>,
    calls_by_end: Vec<u32>,
    calls_by_correlation: Vec<u32>,
    /// By the index of the call's name.
    call_kinds: Vec<CallKind>,
    /// In order and apart.
    windows: Vec<TimeRange>,
}

impl<'a> Timeline<'a> {
    pub fn new(process: &'a Process) -> Self {
        let calls = &process.tables.api_calls;
        let work_end = |number| Work::numbered(process, number).end_ns;
        let (mut work_by_end, (calls_by_end, calls_by_correlation)) = rayon::join(
            || order(Work::count(process), work_end),
            || {
                // A driver call that shares its id with the runtime call around it comes second.
                let by_correlation =
                    |call: usize| (calls[call].correlation_id, calls[call].start_ns);
                (order(calls.len(), |call| calls[call].end_ns), order(calls.len(), by_correlation))
            },
        );
        // Work that the vendor could not time has zeros.
        work_by_end.drain(..work_by_end.partition_point(|&work| work_end(work as usize) == 0));
        let call_kinds = process.strings.iter().map(|(_, name)| CallKind::of(name)).collect();
        let windows = merged(process.tables.windows.iter().map(Timed::time_range).collect());
        Self { process, work_by_end, calls_by_end, calls_by_correlation, call_kinds, windows }
    }

    pub fn work_count(&self) -> usize {
        self.work_by_end.len()
    }

    /// The work that is the `position`th to end.
    #[inline]
    pub fn work(&self, position: usize) -> Work {
        Work::numbered(self.process, self.work_by_end[position] as usize)
    }

    pub fn all_work(&self) -> impl DoubleEndedIterator<Item = Work> {
        (0..self.work_count()).map(|position| self.work(position))
    }

    /// The call that is the `position`th to end.
    #[inline]
    fn call(&self, position: usize) -> &'a ApiCall {
        &self.process.tables.api_calls[self.calls_by_end[position] as usize]
    }

    #[inline]
    pub fn kind(&self, call: &ApiCall) -> CallKind {
        self.call_kinds[call.name.index()]
    }

    pub fn launches(&self) -> Launches<'_, 'a> {
        Launches { timeline: self, last: 0 }
    }

    /// How much of `period` was recorded, which leaves out the pauses between windows.
    #[inline]
    pub fn recorded_ns(&self, period: TimeRange) -> u64 {
        if self.windows.is_empty() {
            return period.duration_ns();
        }
        let later =
            &self.windows[self.windows.partition_point(|window| window.end_ns < period.start_ns)..];
        let overlapping = later.iter().take_while(|window| window.start_ns < period.end_ns);
        overlapping.map(|&window| overlap_ns(period, window)).sum()
    }
}

/// Counters and PC sampling run kernels one at a time and hold up the host, so the time between
/// kernels says nothing about the program.
pub fn is_disturbed(process: &Process) -> bool {
    !process.tables.counters.is_empty() || !process.tables.pc_samples.is_empty()
}

/// Finds the calls that launched work, fastest when asked in roughly the order of launch.
pub struct Launches<'t, 'a> {
    timeline: &'t Timeline<'a>,
    last: usize,
}

impl<'a> Launches<'_, 'a> {
    #[inline]
    pub fn call(&mut self, correlation_id: u64) -> Option<&'a ApiCall> {
        let (calls, order) =
            (&self.timeline.process.tables.api_calls, &self.timeline.calls_by_correlation);
        let is_before = |call: &u32| calls[*call as usize].correlation_id < correlation_id;
        if correlation_id == 0 {
            return None;
        }
        let (mut low, mut high, mut step) = (self.last, self.last, 1);
        while low > 0 && !is_before(&order[low - 1]) {
            (low, step) = (low.saturating_sub(step), step * 2);
        }
        while high < order.len() && is_before(&order[high]) {
            (high, step) = (order.len().min(high + step), step * 2);
        }
        self.last = low + order[low..high].partition_point(is_before);
        let call = &calls[*order.get(self.last)? as usize];
        (call.correlation_id == correlation_id).then_some(call)
    }
}

/// When `call` handed `work` over. A call that outlasts the start of its work was waiting for it.
fn submitted_ns(call: &ApiCall, work: &Work) -> u64 {
    if call.end_ns <= work.start_ns { call.end_ns } else { call.start_ns.min(work.start_ns) }
}

/// Positions in the order of `key`. The sort is one pass over rows that are already in order.
fn order<K: Ord>(count: usize, key: impl Fn(usize) -> K + Sync) -> Vec<u32> {
    let mut positions: Vec<u32> = (0..count as u32).collect();
    if !(0..count).map(&key).is_sorted() {
        positions.par_sort_by_key(|&position| key(position as usize));
    }
    positions
}
