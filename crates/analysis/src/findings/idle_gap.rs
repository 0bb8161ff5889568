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
    Code,
    Unknown,
}

/// A run that waits this long before it has done a fifth of its work is still starting up.
const START_UP_GAP_NS: u64 = 20_000_000;

pub fn idle_gaps(trace: &Trace) -> Vec<Finding> {
    let (process, long) = (trace.timeline.process, &trace.idleness.long);
    let steady_from_ns = end_of_start_up(trace);
    let (mut by_cause, mut start_up) = (FxHashMap::<Cause, Gaps>::default(), Gaps::default());
    let mut start_up_cause = Cause::Unknown;
    for (gap, scope) in long.iter().zip(scopes(process, long)) {
        let cause = (gap.call.map(|call| Cause::Call(call.name)))
            .or(scope.map(|(_, name)| Cause::Scope(name)))
            .or(gap.previous_call.map(|call| Cause::CodeAfter(call.name)))
            .unwrap_or(if process.tables.api_calls.is_empty() {
                Cause::Unknown
            } else {
                Cause::Code
            });
        if gap.period.end_ns > steady_from_ns {
            by_cause.entry(cause).or_default().add(gap);
            continue;
        }
        if start_up.longest.is_none_or(|longest| gap.ns > longest.ns) {
            start_up_cause = cause;
        }
        start_up.add(gap);
    }
    let steady = by_cause.into_iter().filter_map(|(cause, gaps)| finding(trace, cause, &gaps));
    let start_up = finding(trace, start_up_cause, &start_up).map(|finding| {
        let evidence = format!("This is start-up. {}", finding.evidence);
        let next_step =
            format!("To judge the steady run, report again with --start {steady_from_ns}");
        Finding { evidence, next_step, ..finding }.about("start-up")
    });
    steady.chain(start_up).collect()
}

/// The end of the last early gap that is far longer than any later one; 0 without such.
fn end_of_start_up(trace: &Trace) -> u64 {
    let (timeline, long) = (trace.timeline, &trace.idleness.long);
    let Some(early) = timeline.all_work().nth(timeline.work_count() / 5) else { return 0 };
    let (later, earlier) =
        long.split_at(long.partition_point(|gap| gap.period.end_ns > early.end_ns));
    let usual_ns = later.iter().map(|gap| gap.ns).max().unwrap_or(0);
    let last = earlier.iter().find(|gap| gap.ns >= START_UP_GAP_NS.max(usual_ns.saturating_mul(4)));
    last.map_or(0, |gap| gap.period.end_ns)
}

fn finding(trace: &Trace, cause: Cause, gaps: &Gaps) -> Option<Finding> {
    let longest = gaps.longest.filter(|_| trace.matters(gaps.total_ns))?;
    let name = |text| &trace.timeline.process.strings[text];
    let activity = match cause {
        Cause::Call(call) => format!("the host was in {}", name(call)),
        Cause::Scope(scope) => format!("the host was in `{}`", name(scope)),
        Cause::CodeAfter(call) => format!("the host ran its own code after {}", name(call)),
        Cause::Code => "the host was in no recorded call".to_owned(),
        Cause::Unknown => "the host did something that was not recorded".to_owned(),
    };
    let (how_long, times) = (duration(longest.ns as f64), counted(gaps.count, "time"));
    let evidence = match gaps.count {
        1 => format!("The GPU sat idle once, for {how_long}, while {activity}."),
        _ => format!("The GPU sat idle {times}, the longest for {how_long} while {activity}."),
    };
    let next_step = match gaps.count {
        1 => {
            "If this is start-up, leave it out with --start. Otherwise move that host work off \
              the path to the next launch."
        }
        _ => {
            "Shorten that host work, or do it while the GPU is busy: load data in other threads \
              or processes, and launch before preparing the next step."
        }
    };
    let place = trace.places.of_gap(&longest);
    Some(Finding::new(Rule::IdleGap, gaps.total_ns, evidence, next_step, place).about(&activity))
}

/// For each gap, the duration and name of the shortest operator or range that covers half of it.
/// The gaps are apart, and the latest comes first.
fn scopes(process: &Process, gaps: &[Gap]) -> Vec<Option<(u64, Text)>> {
    let tables = &process.tables;
    let ranges = tables.markers.iter().map(|range| (range.time_range(), range.name));
    let operators = tables
        .operator_calls
        .iter()
        .map(|call| (call.time_range(), tables.operators[call.operator_id.index()].name));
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
