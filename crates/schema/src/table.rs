//! A table whose row type is not known.

use std::ops::Range;

use crate::rows::Record;
use crate::{Column, Role, Scope, TimeRange, Values};

/// Few enough that the rows stay in the cache while their columns are filled in turn.
const FILLED_AT_ONCE: usize = 1 << 9;

/// A table of any row type, by column.
pub trait Table: Send + Sync {
    fn columns(&self) -> &'static [Column];
    fn scope(&self) -> Scope;
    fn row_count(&self) -> usize;
    fn bits(&self, row: usize, column: usize) -> Option<u64>;

    fn values(&self, column: usize, rows: Range<usize>) -> Values;

    /// Adds rows, given all their columns. Fails with a column that a value does not fit.
    fn append(&mut self, columns: &[Values]) -> Result<(), Column>;

    /// Returns false if the bits do not fit the column.
    fn set_bits(&mut self, row: usize, column: usize, bits: u64) -> bool;

    /// Replaces each present value of a column for which `replace` gives another.
    fn map_column(&mut self, column: usize, replace: &mut dyn FnMut(u64) -> Option<u64>);

    /// Cuts the table, or pads it with default rows.
    fn set_row_count(&mut self, rows: usize);

    /// Keeps the rows for whose position `keep` is true.
    fn retain_rows(&mut self, keep: &dyn Fn(usize) -> bool);

    /// Keeps the rows in which `column` is missing or less than `limit`.
    fn retain_below(&mut self, column: usize, limit: u64);

    /// From the first row's time to the last's; `None` without any.
    fn time_range(&self) -> Option<TimeRange>;

    /// Keeps the rows that are [within](Record::is_within) a period.
    fn crop(&mut self, period: &dyn Fn(TimeRange) -> bool, dispatch: &dyn Fn(u32) -> bool);

    fn column_with(&self, role: Role) -> Option<usize> {
        self.columns().iter().position(|column| column.role == role)
    }

    fn column_named(&self, name: &str) -> Option<usize> {
        self.columns().iter().position(|column| column.name == name)
    }
}

impl<R: Record> Table for Vec<R> {
    fn columns(&self) -> &'static [Column] {
        R::COLUMNS
    }

    fn scope(&self) -> Scope {
        R::SCOPE
    }

    fn row_count(&self) -> usize {
        self.len()
    }

    fn bits(&self, row: usize, column: usize) -> Option<u64> {
        self[row].get(column)
    }

    fn values(&self, column: usize, rows: Range<usize>) -> Values {
        self[rows].iter().map(|row| row.get(column)).collect()
    }

    fn append(&mut self, columns: &[Values]) -> Result<(), Column> {
        let count = columns[0].bits.len();
        self.reserve(count);
        for first in (0..count).step_by(FILLED_AT_ONCE) {
            let start = self.len();
            self.resize(start + FILLED_AT_ONCE.min(count - first), R::default());
            R::fill(&mut self[start..], columns, first)?;
        }
        Ok(())
    }

    fn set_bits(&mut self, row: usize, column: usize, bits: u64) -> bool {
        self[row].set(column, bits)
    }

    fn map_column(&mut self, column: usize, replace: &mut dyn FnMut(u64) -> Option<u64>) {
        for row in self {
            if let Some(bits) = row.get(column).and_then(&mut *replace) {
                row.set(column, bits);
            }
        }
    }

    fn set_row_count(&mut self, rows: usize) {
        self.resize(rows, R::default());
    }

    fn retain_rows(&mut self, keep: &dyn Fn(usize) -> bool) {
        let mut positions = 0..;
        self.retain(|_| positions.next().is_some_and(keep));
    }

    fn retain_below(&mut self, column: usize, limit: u64) {
        self.retain(|row| row.get(column) < Some(limit));
    }

    fn time_range(&self) -> Option<TimeRange> {
        self.iter().filter_map(R::period).reduce(TimeRange::hull)
    }

    fn crop(&mut self, period: &dyn Fn(TimeRange) -> bool, dispatch: &dyn Fn(u32) -> bool) {
        self.retain(|row| row.is_within(period, dispatch));
    }
}
