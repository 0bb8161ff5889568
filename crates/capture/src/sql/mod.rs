//! SQL over a capture. SQLite reads the rows where they lie, so opening a database copies nothing.
//!
//! ```
//! use warpwave_capture::{Capture, sql::{Database, Value}};
//!
//! let database = Database::open(Capture::default())?;
//! let mut query = database.prepare("select count(*) from kernels")?;
//! assert_eq!(query.rows().next().unwrap()?, [Value::Integer(0)]);
//! # Ok::<(), warpwave_capture::sql::SqlError>(())
//! ```

mod index;
mod relation;
mod virtual_table;

use std::sync::Arc;

pub use rusqlite::types::Value;
use rusqlite::{Connection, Statement, params};

use crate::{Capture, Exit, Tables};

#[derive(Debug, thiserror::Error)]
pub enum SqlError {
    #[error("{0}")]
    Sqlite(String),
    #[error("only one statement that reads rows, such as SELECT, can be run")]
    NotAQuery,
}

impl From<rusqlite::Error> for SqlError {
    fn from(error: rusqlite::Error) -> Self {
        match error {
            rusqlite::Error::MultipleStatement => Self::NotAQuery,
            rusqlite::Error::SqlInputError { msg, .. } => Self::Sqlite(msg),
            other => Self::Sqlite(other.to_string()),
        }
    }
}

pub struct Database(Connection);

pub struct Query<'a>(Statement<'a>);

impl From<Connection> for Database {
    fn from(connection: Connection) -> Self {
        Self(connection)
    }
}

impl Database {
    pub fn open(capture: Capture) -> Result<Self, SqlError> {
        let connection = Connection::open_in_memory()?;
        add_processes(&connection, &capture)?;
        virtual_table::register(&connection, Arc::new(capture))?;
        for (name, _) in Tables::default().all() {
            connection.execute_batch(&format!("create virtual table \"{name}\" using capture"))?;
        }
        Ok(Self(connection))
    }

    pub fn prepare(&self, sql: &str) -> Result<Query<'_>, SqlError> {
        let statement = self.0.prepare(sql)?;
        if statement.column_count() == 0 || !statement.readonly() {
            return Err(SqlError::NotAQuery);
        }
        Ok(Query(statement))
    }
}

impl Query<'_> {
    pub fn column_names(&self) -> Vec<&str> {
        self.0.column_names()
    }

    pub fn rows(&mut self) -> impl Iterator<Item = Result<Vec<Value>, SqlError>> {
        let columns = self.0.column_count();
        let rows = self.0.raw_query();
        rows.and_then(move |row| (0..columns).map(|column| value(row, column)).collect())
    }
}

fn value(row: &rusqlite::Row, column: usize) -> Result<Value, SqlError> {
    Ok(match row.get_ref(column)? {
        // A cast can make text that is not UTF-8, on which the library's conversion panics.
        rusqlite::types::ValueRef::Text(text) => Value::Text(String::from_utf8_lossy(text).into()),
        other => other.into(),
    })
}

fn add_processes(connection: &Connection, capture: &Capture) -> rusqlite::Result<()> {
    connection.execute_batch(
        "create table processes (process integer primary key, pid integer, parent_pid integer,
            rank integer, world_size integer, host text, command text, pass integer,
            start_ns integer, end_ns integer, duration_ns integer as (end_ns - start_ns),
            exit_code integer, signal integer, complete integer, source text)",
    )?;
    let mut insert =
        connection.prepare("insert into processes values (?,?,?,?,?,?,?,?,?,?,?,?,?,?)")?;
    for (position, process) in capture.processes.iter().enumerate() {
        let info = &process.info;
        let [start, end] = [info.start_ns, info.end_ns].map(|time| time.map(u64::cast_signed));
        insert.execute(params![
            position,
            info.pid,
            info.parent_pid,
            info.rank,
            info.world_size,
            info.host,
            serde_json::json!(info.command).to_string(),
            info.pass,
            start,
            end,
            info.exit.and_then(Exit::code),
            info.exit.and_then(Exit::signal),
            process.is_complete(),
            info.source,
        ])?;
    }
    Ok(())
}
