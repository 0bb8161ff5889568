//! The fold that sums kernels by their operator.

use capture::{Kernel, LaunchId, OperatorId, Origin, Process};
use rustc_hash::FxHashMap;

use crate::Durations;

/// The durations of some dispatches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub dispatches: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

impl Times {
    pub(super) fn of(duration_ns: u64) -> Self {
        Self { dispatches: 1, total_ns: duration_ns, min_ns: duration_ns, max_ns: duration_ns }
    }

    pub(super) fn add(&mut self, more: Self) {
        self.min_ns = if self.dispatches == 0 { more.min_ns } else { self.min_ns.min(more.min_ns) };
        self.max_ns = self.max_ns.max(more.max_ns);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.dispatches += more.dispatches;
    }

    pub fn mean_ns(self) -> f64 {
        self.total_ns as f64 / self.dispatches as f64
    }
}

impl From<Durations> for Times {
    fn from(Durations { count, total_ns, min_ns, max_ns, .. }: Durations) -> Self {
        Self { dispatches: count, total_ns, min_ns, max_ns }
    }
}

type Key = (Option<OperatorId>, LaunchId);

/// The kernels of one process, by innermost operator. Its size follows the number of operators.
#[derive(Clone, Debug, Default)]
pub struct OperatorUse {
    pub(super) times: FxHashMap<Key, Times>,
    calls: CallCounts,
}

impl OperatorUse {
    /// For a fold that sums the kernels' times itself.
    pub fn from_totals(times: impl Iterator<Item = (Key, Times)>, calls: CallCounts) -> Self {
        Self { times: times.collect(), calls }
    }

    /// Kernels must come roughly in the order of time.
    pub fn add(&mut self, process: &Process, kernel: &Kernel, origin: &Origin) {
        let times = Times::of(kernel.end_ns.saturating_sub(kernel.start_ns));
        self.times.entry((origin.operator, kernel.launch_id)).or_default().add(times);
        let is_in_graph = process.launch(kernel).graph_node_id.is_some();
        self.calls.add(origin, is_in_graph, kernel.correlation_id);
    }

    /// A call with kernels at the end of this and at the start of `later` counts once.
    pub fn merge(&mut self, later: Self) {
        for (key, times) in later.times {
            self.times.entry(key).or_default().add(times);
        }
        for (operator, calls) in later.calls.0.into_iter().enumerate() {
            self.calls.of(operator).merge(calls);
        }
    }

    /// Of those that launched a kernel themselves.
    pub(super) fn calls(&self, operator: OperatorId) -> u64 {
        self.calls.0.get(operator.index()).map_or(0, |calls| calls.count)
    }
}

/// By operator id.
#[derive(Clone, Debug, Default)]
pub struct CallCounts(Vec<Calls>);

impl CallCounts {
    /// Counts the call behind a kernel, unless one of its other kernels did. Where calls were not
    /// recorded, each launch stands for one.
    #[inline]
    pub fn add(&mut self, origin: &Origin, is_in_graph: bool, correlation_id: u64) {
        let Some(operator) = origin.operator else { return };
        let calls = self.of(operator.index());
        calls.add(match origin.operator_call {
            Some(id) => (id, if is_in_graph { correlation_id } else { 0 }),
            None if correlation_id == 0 => (calls.count, u64::MAX),
            None => (u64::MAX, correlation_id),
        });
    }

    fn of(&mut self, operator: usize) -> &mut Calls {
        if operator >= self.0.len() {
            self.0.resize_with(operator + 1, Calls::default);
        }
        &mut self.0[operator]
    }
}

/// Its id, and the launch of the graph that replays it.
type CallKey = (u64, u64);

/// Calls of one operator interleave only when they run on several streams at once.
const MOST_INTERLEAVED: usize = 16;

#[derive(Clone, Debug, Default)]
struct Calls {
    count: u64,
    first: Vec<CallKey>,
    latest: Vec<CallKey>,
}

impl Calls {
    fn add(&mut self, call: CallKey) {
        if self.latest.iter().rev().any(|&known| known == call) {
            return;
        }
        self.count += 1;
        if self.first.len() < MOST_INTERLEAVED {
            self.first.push(call);
        } else {
            self.latest.remove(0);
        }
        self.latest.push(call);
    }

    fn merge(&mut self, later: Self) {
        let shared = later.first.iter().filter(|call| self.latest.contains(call)).count();
        let count = self.count + later.count - shared as u64;
        later.first.into_iter().chain(later.latest).for_each(|call| self.add(call));
        self.count = count;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_at_any_point_counts_each_call_once() {
        // Two streams, each with calls of three kernels.
        let keys: Vec<_> = (0..300).map(|at| (at / 6 * 2 + at % 2, 0)).collect();
        let counted = |keys: &[CallKey]| {
            let mut calls = Calls::default();
            keys.iter().for_each(|&key| calls.add(key));
            calls
        };
        for cut in 0..keys.len() {
            let (middle, mut calls) = ((cut + 2).min(keys.len()), counted(&keys[..cut]));
            calls.merge(counted(&keys[cut..middle]));
            calls.merge(counted(&keys[middle..]));
            assert_eq!(calls.count, 100, "cut at {cut}");
        }
    }
}
