//! Indexes made on demand, which SQLite does not do for virtual tables. Without them every join
//! would be quadratic. An index may offer too many rows, since SQLite checks each one again.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rayon::slice::ParallelSliceMut;
use rusqlite::types::ValueRef;
use rustc_hash::FxHasher;
use serde::{Deserialize, Serialize};

use super::relation::Relation;

/// The constraints that a lookup has values for, in the order of those values.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub equal: Vec<usize>,
    /// A numeric attribute that is bounded from below, from above, or both.
    pub bounded: Option<usize>,
    pub has_lower: bool,
    pub has_upper: bool,
}

struct Entry {
    hash: u32,
    row: u32,
    bounded: f64,
}

pub struct Index {
    plan: Plan,
    entries: Vec<Entry>,
}

impl Index {
    pub fn new(relation: &Relation, plan: Plan) -> Self {
        let mut last = None;
        let entries = (0..relation.row_count()).filter_map(|row| {
            let part = *last.insert(relation.part_with(row, last));
            let hash = hash(plan.equal.iter().map(|&attribute| part.value(row, attribute)))?;
            let bounded =
                plan.bounded.map_or(Some(0.0), |bounded| number(part.value(row, bounded)))?;
            Some(Entry { hash, row: row as u32, bounded })
        });
        let mut entries: Vec<_> = entries.collect();
        entries.par_sort_unstable_by(|a, b| {
            a.hash.cmp(&b.hash).then(a.bounded.total_cmp(&b.bounded)).then(a.row.cmp(&b.row))
        });
        Self { plan, entries }
    }

    pub fn row(&self, entry: usize) -> usize {
        self.entries[entry].row as usize
    }

    /// The entries that may match `values`.
    pub fn find(&self, relation: &Relation, values: &[ValueRef]) -> Range<usize> {
        if values.contains(&ValueRef::Null) {
            return 0..0;
        }
        let (equal, bounds) = values.split_at(self.plan.equal.len());
        let needs_conversion = |(value, &attribute): (&ValueRef, &usize)| {
            relation.attributes[attribute].is_text() == number(*value).is_some()
        };
        let is_comparable = !equal.iter().zip(&self.plan.equal).any(needs_conversion);
        let Some(hash) = hash(equal.iter().copied()).filter(|_| is_comparable) else {
            return 0..self.entries.len();
        };
        let bound = |value: Option<&ValueRef>, is_given| number(*value.filter(|_| is_given)?);
        let lower = bound(bounds.first(), self.plan.has_lower).unwrap_or(f64::NEG_INFINITY);
        let upper = bound(bounds.last(), self.plan.has_upper).unwrap_or(f64::INFINITY);
        let start =
            self.entries.partition_point(|entry| (entry.hash, entry.bounded) < (hash, lower));
        start..self.entries.partition_point(|entry| (entry.hash, entry.bounded) <= (hash, upper))
    }
}

fn number(value: ValueRef) -> Option<f64> {
    match value {
        ValueRef::Integer(integer) => Some(integer as f64),
        // Adding zero turns -0 into 0.
        ValueRef::Real(real) => (!real.is_nan()).then_some(real + 0.0),
        _ => None,
    }
}

/// `None` if a value is null, which equals nothing.
fn hash<'a>(values: impl Iterator<Item = ValueRef<'a>>) -> Option<u32> {
    let mut hasher = FxHasher::default();
    for value in values {
        match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.hash(&mut hasher),
            _ => number(value)?.to_be_bytes().hash(&mut hasher),
        }
    }
    Some(hasher.finish() as u32)
}
