//! Files and folders that must not outlive the command, also one that is interrupted.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{Builder, TempPath};

use super::remove;

pub const PREFIX: &str = ".warpwave-unfinished-";
/// Another thread may still be adding files to a folder.
const REMOVAL_TRIES: usize = 100;

/// Each path, with whether the folder that it lies in was made for it.
static EXISTING: Mutex<BTreeMap<PathBuf, bool>> = Mutex::new(BTreeMap::new());

/// It is removed when dropped, and by [`remove_temporaries_then`].
pub struct Temporary(PathBuf);

impl Temporary {
    /// In the system's folder for such files, and for this user alone.
    pub fn file() -> io::Result<(Self, File)> {
        Self::file_in(&std::env::temp_dir(), 0o600)
    }

    /// Likewise.
    pub fn folder() -> io::Result<Self> {
        Self::folder_in(&std::env::temp_dir(), 0o700)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub(super) fn file_in(parent: &Path, mode: u32) -> io::Result<(Self, File)> {
        let mut existing = existing();
        let (file, path) = builder(mode).tempfile_in(parent)?.keep()?;
        existing.insert(path.clone(), false);
        Ok((Self(path), file))
    }

    /// Makes `parent` if need be, and then removes it in the end if it stays empty.
    pub(super) fn folder_in(parent: &Path, mode: u32) -> io::Result<Self> {
        let (mut existing, is_new) = (existing(), !parent.exists());
        fs::create_dir_all(parent)?;
        let path = builder(mode).tempdir_in(parent)?.keep();
        existing.insert(path.clone(), is_new);
        Ok(Self(path))
    }

    pub(super) fn move_to(&self, target: &Path, replaces: bool) -> io::Result<()> {
        let file = TempPath::try_from_path(&self.0)?;
        let moved = if replaces { file.persist(target) } else { file.persist_noclobber(target) };
        Ok(moved?)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut existing = existing();
        if let Some(owns_parent) = existing.remove(&self.0) {
            clean_up(&self.0, owns_parent);
        }
    }
}

/// For an interrupt. No other thread makes or finishes an output before `end` has returned.
pub fn remove_temporaries_then(end: impl FnOnce()) {
    let existing = existing();
    existing.iter().for_each(|(path, &owns_parent)| clean_up(path, owns_parent));
    end();
}

/// An interrupt waits for `work`, which must neither make nor drop a [`Temporary`].
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _existing = existing();
    work()
}

fn clean_up(path: &Path, owns_parent: bool) {
    let is_refilled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
    (0..REMOVAL_TRIES).find(|_| !remove(path).is_err_and(is_refilled));
    if let Some(parent) = path.parent().filter(|_| owns_parent) {
        let _ = fs::remove_dir(parent);
    }
}

fn existing() -> MutexGuard<'static, BTreeMap<PathBuf, bool>> {
    EXISTING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The umask narrows `mode`, as for any new file.
fn builder(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).permissions(Permissions::from_mode(mode));
    builder
}
