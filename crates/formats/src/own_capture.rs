//! warpwave's own captures, as one of the formats.

use std::path::{Path, PathBuf};

use capture::{Capture, storage};

use crate::{Error, FolderFormat, Options, Result};

pub struct OwnCapture;

impl FolderFormat for OwnCapture {
    fn name(&self) -> &'static str {
        "a warpwave capture"
    }

    fn recognises(&self, folder: &Path) -> bool {
        capture::is_capture(folder)
    }

    fn read(&self, folder: &Path, options: &Options) -> Result<Capture> {
        Ok(storage::open(folder, options.progress)?)
    }

    fn pieces(&self, folder: &Path) -> Vec<PathBuf> {
        storage::process_folders(folder).unwrap_or_default()
    }
}

impl From<capture::Error> for Error {
    fn from(error: capture::Error) -> Self {
        use capture::Error::{Damaged, Newer, Read, Write};
        match error {
            Read { path, cause } | Write { path, cause } => Self::io(&path, cause),
            Damaged { path, cause } => Self::invalid(
                &path,
                format!("it is damaged: {cause}"),
                "Copy the capture again from its source.",
            ),
            Newer { path, version } => {
                let cause =
                    format!("it is in capture format {version}, which is newer than this warpwave");
                Self::invalid(&path, cause, "Use a newer warpwave.")
            }
        }
    }
}
