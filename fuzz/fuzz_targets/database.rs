//! The readers of SQLite files. Changed bytes mostly test SQLite, so most mutations change cells.

#![no_main]

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use rusqlite::Connection;

#[rustfmt::skip]
const VALUES: [&str; 14] = [
    "NULL", "0", "1", "2", "-1", "65536", "4294967295", "4294967296", "9223372036854775807",
    "-9223372036854775807", "1e300", "''", "'[{'", "x'ff00'",
];

fuzz_target!(|input: &[u8]| {
    let folder = warpwave_fuzz::folder();
    let path = folder.path().join("input.db");
    fs::write(&path, input).unwrap();
    warpwave_fuzz::open_and_use(&path);
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let edited = (!seed.is_multiple_of(8)).then(|| edit_cells(&data[..size], seed)).flatten();
    match edited.filter(|edited| edited.len() <= max_size) {
        Some(edited) => {
            data[..edited.len()].copy_from_slice(&edited);
            edited.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn edit_cells(bytes: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut state = DefaultHasher::new();
    let mut below = |limit: usize| {
        seed.hash(&mut state);
        state.finish() as usize % limit.max(1)
    };
    let file = tempfile::NamedTempFile::new().ok()?;
    fs::write(&file, bytes).ok()?;
    let database = Connection::open(&file).ok()?;
    let unchecked =
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF;
        PRAGMA ignore_check_constraints = ON";
    database.execute_batch(unchecked).ok()?;
    let sql = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table'";
    let mut listing = database.prepare(sql).ok()?;
    let name = |row: &rusqlite::Row, at| row.get::<_, String>(at);
    let columns = listing.query_map([], |row| Ok((name(row, 0)?, name(row, 1)?))).ok()?;
    let columns: Vec<_> = columns.flatten().collect();
    for _ in 0..=below(6) {
        let (table, column) = columns.get(below(columns.len()))?;
        let (value, rows) = (VALUES[below(VALUES.len())], 1 + below(4));
        let edit =
            format!("UPDATE \"{table}\" SET \"{column}\" = {value} WHERE rowid % {rows} = 0");
        let _ = database.execute(&edit, []);
    }
    fs::read(&file).ok()
}
