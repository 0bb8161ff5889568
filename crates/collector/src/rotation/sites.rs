//! Launch sites: the launches that may stand in for one another.
//!
//! Name and shape are not enough. A training step launches one GEMM kernel with one grid for
//! several matrix depths, and mixing their counters would describe none of them. What tells them
//! apart is their place in the step, which is known here by the two launches before them.

use rustc_hash::FxHashMap;

use super::passes::Passes;

/// A kernel that is launched in no fixed order would otherwise never stop making new sites.
const MOST_SITES_OF_A_SHAPE: usize = 64;

/// The shapes of the last two launches on a GPU.
pub type Place = [u64; 2];

/// How often each pass was taken.
type Tally = Vec<u32>;

/// The sites of one kernel with one shape.
pub struct Sites {
    by_place: FxHashMap<Place, Tally>,
    of_all: Tally,
}

impl Sites {
    pub fn new(passes: usize) -> Self {
        Self { by_place: FxHashMap::default(), of_all: vec![0; passes] }
    }

    /// The pass that the site at `place` takes next, unless it has had all of them `rounds` times.
    pub fn take_turn(&mut self, place: Place, rounds: u32, passes: &Passes) -> Option<usize> {
        if self.by_place.len() >= MOST_SITES_OF_A_SHAPE && !self.by_place.contains_key(&place) {
            return None;
        }
        let other_sites = self.by_place.len() - usize::from(self.by_place.contains_key(&place));
        let site = self.by_place.entry(place).or_insert_with(|| vec![0; passes.count()]);
        if site.iter().all(|&taken| taken >= rounds) {
            return None;
        }
        // A change of pass costs as much as measuring tens of kernels, so the current one is kept
        // if the site lacks it. The exception is a loop, whose first launches have sites of their
        // own: what they took is left for last, so that as many launches as passes cover the shape.
        let elsewhere = self.of_all.iter().sum::<u32>() - site.iter().sum::<u32>();
        let is_loop = elsewhere as usize <= other_sites;
        let pass = passes.best_by(|pass| (site[pass], is_loop && self.of_all[pass] > 0))?;
        site[pass] += 1;
        self.of_all[pass] += 1;
        Some(pass)
    }
}
