//! A new database, to which sets of tables are added one by one.

use std::ops::Deref;
use std::path::Path;

use rusqlite::types::Value;
use rusqlite::{Connection, Result};

use super::schema;

pub struct Builder {
    database: Connection,
    suffixes: Vec<String>,
    /// The rows of `sqlite_master` for the finished sets.
    declarations: Vec<[Value; 5]>,
}

impl Builder {
    /// The file is staged, so a journal would protect nothing.
    pub fn create(path: &Path) -> Result<Self> {
        let database = Connection::open(path)?;
        database.set_prepared_statement_cache_capacity(32);
        database.execute_batch(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
            PRAGMA writable_schema = ON; BEGIN",
        )?;
        Ok(Self { database, suffixes: Vec::new(), declarations: Vec::new() })
    }

    pub fn has_set(&self, suffix: &str) -> bool {
        self.suffixes.iter().any(|known| known == suffix)
    }

    /// SQLite goes through all its tables for each new one, which for thousands takes minutes. So it
    /// is made to forget those of a finished set until the end; their pages stay.
    pub fn finish_set(&mut self, suffix: String) -> Result<()> {
        let mut declared = self.database.prepare("SELECT * FROM sqlite_master")?;
        let cells = |row: &rusqlite::Row| <(_, _, _, _, _)>::try_from(row).map(<[Value; 5]>::from);
        for declaration in declared.query_map([], cells)? {
            self.declarations.push(declaration?);
        }
        self.suffixes.push(suffix);
        self.database.execute_batch("DELETE FROM sqlite_master; PRAGMA writable_schema = RESET; PRAGMA writable_schema = ON")
    }

    /// Adds the views over all sets.
    pub fn finish(self) -> Result<Connection> {
        for declaration in self.declarations {
            let sql = "INSERT INTO sqlite_master VALUES (?, ?, ?, ?, ?)";
            self.database.prepare_cached(sql)?.execute(rusqlite::params_from_iter(declaration))?;
        }
        self.database.execute_batch("PRAGMA writable_schema = RESET")?;
        schema::create_views(&self.database, &self.suffixes)?;
        self.database.execute_batch("COMMIT")?;
        Ok(self.database)
    }
}

impl Deref for Builder {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.database
    }
}
