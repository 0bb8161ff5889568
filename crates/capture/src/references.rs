//! Keeps the promise that an id in one table is a position in another, whatever a file held.

use std::sync::Arc;

use schema::Role;
use schema::rows::{Cause, Severity};

use crate::scan::Limit;
use crate::{Error, Process};

impl Process {
    pub(crate) fn drop_dangling_rows(&mut self) -> Result<(), Error> {
        let before = self.row_count();
        self.tables.drop_dangling_rows();
        for (name, target) in self.tables.all() {
            for table in self.stored.values_mut() {
                let columns = table.columns();
                let refers = |&at: &usize| columns[at].role == Role::Position(name);
                // With no rows to refer to, the least lies above the most and admits none.
                let (least, most) =
                    (target.row_count() as u64).checked_sub(1).map_or((1, 0), |last| (0, last));
                for column in (0..columns.len()).filter(refers) {
                    Arc::make_mut(table).narrow(&[Limit::new(columns, column, least, most)])?;
                }
            }
        }
        let dropped = before - self.row_count();
        if dropped > 0 {
            let message = "Records that refer to others which are not there are left out.";
            self.add_loss(Cause::DanglingRecords, Severity::Lost, Some(dropped), message);
        }
        Ok(())
    }
}
