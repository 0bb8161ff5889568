//! A table that is left on disk, less the rows that were cropped or dropped since.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use schema::{Column, Table};

use super::table_file::TableFile;
use crate::scan::{Bounds, Limit, is_key};
use crate::{Batch, Error, Progress};

#[derive(Clone)]
pub(crate) struct StoredTable {
    pub(super) file: Arc<TableFile>,
    /// None is empty.
    pub groups: Vec<Group>,
    /// The pid and the rank in a file that was just made, if a capture can have it as it is.
    pub(super) final_for: Option<(u32, Option<u32>)>,
}

#[derive(Clone)]
pub(crate) struct Group {
    in_file: usize,
    /// Their positions among those that the table has left.
    pub rows: Range<usize>,
    /// By column, of the rows that are left; empty for a column that is no key.
    pub bounds: Vec<Bounds>,
    /// Those that cut through it.
    limits: Vec<Limit>,
}

impl StoredTable {
    pub(super) fn new(mut file: TableFile) -> Result<Self, Error> {
        let stated = std::mem::take(&mut file.index.bounds);
        let mut table = Self { file: Arc::new(file), groups: Vec::new(), final_for: None };
        let groups = (0..table.file.group_count()).into_par_iter().map(|in_file| {
            let bounds = table.columns().iter().map(|column| match is_key(column) {
                true => stated.get(column.name)?.get(in_file).copied(),
                false => Some(Bounds::EMPTY),
            });
            let rows = 0..table.file.row_count(in_file);
            match bounds.collect() {
                Some(bounds) => Ok(Group { in_file, rows, bounds, limits: Vec::new() }),
                None => table.measure(in_file, Vec::new()),
            }
        });
        let groups = groups.collect::<Result<_, _>>()?;
        table.set_groups(groups);
        Ok(table)
    }

    pub fn columns(&self) -> &'static [Column] {
        self.file.columns
    }

    pub fn row_count(&self) -> usize {
        self.groups.last().map_or(0, |group| group.rows.end)
    }

    /// Drops the rows outside `limits`. It reads only the groups that they cut through.
    pub fn narrow(&mut self, limits: &[Limit]) -> Result<(), Error> {
        let before = self.row_count();
        let narrowed = self.groups.par_iter().filter_map(|group| match group.cut_by(limits)? {
            all if all.len() == group.limits.len() => Some(Ok(group.clone())),
            all => Some(self.measure(group.in_file, all)),
        });
        let groups = narrowed.collect::<Result<_, _>>()?;
        self.set_groups(groups);
        self.final_for = self.final_for.filter(|_| self.row_count() == before);
        Ok(())
    }

    pub fn read(&self, group: &Group, columns: &[usize], limits: &[Limit]) -> Result<Batch, Error> {
        let Some(limits) = group.cut_by(limits) else {
            return Ok(Batch { row_count: 0, columns: vec![Default::default(); columns.len()] });
        };
        Batch::within(columns, &limits, |columns| self.file.read(group.in_file, columns))
    }

    pub fn append_group(&self, group: &Group, table: &mut dyn Table) -> Result<(), Error> {
        let all: Vec<usize> = (0..self.columns().len()).collect();
        table.append(&self.read(group, &all, &[])?.columns).map_err(|column| {
            let cause = format!("column {} holds a value out of its range", column.name);
            Error::damaged(&self.file.path, cause)
        })
    }

    /// Advances `progress` by the bytes read.
    pub fn append_to(&self, table: &mut dyn Table, progress: &dyn Progress) -> Result<(), Error> {
        self.groups.iter().try_for_each(|group| {
            progress.advance(self.file.stored_bytes(group.in_file));
            self.append_group(group, table)
        })
    }

    fn measure(&self, in_file: usize, limits: Vec<Limit>) -> Result<Group, Error> {
        let columns = self.columns();
        let keys: Vec<usize> = (0..columns.len()).filter(|&at| is_key(&columns[at])).collect();
        let batch = Batch::within(&keys, &limits, |columns| self.file.read(in_file, columns))?;
        let mut bounds = vec![Bounds::EMPTY; columns.len()];
        for (&key, values) in keys.iter().zip(&batch.columns) {
            bounds[key] = Bounds::of(&columns[key], values.iter());
        }
        Ok(Group { in_file, rows: 0..batch.row_count, bounds, limits })
    }

    fn set_groups(&mut self, mut groups: Vec<Group>) {
        groups.retain(|group| !group.rows.is_empty());
        let mut first = 0;
        for group in &mut groups {
            group.rows = first..first + group.rows.len();
            first = group.rows.end;
        }
        self.groups = groups;
    }
}

impl Group {
    /// Its own limits, and those of `more` that cut through it; `None` if they leave no row.
    fn cut_by(&self, more: &[Limit]) -> Option<Vec<Limit>> {
        let bounds = |limit: &Limit| self.bounds[limit.position];
        let cutting = more.iter().filter(|limit| !limit.admits_all(bounds(limit)));
        let is_out = more.iter().any(|limit| limit.admits_none(bounds(limit)));
        (!is_out).then(|| self.limits.iter().chain(cutting).copied().collect())
    }
}

impl fmt::Debug for StoredTable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} rows of {}", self.row_count(), self.file.path.display())
    }
}
