//! Deals counter passes out to launches, for both vendors.
//!
//! The hardware counts only a few things at once, so a full profile takes many passes. Instead of
//! running a kernel or the program again for each, successive launches take successive passes.

mod filter;
mod passes;
mod sites;
#[cfg(test)]
mod tests;

use std::hash::BuildHasher;

use journal::{CounterSettings, Schedule, job};
use rustc_hash::{FxBuildHasher, FxHashMap};

pub use filter::{Filter, Verdict};
use passes::Passes;
use sites::{Place, Sites};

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
    /// Not selected, or covered already.
    Skip,
    /// Left out by name, as a kernel of the program's own that waits on others must be.
    Excluded,
    /// A collective, which must run untouched.
    WaitsOnPeers,
}

struct Kernel {
    /// A hash, so that it is the same in every process.
    id: u64,
    verdict: Verdict,
    launches: u64,
    measured: usize,
}

struct ShapedKernel {
    id: u64,
    measured: usize,
    sites: Sites,
}

/// The rotation of one GPU.
pub struct Rotation {
    schedule: Schedule,
    filter: Filter,
    passes: Passes,
    kernels: FxHashMap<Box<str>, Kernel>,
    shapes: FxHashMap<(u64, Shape), ShapedKernel>,
    place: Place,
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
            measured: 0,
        })
    }

    /// Call this for every launch while collection is on, in order.
    pub fn next(&mut self, symbol: &str, shape: Shape) -> Turn {
        let passes = self.passes.count();
        let kernel = match self.kernels.get_mut(symbol) {
            Some(kernel) => kernel,
            None => {
                let (id, verdict) = (FxBuildHasher.hash_one(symbol), self.filter.judge(symbol));
                let kernel = Kernel { id, verdict, launches: 0, measured: 0 };
                self.kernels.entry(symbol.into()).or_insert(kernel)
            }
        };
        let shaped = self.shapes.entry((kernel.id, shape)).or_insert_with_key(|key| ShapedKernel {
            id: FxBuildHasher.hash_one(key),
            measured: 0,
            sites: Sites::new(passes),
        });
        let place = self.place;
        self.place = [shaped.id, place[0]];
        kernel.launches += 1;

        match kernel.verdict {
            Verdict::WaitsOnPeers => return Turn::WaitsOnPeers,
            Verdict::Excluded => return Turn::Excluded,
            Verdict::Wanted if passes > 0 && self.filter.wants_iteration(kernel.launches) => {}
            _ => return Turn::Skip,
        }
        let (site, turn) = match self.schedule {
            Schedule::UntilCovered { launches } => {
                let rounds = (launches / passes as u32).max(1);
                let Some(turn) = shaped.sites.take_turn(place, rounds, &self.passes) else {
                    return Turn::Skip;
                };
                ((FxBuildHasher.hash_one((shaped.id, place)) as u32).max(1), turn)
            }
            Schedule::ByDevice { interval } => (0, self.measured / interval.max(1) as usize),
            Schedule::ByKernel => (0, kernel.measured),
            Schedule::ByShape => (0, shaped.measured),
        };
        self.measured += 1;
        kernel.measured += 1;
        shaped.measured += 1;
        Turn::Measure { pass: self.passes.take(turn), site }
    }
}
