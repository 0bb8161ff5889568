//! A parallel job: its ranks on one clock, who waits, and for whom.
//!
//! Each input is reduced on its own to a [`Reduction`] of bounded size. A [`Merge`] takes those in
//! any order, from threads or from other machines, and gives the same [`Job`].

mod bandwidth;
mod clock;
mod merge;
pub(crate) mod operation;
mod pairing;
mod reduction;
mod series;
mod spread;
mod straggler;
mod tables;
mod waiting;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use capture::{Capture, Error, Process};

pub use clock::Clock;
pub use merge::Merge;
pub use reduction::{GpuSummary, Reduction};
pub use straggler::{SlowKernel, Straggler};

use crate::units;

#[derive(Clone, Debug)]
pub struct Job {
    /// By number.
    pub ranks: Vec<Rank>,
    /// The one that costs most comes first.
    pub stragglers: Vec<Straggler>,
    /// The sentence on ranks that left no kernels, if there are such.
    pub missing: Option<String>,
    /// Sentences on missing, damaged and doubled ranks.
    pub caveats: Vec<String>,
    bandwidths: Vec<bandwidth::Bandwidth>,
}

#[derive(Clone, Debug)]
pub struct Rank {
    pub number: u32,
    /// Which of the merged inputs it came from, and that one's name.
    pub input: usize,
    pub source: String,
    pub gpu: GpuSummary,
    /// Against the lowest rank that could be aligned.
    pub clock: Option<Clock>,
    /// Within collectives, for the last rank to arrive. Unknown unless they pair up.
    pub wait_ns: Option<u64>,
    /// Moved out of `gpu`, so that all ranks share each name.
    kernels: Vec<(Arc<str>, u64)>,
}

impl Job {
    /// `None` unless the capture holds several ranks.
    pub fn of(capture: &Capture) -> Result<Option<Self>, Error> {
        let is_rank = |process: &&Process| {
            let mut names = process.tables.launches.iter().map(|launch| launch.name);
            process.info.rank.is_some()
                || names
                    .any(|name| operation::Operation::of_kernel(&process.strings[name]).is_some())
        };
        let ranks = capture.processes.iter().filter(is_rank);
        if ranks.map(|process| process.tables.devices.len().max(1)).sum::<usize>() < 2 {
            return Ok(None);
        }
        let mut merge = Merge::default();
        merge.add(0, "", Reduction::of(capture)?);
        Ok(Some(merge.finish()).filter(|job| job.ranks.len() > 1))
    }

    fn new(mut ranks: Vec<Rank>, missing: Option<String>, mut caveats: Vec<String>) -> Self {
        let groups = pairing::groups(&ranks);
        let (clocks, mut waiting) =
            rayon::join(|| clock::align(&ranks, &groups), || waiting::measure(&ranks, &groups));
        let bandwidths = bandwidth::totals(&groups);
        for ((rank, clock), waiting) in ranks.iter_mut().zip(clocks).zip(&waiting) {
            (rank.clock, rank.wait_ns) = (clock, waiting.map(|waiting| waiting.wait_ns as u64));
        }
        let sharing = sharing_a_gpu(&ranks);
        if !sharing.is_empty() {
            sharing.iter().for_each(|&rank| waiting[rank] = None);
            caveats.push(format!(
                "Note ({}): ranks that share a GPU take turns on it, which decides who comes last \
                 to a collective. Only their compute times are compared.",
                listed(sharing.into_iter().map(|rank| ranks[rank].number))
            ));
        }
        Self { stragglers: straggler::find(&ranks, &waiting), ranks, missing, caveats, bandwidths }
    }

    pub fn is_straggler(&self, rank: u32) -> bool {
        self.stragglers.iter().any(|straggler| straggler.rank == rank)
    }

    /// The stragglers and the lowest other ranks, `count` in all.
    pub fn most_telling(&self, count: usize) -> Vec<u32> {
        let slow = self.stragglers.iter().map(|straggler| straggler.rank).take(count.div_ceil(2));
        let mut chosen: BTreeSet<_> = slow.collect();
        for rank in &self.ranks {
            if chosen.len() < count {
                chosen.insert(rank.number);
            }
        }
        chosen.into_iter().collect()
    }

    /// One or two sentences: who holds up the job.
    pub fn verdict(&self) -> String {
        match self.stragglers.as_slice() {
            [] if self.ranks.len() < 2 => {
                "There is only one rank, so none to compare it with.".into()
            }
            [] => format!(
                "None of the {} ranks is a straggler.",
                units::count(self.ranks.len() as u64)
            ),
            [only] => only.evidence(),
            [worst, others @ ..] => {
                let others = listed(others.iter().map(|straggler| straggler.rank));
                format!("{} Also slow: {others}.", worst.evidence())
            }
        }
    }

    /// What the offsets are worth, or why there are none.
    pub fn alignment(&self) -> String {
        let aligned = || self.ranks.iter().filter_map(|rank| Some((rank.number, rank.clock?)));
        let Some((reference, _)) = aligned().next() else {
            return "The clocks cannot be aligned and waiting is unknown, because the ranks share no \
                    NCCL or RCCL collective that pairs up."
                .into();
        };
        let worst_ns = aligned().map(|(_, clock)| clock.uncertainty_ns).fold(0.0, f64::max);
        let mut text = format!(
            "Clocks are aligned to rank {reference} within {}, from the ends of matching \
             collectives. Offsets are those at its first kernel.",
            units::duration(worst_ns.ceil())
        );
        if aligned().count() < self.ranks.len() {
            let others = self.ranks.iter().filter(|rank| rank.clock.is_none());
            let others = listed(others.map(|rank| rank.number));
            text += &format!(" No collective pairs up with {others}, which cannot be aligned.");
        }
        text
    }
}

/// The positions of those that wait in collectives.
fn sharing_a_gpu(ranks: &[Rank]) -> Vec<usize> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for (position, Rank { gpu, wait_ns, .. }) in ranks.iter().enumerate() {
        if wait_ns.is_some() && !gpu.uuid.is_empty() {
            users.entry((&gpu.host, &gpu.uuid)).or_default().push(position);
        }
    }
    users.into_values().filter(|users| users.len() > 1).flatten().collect()
}

/// `rank 2` or `ranks 0-3, 8`.
pub fn listed(numbers: impl Iterator<Item = u32>) -> String {
    let mut numbers: Vec<_> = numbers.collect();
    numbers.sort_unstable();
    numbers.dedup();
    let runs = numbers.chunk_by(|&a, &b| a + 1 == b);
    listed_runs(runs.map(|run| (run[0], run[run.len() - 1])).collect())
}

fn listed_runs(runs: Vec<(u32, u32)>) -> String {
    let is_one = matches!(runs[..], [(first, last)] if first == last);
    let spell = |&(first, last): &(u32, u32)| {
        if first == last { first.to_string() } else { format!("{first}-{last}") }
    };
    let runs: Vec<_> = runs.iter().map(spell).collect();
    format!("{} {}", if is_one { "rank" } else { "ranks" }, runs.join(", "))
}
