//! Work on databases as they are, so that nothing is lost which a capture has no table for.

use std::path::Path;

use capture::{NoProgress, TimeRange};
use rusqlite::types::ToSqlOutput;
use rusqlite::{Connection, params_from_iter};

use super::{Rocpd, suffixes, write};
use crate::{At, Database, Error, FileFormat, Result, Source};

/// Copies every set of tables into `path`, a new or empty file, and makes views over them all.
pub fn merge(inputs: &[impl AsRef<Path>], path: &Path) -> Result<()> {
    let merged = write::create(path).at(path)?;
    let mut all = Vec::new();
    for input in inputs.iter().map(AsRef::as_ref) {
        let source = Source::open(input)?;
        if !Rocpd.recognises(&source) {
            let fix = "Convert it with `warpwave export --to rocpd`.";
            return Err(Error::invalid(input, "it is not a rocpd database", fix));
        }
        let database = Database::open(&source, &NoProgress)?;
        for suffix in suffixes(&database).at(input)? {
            if all.contains(&suffix) {
                let cause = "it holds a process that an earlier input has too";
                return Err(Error::invalid(input, cause, "Give each database once."));
            }
            copy_set(&database, &suffix, &merged).at(input)?;
            all.push(suffix);
        }
    }
    write::finish(&merged, &all).at(path)
}

fn copy_set(from: &Connection, suffix: &str, to: &Connection) -> rusqlite::Result<()> {
    let sql =
        "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name GLOB 'rocpd_*' || ?1
        AND name NOT GLOB '*[^0-9A-Za-z_]*' AND sql LIKE 'CREATE TABLE%'";
    let mut tables = from.prepare(sql)?;
    for table in tables.query_map([suffix], |row| <(String, String)>::try_from(row))? {
        let (name, declaration) = table?;
        to.execute(&declaration, [])?;
        let mut select = from.prepare(&format!("SELECT * FROM {name}"))?;
        let columns = select.column_count();
        let places = vec!["?"; columns].join(",");
        let mut insert = to.prepare(&format!("INSERT INTO {name} VALUES ({places})"))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values = (0..columns).map(|at| ToSqlOutput::Borrowed(row.get_ref_unwrap(at)));
            insert.execute(params_from_iter(values))?;
        }
    }
    Ok(())
}

/// Deletes the records outside `window`; with `whole`, also those that cross one of its ends.
pub fn crop(database: &Connection, window: TimeRange, whole: bool) -> rusqlite::Result<()> {
    let ends = [window.start_ns, window.end_ns].map(|end| i64::try_from(end).unwrap_or(i64::MAX));
    let outside = if whole { "start < ?1 OR \"end\" > ?2" } else { "\"end\" < ?1 OR start > ?2" };
    let spans = ["region", "kernel_dispatch", "memory_copy", "memory_set", "memory_allocate"];
    let conditions = spans.map(|table| (table, outside));
    database.execute_batch("PRAGMA foreign_keys = OFF")?;
    for suffix in suffixes(database)? {
        for (table, condition) in
            conditions.into_iter().chain([("sample", "timestamp NOT BETWEEN ?1 AND ?2")])
        {
            let table = format!("rocpd_{table}{suffix}");
            if database.table_exists(None, &*table)? {
                database.execute(&format!("DELETE FROM {table} WHERE {condition}"), ends)?;
            }
        }
    }
    Ok(())
}
