//! Which collectives of different ranks are the same one.
//!
//! Traces carry no sequence numbers, and often no communicator. Two series pair up if their calls
//! are alike in order, and one offset and drift make their ends coincide.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;

use super::Rank;
use super::clock::Clock;
use super::series::{Call, Communicator, Series};
use super::spread::median;

/// How many calls apart two ranks may have started to record.
const LARGEST_SHIFT: i64 = 48;
const CALLS_PER_TRIAL: usize = 128;
/// Ends that agree this well leave no reason to look for a better shift.
const SMOOTH_NS: f64 = 20_000.0;
/// Neighbouring ranks are in the same group, or in one of a few that take turns.
const GROUPS_TRIED: usize = 64;

/// The ranks that take part in one communicator. The first has the longest series.
pub struct Group<'a>(pub Vec<Member<'a>>);

pub struct Member<'a> {
    /// A position among the job's ranks.
    pub rank: usize,
    pub series: &'a Series,
    /// Its ordinal of a collective minus the first member's.
    shift: i64,
    /// Against the first member's; missing for that one.
    pub clock: Option<Clock>,
}

impl<'a> Group<'a> {
    /// The calls of `member`, each after the position of its counterpart in the first member.
    pub fn calls_of(&self, member: &Member<'a>) -> impl Iterator<Item = (usize, &'a Call)> {
        let first = self.0[0].series;
        side_by_side(first, member.series, member.shift)
            .filter(|&(position, call)| call.is_like(&first.calls[position]))
    }

    pub fn call_count(&self) -> usize {
        self.0[0].series.calls.len()
    }
}

pub fn groups(ranks: &[Rank]) -> Vec<Group<'_>> {
    let mut candidates = BTreeMap::<&Communicator, Vec<Member>>::new();
    for (rank, Rank { gpu, .. }) in ranks.iter().enumerate() {
        for series in &gpu.series {
            let member = Member { rank, series, shift: 0, clock: None };
            candidates.entry(&series.communicator).or_default().push(member);
        }
    }
    candidates.into_par_iter().flat_map_iter(|(_, members)| sort_into_groups(members)).collect()
}

/// A stream of the same position may serve many communicators, each with some of the ranks.
fn sort_into_groups(mut members: Vec<Member>) -> Vec<Group> {
    members.sort_by_key(|member| Reverse(member.series.count));
    let mut groups: Vec<Group> = Vec::new();
    for member in members {
        let recent = groups.len().saturating_sub(GROUPS_TRIED);
        let joined = groups[recent..].iter_mut().rev().find_map(|group| {
            let (shift, clock) = pair(group.0[0].series, member.series)?;
            Some((group, Member { shift, clock: Some(clock), ..member }))
        });
        match joined {
            Some((group, member)) => group.0.push(member),
            None => groups.push(Group(vec![member])),
        }
    }
    groups
}

fn pair(first: &Series, other: &Series) -> Option<(i64, Clock)> {
    let unshifted = roughness(first, other, 0).map(|(rough_ns, _)| rough_ns);
    let fit = |shift| Some((shift, Clock::fit(&ends(first, other, shift, usize::MAX)?)?));
    let plain = unshifted.and_then(|_| fit(0));
    if plain.is_some() && unshifted < Some(SMOOTH_NS) {
        return plain;
    }
    // A periodic program fits at any whole number of steps, but only the true shift is smooth.
    let (bar_ns, fewest) = match unshifted {
        Some(rough_ns) => (rough_ns / 3.0, 16),
        None => (f64::INFINITY, 8),
    };
    let fewest = fewest.max(other.calls.len().min(CALLS_PER_TRIAL) / 2);
    let shifts = (1..=LARGEST_SHIFT).flat_map(|shift| [shift, -shift]);
    let trials = shifts.filter_map(|shift| Some((shift, roughness(first, other, shift)?)));
    let best = trials
        .filter(|&(_, (rough_ns, count))| rough_ns < bar_ns && count >= fewest)
        .min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0));
    best.and_then(|(shift, _)| fit(shift)).or(plain)
}

/// How much the distance between the ends jumps from call to call, and over how many calls.
fn roughness(first: &Series, other: &Series, shift: i64) -> Option<(f64, usize)> {
    let pairs = ends(first, other, shift, CALLS_PER_TRIAL)?;
    let apart = |(a, b): (&Call, &Call)| i128::from(b.end_ns) - i128::from(a.end_ns);
    let jumps = pairs.windows(2).map(|two| (apart(two[1]) - apart(two[0])).abs() as f64);
    Some((median(jumps).max(0.0), pairs.len()))
}

/// The first `most` pairs of calls that end together, if nearly all the calls up to there are alike.
fn ends<'a>(
    first: &'a Series,
    other: &'a Series,
    shift: i64,
    most: usize,
) -> Option<Vec<(&'a Call, &'a Call)>> {
    let pairs = side_by_side(first, other, shift).map(|(at, call)| (&first.calls[at], call));
    let mut pairs: Vec<_> = pairs.take(most).collect();
    let compared = pairs.len();
    pairs.retain(|(a, b)| a.is_like(b));
    let is_alike = pairs.len() * 10 >= compared * 9;
    pairs.retain(|(call, _)| call.operation.synchronises());
    (is_alike && !pairs.is_empty()).then_some(pairs)
}

fn side_by_side<'a>(
    first: &'a Series,
    other: &'a Series,
    shift: i64,
) -> impl Iterator<Item = (usize, &'a Call)> {
    let mut position = 0;
    other.calls.iter().filter_map(move |call| {
        let wanted = u32::try_from(i64::from(call.ordinal) - shift).ok()?;
        while first.calls.get(position)?.ordinal < wanted {
            position += 1;
        }
        (first.calls[position].ordinal == wanted).then_some((position, call))
    })
}
