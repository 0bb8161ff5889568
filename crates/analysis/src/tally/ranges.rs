//! The program's own ranges, with the kernel time that each one launched.

use std::collections::BTreeMap;

use capture::{ApiCall, Marker, MarkerKind, PROFILER_DOMAIN, Text, Timed};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Run;
use super::totals::longest_first;
use crate::durations::Durations;
use crate::operators::{Pass, Roles};
use crate::timeline::{Timeline, Work};
use crate::{Column, Kind, Table, row};

/// More work than a host can have queued.
const MOST_QUEUED: usize = 1 << 13;
const AUTOGRAD_THREAD: &str = "pt_autograd";

#[derive(Default)]
pub struct RangeTotals {
    /// With the kernel time.
    by_name: FxHashMap<Text, (Durations, u64)>,
    /// Those in which work may have been launched that has not started yet.
    recent: Vec<Marker>,
    /// The last thread that launched anything but a backward pass. It waits while one runs.
    forward_thread: Option<u32>,
}

impl RangeTotals {
    pub fn add(&mut self, timeline: &Timeline, roles: &Roles) {
        let strings = &timeline.process.strings;
        for range in
            timeline.ranges.iter().filter(|range| &strings[range.domain] != PROFILER_DOMAIN)
        {
            self.by_name.entry(range.name).or_default().0.add(range.duration_ns());
            self.recent.push(*range);
        }
        if self.recent.is_empty() {
            return;
        }
        let threads = timeline.process.tables.threads.iter();
        let autograd: FxHashSet<_> = threads
            .filter(|thread| strings[thread.name].starts_with(AUTOGRAD_THREAD))
            .map(|thread| thread.id)
            .collect();
        let mut launched = Launched::new(&self.recent);
        for kernel in timeline.work.iter().filter(|work| work.launch().is_some()) {
            let Some(call) = &kernel.origin.call else { continue };
            let is_backward =
                kernel.origin.operator.is_some_and(|id| roles.pass(id) == Pass::Backward);
            if !is_backward && !autograd.contains(&call.thread_id) {
                self.forward_thread = Some(call.thread_id);
            }
            launched.add(
                kernel,
                call,
                self.forward_thread.filter(|&thread| thread != call.thread_id),
            );
        }
        launched.finish();
        for range in &self.recent {
            let (_, kernels_ns) = self.by_name.entry(range.name).or_default();
            *kernels_ns = kernels_ns.saturating_add(launched.inside(range));
        }
        let last = timeline.work.iter().rev().take(MOST_QUEUED);
        let since_ns =
            last.map(|work| work.origin.call.map_or(work.start_ns, |call| call.start_ns)).min();
        let since_ns = since_ns.or(timeline.ranges.first().map(|range| range.start_ns));
        self.recent.retain(|range| Some(range.end_ns) >= since_ns);
    }

    pub fn table(runs: &[Run]) -> Table {
        let mut by_name = BTreeMap::<&str, (Durations, Option<u64>)>::new();
        for run in runs {
            let has_calls = run.process.count::<ApiCall>() > 0;
            for (&name, (own, own_ns)) in &run.totals.ranges.by_name {
                let (durations, kernels_ns) =
                    by_name.entry(without_numbering(&run.process.strings[name])).or_default();
                durations.merge(own);
                if has_calls {
                    *kernels_ns = Some(kernels_ns.unwrap_or(0).saturating_add(*own_ns));
                }
            }
        }
        let mut table = Table::new([
            Column::new("name", "Range", Kind::Text),
            Column::new("total_ns", "Total", Kind::Duration),
            Column::new("count", "Count", Kind::Count),
            Column::new("mean_ns", "Mean", Kind::Duration),
            Column::new("kernels_ns", "Kernels", Kind::Duration),
        ]);
        for (name, (durations, kernels_ns)) in
            longest_first(by_name, |(durations, _)| durations.total_ns)
        {
            table.push(row![
                name,
                durations.total_ns,
                durations.count,
                durations.mean_ns(),
                kernels_ns
            ]);
        }
        table
    }
}

/// PyTorch's `emit_nvtx` numbers every range, as in `aten::mm, seq = 4, op_id = 71`.
fn without_numbering(name: &str) -> &str {
    let numbering = [", seq = ", ", op_id = "].iter().find_map(|start| name.split_once(start));
    numbering.map_or(name, |(name, _)| name)
}

/// For each thread, or with `None` for the whole process: the ends of its ranges in order, each
/// with the kernel time launched before it.
struct Launched(FxHashMap<Option<u32>, Vec<(u64, u64)>>);

impl Launched {
    fn new(ranges: &[Marker]) -> Self {
        let mut scopes = FxHashMap::<_, Vec<(u64, u64)>>::default();
        for range in ranges {
            scopes
                .entry(scope(range))
                .or_default()
                .extend([(range.start_ns, 0), (range.end_ns, 0)]);
        }
        scopes.values_mut().for_each(|ends| ends.sort_unstable());
        Self(scopes)
    }

    #[inline]
    fn add(&mut self, kernel: &Work, call: &ApiCall, waiting_thread: Option<u32>) {
        for scope in [Some(call.thread_id), None].into_iter().chain(waiting_thread.map(Some)) {
            let Some(ends) = self.0.get_mut(&scope) else { continue };
            let next = ends.partition_point(|&(time, _)| time <= call.start_ns);
            if let Some((_, ns)) = ends.get_mut(next) {
                *ns = ns.saturating_add(kernel.duration_ns());
            }
        }
    }

    fn finish(&mut self) {
        for ends in self.0.values_mut() {
            for position in 1..ends.len() {
                ends[position].1 = ends[position].1.saturating_add(ends[position - 1].1);
            }
        }
    }

    fn inside(&self, range: &Marker) -> u64 {
        let ends = &self.0[&scope(range)];
        let before = |time| ends[ends.partition_point(|&(end, _)| end < time)].1;
        before(range.end_ns).saturating_sub(before(range.start_ns))
    }
}

fn scope(range: &Marker) -> Option<u32> {
    (range.kind == MarkerKind::ThreadRange).then_some(range.thread_id)
}
