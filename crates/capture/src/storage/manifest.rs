//! The file that makes a folder a capture, and the version check shared with `process.json`.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::{Error, read_whole};

pub(super) const FILE_NAME: &str = "warpwave.json";
/// The longest command line that Linux allows fits, even if every byte of it is escaped.
const LIMIT_MIB: u64 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    /// The launcher's name for the parallel job whose ranks share the folder.
    pub job: Option<String>,
}

impl Manifest {
    pub fn new(job: Option<String>) -> Self {
        Self { version: journal::VERSION, job }
    }

    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE_NAME).is_file()
    }

    pub fn load(folder: &Path) -> Result<Self, Error> {
        load_versioned(&folder.join(FILE_NAME))
    }

    /// Returns false, and changes nothing, if the folder already has one.
    pub fn create(&self, folder: &Path) -> Result<bool, Error> {
        let path = folder.join(FILE_NAME);
        match draft_json(folder, self).map_err(Error::writing(&path))?.persist_noclobber(&path) {
            Ok(_) => Ok(true),
            Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(failure) => Err(Error::writing(&path)(failure.error)),
        }
    }
}

/// The version is checked first, since a newer file need not have today's shape.
pub(super) fn load_versioned<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }

    let bytes = fs::File::open(path).and_then(|file| read_whole(file, LIMIT_MIB));
    let bytes = bytes.map_err(Error::reading(path))?;
    let damaged = |cause| Error::damaged(path, cause);
    let Versioned { version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    if version > journal::VERSION {
        return Err(Error::Newer { path: path.to_owned(), version });
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}

/// A hidden file in `folder`, with the permissions of an ordinary one, that goes unless persisted.
pub(super) fn draft_json(folder: &Path, value: &impl Serialize) -> io::Result<NamedTempFile> {
    let permissions = fs::Permissions::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all((serde_json::to_string_pretty(value)? + "\n").as_bytes())?;
    Ok(file)
}
