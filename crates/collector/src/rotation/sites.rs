//! Launch sites: the launches that may stand in for one another.
//!
//! Name and shape are not enough. A training step launches one GEMM kernel with one grid for
//! several matrix depths, and mixing their counters would describe none of them. What tells them
//! apart is their place in the step, which is known here by the two launches before them.

use rustc_hash::FxHashMap;

use super::passes::Passes;
use super::steps::{LAUNCHES_OF_A_START, Rhythm, Steps};

/// A kernel that is launched in no fixed order would otherwise never stop making new sites.
const MOST_SITES_OF_A_SHAPE: usize = 64;

/// The shapes of the last two launches on a GPU.
pub type Place = [u64; 2];

/// How often each pass was taken.
type Tally = Vec<u32>;

struct Site {
    taken: Tally,
    launches: u64,
    /// How many of them took a pass that it needed.
    gains: u64,
    rhythm: Rhythm,
    is_kept: bool,
}

/// One launch, as its site sees it.
pub struct Visit {
    pub place: Place,
    /// Its number on its GPU.
    pub now: u64,
    pub follows_its_like: bool,
    /// How often the site is to take each pass.
    pub rounds: u32,
    /// It was kept for a replay, and copying memory for that has changed the caches.
    pub is_kept: bool,
    /// A site that comes several times a step then changes the pass only once a step.
    pub holds_passes: bool,
}

pub enum Choice {
    Take(usize),
    Wait,
    Done,
}

/// The sites of one kernel with one shape.
pub struct Sites {
    by_place: FxHashMap<Place, Site>,
    of_all: Tally,
    /// One of them can be replayed, and the others could borrow from it.
    has_kept: bool,
}

impl Sites {
    pub fn new(passes: usize) -> Self {
        Self { by_place: FxHashMap::default(), of_all: vec![0; passes], has_kept: false }
    }

    pub fn would_add(&self, place: Place) -> bool {
        self.by_place.len() < MOST_SITES_OF_A_SHAPE && !self.by_place.contains_key(&place)
    }

    pub fn choose(&mut self, visit: &Visit, passes: &Passes, steps: &mut Steps) -> Choice {
        let &Visit { place, now, rounds, is_kept, .. } = visit;
        if self.would_add(place) {
            let (taken, rhythm) = (vec![0; passes.count()], steps.begin(now));
            self.by_place.insert(place, Site { taken, launches: 0, gains: 0, rhythm, is_kept });
            self.has_kept |= is_kept;
        }
        let other_sites = self.by_place.len().saturating_sub(1);
        let Some(site) = self.by_place.get_mut(&place) else { return Choice::Done };
        if site.taken.iter().all(|&taken| taken >= rounds) {
            return Choice::Done;
        }
        site.launches += 1;
        // A change of pass costs as much as measuring tens of kernels, so the current one is kept
        // if the site lacks it. The exception is a loop, whose first launches have sites of their
        // own: what they took is left for last, so that as many launches as passes cover the shape.
        let elsewhere = self.of_all.iter().sum::<u32>() - site.taken.iter().sum::<u32>();
        let is_loop =
            elsewhere as usize <= other_sites && (visit.follows_its_like || !visit.holds_passes);
        // A site that can be replayed need not take the most useful passes first. It leaves those
        // that caches sway until the copying is over. All leave the one that ends a session until last.
        let is_early = site.is_kept && site.rhythm.age(now) < LAUNCHES_OF_A_START;
        let rank = |pass: usize| {
            let (is_delicate, is_other) = (passes.is_delicate(pass), pass != passes.current());
            let delay = (passes.lateness(pass), is_delicate && is_early);
            let delay = if visit.holds_passes && is_other { delay } else { (0, false) };
            (site.taken[pass], is_kept && is_delicate, is_loop && self.of_all[pass] > 0, delay)
        };
        let first = if visit.holds_passes { 0 } else { passes.current() };
        let Some(mut pass) = passes.best_by(first, rank) else { return Choice::Done };
        steps.follow(&mut site.rhythm, now);
        // What a first step changes to, the kernels at its end would have to change to again.
        let is_starting = self.has_kept && steps.are_starting(now);
        let may_stay = !(is_kept && passes.is_delicate(passes.current()));
        if visit.holds_passes
            && pass != passes.current()
            && (steps.can_wait(&site.rhythm, site.gains) || is_starting && may_stay)
        {
            pass = passes.current();
            if site.taken[pass] >= rounds && (is_starting || !steps.is_young(&site.rhythm)) {
                return Choice::Wait;
            }
        }
        site.gains += u64::from(site.taken.iter().min() == Some(&site.taken[pass]));
        site.taken[pass] += 1;
        self.of_all[pass] += 1;
        Choice::Take(pass)
    }

    /// How often the site was launched, and the passes that it lacks. One that came just once, as
    /// the first launches of a loop do, lacks nothing that it can borrow from its shape.
    pub fn gaps(&self, place: Place) -> (u64, Vec<usize>) {
        let Some(site) = self.by_place.get(&place) else { return (0, Vec::new()) };
        let can_borrow = site.launches == 1 && !self.of_all.contains(&0);
        let lacks = |&pass: &usize| site.taken[pass] == 0 && !can_borrow;
        (site.launches, (0..site.taken.len()).filter(lacks).collect())
    }

    pub fn covered(&self) -> usize {
        self.by_place.values().filter(|site| !site.taken.contains(&0)).count()
    }
}
