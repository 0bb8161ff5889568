//! rocpd's views, for SQL that was written against them.

use std::path::{Path, PathBuf};

use capture::sql::SqlError;
use capture::{NoProgress, TimeRange};
use rusqlite::Connection;

use super::{merge, suffixes};
use crate::{Database, Result, Source};

pub struct Views(Connection);

impl Views {
    /// The database itself, with whatever views its writer gave it.
    pub fn read_only(path: &Path) -> Result<Self> {
        Ok(Self(Database::open(&Source::open(path)?, &NoProgress)?.into_connection()))
    }

    /// A temporary database that can be changed.
    pub fn of_copies(inputs: &[PathBuf]) -> Result<Self> {
        merge::into_new(inputs, Path::new("")).map(Self)
    }

    /// Deletes the records outside `window`; with `whole`, also those that cross one of its ends.
    pub fn crop(&self, window: TimeRange, whole: bool) -> std::result::Result<(), SqlError> {
        let ends =
            [window.start_ns, window.end_ns].map(|end| i64::try_from(end).unwrap_or(i64::MAX));
        let outside =
            if whole { "start < ?1 OR \"end\" > ?2" } else { "\"end\" < ?1 OR start > ?2" };
        let spans = ["region", "kernel_dispatch", "memory_copy", "memory_set", "memory_allocate"];
        let instants = [("sample", "timestamp NOT BETWEEN ?1 AND ?2")];
        for suffix in suffixes(&self.0)? {
            for (table, condition) in
                spans.map(|table| (table, outside)).into_iter().chain(instants)
            {
                let table = format!("rocpd_{table}{suffix}");
                if self.0.table_exists(None, &*table)? {
                    self.0.execute(&format!("DELETE FROM {table} WHERE {condition}"), ends)?;
                }
            }
        }
        Ok(())
    }

    pub fn execute(&self, statements: &str) -> std::result::Result<(), SqlError> {
        Ok(self.0.execute_batch(statements)?)
    }

    pub fn into_database(self) -> capture::sql::Database {
        self.0.into()
    }
}
