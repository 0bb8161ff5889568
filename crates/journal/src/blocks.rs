//! The sound blocks of a journal, and their entries.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::VERSION;
use crate::encoding::take_integer;
use crate::layout::{BLOCK_HEAD_BYTES, ERRNO_OFFSET, MAGIC, PREAMBLE_BYTES};

/// A damaged length can claim gigabytes, so a longer block is checked before it gets memory.
const TRUSTED_BYTES: u32 = 32 << 20;

/// It stays in front of a torn or damaged block, and so can go on once that one is whole.
pub(crate) struct Blocks {
    file: File,
    /// Of the next block; 0 until the preamble is there.
    pub offset: u64,
    /// The length that the file had when it was last looked at.
    pub length: u64,
    pub errno: u32,
    block: Vec<u8>,
}

impl Blocks {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let mut blocks = Self { file, offset: 0, length: 0, errno: 0, block: Vec::new() };
        blocks.look_again()?;
        Ok(blocks)
    }

    pub fn look_again(&mut self) -> io::Result<()> {
        self.length = self.file.metadata()?.len().max(self.offset);
        let mut preamble = [0; PREAMBLE_BYTES];
        if self.length < PREAMBLE_BYTES as u64 || !fill(&self.file, &mut preamble, 0)? {
            return Ok(());
        }
        // A damaged magic is no reason to give up: each block has a checksum of its own.
        let version = integer_at(&preamble, MAGIC.len());
        if preamble.starts_with(MAGIC) && version > VERSION {
            let message = format!(
                "it is in format {version}, and this warpwave reads up to {VERSION}; \
                 use a newer warpwave"
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        self.errno = integer_at(&preamble, ERRNO_OFFSET as usize);
        self.offset = self.offset.max(PREAMBLE_BYTES as u64);
        Ok(())
    }

    /// The tag and the bytes of each entry of the next block.
    pub fn next(&mut self) -> io::Result<Option<impl Iterator<Item = (u8, &[u8])>>> {
        let (mut head, start) = ([0; BLOCK_HEAD_BYTES], self.offset + BLOCK_HEAD_BYTES as u64);
        if self.offset == 0 || start > self.length || !fill(&self.file, &mut head, self.offset)? {
            return Ok(None);
        }
        let length = integer_at(&head, 0);
        // No block is empty, and a power cut can leave zeros, whose checksum would fit one.
        if length == 0 || u64::from(length) > self.length - start {
            return Ok(None);
        }
        let checksum = integer_at(&head, 4);
        if length > TRUSTED_BYTES && self.checksum(start, length)? != checksum {
            return Ok(None);
        }
        self.block.resize(length as usize, 0);
        if !fill(&self.file, &mut self.block, start)? || crc32fast::hash(&self.block) != checksum {
            return Ok(None);
        }
        self.offset = start + u64::from(length);
        let mut block = &self.block[..];
        Ok(Some(std::iter::from_fn(move || take_entry(&mut block))))
    }

    fn checksum(&mut self, start: u64, length: u32) -> io::Result<u32> {
        let mut hasher = crc32fast::Hasher::new();
        for done in (0..length).step_by(TRUSTED_BYTES as usize) {
            self.block.resize(TRUSTED_BYTES.min(length - done) as usize, 0);
            fill(&self.file, &mut self.block, start + u64::from(done))?;
            hasher.update(&self.block);
        }
        Ok(hasher.finalize())
    }
}

#[inline]
fn take_entry<'a>(block: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let tag = *block.split_off_first()?;
    let length = usize::try_from(take_integer(block)?).ok()?;
    Some((tag, block.split_off(..length)?))
}

/// False at the end of the file.
fn fill(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<bool> {
    match file.read_exact_at(bytes, offset) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| true),
    }
}

fn integer_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[offset + byte]))
}
