//! Fills a launch's gaps from the nearest launch like it: at the same site if one has the counter,
//! else with the same name and shape.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Dispatch, Frame, Shape};
use crate::Process;

/// The property of a process that took only its rank's share of the passes.
pub const SPREAD_PROPERTY: &str = "counters_spread_over_ranks";

/// Rows that lend each other values, the most alike first.
#[derive(Debug, Default)]
pub struct Lenders(Vec<Vec<u32>>);

/// Runs of a replayed program are joined instead.
pub fn has_sites(process: &Process) -> bool {
    process.info.pass.is_none() && process.tables.counter_passes.iter().any(|pass| pass.site != 0)
}

impl Lenders {
    /// A dispatch's lane is the position of its process among `processes`.
    pub fn new(frame: &Frame, processes: &[&Process]) -> Self {
        if !processes.iter().any(|process| has_sites(process)) {
            return Self::default();
        }
        let mut sites = FxHashMap::default();
        for (process, lane) in processes.iter().zip(0..) {
            let passes = process.tables.counter_passes.iter();
            sites.extend(passes.map(|pass| ((lane, pass.dispatch_id), pass.site)));
        }
        let site = |one: &Dispatch| sites.get(&(one.shape.lane, one.id)).copied();
        let mut groups = grouped(frame, |one| (one.shape, site(one)));
        groups.extend(grouped(frame, |one| one.shape));
        if processes.iter().any(|process| process.property(None, SPREAD_PROPERTY).is_some()) {
            let anywhere = |one: &Dispatch| Shape { lane: 0, gpu: 0, ..one.shape };
            groups.extend(grouped(frame, |one| (anywhere(one), site(one))));
            groups.extend(grouped(frame, anywhere));
        }
        Self(groups)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn fill(&self, values: &mut [f64]) {
        let mut known = Vec::new();
        for rows in &self.0 {
            known.clear();
            known.extend(rows.iter().filter(|&&row| !values[row as usize].is_nan()));
            if known.len() == rows.len() {
                continue;
            }
            for &row in rows {
                let next = known.partition_point(|&other: &u32| other < row);
                let neighbours = known[next.saturating_sub(1)..].iter().take(2);
                if let Some(&nearest) = neighbours.min_by_key(|other| other.abs_diff(row)) {
                    values[row as usize] = values[nearest as usize];
                }
            }
        }
    }
}

fn grouped<K: Hash + Eq>(frame: &Frame, key: impl Fn(&Dispatch) -> K) -> Vec<Vec<u32>> {
    let mut groups = FxHashMap::<K, Vec<u32>>::default();
    for (dispatch, row) in frame.dispatches.iter().zip(0..) {
        groups.entry(key(dispatch)).or_default().push(row);
    }
    groups.into_values().filter(|rows| rows.len() > 1).collect()
}
