//! How a process says that it could not make a journal. The disk may be full, so it writes no
//! byte: it sets the time of the settings file to the error's number, in seconds since 1970.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

const ERROR_NUMBERS: std::ops::Range<u64> = 1..4096;

pub fn note(settings_file: &Path, error: &io::Error) -> io::Result<()> {
    let number = error.raw_os_error().unwrap_or(libc::EIO);
    File::open(settings_file)?.set_modified(UNIX_EPOCH + Duration::from_secs(number as u64))
}

/// The error of the last process that noted one.
pub fn latest(settings_file: &Path) -> Option<io::Error> {
    let time = settings_file.metadata().ok()?.modified().ok()?;
    let number = time.duration_since(UNIX_EPOCH).ok()?.as_secs();
    ERROR_NUMBERS.contains(&number).then(|| io::Error::from_raw_os_error(number as i32))
}
