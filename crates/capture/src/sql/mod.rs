//! SQL over a capture. SQLite reads the columns and row groups that a query needs, where they
//! lie. Grouping, and the joins and filters under it, are done on whole columns first.
//!
//! ```
//! use warpwave_capture::{Capture, sql::{Database, Value}};
//!
//! let database = Database::open(Capture::default())?;
//! let mut query = database.prepare("select count(*) from kernels")?;
//! assert_eq!(query.rows().next().unwrap()?, [Value::Integer(0)]);
//! # Ok::<(), warpwave_capture::sql::SqlError>(())
//! ```

mod attribute;
mod catalog;
mod columns;
mod cursor;
mod index;
mod page;
mod plan;
mod pushdown;
mod relation;
mod statistics;
mod virtual_table;

use std::sync::Arc;

pub use rusqlite::types::Value;
use rusqlite::{Connection, Statement, params};

use crate::{Capture, Exit};
use catalog::Catalog;
pub use columns::Columns;
use pushdown::Pushdown;
use relation::Relation;

#[derive(Clone, Debug, thiserror::Error)]
pub enum SqlError {
    #[error("{0}")]
    Sqlite(String),
    #[error("only one statement that reads rows, such as SELECT, can be run")]
    NotAQuery,
    #[error("{0}")]
    Unreadable(String),
}

impl From<crate::Error> for SqlError {
    fn from(error: crate::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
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

pub struct Database {
    connection: Connection,
    /// Only for a capture.
    pushdown: Option<Pushdown>,
}

pub struct Query<'a> {
    statement: Statement<'a>,
    /// As the user's statement has them, which may not be the one that runs.
    column_names: Vec<String>,
}

impl From<Connection> for Database {
    fn from(connection: Connection) -> Self {
        Self { connection, pushdown: None }
    }
}

impl Database {
    pub fn open(capture: impl Into<Arc<Capture>>) -> Result<Self, SqlError> {
        let (capture, connection) = (capture.into(), Connection::open_in_memory()?);
        add_processes(&connection, &capture)?;
        let relations = Relation::all(&Arc::new(Catalog::new(capture)));
        virtual_table::register(&connection, &relations)?;
        let tallies = statistics::register(&connection)?;
        Ok(Self { connection, pushdown: Some(Pushdown::new(relations, tallies)) })
    }

    /// This already does the grouping, whose results stay until the database is dropped.
    pub fn prepare(&self, sql: &str) -> Result<Query<'_>, SqlError> {
        let statement = self.connection.prepare(sql)?;
        if statement.column_count() == 0 || !statement.readonly() {
            return Err(SqlError::NotAQuery);
        }
        let column_names = statement.column_names().into_iter().map(Into::into).collect();
        let faster = self.pushdown.as_ref().map(|it| it.prepare(&self.connection, sql));
        Ok(Query { statement: faster.transpose()?.flatten().unwrap_or(statement), column_names })
    }
}

impl Query<'_> {
    pub fn column_names(&self) -> Vec<&str> {
        self.column_names.iter().map(String::as_str).collect()
    }

    pub fn rows(&mut self) -> impl Iterator<Item = Result<Vec<Value>, SqlError>> {
        let columns = self.statement.column_count();
        let rows = self.statement.raw_query();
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
