//! Launch sites: the launches that may stand in for one another.
//!
//! Name and shape are not enough. A training step launches one GEMM kernel with one grid for
//! several matrix depths, and mixing their counters would describe none of them. What tells them
//! apart is their place in the step, which is known here by the two launches before them.

use rustc_hash::FxHashMap;

/// A kernel that is launched in no fixed order would otherwise never stop making new sites.
const MOST_SITES_OF_A_SHAPE: usize = 64;

/// The shapes of the last two launches on a GPU.
pub type Place = [Option<u32>; 2];

struct Site {
    id: u32,
    /// How often each pass was taken.
    tally: Vec<u32>,
    measured: u32,
}

/// The sites of one kernel with one shape.
pub struct Sites {
    by_place: FxHashMap<Place, Site>,
    /// How often each pass was taken.
    tally: Vec<u32>,
}

impl Sites {
    pub fn new(passes: usize) -> Self {
        Self { by_place: FxHashMap::default(), tally: vec![0; passes] }
    }

    /// The site at `place` and the pass that it takes next, unless `limit` launches of it are
    /// measured. A new site is numbered from `site_count`.
    pub fn take_turn(
        &mut self,
        place: Place,
        limit: u32,
        site_count: &mut u32,
    ) -> Option<(u32, usize)> {
        let passes = self.tally.len();
        if self.by_place.len() >= MOST_SITES_OF_A_SHAPE && !self.by_place.contains_key(&place) {
            return None;
        }
        let site = self.by_place.entry(place).or_insert_with(|| {
            *site_count += 1;
            Site { id: *site_count, tally: vec![0; passes], measured: 0 }
        });
        if site.measured >= limit {
            return None;
        }
        // Of the passes that the site lacks, the one that the shape lacks most comes first: a
        // short run then covers the shape even if it covers none of its sites.
        let pass = (0..passes).min_by_key(|&pass| (site.tally[pass], self.tally[pass]))?;
        site.measured += 1;
        site.tally[pass] += 1;
        self.tally[pass] += 1;
        Some((site.id, pass))
    }
}
