//! Under kernel replay every pass of a dispatch has its id, and a counter may be in several passes.
//! Its values within a pass are instances, to be added; those of different passes are to be averaged.

use capture::{CounterValue, Text};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Replays {
    /// Of the dispatches that are past their first pass, which is 0.
    passes: FxHashMap<u32, u32>,
    /// The instances of a dispatch's counter in each of those passes.
    later: FxHashMap<(u32, Text), Vec<Pass>>,
}

struct Pass {
    number: u32,
    values: Vec<f64>,
}

impl Replays {
    pub fn begin_another_pass(&mut self, dispatch_id: u32) {
        *self.passes.entry(dispatch_id).or_default() += 1;
    }

    pub fn add(&mut self, counter: CounterValue, first_passes: &mut Vec<CounterValue>) {
        let Some(&number) = self.passes.get(&counter.dispatch_id) else {
            return first_passes.push(counter);
        };
        let passes = self.later.entry((counter.dispatch_id, counter.name)).or_default();
        match passes.last_mut().filter(|pass| pass.number == number) {
            Some(pass) => pass.values.push(counter.value),
            None => passes.push(Pass { number, values: vec![counter.value] }),
        }
    }

    pub fn average_into(mut self, counters: &mut Vec<CounterValue>) {
        for first in counters.extract_if(.., |it| self.passes.contains_key(&it.dispatch_id)) {
            let passes = self.later.entry((first.dispatch_id, first.name)).or_default();
            match passes.last_mut().filter(|pass| pass.number == 0) {
                Some(pass) => pass.values.push(first.value),
                None => passes.push(Pass { number: 0, values: vec![first.value] }),
            }
        }
        for ((dispatch_id, name), passes) in self.later {
            let instances = passes.iter().map(|pass| pass.values.len()).max().unwrap_or(0);
            counters.extend((0..instances).map(|instance| {
                let values = passes.iter().filter_map(|pass| pass.values.get(instance));
                let value = values.clone().sum::<f64>() / values.count() as f64;
                CounterValue { dispatch_id, name, value, ..CounterValue::default() }
            }));
        }
    }
}
