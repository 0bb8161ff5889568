//! What follows for all tables from the roles of their columns.

use rustc_hash::FxHashSet;

use crate::rows::Tables;
use crate::{Role, Scope, TimeRange};

impl Tables {
    /// From the first record to the last; `None` without any.
    pub fn time_range(&self) -> Option<TimeRange> {
        let tables = self.all().into_iter().filter(|(_, table)| table.scope() == Scope::Activity);
        tables.filter_map(|(_, table)| table.time_range()).reduce(TimeRange::hull)
    }

    /// Keeps the rows whose period passes `keep`, and those that go with the kernels among them.
    pub fn crop(&mut self, keep: impl Fn(TimeRange) -> bool) {
        let kernels = self.kernels.iter().filter(|kernel| keep(crate::Timed::time_range(*kernel)));
        let kept: FxHashSet<_> = kernels.map(|kernel| kernel.dispatch_id).collect();
        for (_, table) in self.all_mut() {
            table.crop(&keep, &|dispatch_id| kept.contains(&dispatch_id));
        }
    }

    /// Maps every timestamp. `map` must not turn their order around.
    pub fn shift_clock(&mut self, map: impl Fn(u64) -> u64) {
        for (_, table) in self.all_mut() {
            for (position, column) in table.columns().iter().enumerate() {
                if column.role.is_time() {
                    table.map_column(position, &mut |time| Some(map(time)));
                }
            }
        }
    }

    /// Empties the tables whose rows belong to a time or a kernel.
    pub fn clear_timed(&mut self) {
        for (_, table) in self.all_mut() {
            let mut roles = table.columns().iter().map(|column| column.role);
            if roles.any(|role| role.is_time() || role == Role::Dispatch) {
                table.set_row_count(0);
            }
        }
    }

    /// Drops the rows that refer to a position at which there is none. In its own table a row may
    /// only refer to an earlier one.
    pub fn drop_dangling_rows(&mut self) {
        // A table that others refer to is cut at its first bad row, since later ones would move.
        for (name, table) in self.all_mut() {
            if let Some(parent) = table.column_with(Role::Position(name)) {
                let mut rows = 0..table.row_count();
                if let Some(row) = rows.find(|&row| table.bits(row, parent) >= Some(row as u64)) {
                    table.set_row_count(row);
                }
            }
        }
        let counts = self.all().into_iter().map(|(name, table)| (name, table.row_count() as u64));
        for (target, count) in counts.collect::<Vec<_>>() {
            for (_, table) in self.all_mut() {
                for (position, column) in table.columns().iter().enumerate() {
                    if column.role == Role::Position(target) {
                        table.retain_below(position, count);
                    }
                }
            }
        }
    }
}
