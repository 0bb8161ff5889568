//! The capture behind a front end's files. It lies beside them until they are whole, so that a run
//! that is killed is not lost.

use std::fs;
use std::path::{Path, PathBuf};

use capture::storage::Manifest;
use formats::output::Occupancy;
use formats::{At, Outputs};
use tempfile::TempDir;

/// It is removed when dropped.
pub struct Draft {
    _occupancy: Occupancy,
    folder: TempDir,
}

impl Draft {
    pub fn create(parent: &Path) -> anyhow::Result<Self> {
        Outputs::apart_from(&[]).check_unoccupied(parent)?;
        fs::create_dir_all(parent).at(parent)?;
        let folder =
            tempfile::Builder::new().prefix("warpwave-recording-").tempdir_in(parent).at(parent)?;
        Manifest::new(None).create(folder.path())?;
        Ok(Self { _occupancy: Occupancy::take(folder.path())?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}
