//! Deals counter passes out to launches, for both vendors.
//!
//! The hardware counts only a few things at once, so a full profile takes many passes. Instead of
//! running a kernel or the program again for each, successive launches take successive passes.

mod filter;
mod passes;
mod sites;
mod steps;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;

use journal::{CounterSettings, Schedule, job};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use filter::{Filter, Verdict};
use passes::Passes;
use sites::{Choice, Place, Sites, Visit};
pub use steps::SITES_OF_STEPS;
use steps::Steps;

/// What a graph's first kernel is taken to come after.
const START_OF_GRAPH: Place = [1, 1];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// In blocks or in threads, as the vendor states it.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Launches with the same `site` may borrow each other's values. It is the same in every
    /// process, and 0 under the schedules that borrow in other ways or not at all.
    Measure { pass: usize, site: u32 },
    /// Not this launch, but a later one of its site.
    Later,
    /// Not selected, or covered already.
    Skip,
    /// Left out by name, as a kernel of the program's own that waits on others must be.
    Excluded,
    /// A collective, which must run untouched.
    WaitsOnPeers,
}

/// A kernel's id, its shape, and whether it is in a graph.
type ShapeKey = (u64, Shape, bool);

/// Where a launch stands in the program.
#[derive(Clone, Copy)]
pub struct Site(ShapeKey, Place);

struct Kernel {
    /// A hash, so that it is the same in every process.
    id: u64,
    verdict: Verdict,
    launches: u64,
    measured: usize,
}

struct ShapedKernel {
    measured: usize,
    sites: Sites,
}

/// The rotation of one GPU.
pub struct Rotation {
    schedule: Schedule,
    filter: Filter,
    passes: Passes,
    kernels: FxHashMap<Box<str>, Kernel>,
    shapes: FxHashMap<ShapeKey, ShapedKernel>,
    place: Place,
    /// Set inside a graph, so that what follows one has the same sites however the graph is run.
    place_before_graph: Option<Place>,
    steps: Steps,
    holds_passes: bool,
    launches: u64,
    measured: usize,
}

impl Rotation {
    pub fn new(settings: &CounterSettings, groups: &[Vec<String>]) -> Result<Self, regex::Error> {
        Ok(Self {
            schedule: settings.schedule,
            filter: Filter::new(&settings.filter)?,
            passes: Passes::new(settings.own_passes(groups.len(), job::place()), groups),
            kernels: FxHashMap::default(),
            shapes: FxHashMap::default(),
            place: Place::default(),
            place_before_graph: None,
            steps: Steps::default(),
            holds_passes: false,
            launches: 0,
            measured: 0,
        })
    }

    /// For hardware that is slow to change its pass: once steps recur, one lasts for a whole step.
    pub fn holding_passes(self) -> Self {
        Self { holds_passes: true, ..self }
    }

    pub fn enter_graph(&mut self) {
        self.place_before_graph = Some(std::mem::replace(&mut self.place, START_OF_GRAPH));
    }

    pub fn leave_graph(&mut self) {
        self.place = self.place_before_graph.take().unwrap_or(self.place);
    }

    fn kernel(&mut self, symbol: &str) -> &mut Kernel {
        if !self.kernels.contains_key(symbol) {
            let (id, verdict) = (FxBuildHasher.hash_one(symbol), self.filter.judge(symbol));
            self.kernels.insert(symbol.into(), Kernel { id, verdict, launches: 0, measured: 0 });
        }
        self.kernels.get_mut(symbol).expect("it was just added")
    }

    pub fn verdict(&mut self, symbol: &str) -> Verdict {
        self.kernel(symbol).verdict
    }

    /// The site of the next launch, if that is its first and one pass does not cover it. A loop's
    /// first launch stands for the rest of it.
    pub fn new_site(&mut self, symbol: &str, shape: Shape) -> Option<Site> {
        let &mut Kernel { id, verdict, launches, .. } = self.kernel(symbol);
        let key = (id, shape, self.place_before_graph.is_some());
        let is_new = self.shapes.get(&key).is_none_or(|shaped| shaped.sites.would_add(self.place));
        let is_selected = verdict == Verdict::Wanted && self.filter.wants_iteration(launches + 1);
        let has_sites = matches!(self.schedule, Schedule::UntilCovered { .. });
        let goes_on =
            self.place[0] == FxBuildHasher.hash_one(key) && self.filter.wants_iteration(launches);
        (is_new && is_selected && has_sites && !goes_on && self.passes.count() > 1)
            .then_some(Site(key, self.place))
    }

    /// How often the site was launched while it lacked passes, and those that it still lacks.
    pub fn gaps(&self, Site(key, place): Site) -> (u64, Vec<usize>) {
        let (launches, gaps) = self.shapes.get(&key).map(|one| one.sites.gaps(place)).unzip();
        let numbers = gaps.into_iter().flatten().map(|gap| self.passes.number(gap));
        (launches.unwrap_or_default(), numbers.collect())
    }

    pub fn covered_sites(&self) -> usize {
        self.shapes.values().map(|shaped| shaped.sites.covered()).sum()
    }

    /// Call this for every launch while collection is on, in order.
    pub fn next(&mut self, symbol: &str, shape: Shape) -> Turn {
        self.deal(symbol, shape, false)
    }

    /// For a launch that was kept for a replay.
    pub fn next_kept(&mut self, symbol: &str, shape: Shape) -> Turn {
        self.deal(symbol, shape, true)
    }

    fn deal(&mut self, symbol: &str, shape: Shape, is_kept: bool) -> Turn {
        let passes = self.passes.count();
        let kernel = self.kernel(symbol);
        kernel.launches += 1;
        let &mut Kernel { id, verdict, launches: iteration, measured: of_kernel } = kernel;
        let key = (id, shape, self.place_before_graph.is_some());
        let new = || ShapedKernel { measured: 0, sites: Sites::new(passes) };
        let (shaped, shape_id) =
            (self.shapes.entry(key).or_insert_with(new), FxBuildHasher.hash_one(key));
        let place = self.place;
        self.place = [shape_id, place[0]];
        self.launches += 1;

        match verdict {
            Verdict::WaitsOnPeers => return Turn::WaitsOnPeers,
            Verdict::Excluded => return Turn::Excluded,
            Verdict::Wanted if passes > 0 && self.filter.wants_iteration(iteration) => {}
            Verdict::Wanted if self.filter.wants_later_than(iteration) => return Turn::Later,
            _ => return Turn::Skip,
        }
        let (site, turn) = match self.schedule {
            Schedule::UntilCovered { launches } => {
                let visit = Visit {
                    now: self.launches,
                    follows_its_like: place[0] == shape_id,
                    rounds: (launches / passes as u32).max(1),
                    holds_passes: self.holds_passes,
                    is_kept,
                    place,
                };
                let site = (FxBuildHasher.hash_one((shape_id, place)) as u32).max(1);
                match shaped.sites.choose(&visit, &self.passes, &mut self.steps) {
                    Choice::Take(turn) => (site, turn),
                    Choice::Wait => return Turn::Later,
                    Choice::Done => return Turn::Skip,
                }
            }
            Schedule::ByDevice { interval } => (0, self.measured / interval.max(1) as usize),
            Schedule::ByKernel => (0, of_kernel),
            Schedule::ByShape => (0, shaped.measured),
        };
        self.measured += 1;
        shaped.measured += 1;
        self.kernel(symbol).measured += 1;
        Turn::Measure { pass: self.passes.take(turn), site }
    }
}
