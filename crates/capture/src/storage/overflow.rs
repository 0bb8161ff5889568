//! Keeps the memory of an import flat, however long the run.

use super::Spool;
use crate::scan::batch_rows;
use crate::{ApiCall, Error, Kernel, Process, Record};

/// Up to this many batches, memory is cheaper than the way over the disk.
const HELD_BATCHES: usize = 64;

/// Moves the kernels and calls that a reader adds to a process to the temporary folder, once they
/// are many. Their launches stay in memory, and may still change.
#[derive(Default)]
pub struct Overflow {
    spool: Option<Spool>,
    /// Kept for the end, so that readers need not handle one for each row.
    error: Option<Error>,
}

impl Overflow {
    /// Call it after each row.
    #[inline]
    pub fn relieve(&mut self, process: &mut Process) {
        let held = process.tables.kernels.len() + process.tables.api_calls.len();
        if held >= batch_rows() * if self.spool.is_some() { 1 } else { HELD_BATCHES } {
            self.take(process);
        }
    }

    #[cold]
    fn take(&mut self, process: &mut Process) {
        let new = || Spool::of_drafts(&[Kernel::TABLE, ApiCall::TABLE], &std::env::temp_dir());
        let spool = self.spool.get_or_insert_with(new);
        let tables = &mut process.tables;
        let (kernels, calls) =
            (std::mem::take(&mut tables.kernels), std::mem::take(&mut tables.api_calls));
        let batches = kernels.chunks(batch_rows()).map(|rows| (rows, &[][..]));
        for (kernels, calls) in
            batches.chain(calls.chunks(batch_rows()).map(|rows| (&[][..], rows)))
        {
            if self.error.is_none() {
                (process.tables.kernels, process.tables.api_calls) = (kernels.into(), calls.into());
                self.error = spool.take(process).err();
            }
        }
    }

    /// Gives the rows back to `process`, which is then streamed if they were many.
    pub fn finish(self, process: &mut Process) -> Result<(), Error> {
        match self.error {
            Some(error) => Err(error),
            None => self.spool.map_or(Ok(()), |spool| spool.finish(process)),
        }
    }
}
