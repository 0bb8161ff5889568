//! The looked-up side of a join. Ids rise with time in all tables, so each of its chunks gets a
//! hash table of its own, which lives only while the scan is at those ids.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::steps::Step;
use crate::Values;
use crate::sql::SqlError;
use crate::sql::index::mix;
use crate::sql::page::Page;

const END: u32 = u32::MAX;

/// What a key column holds. An unknown id is 0, which would make every span reach every other.
#[derive(Clone, Copy)]
pub struct Span {
    least: u64,
    most: u64,
    has_zero: bool,
}

impl Span {
    pub fn of(values: &Values) -> Self {
        let mut span = Self { least: u64::MAX, most: 0, has_zero: false };
        for bits in values.iter().flatten() {
            span.has_zero |= bits == 0;
            span.least = span.least.min(if bits == 0 { u64::MAX } else { bits });
            span.most = span.most.max(bits);
        }
        span
    }

    fn meets(&self, other: &Self) -> bool {
        self.has_zero && other.has_zero || self.least.max(other.least) <= self.most.min(other.most)
    }
}

pub struct Lookup<'a> {
    step: &'a Step,
    /// The position of each key among the step's attributes.
    keys: Vec<usize>,
    chunks: Vec<Chunk>,
}

struct Chunk {
    spans: Vec<Span>,
    table: Mutex<Option<Arc<HashTable>>>,
    was_used: AtomicBool,
}

impl<'a> Lookup<'a> {
    pub fn new(step: &'a Step) -> Result<Self, SqlError> {
        let position = |&[_, own]: &[usize; 2]| step.slots.iter().position(|&slot| slot == own);
        let keys: Vec<usize> = step.keys.iter().filter_map(position).collect();
        let chunks = (0..step.relation.chunks.len()).into_par_iter().map(|chunk| {
            let page = Page::new(&step.relation, chunk);
            let spans = keys.iter().map(|&key| page.column(step.attributes[key]).map(Span::of));
            let spans = spans.collect::<Result<_, _>>()?;
            Ok(Chunk { spans, table: Mutex::default(), was_used: false.into() })
        });
        Ok(Self { step, chunks: chunks.collect::<Result<_, SqlError>>()?, keys })
    }

    /// The tables that may hold keys of these spans.
    pub fn tables(&self, spans: &[Span]) -> impl Iterator<Item = Result<Arc<HashTable>, SqlError>> {
        let meets = move |chunk: &Chunk| chunk.spans.iter().zip(spans).all(|(a, b)| a.meets(b));
        let chunks = self.chunks.iter().enumerate().filter(move |(_, chunk)| meets(chunk));
        chunks.map(|(position, chunk)| {
            chunk.was_used.store(true, Relaxed);
            let mut table = chunk.table.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(table) = &*table {
                return Ok(table.clone());
            }
            let page = Page::new(&self.step.relation, position);
            let new = HashTable::new(page.into_columns(&self.step.attributes)?, &self.keys);
            Ok(table.insert(Arc::new(new)).clone())
        })
    }

    /// Drops the tables that were not used since the last call.
    pub fn forget_unused(&mut self) {
        for chunk in &mut self.chunks {
            if !chunk.was_used.swap(false, Relaxed) {
                chunk.table = Mutex::default();
            }
        }
    }
}

/// Rows whose keys hash alike form a chain, in their order.
pub struct HashTable {
    /// One for each of the step's attributes.
    pub columns: Vec<Values>,
    keys: Vec<usize>,
    firsts: Vec<u32>,
    nexts: Vec<u32>,
}

impl HashTable {
    fn new(columns: Vec<Values>, keys: &[usize]) -> Self {
        let hashes = hashes(&keys.iter().map(|&key| &columns[key]).collect::<Vec<_>>());
        let mut firsts = vec![END; (2 * hashes.len()).next_power_of_two()];
        let (mut nexts, mask) = (vec![END; hashes.len()], firsts.len() - 1);
        for (row, hash) in hashes.into_iter().enumerate().rev() {
            if let Some(hash) = hash {
                nexts[row] = std::mem::replace(&mut firsts[hash as usize & mask], row as u32);
            }
        }
        Self { columns, keys: keys.to_vec(), firsts, nexts }
    }

    /// The rows whose keys equal those in `row` of `keys`, which have that `hash`.
    #[inline]
    pub fn matches(&self, keys: &[&Values], row: usize, hash: u32) -> impl Iterator<Item = u32> {
        let known = |row: u32| (row != END).then_some(row);
        let first = known(self.firsts[hash as usize & (self.firsts.len() - 1)]);
        let chain = std::iter::successors(first, move |&own| known(self.nexts[own as usize]));
        chain.filter(move |&own| {
            let mut pairs = self.keys.iter().zip(keys);
            pairs.all(|(&key, other)| self.columns[key].bits[own as usize] == other.bits[row])
        })
    }
}

/// `None` for a row with a null, which equals nothing.
pub fn hashes(keys: &[&Values]) -> Vec<Option<u32>> {
    let mut hashes = vec![Some(0_u32); keys[0].bits.len()];
    for key in keys {
        for (hash, bits) in hashes.iter_mut().zip(key.iter()) {
            *hash = hash.zip(bits).map(|(hash, bits)| mix(hash, bits));
        }
    }
    hashes
}
