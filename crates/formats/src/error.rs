//! What went wrong with which file, and what to do about it.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The system refused to read or write.
    Io,
    UnknownFormat,
    /// A known format that holds nothing to analyse, such as statistics alone.
    NoRecords,
    /// A known format whose content is wrong.
    Invalid,
    /// An output is already there.
    Exists,
}

/// Prints as `PATH: cause. Fix.` A cause starts in lower case and has no full stop; a fix is a
/// sentence.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub path: PathBuf,
    pub cause: String,
    pub fix: String,
}

impl Error {
    pub fn new(kind: ErrorKind, path: &Path, cause: impl Display, fix: impl Display) -> Self {
        Self { kind, path: path.into(), cause: cause.to_string(), fix: fix.to_string() }
    }

    pub fn invalid(path: &Path, cause: impl Display, fix: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, path, cause, fix)
    }

    pub fn no_records(path: &Path, cause: impl Display, fix: impl Display) -> Self {
        Self::new(ErrorKind::NoRecords, path, cause, fix)
    }

    /// For content that the program which wrote the file would not have written.
    pub fn damaged(path: &Path, cause: impl Display) -> Self {
        Self::invalid(path, cause, "The file is damaged or was edited: copy or export it again.")
    }

    pub fn io(path: &Path, error: io::Error) -> Self {
        use io::ErrorKind::*;
        let fix = match error.kind() {
            NotFound | NotADirectory => "Check the path.",
            PermissionDenied | ReadOnlyFilesystem => "Check its permissions, or use another path.",
            StorageFull | QuotaExceeded => "Free some space, or use another disk.",
            InvalidData | InvalidInput | UnexpectedEof => return Self::damaged(path, error),
            _ => "",
        };
        Self::new(ErrorKind::Io, path, error, fix)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}: {}.", self.path.display(), self.cause)?;
        if self.fix.is_empty() { Ok(()) } else { write!(formatter, " {}", self.fix) }
    }
}

impl std::error::Error for Error {}

/// Names the file in a library's error: `file.read(..).at(path)?`.
pub trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(path, error))
    }
}

impl<T> At<T> for rusqlite::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        use rusqlite::ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, SystemIoFailure};
        self.map_err(|error| match error.sqlite_error_code() {
            Some(CannotOpen | DatabaseBusy | DiskFull | SystemIoFailure) => {
                let fix =
                    "Check its permissions, the free space, and that no program is writing it.";
                Error::new(ErrorKind::Io, path, error, fix)
            }
            _ => Error::damaged(path, error),
        })
    }
}
