//! Long waits of the GPU, grouped by what the host was doing.

use capture::{Process, Text, TimeRange, Timed};
use rustc_hash::FxHashMap;

use super::{Finding, Rule, Trace};
use crate::intervals::overlap_ns;
use crate::timeline::{Gap, Gaps};
use crate::units::{counted, duration};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cause {
    Call(Text),
    /// An operator, or one of the program's ranges.
    Scope(Text),
    CodeAfter(Text),
    Unknown,
}

pub fn idle_gaps(trace: &Trace) -> Vec<Finding> {
    let (process, long) = (trace.timeline.process, &trace.idleness.long);
    let mut by_cause = FxHashMap::<Cause, Gaps>::default();
    for (gap, scope) in long.iter().zip(scopes(process, long)) {
        let cause = (gap.call.map(|call| Cause::Call(call.name)))
            .or(scope.map(|(_, name)| Cause::Scope(name)))
            .or(gap.previous_call.map(|call| Cause::CodeAfter(call.name)));
        by_cause.entry(cause.unwrap_or(Cause::Unknown)).or_default().add(gap);
    }
    let large = by_cause.into_iter().filter(|(_, gaps)| trace.matters(gaps.total_ns));
    large.filter_map(|(cause, gaps)| finding(trace, cause, &gaps)).collect()
}

fn finding(trace: &Trace, cause: Cause, gaps: &Gaps) -> Option<Finding> {
    let (longest, name) = (gaps.longest?, |text| &trace.timeline.process.strings[text]);
    let activity = match cause {
        Cause::Call(call) => format!("the host was in {}", name(call)),
        Cause::Scope(scope) => format!("the host was in `{}`", name(scope)),
        Cause::CodeAfter(call) => format!("the host ran its own code after {}", name(call)),
        Cause::Unknown => "the host was in no recorded call".to_owned(),
    };
    let how_long = duration(longest.ns as f64);
    let (evidence, next_step) = match gaps.count {
        1 => (
            format!("The GPU sat idle once, for {how_long}, while {activity}."),
            "If this is start-up, leave it out with --start. Otherwise move that host work off the path to the next launch.",
        ),
        count => (
            format!(
                "The GPU sat idle {}, for up to {how_long}, while {activity}.",
                counted(count, "time")
            ),
            "Shorten that host work, or do it while the GPU is busy: load data in other threads or processes, and launch before preparing the next step.",
        ),
    };
    Some(
        Finding::new(
            Rule::IdleGap,
            gaps.total_ns,
            evidence,
            next_step,
            trace.places.of_gap(&longest),
        )
        .about(&activity),
    )
}

/// For each gap, the duration and name of the shortest operator or range that covers half of it.
/// The gaps are apart, and the latest comes first.
fn scopes(process: &Process, gaps: &[Gap]) -> Vec<Option<(u64, Text)>> {
    let tables = &process.tables;
    let ranges = tables.markers.iter().map(|range| (range.time_range(), range.name));
    let operators = tables
        .operator_calls
        .iter()
        .map(|call| (call.time_range(), tables.operators[call.operator_id as usize].name));
    let mut scopes = vec![None; gaps.len()];
    for (period, name) in ranges.chain(operators) {
        let first = gaps.partition_point(|gap| gap.period.start_ns >= period.end_ns);
        let overlapping =
            gaps[first..].iter().take_while(|gap| gap.period.end_ns > period.start_ns);
        for (gap, scope) in overlapping.zip(&mut scopes[first..]) {
            if explains(period, gap) && scope.is_none_or(|(ns, _)| period.duration_ns() < ns) {
                *scope = Some((period.duration_ns(), name));
            }
        }
    }
    scopes
}

/// A range around a whole step or run says nothing about one gap in it.
fn explains(scope: TimeRange, gap: &Gap) -> bool {
    let gap_ns = gap.period.duration_ns();
    overlap_ns(scope, gap.period) >= gap_ns / 2 && scope.duration_ns() / 4 <= gap_ns
}
