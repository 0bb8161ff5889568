//! Files and folders that must not outlive the command, also one that is interrupted.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::{Builder, TempPath};

/// Starts the name of each.
pub const PREFIX: &str = ".warpwave-unfinished-";
/// Another thread may still be adding files to a folder.
const REMOVAL_TRIES: usize = 100;

/// Each path, with how many of the folders above it were made for it.
static EXISTING: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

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

    /// Makes `parent` if need be, and then removes it in the end if it stays empty.
    pub fn file_in(parent: &Path, mode: u32) -> io::Result<(Self, File)> {
        Self::new(parent, || Ok(builder(mode).tempfile_in(parent)?.keep()?))
    }

    /// Likewise.
    pub fn folder_in(parent: &Path, mode: u32) -> io::Result<Self> {
        Ok(Self::new(parent, || Ok(((), builder(mode).tempdir_in(parent)?.keep())))?.0)
    }

    fn new<T>(
        parent: &Path,
        make: impl FnOnce() -> io::Result<(T, PathBuf)>,
    ) -> io::Result<(Self, T)> {
        let mut existing = existing();
        let new_folders = parent.ancestors().take_while(|it| *it != "" && !it.exists()).count();
        fs::create_dir_all(parent)?;
        let (made, path) = make()?;
        existing.insert(path.clone(), new_folders);
        Ok((Self(path), made))
    }

    /// For a file.
    pub fn move_to(&self, target: &Path, replaces: bool) -> io::Result<()> {
        let file = TempPath::try_from_path(&self.0)?;
        let moved = if replaces { file.persist(target) } else { file.persist_noclobber(target) };
        Ok(moved?)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut existing = existing();
        if let Some(new_folders) = existing.remove(&self.0) {
            clean_up(&self.0, new_folders);
        }
    }
}

/// For an interrupt. No other thread makes or finishes an output before `end` has returned.
pub fn remove_temporaries_then(end: impl FnOnce()) {
    let existing = existing();
    existing.iter().for_each(|(path, &new_folders)| clean_up(path, new_folders));
    end();
}

/// An interrupt waits for `work`, which must neither make nor drop a [`Temporary`].
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let _existing = existing();
    work()
}

fn clean_up(path: &Path, new_folders: usize) {
    let is_refilled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
    (0..REMOVAL_TRIES).find(|_| !remove(path).is_err_and(is_refilled));
    let _ = path.ancestors().skip(1).take(new_folders).try_for_each(fs::remove_dir);
}

/// A file, or a folder with all that is in it. A link is not followed.
pub fn remove(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}

fn existing() -> MutexGuard<'static, BTreeMap<PathBuf, usize>> {
    EXISTING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The umask narrows `mode`, as for any new file.
fn builder(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(PREFIX).permissions(Permissions::from_mode(mode));
    builder
}
