//! What a readable format provides, and the list of them.

use std::path::{Path, PathBuf};

use capture::consistency::Origin;
use capture::{Capture, NoProgress, Progress, TimeRange};

use crate::{Result, Source};

/// In order of preference: of one run saved in several formats, only the first is read.
#[rustfmt::skip]
pub(crate) const FILE_FORMATS: &[&dyn FileFormat] = &[
    &crate::rocprofv3::json::Json,
    &crate::rocprofv3::rocpd::Rocpd,
    &crate::rocprofv3::csv::Csv,
    &crate::nsight_systems::NsightSystems,
    &crate::rpd::Rpd,
    &crate::legacy_rocprof::LegacyDatabase,
    &crate::legacy_rocprof::LegacyJson,
    &crate::legacy_rocprof::LegacyCsv,
    &crate::jax::Jax,
    // It takes any Chrome trace that those above do not.
    &crate::kineto::Kineto,
];

#[rustfmt::skip]
pub(crate) const FOLDER_FORMATS: &[&dyn FolderFormat] = &[
    &crate::own_capture::OwnCapture,
    &crate::workload::WorkloadFolder,
];

#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Only records that overlap it are kept.
    pub window: TimeRange,
    pub progress: &'a dyn Progress,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self { window: TimeRange::ALL, progress: &NoProgress }
    }
}

pub trait FileFormat: Sync {
    /// For messages, such as `Nsight Systems SQLite`.
    fn name(&self) -> &'static str;

    /// Decides by [`Source::head`], never by the file's name.
    fn recognises(&self, source: &Source) -> bool;

    /// The files of a folder that give the same answer here are one run, and are read together.
    fn run_name(&self, source: &Source) -> PathBuf {
        source.plain_path()
    }

    /// Whether the file is the one of its run that has the PC samples.
    fn is_sample_file(&self, _source: &Source) -> bool {
        false
    }

    /// A format that drops PC samples is passed over for a run that has such a file.
    fn drops_samples(&self) -> bool {
        false
    }

    /// What the check of consistency may expect of its records.
    fn origin(&self) -> Origin {
        Origin::Selection
    }

    /// Reads the files of one run; there is at least one. A stage of progress has begun, in their
    /// stored bytes.
    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture>;
}

/// A folder that is read as a whole, with all that is in it.
pub trait FolderFormat: Sync {
    fn name(&self) -> &'static str;

    fn recognises(&self, folder: &Path) -> bool;

    /// It may leave events on disk.
    fn read(&self, folder: &Path, options: &Options) -> Result<Capture>;

    /// The folders within it that can each be read alone, if it is made of such.
    fn pieces(&self, _folder: &Path) -> Vec<PathBuf> {
        Vec::new()
    }
}
