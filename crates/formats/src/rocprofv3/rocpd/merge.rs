//! Work on databases as they are, so that nothing is lost which a capture has no table for.

use std::path::Path;

use capture::NoProgress;
use rusqlite::types::ToSqlOutput;
use rusqlite::{Connection, params_from_iter};

use super::builder::Builder;
use super::{Rocpd, secrets, suffixes};
use crate::{At, Database, Error, FileFormat, Result, Source};

/// Copies every set of tables into `path`, a new or empty file, and makes views over them all.
pub fn merge(inputs: &[impl AsRef<Path>], path: &Path) -> Result<()> {
    into_new(inputs, path).map(drop)
}

pub(super) fn into_new(inputs: &[impl AsRef<Path>], path: &Path) -> Result<Connection> {
    let mut merged = Builder::create(path).at(path)?;
    for input in inputs.iter().map(AsRef::as_ref) {
        let source = Source::open(input)?;
        if !Rocpd.recognises(&source) {
            let fix = "Convert it with `warpwave export --to rocpd`.";
            return Err(Error::invalid(input, "it is not a rocpd database", fix));
        }
        let database = Database::open(&source, &NoProgress)?;
        for suffix in suffixes(&database).at(input)? {
            if merged.has_set(&suffix) {
                let cause = "it holds a process that an earlier input has too";
                return Err(Error::invalid(input, cause, "Give each database once."));
            }
            copy_set(&database, &suffix, &merged).at(input)?;
            secrets::mask(&merged).at(path)?;
            merged.finish_set(suffix).at(path)?;
        }
    }
    merged.finish().at(path)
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
