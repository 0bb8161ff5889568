//! Packs counter values that come as rows, in any order, a bounded number at a time.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::passes::ACCUMULATOR;
use super::{Packer, Readings};
use crate::{CounterValue, Strings, Text};

const VALUES_AT_ONCE: usize = 1 << 21;

/// A counter, its instance, and whether the values are imputed.
type Key = (Text, Text, bool);

#[derive(Default)]
pub(super) struct Gatherer {
    /// Positions among the runs of the readings, by dispatch id. Other dispatches are passed over.
    pub runs: FxHashMap<u32, u32>,
    /// A second name for the [`ACCUMULATOR`].
    pub alias: Option<String>,
    columns: IndexMap<Key, (Vec<u32>, Vec<f64>), FxBuildHasher>,
    count: usize,
    packer: Packer,
}

impl Gatherer {
    /// The texts of `rows` index `strings`.
    pub fn add(&mut self, rows: &[CounterValue], strings: &Strings, readings: &mut Readings) {
        let key = |row: &CounterValue| (row.name, row.instance, row.imputed);
        for alike in rows.chunk_by(|a, b| key(a) == key(b)) {
            let (runs, values) = self.columns.entry(key(&alike[0])).or_default();
            for row in alike {
                let Some(&run) = self.runs.get(&row.dispatch_id) else { continue };
                runs.push(run);
                values.push(row.value);
            }
            self.count += alike.len();
            if self.count >= VALUES_AT_ONCE {
                self.pack(strings, readings);
            }
        }
    }

    /// Neighbours with values for the same runs share a block, and so one list of them.
    pub fn pack(&mut self, strings: &Strings, readings: &mut Readings) {
        self.count = 0;
        let columns: Vec<_> = self.columns.drain(..).filter(|(_, it)| !it.0.is_empty()).collect();
        for alike in columns.chunk_by(|a, b| a.0.2 == b.0.2 && a.1.0 == b.1.0) {
            let ((.., imputed), (runs, _)) = &alike[0];
            let mut names = Vec::new();
            self.packer.begin(alike.len() * runs.len());
            for &((name, instance, _), (_, ref values)) in alike {
                let alias = self.alias.as_deref().filter(|_| &strings[name] == ACCUMULATOR);
                for name in [&strings[name]].into_iter().chain(alias) {
                    names.push(match &strings[instance] {
                        "" => readings.strings.intern(name),
                        instance => readings.strings.intern(&format!("{name}[{instance}]")),
                    });
                    self.packer.push_reals(values);
                }
            }
            let mut block = self.packer.finish(names.into(), runs.clone());
            block.imputed = *imputed;
            readings.blocks.push(block);
        }
    }
}
