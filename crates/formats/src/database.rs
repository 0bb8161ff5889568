//! SQLite files as input.

use std::io;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use capture::Progress;
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use crate::{At, Result, Source};

/// A connection that cannot write to the input, nor leave files beside it.
pub struct Database {
    connection: Connection,
    cut: bool,
    _unpacked: Option<NamedTempFile>,
}

impl Database {
    /// Whether `source` is a database whose schema has `name` among its first entries. SQLite keeps
    /// those as text near the start of the file, so nothing has to be unpacked to tell.
    pub fn declares(source: &Source, name: &str) -> bool {
        source.head().starts_with(b"SQLite format 3\0") && source.head_contains(name)
    }

    pub fn open(source: &Source, progress: &dyn Progress) -> Result<Self> {
        let unpacked = source.is_compressed().then(|| unpack(source, progress)).transpose()?;
        let path = unpacked.as_ref().map_or(source.path(), NamedTempFile::path);
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(uri(path), flags).at(source.path())?;
        let cut = path.metadata().at(path)?.len() < declared_bytes(source.head());
        // With this, SQLite reads the pages that are there instead of refusing the whole file.
        connection.pragma_update(None, "writable_schema", cut).at(source.path())?;
        Ok(Self { connection, cut, _unpacked: unpacked })
    }

    /// The file is shorter than its header says, so a query fails when it meets a missing page.
    pub fn was_cut(&self) -> bool {
        self.cut
    }

    /// Views count too.
    pub fn has_table(&self, name: &str) -> bool {
        self.prepare(&format!("SELECT 1 FROM \"{name}\"")).is_ok()
    }

    pub fn has_column(&self, table: &str, column: &str) -> bool {
        self.prepare(&format!("SELECT t.\"{column}\" FROM \"{table}\" t")).is_ok()
    }
}

impl Deref for Database {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

/// The header's page size, in which 1 stands for 65536, times its page count.
fn declared_bytes(head: &[u8]) -> u64 {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |high, &low| high << 8 | u64::from(low));
    let [size, pages] = [16..18, 28..32].map(|field| number(head.get(field).unwrap_or_default()));
    pages * if size == 1 { 65536 } else { size }
}

fn unpack(source: &Source, progress: &dyn Progress) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new().at(&std::env::temp_dir())?;
    io::copy(&mut source.stream(progress)?, &mut file).at(source.path())?;
    Ok(file)
}

/// `immutable` keeps SQLite from making lock files, but would also hide a write-ahead log.
fn uri(path: &Path) -> String {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    let escaped: String =
        path.as_os_str().as_bytes().iter().map(|byte| format!("%{byte:02x}")).collect();
    format!("file:{escaped}?immutable={}", u8::from(!Path::new(&log).exists()))
}
