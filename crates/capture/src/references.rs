//! Keeps the promise that an id in one table is a position in another, whatever a file held.

use journal::rows::{Cause, Severity};

use crate::Process;

impl Process {
    pub(crate) fn drop_dangling_rows(&mut self) {
        let before = self.row_count();
        self.tables.drop_dangling_rows();
        let dropped = before - self.row_count();
        if dropped > 0 {
            let message = "Records that refer to others which are not there are left out.";
            self.add_loss(Cause::DanglingRecords, Severity::Lost, Some(dropped), message);
        }
    }
}
