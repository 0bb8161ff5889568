//! The metrics that have a key, which means the same on every GPU.

use std::collections::BTreeMap;

use capture::Capture;
use indexmap::IndexMap;
use metrics::{Catalog, Evaluation, Groups, Normalization, Profile, Role, Value};

/// The values of some launches together, by key.
#[derive(Clone, Debug, Default)]
pub struct Measures(BTreeMap<String, Value>);

impl Measures {
    pub fn get(&self, key: &str) -> Option<f64> {
        self.value(key)?.get()
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// The greatest of those that are available.
    pub fn most(&self, keys: &[&str]) -> Option<f64> {
        keys.iter().filter_map(|key| self.get(key)).reduce(f64::max)
    }

    pub fn available(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().filter_map(|(key, value)| Some((key.as_str(), value.get()?)))
    }
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub unit: String,
    pub formula: String,
}

#[derive(Debug)]
pub struct KernelMetrics {
    pub profile: Profile,
    pub catalog: Catalog,
    keyed: Catalog,
    /// By the kernel's name: its rows in the profile, and their measures.
    kernels: BTreeMap<String, (Vec<u32>, Measures)>,
}

impl KernelMetrics {
    /// `None` without counters, or without a catalog for their GPU.
    pub fn new(capture: &Capture) -> Option<Self> {
        let profile = Profile::from_capture(capture).ok()?;
        let catalog = Catalog::builtin(&profile.architecture).ok()?;
        let keyed = catalog.metrics().filter(|(_, _, metric)| !metric.key.is_empty());
        let keyed = catalog.clone().keep(&keyed.map(|(id, ..)| id).collect::<Vec<_>>());
        let mut metrics = Self { profile, catalog, keyed, kernels: BTreeMap::new() };

        let (frame, mut rows) = (&metrics.profile.frame, BTreeMap::<&str, Vec<u32>>::new());
        for (dispatch, row) in frame.dispatches.iter().zip(0..) {
            rows.entry(frame.kernel_name(dispatch)).or_default().push(row);
        }
        let measures = metrics.measure(&rows.values().cloned().collect());
        let kernels = rows.into_iter().zip(measures);
        metrics.kernels =
            kernels.map(|((name, rows), measures)| (name.to_owned(), (rows, measures))).collect();
        Some(metrics)
    }

    pub fn of(&self, kernel: &str) -> Option<&Measures> {
        Some(&self.kernels.get(kernel)?.1)
    }

    pub fn rows(&self, kernel: &str) -> Option<&[u32]> {
        Some(&self.kernels.get(kernel)?.0)
    }

    pub fn measure(&self, groups: &Groups) -> Vec<Measures> {
        let evaluation = Evaluation::new(&self.keyed, &self.profile, groups, Normalization::Kernel);
        let measures = |group| {
            let mut measures = Measures::default();
            for values in evaluation.tables(group) {
                for row in &values.rows {
                    let value = row.cell(values.table, Role::Main).cloned();
                    measures.0.extend(value.map(|value| (row.metric.key.clone(), value)));
                }
            }
            measures
        };
        (0..groups.count()).map(measures).collect()
    }

    /// By key, for the metrics that this GPU has.
    pub fn definitions(&self) -> IndexMap<&str, Definition> {
        let defined = self.keyed.metrics().filter(|(_, table, metric)| table.defines(metric));
        let definitions = defined.filter_map(|(_, table, metric)| {
            let definition = Definition {
                name: metric.name.clone(),
                unit: Normalization::Kernel.fill_in(&metric.unit),
                formula: metric.formulas[table.position(Role::Main)?].to_string(),
            };
            Some((metric.key.as_str(), definition))
        });
        definitions.collect()
    }
}
