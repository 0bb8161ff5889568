//! Spreads counters over as few passes as the hardware's slots allow.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde::Deserialize;

/// How many counters each hardware block can take in one pass. A block not named has no limit.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(transparent)]
pub struct Slots(pub BTreeMap<String, u32>);

/// Slots in use: of each block in the order of [`Slots`], and last of the one accumulator.
type Load = Vec<u32>;

/// The hardware block that counts `counter`.
pub fn block_of(counter: &str) -> &str {
    match counter.split('_').next().unwrap_or_default() {
        "SQC" | "SP" => "SQ",
        block => block,
    }
}

impl Slots {
    /// An accumulated level takes a second slot for the running sum.
    fn load(&self, counter: &str) -> Load {
        let accumulates = u32::from(counter.trim_end_matches("_LOW_RES").ends_with("_ACCUM"));
        let of_block =
            |block: &String| if block == block_of(counter) { 1 + accumulates } else { 0 };
        self.0.keys().map(of_block).chain([accumulates]).collect()
    }
}

/// Counters that go into one pass together.
#[derive(Clone)]
struct Bundle {
    counters: Vec<usize>,
    load: Load,
}

impl Bundle {
    fn absorb(&mut self, other: &Self) {
        self.counters.extend(&other.counters);
        self.load.iter_mut().zip(&other.load).for_each(|(own, more)| *own += more);
    }

    fn has_room_for(&self, other: &Self, limits: &[u32]) -> bool {
        let mut loads = self.load.iter().zip(&other.load).zip(limits);
        loads.all(|((own, more), limit)| *more == 0 || own + more <= *limit)
    }
}

/// The counters of each pass. The counters of a group share a pass if that needs no further pass,
/// and earlier groups have the first claim. `NAME[*]`, all channels of a counter, takes one slot.
pub fn plan_passes(groups: &[Vec<String>], slots: &Slots) -> Vec<Vec<String>> {
    let names: IndexSet<&String> = groups.iter().flatten().collect();
    let limits: Load = slots.0.values().copied().chain([1]).collect();
    let alone =
        |(index, name): (usize, &&String)| Bundle { counters: vec![index], load: slots.load(name) };
    let mut bundles: Vec<Bundle> = names.iter().enumerate().map(alone).collect();
    let mut passes = pack(&bundles, &limits);
    for group in groups.iter().filter(|group| group.len() > 1) {
        let is_touched =
            |bundle: &&Bundle| bundle.counters.iter().any(|&one| group.contains(names[one]));
        let (touched, others): (Vec<&Bundle>, Vec<&Bundle>) = bundles.iter().partition(is_touched);
        let [merged] = &pack(touched, &limits)[..] else { continue };
        let tried: Vec<Bundle> = others.into_iter().chain([merged]).cloned().collect();
        let packed = pack(&tried, &limits);
        if packed.len() <= passes.len() {
            (bundles, passes) = (tried, packed);
        }
    }
    let listed = |pass: Bundle| {
        let mut counters: Vec<String> =
            pass.counters.iter().map(|&one| names[one].clone()).collect();
        counters.sort();
        counters
    };
    passes.into_iter().map(listed).collect()
}

/// First fit, with the accumulators and then the large bundles first.
fn pack<'a>(bundles: impl IntoIterator<Item = &'a Bundle>, limits: &[u32]) -> Vec<Bundle> {
    let mut bundles: Vec<&Bundle> = bundles.into_iter().collect();
    bundles.sort_by_key(|bundle| Reverse((bundle.load.last(), bundle.counters.len())));
    let mut passes: Vec<Bundle> = Vec::new();
    for bundle in bundles {
        match passes.iter_mut().find(|pass| pass.has_room_for(bundle, limits)) {
            Some(pass) => pass.absorb(bundle),
            None => passes.push(bundle.clone()),
        }
    }
    passes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(groups: &[&str]) -> Vec<String> {
        let groups: Vec<Vec<String>> =
            groups.iter().map(|group| group.split(' ').map(String::from).collect()).collect();
        let slots = Slots([("TCC".into(), 2), ("SQ".into(), 4)].into());
        let mut passes: Vec<_> =
            plan_passes(&groups, &slots).iter().map(|pass| pass.join(" ")).collect();
        passes.sort();
        passes
    }

    #[test]
    fn the_parts_of_a_difference_share_a_pass() {
        let passes = plan(&["TCC_A", "TCC_TOTAL TCC_LOCAL", "TCC_B"]);
        assert_eq!(passes, ["TCC_A TCC_B", "TCC_LOCAL TCC_TOTAL"]);
    }

    #[test]
    fn a_group_is_split_rather_than_cost_a_pass() {
        assert_eq!(plan(&["SQ_A SQ_B SQ_C", "SQ_D SQ_E SQ_F", "SQ_G SQC_H"]).len(), 2);
    }

    #[test]
    fn a_pass_has_one_accumulator_which_takes_two_slots() {
        assert_eq!(plan(&["SQ_A_ACCUM SQ_B_ACCUM"]), ["SQ_A_ACCUM", "SQ_B_ACCUM"]);
        assert_eq!(plan(&["SQ_A_ACCUM SQ_B SQ_C SQ_D"]).len(), 2);
    }
}
