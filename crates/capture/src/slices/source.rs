//! Tables that advance side by side in one order.

use schema::rows::{Record, Tables};
use schema::{TimeRange, Timed};

use super::ordered::Ordered;
use crate::{Error, Process};

/// Rows that are equal in it keep their stored order.
pub(crate) trait Order<R: Copy> {
    /// The column of [`Self::key`].
    const COLUMN: &str;

    fn key(row: &R) -> u64;

    /// Among rows with one key.
    fn rest(row: &R) -> impl Ord + use<Self, R>;

    fn sort(rows: &mut [R]) {
        sort_nearly_sorted(rows, |row| (Self::key(row), Self::rest(row)));
    }
}

/// Nested calls are stored as they end, which leaves each a few places from its own. That is the
/// worst case of the standard sort, and the best of insertion.
fn sort_nearly_sorted<R: Copy, K: Ord>(rows: &mut [R], key: impl Fn(&R) -> K) {
    const MOVES_PER_ROW: usize = 12;
    let mut spare_moves = rows.len() / 4;
    for next in 1..rows.len() {
        let (row, mut place) = (rows[next], next);
        while place > 0 && key(&row) < key(&rows[place - 1]) {
            rows[place] = rows[place - 1];
            place -= 1;
        }
        rows[place] = row;
        match (spare_moves + MOVES_PER_ROW).checked_sub(next - place) {
            Some(left) => spare_moves = left.min(rows.len()),
            None => return rows.sort_by_key(key),
        }
    }
}

pub(crate) struct ByTime;

impl<R: Timed + Copy> Order<R> for ByTime {
    const COLUMN: &str = "start_ns";

    fn key(row: &R) -> u64 {
        row.time_range().start_ns
    }

    fn rest(row: &R) -> impl Ord + use<R> {
        row.time_range().end_ns
    }
}

pub(crate) trait Source: Send {
    fn is_done(&self) -> bool;

    /// A key below which every row has been read, and lie at least one and not many. `None` if
    /// that holds for all that is left.
    fn next_bound(&mut self) -> Result<Option<u64>, Error>;

    /// Makes the rows below `bound`, which is at most [`Self::next_bound`], its table in `tables`.
    fn take_into(&mut self, tables: &mut Tables, bound: Option<u64>);
}

/// The rows that overlap `period`, and with `None` none.
pub(crate) fn source<'a, R: Record, O: Order<R> + 'a>(
    process: &'a Process,
    period: Option<TimeRange>,
) -> Box<dyn Source + 'a> {
    Box::new(Ordered::<R, O>::new(process, period))
}

pub(crate) fn next_bound(sources: &mut [Box<dyn Source + '_>]) -> Result<Option<u64>, Error> {
    let mut bounds = sources.iter_mut().map(|source| source.next_bound());
    bounds.try_fold(None, |least, bound| Ok(bound?.into_iter().chain(least).min()))
}
