//! A table that is left on disk, less the rows that were cropped or dropped since.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use schema::{Column, Role, Table};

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
            table.measure(in_file, Vec::new(), |column| {
                let indexed = stated.get(column.name).and_then(|all| all.get(in_file).copied());
                indexed.or_else(|| table.file.stated_bounds(in_file, column))
            })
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
            all => Some(self.measure(group.in_file, all, |_| None)),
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
        let batch = Batch::within(columns, &limits, |all| self.file.read(group.in_file, all))?;
        // References were checked by their bounds, and will be used as indexes.
        for (&position, values) in columns.iter().zip(&batch.columns) {
            let (column, most) = (self.columns()[position], group.bounds[position].most);
            let is_reference = matches!(column.role, Role::Position(_));
            if is_reference && values.bits.iter().fold(0, |all, &id| id.max(all)) > most {
                let cause = format!("column {} exceeds its own statistics", column.name);
                return Err(Error::damaged(&self.file.path, cause));
            }
        }
        Ok(batch)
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

    /// Reads the key columns whose bounds are not `known`.
    fn measure(
        &self,
        in_file: usize,
        limits: Vec<Limit>,
        known: impl Fn(&Column) -> Option<Bounds>,
    ) -> Result<Group, Error> {
        let columns = self.columns();
        let (mut bounds, mut keys) = (vec![Bounds::EMPTY; columns.len()], Vec::new());
        for (position, column) in columns.iter().enumerate().filter(|(_, column)| is_key(column)) {
            match known(column) {
                Some(known) => bounds[position] = known,
                None => keys.push(position),
            }
        }
        let batch = Batch::within(&keys, &limits, |columns| self.file.read(in_file, columns))?;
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
