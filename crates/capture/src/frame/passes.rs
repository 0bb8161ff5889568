//! What a pass is known by where a file does not say: the counters that it took.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::ROTATION_PROPERTY;
use crate::Process;

/// AMD's running sum of whichever level counter shares its pass.
pub const ACCUMULATOR: &str = "SQ_ACCUM_PREV_HIRES";

/// The name that formulas have for the [`ACCUMULATOR`] of a pass that took `counters`.
pub fn accumulated_level<'a>(counters: impl Iterator<Item = &'a str>) -> Option<String> {
    let is_level = |name: &&str| name.starts_with("SQ") && name.contains("_LEVEL");
    let levels: BTreeSet<&str> = counters.filter(is_level).collect();
    let level = levels.first().filter(|level| levels.len() == 1 && !level.ends_with("_ACCUM"))?;
    Some(format!("{level}_ACCUM"))
}

/// Processes that took the same counters are of one pass. Passes count from 0, as they appear.
pub fn passes_by_counters<T: Ord + std::hash::Hash>(
    processes: impl Iterator<Item = BTreeSet<T>>,
) -> Vec<u32> {
    let mut passes = IndexSet::new();
    processes.map(|counters| passes.insert_full(counters).0 as u32).collect()
}

/// `rocprofv3` runs the program once for each `--pmc`, and its files do not say so.
pub(super) fn pass_of_each(processes: &[&Process]) -> Vec<u32> {
    let is_stated = |process: &&Process| {
        process.info.pass.is_some()
            || process.info.source.starts_with("warpwave")
            || process.property(None, ROTATION_PROPERTY).is_some()
    };
    if processes.len() < 2 || processes.iter().any(is_stated) {
        return processes.iter().map(|process| process.info.pass.unwrap_or(0)).collect();
    }
    passes_by_counters(processes.iter().map(|process| process.counter_names()))
}
