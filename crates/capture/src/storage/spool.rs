//! Events on their way from a reader to a process, without all being in memory.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::StoredTable;
use super::table_file::TableFile;
use super::table_writer::TableWriter;
use crate::scan::batch_rows;
use crate::{Batch, Error, Process};

/// A table of up to this many batches stays in memory.
const HELD_BATCHES: usize = 2;

/// Takes the rows that a reader adds to some event tables of a process, and keeps them in files
/// that have no name, which [`write`](super::write) takes over without encoding them again.
pub struct Spool {
    scratch: PathBuf,
    is_final: bool,
    tables: Vec<Spooled>,
}

struct Spooled {
    name: &'static str,
    held: Vec<Batch>,
    writer: Option<TableWriter>,
}

impl Spool {
    /// The files take room in the folder `scratch`. The launches of kernels must be in the process,
    /// and as they will stay, when the kernels are taken.
    pub fn new(tables: &[&'static str], scratch: &Path) -> Self {
        let tables = tables.iter().map(|&name| Spooled { name, held: Vec::new(), writer: None });
        Self { scratch: scratch.to_owned(), is_final: true, tables: tables.collect() }
    }

    /// For rows that will be read back and changed.
    pub(crate) fn of_drafts(tables: &[&'static str], scratch: &Path) -> Self {
        Self { is_final: false, ..Self::new(tables, scratch) }
    }

    /// Empties its tables in `process`.
    pub fn take(&mut self, process: &mut Process) -> Result<(), Error> {
        let Self { scratch, is_final, tables } = self;
        let take = |spooled: &mut Spooled| spooled.take(process, scratch, *is_final);
        tables
            .par_iter_mut()
            .with_max_len(1)
            .try_for_each(take)
            .map_err(Error::writing(scratch))?;
        for (name, table) in process.tables.all_mut() {
            if tables.iter().any(|spooled| spooled.name == name) {
                table.set_row_count(0);
            }
        }
        Ok(())
    }

    /// Gives `process` all the rows back: a few in memory, many on disk.
    pub fn finish(mut self, process: &mut Process) -> Result<(), Error> {
        self.take(process)?;
        for Spooled { name, held, writer } in self.tables {
            if let Some(writer) = writer {
                let file = writer.finish(process).map_err(Error::writing(&self.scratch))?;
                let (path, columns) = (self.scratch.clone(), process.table(name).columns());
                let file = TableFile::open(path, file, None, columns, &mut process.strings)?;
                let mut table = StoredTable::new(file)?;
                table.final_for = self.is_final.then_some((process.info.pid, process.info.rank));
                process.stored.insert(name, Arc::new(table));
            }
            for (_, table) in process.tables.all_mut().into_iter().filter(|one| one.0 == name) {
                let appended = held.iter().try_for_each(|batch| table.append(&batch.columns));
                appended.expect("values fit the columns that they came from");
            }
        }
        Ok(())
    }
}

impl Spooled {
    fn take(&mut self, process: &Process, scratch: &Path, is_final: bool) -> io::Result<()> {
        let table = process.table(self.name).in_memory;
        if table.row_count() == 0 {
            return Ok(());
        }
        let all = Vec::from_iter(0..table.columns().len());
        let batch = Batch::of(table, &all, 0..table.row_count());
        match self.held.last_mut() {
            Some(held) if held.row_count < batch_rows() => held.append(batch),
            _ => self.held.push(batch),
        }
        let held_rows: usize = self.held.iter().map(|batch| batch.row_count).sum();
        if self.writer.is_none() && held_rows > HELD_BATCHES * batch_rows() {
            let file = tempfile::tempfile_in(scratch)?;
            self.writer = Some(TableWriter::new(file, table.columns(), is_final)?);
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        self.held.drain(..).try_for_each(|batch| writer.push(batch, process))
    }
}
