//! Rows as columns, and the conditions that pick some of them.

use std::ops::Range;

use schema::{Column, Role, Table, TimeRange, Values};
use serde::{Deserialize, Serialize};

/// Some rows of a table. A text is an index into the strings of its process.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub row_count: usize,
    /// In the order in which they were asked for.
    pub columns: Vec<Values>,
}

impl Batch {
    pub(crate) fn of(table: &dyn Table, columns: &[usize], rows: Range<usize>) -> Self {
        let columns = columns.iter().map(|&column| table.values(column, rows.clone()));
        Self { row_count: rows.len(), columns: columns.collect() }
    }

    pub(crate) fn append(&mut self, more: Self) {
        self.row_count += more.row_count;
        self.columns.iter_mut().zip(more.columns).for_each(|(column, more)| column.append(more));
    }

    /// Has `read` give `columns` and those that `limits` need, and keeps the rows within them.
    pub(crate) fn within<E>(
        columns: &[usize],
        limits: &[Limit],
        read: impl FnOnce(&[usize]) -> Result<Self, E>,
    ) -> Result<Self, E> {
        let tested = limits.iter().map(|limit| limit.position);
        let mut batch = read(&columns.iter().copied().chain(tested).collect::<Vec<_>>())?;
        if limits.is_empty() {
            return Ok(batch);
        }
        let mut kept = vec![true; batch.row_count];
        for (limit, values) in limits.iter().zip(batch.columns.split_off(columns.len())) {
            kept.iter_mut().zip(values.iter()).for_each(|(keep, bits)| *keep &= limit.admits(bits));
        }
        batch.row_count = kept.iter().filter(|&&keep| keep).count();
        batch.columns.iter_mut().for_each(|values| values.retain(&kept));
        Ok(batch)
    }
}

/// The least and the greatest known value of a column. With none, `least` is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "(u64, u64, bool)", into = "(u64, u64, bool)")]
pub(crate) struct Bounds {
    pub least: u64,
    pub most: u64,
    pub has_unknown: bool,
}

impl Bounds {
    pub const EMPTY: Self = Self { least: u64::MAX, most: 0, has_unknown: false };

    pub fn of(column: &Column, values: impl Iterator<Item = Option<u64>>) -> Self {
        let lowest = lowest_known(column);
        values.fold(Self::EMPTY, |bounds, bits| match bits.filter(|&bits| bits >= lowest) {
            Some(bits) => bounds.hull(Self { least: bits, most: bits, has_unknown: false }),
            None => Self { has_unknown: true, ..bounds },
        })
    }

    pub fn hull(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            most: self.most.max(other.most),
            has_unknown: self.has_unknown || other.has_unknown,
        }
    }

    pub fn is_empty(self) -> bool {
        self.least > self.most
    }
}

impl From<(u64, u64, bool)> for Bounds {
    fn from((least, most, has_unknown): (u64, u64, bool)) -> Self {
        Self { least, most, has_unknown }
    }
}

impl From<Bounds> for (u64, u64, bool) {
    fn from(bounds: Bounds) -> Self {
        (bounds.least, bounds.most, bounds.has_unknown)
    }
}

pub(crate) const CORRELATION: &str = "correlation_id";
pub(crate) const GRAPH_NODE: &str = "graph_node_id";

/// Whether rows are cropped, checked or joined by the column, so that files state its bounds.
pub(crate) fn is_key(column: &Column) -> bool {
    column.role != Role::Plain || [CORRELATION, GRAPH_NODE].contains(&column.name)
}

/// A correlation id of 0 is unknown. Counted in, it would make every group seem to hold every id.
fn lowest_known(column: &Column) -> u64 {
    (column.name == CORRELATION).into()
}

/// Admits the rows whose value in a column is unknown, or lies from `least` to `most`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub position: usize,
    lowest_known: u64,
    least: u64,
    most: u64,
}

impl Limit {
    pub fn new(columns: &[Column], position: usize, least: u64, most: u64) -> Self {
        Self { position, lowest_known: lowest_known(&columns[position]), least, most }
    }

    /// For the rows that overlap `period`.
    pub fn of_period(columns: &[Column], period: TimeRange) -> Vec<Self> {
        let limit = |(position, column): (usize, &Column)| {
            let (least, most) = match column.role {
                Role::Start => (0, period.end_ns),
                Role::End => (period.start_ns, u64::MAX),
                Role::Instant => (period.start_ns, period.end_ns),
                _ => return None,
            };
            ((least, most) != (0, u64::MAX)).then(|| Self::new(columns, position, least, most))
        };
        columns.iter().enumerate().filter_map(limit).collect()
    }

    pub fn admits(&self, bits: Option<u64>) -> bool {
        bits.is_none_or(|bits| bits < self.lowest_known || (self.least..=self.most).contains(&bits))
    }

    pub fn admits_all(&self, bounds: Bounds) -> bool {
        bounds.is_empty() || (self.least <= bounds.least && bounds.most <= self.most)
    }

    pub fn admits_none(&self, bounds: Bounds) -> bool {
        !bounds.has_unknown && (bounds.most < self.least || self.most < bounds.least)
    }
}
