//! The rows of a table in order, however they are stored. A group is read when the order reaches
//! its least key, so memory follows the disorder of the table and not its length.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::sync::Arc;

use schema::TimeRange;
use schema::rows::{Record, Tables};

use super::groups::{Groups, Rows};
use super::source::{Order, Source};
use crate::scan::{Limit, batch_rows};
use crate::{Error, Process};

/// Few enough that a step's rows and their joins stay in the cache.
const STEP_ROWS: usize = 1 << 13;

pub(crate) struct Ordered<'a, R, O> {
    pub groups: Groups<'a, R>,
    /// The least key last.
    unread: Vec<Unread>,
    /// By group.
    runs: Vec<Run<R>>,
    period: TimeRange,
    order: PhantomData<fn(O)>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Unread {
    least: u64,
    group: usize,
    /// Rows that were read before the rest.
    skipped: usize,
}

struct Run<R> {
    group: usize,
    rows: Rows<R>,
    taken: usize,
}

impl<'a, R: Record, O: Order<R>> Ordered<'a, R, O> {
    /// Leaves out the groups that lie outside `period`, and with `None` all.
    pub fn new(process: &'a Process, period: Option<TimeRange>) -> Self {
        let groups = Groups::new(process, O::sort);
        let (table, mut unread) = (groups.table, Vec::new());
        let key = R::COLUMNS.iter().position(|column| column.name == O::COLUMN);
        if let Some((period, key)) = period.zip(key) {
            let limits = Limit::of_period(R::COLUMNS, period);
            for group in 0..table.group_count() {
                if !limits
                    .iter()
                    .any(|limit| limit.admits_none(table.bounds(group, limit.position)))
                {
                    let bounds = table.bounds(group, key);
                    let least = if bounds.has_unknown { 0 } else { bounds.least };
                    unread.push(Unread { least, group, skipped: 0 });
                }
            }
        }
        unread.sort_by_key(|&unread| Reverse(unread));
        Self {
            groups,
            unread,
            runs: Vec::new(),
            period: period.unwrap_or(TimeRange::ALL),
            order: PhantomData,
        }
    }

    fn read(&mut self, Unread { group, skipped, .. }: Unread) -> Result<(), Error> {
        let mut rows = self.groups.get(group, self.unread.iter().rev().map(|next| next.group))?;
        if let Some(count) = Self::early_rows(&rows).filter(|_| skipped == 0) {
            let rest = Unread { least: O::key(&rows[count]), group, skipped: count };
            if self.unread.last().is_some_and(|next| next.least < rest.least) {
                self.unread.insert(self.unread.partition_point(|&other| other > rest), rest);
                rows = Arc::new(rows[..count].to_vec());
            }
        }
        if skipped < rows.len() {
            let position = self.runs.partition_point(|run| run.group <= group);
            self.runs.insert(position, Run { group, rows, taken: skipped });
        }
        Ok(())
    }

    /// A long range is stored when it ends, and work that was not timed starts at 0. Such rows
    /// come far before the rest of their group, which is better read again than held.
    fn early_rows(rows: &[R]) -> Option<usize> {
        let last = O::key(rows.last()?);
        (1..=rows.len() / 4).rev().find(|&count| {
            let (before, after) = (O::key(&rows[count - 1]), O::key(&rows[count]));
            after - before > last - after
        })
    }
}

impl<R: Record, O: Order<R>> Source for Ordered<'_, R, O> {
    fn is_done(&self) -> bool {
        self.unread.is_empty() && self.runs.is_empty()
    }

    fn next_bound(&mut self) -> Result<Option<u64>, Error> {
        let first = |runs: &[Run<R>]| runs.iter().map(|run| O::key(&run.rows[run.taken])).min();
        let mut least = first(&self.runs);
        while let Some(next) = self.unread.pop_if(|next| least.is_none_or(|key| next.least <= key))
        {
            self.read(next)?;
            least = first(&self.runs);
        }
        let Some(least) = least else { return Ok(None) };
        let share = STEP_ROWS.min(batch_rows()).div_ceil(self.runs.len());
        let ends = self.runs.iter().filter_map(|run| run.rows.get(run.taken + share).map(O::key));
        let bound = ends.chain(self.unread.last().map(|next| next.least)).min();
        Ok(bound.and_then(|bound| Some(bound.max(least.checked_add(1)?))))
    }

    fn take_into(&mut self, tables: &mut Tables, bound: Option<u64>) {
        let (mut rows, mut sources) = (Vec::new(), 0);
        self.runs.retain_mut(|run| {
            let rest = &run.rows[run.taken..];
            let count = rest.partition_point(|row| bound.is_none_or(|bound| O::key(row) < bound));
            rows.extend_from_slice(&rest[..count]);
            sources += usize::from(count > 0);
            run.taken += count;
            count < rest.len()
        });
        if sources > 1 {
            O::sort(&mut rows);
        }
        if self.period != TimeRange::ALL {
            rows.retain(|row| row.period().is_none_or(|period| period.overlaps(self.period)));
        }
        *R::rows_mut(tables) = rows;
    }
}
