//! The check of a process that a reader has finished.

use super::{Check, Origin, holes};
use crate::from_journal::by_call::ByCall;
use crate::scan::position;
use crate::slices::{Source, next_bound, source};
use crate::storage::Spool;
use crate::{ApiCall, Error, Kernel, Process, Record, TimeRange};

const TABLES: [&str; 2] = [Kernel::TABLE, ApiCall::TABLE];

impl Check {
    /// Kernels and calls that [overflowed](crate::storage::Overflow) are taken batch by batch, and
    /// the kernels are numbered unless their file did that.
    pub fn imported(origin: Origin, process: &mut Process) -> Result<(), Error> {
        holes::drop_marks(process);
        let mut check = Self::new(origin);
        if process.is_streamed() {
            check.add_streamed(process)?;
        } else {
            check.add(process, true);
        }
        check.finish(process);
        Ok(())
    }

    fn add_streamed(&mut self, process: &mut Process) -> Result<(), Error> {
        let mut drafts = Process::default();
        drafts.take_events(process, &TABLES);
        // The other tables are whole, so they are seen once, and then kept out of the batches.
        self.add(process, false);
        let mut others = Process::default();
        others.take_events(process, &["copies", "markers"]);

        let all = Some(TimeRange::ALL);
        let mut sources: [Box<dyn Source>; _] =
            [source::<Kernel, ByCall>(&drafts, all), source::<ApiCall, ByCall>(&drafts, all)];
        let stated = drafts.table(Kernel::TABLE).whole_bounds(position::<Kernel>("dispatch_id"));
        let (mut spool, mut numbers) = (Spool::new(&TABLES, &std::env::temp_dir()), 1..=u32::MAX);
        while sources.iter().any(|source| !source.is_done()) {
            let bound = next_bound(&mut sources)?;
            sources.iter_mut().for_each(|source| source.take_into(&mut process.tables, bound));
            self.add(process, sources.iter().all(|source| source.is_done()));
            let unnumbered = process.tables.kernels.iter_mut().filter(|_| stated.most == 0);
            unnumbered.zip(&mut numbers).for_each(|(kernel, number)| kernel.dispatch_id = number);
            spool.take(process)?;
        }
        process.take_events(&mut others, &["copies", "markers"]);
        spool.finish(process)
    }
}
