//! Indexes made on demand, which SQLite does not do for virtual tables. Without them every join
//! would be quadratic. An index may offer too many rows, since SQLite checks each one again.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rayon::slice::ParallelSliceMut;
use rusqlite::types::ValueRef;
use rustc_hash::FxBuildHasher;

use super::SqlError;
use super::attribute::Type;
use super::page::Page;
use super::plan::Plan;
use super::relation::Relation;
use crate::Values;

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
    pub fn new(relation: &Arc<Relation>, plan: Plan) -> Result<Self, SqlError> {
        let mut entries = Vec::new();
        for page in (0..relation.chunks.len()).map(|chunk| Page::new(relation, chunk)) {
            let read = |&attribute: &usize| {
                Ok((relation.attributes[attribute].sql_type(), page.column(attribute)?))
            };
            let equal = plan.equal.iter().map(read).collect::<Result<Vec<_>, SqlError>>()?;
            let bounded = plan.bounded.as_ref().map(read).transpose()?;
            entries.extend(page.chunk().rows.clone().enumerate().filter_map(|(at, row)| {
                let value = |&(sql_type, values): &(Type, &Values)| {
                    relation.catalog.value(sql_type, values.get(at))
                };
                let bounded = bounded.as_ref().map(value).map_or(Some(0.0), number)?;
                Some(Entry { hash: hash(equal.iter().map(value))?, row: row as u32, bounded })
            }));
        }
        entries.par_sort_unstable_by(|a: &Entry, b| {
            a.hash.cmp(&b.hash).then(a.bounded.total_cmp(&b.bounded)).then(a.row.cmp(&b.row))
        });
        Ok(Self { plan, entries })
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
            (relation.attributes[attribute].sql_type() == Type::Text) == number(*value).is_some()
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
    let mut hash = 0;
    for value in values {
        let bits = match value {
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => FxBuildHasher.hash_one(bytes),
            _ => match number(value)? {
                whole if whole == whole as i64 as f64 => (whole as i64).cast_unsigned(),
                other => other.to_bits(),
            },
        };
        hash = mix(hash, bits);
    }
    Some(hash)
}

/// A run of ids in the last key keeps a run of hashes, which the cache rewards.
#[inline]
pub fn mix(hash: u32, bits: u64) -> u32 {
    let higher = ((bits >> 8) ^ (u64::from(hash) << 24)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((higher >> 32) as u32).wrapping_add(bits as u32)
}
