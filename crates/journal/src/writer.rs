//! Appends blocks to a journal, from any thread.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::layout::{BLOCK_HEAD_BYTES, ERRNO_OFFSET, MAGIC, tag};
use crate::{Batch, Header, VERSION};

/// The file is opened for each block instead of kept open, because programs close descriptors that
/// they did not open, and the number would then belong to one of their own files.
pub struct Writer {
    path: PathBuf,
    batch: Mutex<Batch>,
    /// Held while writing, so that blocks keep their order and adding rows never waits for the disk.
    output: Mutex<Output>,
}

#[derive(Default)]
struct Output {
    block: Vec<u8>,
    /// Later blocks would refer to strings in the one that failed, so nothing more is written.
    failed: bool,
}

impl Writer {
    /// Fails if the file exists.
    pub fn create(path: &Path, header: &Header) -> io::Result<Self> {
        let mut batch = Batch::new();
        batch.push_entry(tag::HEADER, &serde_json::to_vec(header)?);
        let mut block = Vec::new();
        batch.swap_block(&mut block);
        seal(&mut block);
        let start = [MAGIC, &VERSION.to_le_bytes()[..], &[0; 4], &block].concat();
        File::create_new(path)?.write_all(&start)?;
        Ok(Self { path: path.to_owned(), batch: Mutex::new(batch), output: Mutex::default() })
    }

    /// Drop the guard before calling [`Self::commit`], or it deadlocks.
    pub fn batch(&self) -> MutexGuard<'_, Batch> {
        self.batch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands what is pending to the operating system, after which it survives the process. A
    /// failure is noted in the file, since the profiled program must not be bothered with it.
    pub fn commit(&self) {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        self.batch().swap_block(&mut output.block);
        if output.failed || output.block.len() == BLOCK_HEAD_BYTES {
            return;
        }
        seal(&mut output.block);
        if let Err(error) = self.append(&output.block) {
            output.failed = true;
            // If even this fails, the missing end entry still marks the journal as incomplete.
            let _ = self.note_failure(&error);
        }
    }

    fn append(&self, block: &[u8]) -> io::Result<()> {
        let mut file = File::options().append(true).open(&self.path)?;
        // Passing the limit would raise SIGXFSZ, which ends the program.
        if file.metadata()?.len() + block.len() as u64 > file_size_limit() {
            return Err(io::Error::from_raw_os_error(libc::EFBIG));
        }
        file.write_all(block)
    }

    fn note_failure(&self, error: &io::Error) -> io::Result<()> {
        let errno = error.raw_os_error().unwrap_or(libc::EIO);
        let file = File::options().write(true).open(&self.path)?;
        file.write_all_at(&errno.to_le_bytes(), ERRNO_OFFSET)
    }
}

fn seal(block: &mut [u8]) {
    let (head, entries) = block.split_at_mut(BLOCK_HEAD_BYTES);
    head[..4].copy_from_slice(&(entries.len() as u32).to_le_bytes());
    head[4..].copy_from_slice(&crc32fast::hash(entries).to_le_bytes());
}

fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: `limit` is a valid place for the answer.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
