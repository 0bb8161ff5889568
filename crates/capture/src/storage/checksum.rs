//! Parquet's pages are not checked by default, so a flipped bit would become a wrong number.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

const CHUNK_BYTES: usize = 256 << 10;

pub(super) fn crc32(path: &Path) -> io::Result<u32> {
    let mut file = BufReader::with_capacity(CHUNK_BYTES, File::open(path)?);
    let mut hasher = crc32fast::Hasher::new();
    loop {
        let chunk = file.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finalize());
        }
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
}
