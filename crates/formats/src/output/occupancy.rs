//! Whether a recording is in progress. A lock on the capture's manifest says so, since unlike a
//! file it ends with its owner, also one that is killed.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

use capture::storage::{Manifest, RECORDING_PREFIX};

use super::authorship::contains;
use super::captures::{JOURNAL, MANIFEST};
use super::{entries, name};
use crate::{At, Result};

/// Keeps every output out of a capture's folder until it is dropped. Any number can be held.
pub struct Occupancy {
    _manifest: File,
}

impl Occupancy {
    pub fn take(folder: &Path) -> Result<Self> {
        let manifest = File::open(folder.join(MANIFEST)).at(folder)?;
        // Where files cannot be locked, the recording's settings file stands in.
        let _ = lock(&manifest, libc::F_OFD_SETLK, libc::F_RDLCK);
        Ok(Self { _manifest: manifest })
    }
}

pub fn is_occupied(folder: &Path) -> bool {
    if !Manifest::exists(folder) {
        return false;
    }
    let manifest = File::open(folder.join(MANIFEST));
    match manifest.and_then(|file| lock(&file, libc::F_OFD_GETLK, libc::F_WRLCK)) {
        Ok(libc::F_UNLCK) => entries(folder).any(|process| is_being_written(&process)),
        Ok(_) => true,
        Err(_) => entries(folder).any(|path| name(&path).starts_with(RECORDING_PREFIX)),
    }
}

/// A child can outlive `record`. Its environment names the recording that its journal belongs to.
fn is_being_written(process: &Path) -> bool {
    let path = process.join(JOURNAL);
    let header = path.is_file().then(|| journal::read_header(&path).ok()).flatten().flatten();
    header.is_some_and(|header| {
        let environment = fs::read(format!("/proc/{}/environ", header.process.pid));
        environment.is_ok_and(|variables| contains(&variables, header.recording.as_bytes()))
    })
}

/// Sets or looks for a lock on the whole file. Returns its kind, or that of the one in the way.
fn lock(file: &File, command: i32, kind: i32) -> io::Result<i32> {
    let mut lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    // SAFETY: the descriptor is open, and both commands take a pointer to a `flock`.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } {
        0 => Ok(lock.l_type.into()),
        _ => Err(io::Error::last_os_error()),
    }
}
