//! The program's own ranges, with the kernel time that each one launched.

use std::collections::BTreeMap;

use capture::{Marker, MarkerKind, Timed};
use rustc_hash::FxHashMap;

use super::totals::longest_first;
use crate::durations::Durations;
use crate::timeline::Timeline;
use crate::{Column, Kind, Table, row};

pub fn ranges(timelines: &[Timeline]) -> Table {
    let mut by_name = BTreeMap::<&str, (Durations, Option<u64>)>::new();
    for timeline in timelines {
        let process = timeline.process;
        let ranges =
            || process.tables.markers.iter().filter(|marker| marker.kind != MarkerKind::Mark);
        let launched = Launched::new(timeline, ranges());
        for range in ranges() {
            let (durations, kernels_ns) =
                by_name.entry(without_numbering(&process.strings[range.name])).or_default();
            durations.add(range.duration_ns());
            if !process.tables.api_calls.is_empty() {
                *kernels_ns = Some(kernels_ns.unwrap_or(0).saturating_add(launched.inside(range)));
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

/// PyTorch's `emit_nvtx` numbers every range, as in `aten::mm, seq = 4, op_id = 71`.
fn without_numbering(name: &str) -> &str {
    let numbering = [", seq = ", ", op_id = "].iter().find_map(|start| name.split_once(start));
    numbering.map_or(name, |(name, _)| name)
}

/// For each thread, or with `None` for the whole process: the ends of its ranges in order, each
/// with the kernel time launched before it.
struct Launched(FxHashMap<Option<u32>, Vec<(u64, u64)>>);

impl Launched {
    fn new<'a>(timeline: &Timeline, ranges: impl Iterator<Item = &'a Marker>) -> Self {
        let mut scopes = FxHashMap::<_, Vec<(u64, u64)>>::default();
        for range in ranges {
            scopes
                .entry(scope(range))
                .or_default()
                .extend([(range.start_ns, 0), (range.end_ns, 0)]);
        }
        if scopes.is_empty() {
            return Self(scopes);
        }
        scopes.values_mut().for_each(|ends| ends.sort_unstable());
        let mut launches = timeline.launches();
        for kernel in &timeline.process.tables.kernels {
            let Some(call) = launches.call(kernel.correlation_id) else { continue };
            for scope in [Some(call.thread_id), None] {
                let Some(ends) = scopes.get_mut(&scope) else { continue };
                let next = ends.partition_point(|&(time, _)| time <= call.start_ns);
                if let Some((_, ns)) = ends.get_mut(next) {
                    *ns = ns.saturating_add(kernel.duration_ns());
                }
            }
        }
        for ends in scopes.values_mut() {
            for position in 1..ends.len() {
                ends[position].1 = ends[position].1.saturating_add(ends[position - 1].1);
            }
        }
        Self(scopes)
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
