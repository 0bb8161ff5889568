//! A job that its launcher restarts. The first attempt is the job's capture, and each further one a
//! capture of its own inside that, so that no analysis takes two attempts for one run.

use std::fs;
use std::path::{Path, PathBuf};

use capture::Capture;
use capture::storage::Manifest;
use formats::At;
use formats::output::ATTEMPT_PREFIX;
use journal::job;

pub(super) fn folder(job_folder: &Path, attempt: u32) -> PathBuf {
    job_folder.join(format!("{ATTEMPT_PREFIX}{attempt}"))
}

/// `None` for anything but the capture of a job that was restarted.
pub fn last(job_folder: &Path) -> Option<PathBuf> {
    let entries = job_folder.read_dir().ok().filter(|_| Manifest::exists(job_folder))?.flatten();
    let number = |entry: fs::DirEntry| {
        let number = entry.file_name().to_str()?.strip_prefix(ATTEMPT_PREFIX)?.parse().ok();
        number.filter(|_| Manifest::exists(&entry.path()))
    };
    entries.filter_map(number).max().map(|attempt| folder(job_folder, attempt))
}

/// For a launcher that ran under warpwave: moves the processes of its restarts out of `capture`.
pub fn separate(capture: &mut Capture, job_folder: &Path) -> anyhow::Result<()> {
    let own = job::attempt();
    for process in capture.processes.extract_if(.., |process| process.info.attempt > own) {
        let (Some(attempt), Some(from)) = (process.info.attempt, process.folder) else { continue };
        let to = folder(job_folder, attempt);
        fs::create_dir_all(&to).at(&to)?;
        Manifest::new(None).create(&to)?;
        fs::rename(&from, to.join(from.file_name().unwrap_or_default())).at(&to)?;
    }
    Ok(())
}
