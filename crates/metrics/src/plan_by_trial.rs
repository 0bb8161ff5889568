//! Spreads counters over passes where only the vendor's library knows what fits together.

use rustc_hash::FxHashMap;

/// A trial takes milliseconds, so a pass that has refused this many counters of one hardware unit
/// is offered no more of them.
const MOST_REFUSALS: u32 = 4;

struct Pass<'a> {
    counters: Vec<String>,
    refusals: FxHashMap<&'a str, u32>,
}

/// First fit, so the earlier counters come in the earlier passes. Each must fit a pass by itself.
pub fn plan_by_trial(
    counters: &[String],
    mut fits_one_pass: impl FnMut(&[String]) -> bool,
) -> Vec<Vec<String>> {
    let mut passes: Vec<Pass> = Vec::new();
    for counter in counters {
        let unit = match counter.split_once("__").unwrap_or_default() {
            // These are counted by code that is patched into the kernel, in a pass of their own.
            (_, name) if name.starts_with("sass_") => "sass",
            (unit, _) => unit,
        };
        let is_placed = passes.iter_mut().any(|Pass { counters, refusals }| {
            let refusals = refusals.entry(unit).or_default();
            if *refusals >= MOST_REFUSALS {
                return false;
            }
            counters.push(counter.clone());
            let fits = fits_one_pass(counters);
            if !fits {
                counters.pop();
                *refusals += 1;
            }
            fits
        });
        if !is_placed {
            passes.push(Pass { counters: vec![counter.clone()], refusals: FxHashMap::default() });
        }
    }
    passes.into_iter().map(|pass| pass.counters).collect()
}
