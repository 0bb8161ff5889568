//! Outputs that appear under their final name whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::{Builder, NamedTempFile, TempDir};

use crate::{At, Error, ErrorKind, Result};

const UNFINISHED_PREFIX: &str = ".warpwave-unfinished-";

/// What to do about an output that is already there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    Refuse,
    Replace,
}

impl Existing {
    /// From a `--force` flag.
    pub fn replace_if(force: bool) -> Self {
        if force { Self::Replace } else { Self::Refuse }
    }

    fn check(self, path: &Path) -> Result<()> {
        if self == Self::Refuse && path.symlink_metadata().is_ok() {
            let fix = "Choose another name, or pass --force to replace it.";
            return Err(Error::new(ErrorKind::Exists, path, "it already exists", fix));
        }
        Ok(())
    }
}

/// A buffered file. Dropped without [`OutputFile::finish`], it leaves nothing behind.
pub struct OutputFile {
    path: PathBuf,
    existing: Existing,
    staged: BufWriter<NamedTempFile>,
}

impl OutputFile {
    /// Makes the folders above `path` too.
    pub fn create(path: &Path, existing: Existing) -> Result<Self> {
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            let cause = "it is a folder or a device";
            return Err(Error::new(ErrorKind::Exists, path, cause, "Give the name of a file."));
        }
        existing.check(path)?;
        let parent = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(parent).at(parent)?;
        let staged = staging(0o666).tempfile_in(parent).at(path)?;
        Ok(Self { path: path.into(), existing, staged: BufWriter::with_capacity(1 << 18, staged) })
    }

    /// The final name, for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The empty file to fill, for a library that wants a path.
    pub fn staged_path(&self) -> &Path {
        self.staged.get_ref().path()
    }

    pub fn finish(self) -> Result<()> {
        let path = &self.path;
        let staged = self.staged.into_inner().map_err(|error| error.into_error()).at(path)?;
        let moved = match self.existing {
            Existing::Refuse => staged.persist_noclobber(path),
            Existing::Replace => staged.persist(path),
        };
        moved.map(drop).map_err(|error| error.error).at(path)
    }
}

impl Write for OutputFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.staged.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.staged.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.staged.flush()
    }
}

/// Files and folders that belong together. They move into a folder, new or not, whose other
/// content is left alone.
pub struct OutputFolder {
    path: PathBuf,
    existing: Existing,
    staged: TempDir,
}

impl OutputFolder {
    pub fn create(path: &Path, existing: Existing) -> Result<Self> {
        fs::create_dir_all(path).at(path)?;
        let staged = staging(0o777).tempdir_in(path).at(path)?;
        Ok(Self { path: path.into(), existing, staged })
    }

    /// The empty folder to fill.
    pub fn staged_path(&self) -> &Path {
        self.staged.path()
    }

    /// Returns the final names.
    pub fn finish(self) -> Result<Vec<PathBuf>> {
        let mut moves = Vec::new();
        for entry in self.staged.path().read_dir().at(&self.path)? {
            let entry = entry.at(&self.path)?;
            let target = self.path.join(entry.file_name());
            self.existing.check(&target)?;
            moves.push((entry.path(), target));
        }
        moves.sort();
        for (staged, target) in &moves {
            if staged.is_dir() && target.is_dir() {
                fs::remove_dir_all(target).at(target)?;
            }
            fs::rename(staged, target).at(target)?;
        }
        Ok(moves.into_iter().map(|(_, target)| target).collect())
    }
}

/// The umask narrows `mode`, as for any new file.
fn staging(mode: u32) -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(UNFINISHED_PREFIX).permissions(Permissions::from_mode(mode));
    builder
}
