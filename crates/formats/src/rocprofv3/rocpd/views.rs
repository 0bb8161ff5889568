//! rocpd's views, for SQL that was written against them.

use std::path::{Path, PathBuf};

use capture::sql::SqlError;
use capture::{NoProgress, TimeRange};
use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use super::{merge, secrets, suffixes};
use crate::{At, Database, Result, Source, Temporary};

/// No statement on it can reach another file.
pub struct Views(Connection);

impl Views {
    /// The database itself, with whatever views its writer gave it. If it holds secrets, it is a
    /// copy without them.
    pub fn read_only(path: &Path) -> Result<Self> {
        let database = Database::open(&Source::open(path)?, &NoProgress)?.into_connection();
        if !secrets::are_in(&database) {
            return Ok(Self::confined(database));
        }
        let (file, _) = Temporary::file().at(&std::env::temp_dir())?;
        database.execute("VACUUM INTO ?", [file.path().to_string_lossy()]).at(path)?;
        // It lasts while it is open.
        let copy = Connection::open(file.path()).at(path)?;
        copy.execute_batch("PRAGMA journal_mode = OFF")
            .and_then(|()| secrets::mask(&copy))
            .at(path)?;
        Ok(Self::confined(copy))
    }

    /// A temporary database that can be changed.
    pub fn of_copies(inputs: &[PathBuf]) -> Result<Self> {
        merge::into_new(inputs, Path::new("")).map(Self::confined)
    }

    fn confined(connection: Connection) -> Self {
        connection.authorizer(Some(|context: AuthContext| match context.action {
            // `VACUUM` attaches a file too: with `INTO` that one, else one without a name.
            AuthAction::Attach { filename: "" | ":memory:" } => Authorization::Allow,
            // The action is unknown where an expression gives the name.
            AuthAction::Attach { .. } | AuthAction::Unknown { .. } => Authorization::Deny,
            AuthAction::Pragma { pragma_name, .. }
                if pragma_name.to_lowercase().ends_with("_directory") =>
            {
                Authorization::Deny
            }
            _ => Authorization::Allow,
        }));
        Self(connection)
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
        self.0.execute_batch(statements).map_err(|error| match error.sqlite_error_code() {
            Some(rusqlite::ErrorCode::AuthorizationForStatementDenied) => SqlError::Sqlite(
                "a script cannot reach other files, so ATTACH and VACUUM INTO are refused. Give \
                 each database with -i"
                    .into(),
            ),
            _ => error.into(),
        })
    }

    pub fn into_database(self) -> capture::sql::Database {
        self.0.into()
    }
}
