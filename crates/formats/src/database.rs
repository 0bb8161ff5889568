//! SQLite files as input.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use capture::{NoProgress, Progress, TimeRange};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use rustc_hash::FxHashMap;

use crate::import::{Processes, note_unparsed};
use crate::{At, Error, Result, Source, limits};

/// A connection that cannot write to the input, nor leave files beside it.
pub struct Database {
    connection: Connection,
    /// It also keeps the unpacked copy of a compressed file alive.
    source: Source,
    cut: Cell<bool>,
    unparsed: Cell<u64>,
}

impl Database {
    /// Whether `source` is a database with a table whose name holds `name`.
    pub fn declares(source: &Source, name: &str) -> bool {
        let sql = "SELECT 1 FROM sqlite_master WHERE instr(name, ?)";
        let asked = || {
            Self::open(source, &NoProgress)
                .is_ok_and(|own| own.query_row(sql, [name], |_| Ok(())).is_ok())
        };
        // The schema is text and mostly near the start, which saves unpacking.
        source.head().starts_with(b"SQLite format 3\0") && (source.head_contains(name) || asked())
    }

    pub fn open(source: &Source, progress: &dyn Progress) -> Result<Self> {
        let path = source.unpacked(progress)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
            | OpenFlags::SQLITE_OPEN_URI
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(uri(path), flags).at(source.path())?;
        let cut = stated_bytes(source.head()) > path.metadata().at(path)?.len();
        if cut {
            // Otherwise SQLite refuses a file that is shorter than its header says.
            connection.pragma_update(None, "writable_schema", true).at(source.path())?;
        }
        if has_unreadable_names(&connection) {
            return Err(Error::damaged(source.path(), "the names in its schema are not UTF-8"));
        }
        Ok(Self { connection, source: source.clone(), cut: cut.into(), unparsed: 0.into() })
    }

    /// The unpacked copy of a compressed file lasts while it is open.
    pub(crate) fn into_connection(self) -> Connection {
        self.connection
    }

    /// The file is shorter than it says, or a scan met a page that is not there.
    pub fn was_cut(&self) -> bool {
        self.cut.get()
    }

    /// Views count too.
    pub fn has_table(&self, name: &str) -> bool {
        self.prepare(&format!("SELECT 1 FROM {}", quoted(name))).is_ok()
    }

    pub fn has_column(&self, table: &str, column: &str) -> bool {
        self.column_names(table).iter().any(|name| name.eq_ignore_ascii_case(column))
    }

    /// None if there is no such table.
    pub fn column_names(&self, table: &str) -> Vec<String> {
        let statement = self.prepare(&format!("SELECT * FROM {}", quoted(table)));
        statement
            .map_or(Vec::new(), |all| all.column_names().into_iter().map(String::from).collect())
    }

    pub(crate) fn row_count(&self, table: &str) -> u64 {
        let sql = format!("SELECT count(*) FROM {}", quoted(table));
        self.query_row(&sql, [], |row| row.get(0)).unwrap_or(0)
    }

    /// Visits the rows that a file holds, even one that is cut off. A table that is not there has no
    /// rows, and a column that is not there is null. `visit` returns `None` for a malformed row.
    pub(crate) fn scan_any(
        &self,
        table: &str,
        columns: &[&str],
        mut visit: impl FnMut(&[Value]) -> Option<()>,
    ) -> Result<()> {
        if !self.has_table(table) {
            return Ok(());
        }
        let select =
            |name: &&str| if self.has_column(table, name) { quoted(name) } else { "NULL".into() };
        let selected: Vec<_> = columns.iter().map(select).collect();
        let sql = format!("SELECT {} FROM {}", selected.join(", "), quoted(table));
        let mut statement = self.prepare(&sql).at(self.source.path())?;
        let mut rows = statement.raw_query();
        loop {
            let row = match rows.next() {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
                    self.cut.set(true);
                    None
                }
                row => row.at(self.source.path())?,
            };
            let Some(row) = row else { return Ok(()) };
            let values: Vec<_> =
                (0..columns.len()).map(|at| Value(row.get_ref_unwrap(at))).collect();
            let longest =
                values.iter().filter_map(|value| value.0.as_bytes().ok()).map(<[u8]>::len);
            limits::check_record(longest.max().unwrap_or(0)).at(self.source.path())?;
            self.unparsed.update(|count| count + u64::from(visit(&values).is_none()));
        }
    }

    pub(crate) fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut([Value; N]) -> Option<()>,
    ) -> Result<()> {
        self.scan_any(table, &columns, |row| visit(*row.first_chunk()?))
    }

    /// For tables that share some of their columns.
    pub(crate) fn scan_both<const M: usize, const N: usize>(
        &self,
        table: &str,
        first: [&str; M],
        second: [&str; N],
        mut visit: impl for<'a> FnMut([Value<'a>; M], [Value<'a>; N]) -> Option<()>,
    ) -> Result<()> {
        let columns = [&first[..], &second[..]].concat();
        self.scan_any(table, &columns, |row| visit(*row.first_chunk()?, *row.last_chunk()?))
    }

    /// A table of strings by `id`.
    pub(crate) fn strings(&self, table: &str, column: &str) -> Result<FxHashMap<u64, String>> {
        let mut strings = FxHashMap::default();
        self.scan(table, ["id", column], |[id, text]| {
            strings.insert(id.number()?, text.text().into_owned());
            Some(())
        })?;
        Ok(strings)
    }

    /// Call after the last scan. `cause` and `fix` are for a whole file that gave no process.
    pub(crate) fn note_losses(
        &self,
        processes: &mut Processes,
        cause: &str,
        fix: &str,
    ) -> Result<()> {
        if processes.is_empty() && !self.was_cut() {
            return Err(Error::no_records(self.source.path(), cause, fix));
        }
        note_unparsed(processes.first(), &self.source, self.unparsed.get());
        if self.was_cut() {
            processes.iter_mut().for_each(|process| self.source.note_cut(process));
        }
        Ok(())
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Value<'a>(ValueRef<'a>);

impl<'a> Value<'a> {
    /// `None` if it is null, no whole number, or out of range.
    pub fn number<T: TryFrom<i64>>(self) -> Option<T> {
        self.0.as_i64().ok().or_else(|| self.text().parse().ok())?.try_into().ok()
    }

    pub fn real(self) -> Option<f64> {
        let whole = || self.number::<i64>().map(|number| number as f64);
        self.0.as_f64().ok().or_else(whole).or_else(|| self.text().parse().ok())
    }

    /// Empty if it is not text.
    pub fn text(self) -> Cow<'a, str> {
        match self.0 {
            ValueRef::Text(bytes) => String::from_utf8_lossy(bytes),
            _ => Cow::Borrowed(""),
        }
    }

    pub fn until(self, end: Value) -> Option<TimeRange> {
        let range = TimeRange { start_ns: self.number()?, end_ns: end.number()? };
        (range.start_ns <= range.end_ns).then_some(range)
    }

    pub fn grid_and_block(
        [x, y, z, block_x, block_y, block_z]: [Self; 6],
    ) -> Option<[[u32; 3]; 2]> {
        let axes = |x: Self, y: Self, z: Self| Some([x.number()?, y.number()?, z.number()?]);
        Some([axes(x, y, z)?, axes(block_x, block_y, block_z)?])
    }
}

/// The library panics on the name of a column that is not UTF-8. The check goes row by row, since
/// SQLite uses the start of a schema that is cut off.
fn has_unreadable_names(connection: &Connection) -> bool {
    let Ok(mut schema) = connection.prepare("SELECT sql FROM sqlite_master") else { return false };
    let is_unreadable = |row: &rusqlite::Row| {
        Ok(row.get_ref(0)?.as_bytes().is_ok_and(|sql| str::from_utf8(sql).is_err()))
    };
    schema.raw_query().mapped(is_unreadable).map_while(|row| row.ok()).any(|found| found)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The page size times the page count, from the file's header.
fn stated_bytes(head: &[u8]) -> u64 {
    let field = |range: std::ops::Range<usize>| {
        head.get(range)
            .unwrap_or_default()
            .iter()
            .fold(0, |sum, &byte: &u8| sum << 8 | u64::from(byte))
    };
    let page_bytes = if field(16..18) == 1 { 1 << 16 } else { field(16..18) };
    page_bytes * field(28..32)
}

/// `immutable` keeps SQLite from making lock files, but would also hide a write-ahead log.
fn uri(path: &Path) -> String {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let escaped: String =
        path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?immutable={}", u8::from(!Path::new(&log).exists()))
}
