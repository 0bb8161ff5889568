//! Where in a capture a process's files go.

use std::path::{Path, PathBuf};
use std::{fs, io};

/// How the folders of a host's processes start.
pub fn folder_prefix(host: &str) -> String {
    let harmless = |character: char| character.is_ascii_alphanumeric() || "-.".contains(character);
    let host: String = host.chars().filter(|&character| harmless(character)).take(64).collect();
    match host.trim_start_matches('.') {
        "" => "process-".to_owned(),
        host => format!("{host}-"),
    }
}

/// Makes `HOST-PID`, or with a number after it if that is taken: pids repeat after `exec`, between
/// containers and between runs.
pub fn create_process_folder(capture_folder: &Path, host: &str, pid: u32) -> io::Result<PathBuf> {
    let name = format!("{}{pid}", folder_prefix(host));
    let mut folder = capture_folder.join(&name);
    for attempt in 2_u64.. {
        match fs::create_dir(&folder) {
            Ok(()) => break,
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            Err(_) => folder = capture_folder.join(format!("{name}.{attempt}")),
        }
    }
    Ok(folder)
}
