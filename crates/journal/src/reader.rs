//! Reads a journal up to its first torn or damaged block.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use crate::encoding::{Encoded, take_integer};
use crate::layout::{BLOCK_HEAD_BYTES, ERRNO_OFFSET, MAGIC, PREAMBLE_BYTES, tag};
use crate::rows::Tables;
use crate::{Header, VERSION};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Span {
    #[default]
    Whole,
    /// Leaves out the timed rows before the last checkpoint.
    LastWindow,
}

#[derive(Debug, Default)]
pub struct Contents {
    /// `None` if the file is cut or damaged within it.
    pub header: Option<Header>,
    /// By [`crate::Text::index`]. Invalid UTF-8 has become U+FFFD.
    pub strings: Vec<String>,
    pub tables: Tables,
    /// `None` unless the process ended cleanly.
    pub end_ns: Option<u64>,
    /// What stopped the writer, if anything.
    pub write_error: Option<io::Error>,
    /// From the first bad block to the end of the file.
    pub unreadable_bytes: u64,
    /// In sound blocks, but of an unknown tag or malformed.
    pub unknown_entries: u64,
}

/// `advance` is told the size of each block read.
pub fn read(path: &Path, span: Span, advance: &dyn Fn(u64)) -> io::Result<Contents> {
    let mut blocks = Blocks::open(path)?;
    let mut contents = Contents { strings: vec![String::new()], ..Contents::default() };
    contents.write_error = blocks.write_error.take();
    while let Some(block) = blocks.next()? {
        contents.add_block(block, span);
        advance((BLOCK_HEAD_BYTES + block.len()) as u64);
    }
    contents.unreadable_bytes = blocks.bytes_left;
    Ok(contents)
}

pub fn read_header(path: &Path) -> io::Result<Option<Header>> {
    let mut contents = Contents::default();
    if let Some(block) = Blocks::open(path)?.next()? {
        contents.add_block(block, Span::Whole);
    }
    Ok(contents.header)
}

impl Contents {
    fn add_block(&mut self, mut block: &[u8], span: Span) {
        while let Some((tag, bytes)) = take_entry(&mut block) {
            if !self.add_entry(tag, bytes, span) {
                self.unknown_entries += 1;
            }
        }
    }

    fn add_entry(&mut self, tag: u8, bytes: &[u8], span: Span) -> bool {
        match tag {
            tag::HEADER => self.header = serde_json::from_slice(bytes).ok(),
            tag::STRING => self.strings.push(String::from_utf8_lossy(bytes).into_owned()),
            tag::END => self.end_ns = bytes.try_into().ok().map(u64::from_le_bytes),
            tag::CHECKPOINT if span == Span::LastWindow => self.tables.clear_timed(),
            tag::CHECKPOINT => {}
            _ => return self.tables.push_encoded(tag, Encoded(bytes)),
        }
        true
    }
}

fn take_entry<'a>(block: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let tag = *block.split_off_first()?;
    let length = usize::try_from(take_integer(block)?).ok()?;
    Some((tag, block.split_off(..length)?))
}

/// The sound blocks of a file, up to the length that it had when opened.
struct Blocks {
    file: BufReader<File>,
    bytes_left: u64,
    write_error: Option<io::Error>,
    block: Vec<u8>,
}

impl Blocks {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let bytes_left = file.metadata()?.len();
        let file = BufReader::new(file);
        let mut blocks = Self { file, bytes_left, write_error: None, block: Vec::new() };
        if bytes_left >= PREAMBLE_BYTES as u64 {
            blocks.read_preamble()?;
        }
        Ok(blocks)
    }

    fn read_preamble(&mut self) -> io::Result<()> {
        let mut preamble = [0; PREAMBLE_BYTES];
        self.file.read_exact(&mut preamble)?;
        self.bytes_left -= PREAMBLE_BYTES as u64;
        // A damaged magic is no reason to give up: each block has a checksum of its own.
        let version = integer_at(&preamble, MAGIC.len());
        if preamble.starts_with(MAGIC) && version > VERSION {
            let message = format!(
                "it is in format {version}, and this warpwave reads up to {VERSION}; \
                 use a newer warpwave"
            );
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        let errno = integer_at(&preamble, ERRNO_OFFSET as usize);
        self.write_error = (errno != 0).then(|| io::Error::from_raw_os_error(errno as i32));
        Ok(())
    }

    fn next(&mut self) -> io::Result<Option<&[u8]>> {
        let Some(room) = self.bytes_left.checked_sub(BLOCK_HEAD_BYTES as u64) else {
            return Ok(None);
        };
        let mut head = [0; BLOCK_HEAD_BYTES];
        if !fill(&mut self.file, &mut head)? {
            return Ok(None);
        }
        let length = integer_at(&head, 0);
        // No block is empty, and a power cut can leave zeros, whose checksum would fit one.
        if length == 0 || u64::from(length) > room {
            return Ok(None);
        }
        self.block.resize(length as usize, 0);
        if !fill(&mut self.file, &mut self.block)?
            || crc32fast::hash(&self.block) != integer_at(&head, 4)
        {
            return Ok(None);
        }
        self.bytes_left = room - u64::from(length);
        Ok(Some(&self.block))
    }
}

/// False at the end of the file.
fn fill(file: &mut impl Read, bytes: &mut [u8]) -> io::Result<bool> {
    match file.read_exact(bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        result => result.map(|()| true),
    }
}

fn integer_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[offset + byte]))
}
