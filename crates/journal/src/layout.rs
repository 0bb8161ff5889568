//! The journal's bytes. Integers outside rows are little-endian.
//!
//! ```text
//! file    MAGIC, version: u32, errno: u32, block...
//! block   length: u32, crc32: u32, entry...
//! entry   tag: u8, length: LEB128, bytes
//! ```
//!
//! `errno` is overwritten in place when an append fails, which works even on a full disk. The first
//! block holds only the [`Header`]. Strings and launches are numbered in order of appearance.

use serde::{Deserialize, Serialize};

use crate::ProcessInfo;

/// The journal's name in its process's folder.
pub const FILE_NAME: &str = "journal";

/// Shared by the journal and the Parquet tables, since either can be what a run leaves behind.
pub const VERSION: u32 = 1;

/// [`ProcessInfo::source`] of what warpwave recorded itself.
pub const SOURCE: &str = concat!("warpwave ", env!("CARGO_PKG_VERSION"));

pub(crate) const MAGIC: &[u8; 8] = b"warpwave";
pub(crate) const ERRNO_OFFSET: u64 = 12;
pub(crate) const PREAMBLE_BYTES: usize = 16;
pub(crate) const BLOCK_HEAD_BYTES: usize = 8;

/// Tags of the entries that are not rows.
pub(crate) mod tag {
    /// JSON.
    pub const HEADER: u8 = 1;
    pub const STRING: u8 = 2;
    /// The time of a clean end.
    pub const END: u8 = 3;
    /// Collection was started from outside the program.
    pub const CHECKPOINT: u8 = 4;
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// [`crate::Settings::recording`], so that ranks sharing a folder each find their own journals.
    pub recording: String,
    pub process: ProcessInfo,
}
