//! The ranks that hold up the rest, and their kernels that take longer than elsewhere.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Rank;
use super::spread::{Peers, deviation};
use super::waiting::Waiting;
use crate::{kernel_label, units};

/// Of a rank's own working time. GPUs of one model differ by a percent or two.
const LEAST_SHARE: f64 = 0.025;
/// How many times chance, and the spread of the ranks, a straggler stands out by.
const CLEARLY: f64 = 4.0;
const FEWEST_COLLECTIVES: u64 = 3;
const FEWEST_RANKS_FOR_A_SPREAD: usize = 8;
const MOST_KERNELS: usize = 10;

#[derive(Clone, Debug)]
pub struct Straggler {
    pub rank: u32,
    pub host: String,
    /// How long the typical other rank waits for it over the whole run.
    pub delay_ns: u64,
    /// The delay as a share of its span, from 0 to 100.
    pub delay_pct: f64,
    /// If not, the delay is its compute time beyond the others'.
    pub is_from_collectives: bool,
    pub extra_compute_ns: u64,
    /// The largest excess first.
    pub kernels: Vec<SlowKernel>,
}

#[derive(Clone, Debug)]
pub struct SlowKernel {
    pub name: String,
    pub total_ns: u64,
    /// The median total of the other ranks.
    pub typical_ns: u64,
}

/// How far one rank is behind the others.
struct Lag<'a> {
    rank: &'a Rank,
    delay_ns: f64,
    share: f64,
    is_beyond_chance: bool,
}

pub fn find(ranks: &[Rank], waiting: &[Option<Waiting>]) -> Vec<Straggler> {
    // A rank that is cut short says nothing about totals.
    let whole: Vec<_> = ranks.iter().filter(|rank| rank.gpu.is_complete).collect();
    let compute = Peers::new(whole.iter().map(|rank| rank.gpu.compute_ns).collect());
    let arrivals = by_arrival(ranks, waiting);
    let has_collectives = !arrivals.is_empty();
    let mut lags = outstanding(arrivals);
    let is_from_collectives = !lags.is_empty();
    if !is_from_collectives {
        lags = outstanding(whole.iter().filter_map(|rank| by_compute(rank, &compute)).collect());
        // Ranks that meet on the host first, as at an MPI barrier, enter collectives together. So
        // a GPU that is slower at the same work counts even where no kernel shows the waiting.
        let counts = Peers::new(whole.iter().map(|rank| rank.gpu.kernel_count).collect());
        let has_usual_work = |count| counts.typical_beside(count) == Some(count as f64);
        lags.retain(|lag| !has_collectives || has_usual_work(lag.rank.gpu.kernel_count));
    }
    let kernels = if lags.is_empty() { FxHashMap::default() } else { kernel_totals(&whole) };
    let describe = |Lag { rank, delay_ns, .. }: Lag| Straggler {
        rank: rank.number,
        host: rank.gpu.host.clone(),
        delay_ns: delay_ns as u64,
        delay_pct: 100.0 * delay_ns / rank.gpu.span_ns as f64,
        is_from_collectives,
        extra_compute_ns: (compute.typical_beside(rank.gpu.compute_ns))
            .map_or(0, |typical_ns| rank.gpu.compute_ns.saturating_sub(typical_ns as u64)),
        kernels: slow_kernels(rank, &kernels, delay_ns / 100.0),
    };
    lags.into_iter().map(describe).collect()
}

fn outstanding(mut lags: Vec<Lag>) -> Vec<Lag> {
    let spread = match lags.len() {
        FEWEST_RANKS_FOR_A_SPREAD.. => deviation(lags.iter().map(|lag| lag.share)),
        _ => 0.0,
    };
    lags.retain(|lag| lag.is_beyond_chance && lag.share >= LEAST_SHARE.max(CLEARLY * spread));
    lags.sort_by(|a, b| b.delay_ns.total_cmp(&a.delay_ns));
    lags
}

fn by_arrival<'a>(ranks: &'a [Rank], waiting: &[Option<Waiting>]) -> Vec<Lag<'a>> {
    let waits = Peers::new(ranks.iter().filter_map(|rank| rank.wait_ns).collect());
    let lag = |(rank, waiting): (&'a Rank, &Option<Waiting>)| {
        let waiting = waiting.filter(|waiting| waiting.collectives >= FEWEST_COLLECTIVES)?;
        // A rank that is late only because it waited in another group waits as long as the rest.
        let waits_less_ns = waits.typical_beside(rank.wait_ns?)? - waiting.wait_ns;
        let working_ns = rank.gpu.compute_ns.max(rank.gpu.span_ns - rank.gpu.communication_ns);
        let steady_ns = waiting.steadily_late_ns;
        Some(Lag {
            rank,
            delay_ns: waiting.late_ns.min(waits_less_ns),
            share: waiting.late_ns.min(waits_less_ns) / working_ns.max(1) as f64,
            is_beyond_chance: steady_ns > CLEARLY * waiting.noise_ns
                && steady_ns >= LEAST_SHARE / 2.0 * working_ns as f64,
        })
    };
    ranks.iter().zip(waiting).filter_map(lag).collect()
}

fn by_compute<'a>(rank: &'a Rank, compute: &Peers) -> Option<Lag<'a>> {
    let typical_ns = compute.typical_beside(rank.gpu.compute_ns).filter(|&ns| ns > 0.0)?;
    let delay_ns = rank.gpu.compute_ns as f64 - typical_ns;
    let is_beyond_chance = delay_ns > CLEARLY * (2.0 * rank.gpu.compute_variance).sqrt();
    Some(Lag { rank, delay_ns, share: delay_ns / typical_ns, is_beyond_chance })
}

/// A rank that does not list a kernel spent next to nothing on it.
fn kernel_totals<'a>(ranks: &[&'a Rank]) -> FxHashMap<&'a str, Peers> {
    let mut totals = FxHashMap::<&str, Vec<u64>>::default();
    for (name, total_ns) in ranks.iter().flat_map(|rank| &rank.kernels) {
        totals.entry(name).or_default().push(*total_ns);
    }
    let padded = |(name, mut totals): (_, Vec<_>)| {
        totals.resize(ranks.len().min(totals.len() * 2 + 1), 0);
        (name, Peers::new(totals))
    };
    totals.into_iter().map(padded).collect()
}

fn slow_kernels(rank: &Rank, totals: &FxHashMap<&str, Peers>, least_ns: f64) -> Vec<SlowKernel> {
    let compare = |&(ref name, total_ns): &(Arc<str>, u64)| {
        let typical_ns = totals.get(&**name)?.typical_beside(total_ns)?;
        let is_slow = total_ns as f64 - typical_ns > least_ns.max(typical_ns * LEAST_SHARE);
        is_slow.then(|| SlowKernel {
            name: name.to_string(),
            total_ns,
            typical_ns: typical_ns as u64,
        })
    };
    let mut kernels: Vec<_> = rank.kernels.iter().filter_map(compare).collect();
    kernels.sort_by_key(|kernel| Reverse(kernel.total_ns - kernel.typical_ns));
    kernels.truncate(MOST_KERNELS);
    kernels
}

impl Straggler {
    /// Otherwise its host holds it up.
    pub fn is_slow_on_gpu(&self) -> bool {
        self.extra_compute_ns >= self.delay_ns / 2
    }

    pub fn evidence(&self) -> String {
        let time = |ns: u64| units::duration(ns as f64);
        let host =
            if self.host.is_empty() { String::new() } else { format!(" (on {})", self.host) };
        let delay =
            format!("{} ({} of its run)", time(self.delay_ns), units::percent(self.delay_pct));
        let most = self.kernels.first().map(|it| format!(", most in {}", kernel_label(&it.name)));
        let (most, extra) = (most.unwrap_or_default(), time(self.extra_compute_ns));
        let cause = match (self.is_from_collectives, self.is_slow_on_gpu()) {
            (false, _) => format!("it computes for {delay} longer than the others{most}"),
            (true, true) => {
                format!("the others wait {delay} for it. It computes for {extra} longer{most}")
            }
            (true, false) => format!(
                "the others wait {delay} for it. The kernels in its trace do not explain that, so \
                 it launches them late"
            ),
        };
        format!("Rank {}{host} is the straggler: {cause}.", self.rank)
    }

    pub fn next_step(&self) -> &'static str {
        if self.is_slow_on_gpu() {
            "If all its kernels are slow, check that GPU's clocks, temperature and other users. If \
             only some are, balance the work among the ranks."
        } else {
            "Run `warpwave report` on that rank alone to see what its host does meanwhile, such as \
             loading data, logging or collecting garbage."
        }
    }
}
