//! Deals counter passes out to launches, for both vendors.
//!
//! The hardware counts only a few things at once, so a full profile takes many passes. Instead of
//! running a kernel or the program again for each, successive launches take successive passes.

mod filter;
mod sites;
#[cfg(test)]
mod tests;

use journal::{CounterSettings, Schedule};
use rustc_hash::FxHashMap;

use filter::{Filter, Verdict};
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
    /// Launches with the same `site`, from 1, may borrow each other's values.
    Measure { pass: usize, site: u32 },
    /// Not selected, or covered already.
    Skip,
    /// A collective, which must run untouched.
    WaitsOnPeers,
}

struct Kernel {
    id: u32,
    verdict: Verdict,
    launches: u64,
    measured: usize,
}

struct ShapedKernel {
    id: u32,
    measured: usize,
    sites: Sites,
}

/// The rotation of one GPU.
pub struct Rotation {
    schedule: Schedule,
    filter: Filter,
    passes: usize,
    kernels: FxHashMap<Box<str>, Kernel>,
    shapes: FxHashMap<(u32, Shape), ShapedKernel>,
    place: Place,
    site_count: u32,
    measured: usize,
}

impl Rotation {
    pub fn new(settings: &CounterSettings, passes: usize) -> Result<Self, regex::Error> {
        Ok(Self {
            schedule: settings.schedule,
            filter: Filter::new(&settings.filter)?,
            passes,
            kernels: FxHashMap::default(),
            shapes: FxHashMap::default(),
            place: Place::default(),
            site_count: 0,
            measured: 0,
        })
    }

    /// Call this for every launch while collection is on, in order.
    pub fn next(&mut self, symbol: &str, shape: Shape) -> Turn {
        let id = self.kernels.len() as u32 + 1;
        let kernel = match self.kernels.get_mut(symbol) {
            Some(kernel) => kernel,
            None => {
                let verdict = self.filter.judge(symbol);
                let kernel = Kernel { id, verdict, launches: 0, measured: 0 };
                self.kernels.entry(symbol.into()).or_insert(kernel)
            }
        };
        let id = self.shapes.len() as u32 + 1;
        let shaped = self.shapes.entry((kernel.id, shape)).or_insert_with(|| ShapedKernel {
            id,
            measured: 0,
            sites: Sites::new(self.passes),
        });
        let place = self.place;
        self.place = [Some(shaped.id), place[0]];
        kernel.launches += 1;

        if kernel.verdict == Verdict::WaitsOnPeers {
            return Turn::WaitsOnPeers;
        }
        let wanted =
            kernel.verdict == Verdict::Wanted && self.filter.wants_iteration(kernel.launches);
        if !wanted || self.passes == 0 {
            return Turn::Skip;
        }
        let (site, turn) = match self.schedule {
            Schedule::UntilCovered { launches } => {
                let limit =
                    launches.checked_next_multiple_of(self.passes as u32).unwrap_or(u32::MAX);
                match shaped.sites.take_turn(place, limit, &mut self.site_count) {
                    Some(turn) => turn,
                    None => return Turn::Skip,
                }
            }
            Schedule::ByDevice { interval } => {
                (shaped.id, self.measured / interval.max(1) as usize)
            }
            Schedule::ByKernel => (kernel.id, kernel.measured),
            Schedule::ByShape => (shaped.id, shaped.measured),
        };
        self.measured += 1;
        kernel.measured += 1;
        shaped.measured += 1;
        Turn::Measure { pass: turn % self.passes, site }
    }
}
