//! The one place that decides what may be written, replaced or deleted.
//!
//! Writers take an [`OutputFile`] or an [`OutputFolder`], and only [`Outputs`] makes those. Whatever
//! the flags, it refuses a path that is an input, that lies in a recording in progress, or that
//! holds something warpwave did not write. An output has its final name only once it is whole.

mod authorship;
mod captures;
mod inputs;
mod ledger;
mod occupancy;
mod sets;
mod staged;

use std::path::{Path, PathBuf};

use capture::temporary::remove;

use crate::{At, Error, ErrorKind, Result};
use inputs::Inputs;

pub use captures::ATTEMPT_PREFIX;
pub use occupancy::Occupancy;
pub use sets::Set;
pub use staged::{OutputFile, OutputFolder, Published};

/// What one command may write.
#[derive(Clone)]
pub struct Outputs {
    inputs: Inputs,
    /// The flag that lets it replace an earlier output, if it has one.
    flag: Option<&'static str>,
    replaces: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    View,
    Records,
}

impl Outputs {
    /// `inputs` are all the files and folders that the command reads.
    pub fn apart_from(inputs: &[PathBuf]) -> Self {
        Self { inputs: Inputs::new(inputs), flag: None, replaces: false }
    }

    /// Lets an earlier output of warpwave's be replaced, if the user gave `flag`.
    pub fn forced_by(self, flag: &'static str, is_given: bool) -> Self {
        Self { flag: Some(flag), replaces: is_given, ..self }
    }

    /// A file to look at, such as a page. It never takes the place of a file of records.
    pub fn view(&self, path: &Path) -> Result<OutputFile> {
        OutputFile::create(self, path, Content::View)
    }

    /// A file of records, in any format.
    pub fn records(&self, path: &Path) -> Result<OutputFile> {
        OutputFile::create(self, path, Content::Records)
    }

    /// Files that belong together, in a folder that need not exist.
    pub fn set(&self, folder: &Path, set: Set) -> Result<OutputFolder> {
        OutputFolder::create(self, folder, set)
    }

    /// Deletes the capture in `folder`, if it may be replaced and is all that the folder holds.
    pub fn remove_capture(&self, folder: &Path) -> Result<()> {
        let earlier = self.displaced_by_set(folder, &Set::Capture, &[])?;
        earlier.iter().try_for_each(|path| remove(path).at(path))
    }

    /// For a recording, which writes its own files.
    pub fn check_unoccupied(&self, path: &Path) -> Result<()> {
        let real = resolved(path);
        let Some(folder) = real.ancestors().find(|folder| occupancy::is_occupied(folder)) else {
            return Ok(());
        };
        let cause = format!("a program is being recorded into {}", folder.display());
        Err(refusal(path, cause, "Choose another place, or wait for that program to end."))
    }

    /// Returns whether the file takes the place of one that is there.
    fn check_file(&self, path: &Path, content: Content) -> Result<bool> {
        self.check_unoccupied(path)?;
        if content == Content::Records {
            self.inputs.check_outside_captures(path)?;
        }
        let ends_like_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if ends_like_folder || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(refusal(path, "it is a folder or a device", "Give the name of a file."));
        }
        if path.symlink_metadata().is_err() {
            return Ok(false);
        }
        self.inputs.check_spared(&[path.into()])?;
        let real = resolved(path);
        if !authorship::is_marked(&real) && !authorship::is_empty_file(&real) {
            return Err(foreign(path));
        }
        if content == Content::View && authorship::is_readable(&real) {
            return Err(refusal(path, "it holds a trace", "Choose another name."));
        }
        self.check_may_replace(path, "it already exists").map(|()| true)
    }

    /// What must go from `folder` before the files `names` of a set move in.
    fn displaced_by_set(
        &self,
        folder: &Path,
        set: &Set,
        names: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        self.check_unoccupied(folder)?;
        if set.is_export() {
            self.inputs.check_outside_captures(folder)?;
        }
        if matches!(set, Set::Csv | Set::Capture) {
            self.inputs.check_not_given(folder)?;
        }
        if folder.symlink_metadata().is_ok() && !folder.is_dir() {
            return Err(refusal(folder, "it already exists", "Give the name of a folder."));
        }
        let mut displaced = set.earlier_members(folder, self.replaces);
        displaced.extend(names.iter().map(|name| folder.join(name)));
        displaced.retain(|path| path.symlink_metadata().is_ok());
        displaced.sort();
        displaced.dedup();
        // Only what is known to be ours is searched, since a user's folder can be huge.
        displaced.iter().try_for_each(|path| self.inputs.check_not_given(path))?;
        set.check_authorship(folder, &displaced)?;
        self.inputs.check_spared(&displaced)?;
        match (displaced.first(), set.earlier_whole()) {
            (Some(_), _) if set.needs_no_flag() => {}
            (Some(_), Some(cause)) => self.check_may_replace(folder, cause)?,
            (Some(first), None) => self.check_may_replace(first, "it already exists")?,
            (None, _) => {}
        }
        Ok(displaced)
    }

    fn check_may_replace(&self, path: &Path, cause: &str) -> Result<()> {
        if self.replaces {
            return Ok(());
        }
        let or_force = self.flag.map(|flag| format!(", or pass {flag} to replace it"));
        Err(refusal(path, cause, &format!("Choose another name{}.", or_force.unwrap_or_default())))
    }
}

fn refusal(path: &Path, cause: impl std::fmt::Display, fix: &str) -> Error {
    Error::new(ErrorKind::Exists, path, cause, fix)
}

fn foreign(path: &Path) -> Error {
    let cause = "it already exists, and is not as warpwave wrote it";
    refusal(path, cause, "Choose another name, or remove it yourself.")
}

/// Absolute, and without links or `..` as far as it exists. A link to nothing stays as it is.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    absolute.components().fold(PathBuf::new(), |mut real, part| {
        match part {
            std::path::Component::ParentDir => _ = real.pop(),
            part => real.push(part),
        }
        real.canonicalize().unwrap_or(real)
    })
}

/// The path as it was given, unless it is like `new/../old`, which looks free until `new` is made.
fn plain(path: &Path) -> PathBuf {
    let climbs_out_of_nothing = |start: &Path| start.ends_with("..") && !start.exists();
    if path.ancestors().any(climbs_out_of_nothing) { resolved(path) } else { path.into() }
}

/// Empty for anything but a folder that can be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// All below `path` that is no folder, or else `path` itself. Links are not followed.
fn leaves(path: &Path) -> Vec<PathBuf> {
    match is_real_folder(path) {
        true => entries(path).flat_map(|entry| leaves(&entry)).collect(),
        false => vec![path.into()],
    }
}

fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
