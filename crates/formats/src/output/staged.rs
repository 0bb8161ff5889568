//! Outputs that appear under their final name whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use capture::temporary::{self, Temporary, remove};

use super::captures::MANIFEST;
use super::ledger::{self, Ledger};
use super::{Content, Outputs, Set, entries, name, plain, resolved};
use crate::{At, Result};

/// A buffered file. Dropped without [`OutputFile::finish`], it leaves nothing behind.
pub struct OutputFile {
    outputs: Outputs,
    content: Content,
    path: PathBuf,
    writer: BufWriter<File>,
    staged: Temporary,
}

impl OutputFile {
    /// Makes the folders above `path` too.
    pub(super) fn create(outputs: &Outputs, path: &Path, content: Content) -> Result<Self> {
        let path = &plain(path);
        outputs.check_file(path, content)?;
        let real = resolved(path);
        let parent = real.parent().unwrap_or(&real);
        let (staged, file) = Temporary::file_in(parent, 0o666).at(path)?;
        let writer = BufWriter::with_capacity(1 << 18, file);
        Ok(Self { outputs: outputs.clone(), content, path: path.into(), writer, staged })
    }

    /// The final name, for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The empty file to fill, for a library that wants a path.
    pub fn staged_path(&self) -> &Path {
        self.staged.path()
    }

    /// Writes `content`, and finishes.
    pub fn fill(mut self, content: impl AsRef<[u8]>) -> Result<()> {
        self.write_all(content.as_ref()).at(&self.path)?;
        self.finish()
    }

    pub fn finish(mut self) -> Result<()> {
        self.writer.flush().at(&self.path)?;
        // The work may have taken long, and the path may hold something else by now.
        let replaces = self.outputs.check_file(&self.path, self.content)?;
        self.staged.move_to(&resolved(&self.path), replaces).at(&self.path)
    }
}

impl Write for OutputFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writer.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// The files of a [`Set`]. They move into a folder whose other content is left alone.
pub struct OutputFolder {
    outputs: Outputs,
    set: Set,
    path: PathBuf,
    staged: Temporary,
    turn: Option<File>,
}

pub struct Published {
    pub paths: Vec<PathBuf>,
    /// Where the files that were in their way are now.
    pub earlier: Option<PathBuf>,
}

impl OutputFolder {
    pub(super) fn create(outputs: &Outputs, path: &Path, set: Set) -> Result<Self> {
        let path = plain(path);
        outputs.displaced_by_set(&path, &set, &[])?;
        let staged = Temporary::folder_in(&path, 0o777).at(&path)?;
        Ok(Self { outputs: outputs.clone(), set, path, staged, turn: None })
    }

    /// The final name, for messages.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The empty folder to fill.
    pub fn staged_path(&self) -> &Path {
        self.staged.path()
    }

    /// One of its files.
    pub fn file(&self, name: impl AsRef<Path>) -> Result<OutputFile> {
        Outputs::apart_from(&[]).records(&self.staged_path().join(name))
    }

    /// Keeps other processes from finishing a set in the folder before this one has.
    pub fn take_turn(&mut self) -> Result<()> {
        if self.turn.is_none() {
            let folder = self.turn.insert(File::open(&self.path).at(&self.path)?);
            // Not every network file system can lock a folder.
            let _ = folder.lock();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Published> {
        self.take_turn()?;
        let mut names: Vec<PathBuf> = entries(self.staged_path())
            .filter_map(|path| path.file_name().map(Into::into))
            .collect();
        // The manifest makes a folder a capture, so it comes last.
        names.sort_by_key(|file| (name(file) == MANIFEST, file.clone()));
        let displaced = self.outputs.displaced_by_set(&self.path, &self.set, &names)?;
        let paths = names.iter().map(|name| self.path.join(name)).collect();
        if self.set.has_ledger() {
            Ledger::load(&self.path)?.stage(self.staged_path(), &displaced)?;
            names.insert(0, ledger::FILE_NAME.into());
        }
        let earlier = temporary::uninterrupted(|| self.swap(&displaced, &names))?;
        Ok(Published { paths, earlier })
    }

    fn swap(&self, displaced: &[PathBuf], names: &[PathBuf]) -> Result<Option<PathBuf>> {
        let mut free = (1_u64..).map(|number| self.path.join(format!(".earlier-{number}")));
        let aside = (self.set.keeps_earlier_aside() && !displaced.is_empty())
            .then(|| free.find(|folder| folder.symlink_metadata().is_err()))
            .flatten();
        aside.iter().try_for_each(fs::create_dir).at(&self.path)?;
        for path in displaced {
            match &aside {
                Some(aside) => fs::rename(path, aside.join(path.file_name().unwrap_or_default())),
                None => remove(path),
            }
            .at(path)?;
        }
        for name in names {
            let target = self.path.join(name);
            fs::rename(self.staged_path().join(name), &target).at(&target)?;
        }
        Ok(aside)
    }
}
