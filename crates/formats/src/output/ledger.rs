//! Which files of a folder warpwave wrote, for formats such as CSV that have no room for a mark.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::{authorship, foreign, leaves};
use crate::{At, Result};

pub const FILE_NAME: &str = ".warpwave-written";
const LIMIT_BYTES: usize = 64 << 20;

/// The size and the CRC-32 of each file, by its path within the folder.
pub struct Ledger {
    folder: PathBuf,
    files: BTreeMap<String, (u64, u32)>,
}

impl Ledger {
    pub fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let files = match path.symlink_metadata() {
            Ok(_) => serde_json::from_slice(&authorship::head(&path, LIMIT_BYTES)),
            Err(_) => Ok(BTreeMap::new()),
        };
        Ok(Self { folder: folder.into(), files: files.map_err(|_| foreign(&path))? })
    }

    /// The first file at or below `path` that is not listed, or that was edited since.
    pub fn first_stranger(&self, path: &Path) -> Option<PathBuf> {
        leaves(path).into_iter().find(|file| {
            let listed = self.files.get(&key(&self.folder, file));
            file.is_symlink() || listed.is_none_or(|&it| fingerprint(file).ok() != Some(it))
        })
    }

    /// Writes into `staged` the ledger that is true once its files have replaced `displaced`.
    pub fn stage(mut self, staged: &Path, displaced: &[PathBuf]) -> Result<()> {
        for file in displaced.iter().flat_map(|path| leaves(path)) {
            self.files.remove(&key(&self.folder, &file));
        }
        for file in leaves(staged) {
            self.files.insert(key(staged, &file), fingerprint(&file).at(&self.folder)?);
        }
        let text = serde_json::json!(self.files).to_string();
        fs::write(staged.join(FILE_NAME), text).at(&self.folder)
    }
}

fn key(folder: &Path, file: &Path) -> String {
    file.strip_prefix(folder).unwrap_or(file).to_string_lossy().into()
}

fn fingerprint(path: &Path) -> io::Result<(u64, u32)> {
    let mut file = BufReader::with_capacity(1 << 18, File::open(path)?);
    let (mut size, mut checksum) = (0, crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        checksum.update(bytes);
        let length = bytes.len();
        file.consume(length);
        size += length as u64;
    }
    Ok((size, checksum.finalize()))
}
