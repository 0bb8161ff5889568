//! Parquet's pages are not checked by default, so a flipped bit would become a wrong number.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::footer;

const CHUNK_BYTES: usize = 64 << 10;

/// The CRC-32 of a table's file, and that of its footer, which holds those of the row groups.
#[derive(Clone, Copy, Debug)]
pub(super) struct Checksums {
    pub file: u32,
    pub footer: Option<u32>,
}

impl Checksums {
    pub fn of(file: &File) -> io::Result<Self> {
        let footer = footer::read(file)?.map(|footer| crc32fast::hash(&footer));
        Ok(Self { file: crc32(file)?, footer })
    }
}

pub(super) fn crc32(file: &File) -> io::Result<u32> {
    let (mut hasher, mut chunk, mut offset) = (crc32fast::Hasher::new(), vec![0; CHUNK_BYTES], 0);
    loop {
        match file.read_at(&mut chunk, offset)? {
            0 => return Ok(hasher.finalize()),
            length => {
                hasher.update(&chunk[..length]);
                offset += length as u64;
            }
        }
    }
}
