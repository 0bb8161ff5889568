//! Tells warpwave's files from others by their content, which stays true when they are copied.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{entries, is_real_folder, name};
use crate::Source;

/// The process of a database comes after the pages of its empty tables.
const HEAD_BYTES: usize = 1 << 20;

/// How a kind of file starts, what only ours hold, and within how many bytes.
#[rustfmt::skip]
const MARKS: [(&[u8], &[u8], usize); 7] = [
    (b"<!doctype html>", b"<title>warpwave report</title>", 1024),
    (b"<svg ", br#"aria-label="Roofline" font-family="Inter"#, 256),
    (br#"{"rocprofiler-sdk-tool":"#, br#""warpwave":{"process":"#, HEAD_BYTES),
    (b"SQLite format 3\0", br#"{"warpwave":{"process":"#, HEAD_BYTES),
    // A Perfetto packet that opens with sequence 1, a cleared state and a track, in that order.
    (b"\x0a", b"\x50\x01\x68\x03\xe2\x03", 12),
    (b"\x03BOTF2\0", b"warpwave\0", 256),
    (b".ie ", b"\n.TH warpwave", 256),
];

pub fn is_marked(path: &Path) -> bool {
    let head = head(path, HEAD_BYTES);
    MARKS.iter().any(|&(start, mark, reach)| {
        head.starts_with(start) && contains(&head[..reach.min(head.len())], mark)
    })
}

/// Nothing is lost with it, and scripts make one with `mktemp`.
pub fn is_empty_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() == 0)
}

pub fn is_readable(path: &Path) -> bool {
    Source::open(path).is_ok_and(|source| crate::is_readable(&source))
}

/// The anchor of the OTF2 archive that `path` belongs to, if it has the shape of such a part.
pub fn otf2_anchor(path: &Path) -> Option<std::path::PathBuf> {
    let is_location = |file: &Path| {
        let (number, ending) = name(file).split_once('.').unwrap_or_default();
        number.parse::<u64>().is_ok() && ["evt", "def"].contains(&ending) && is_otf2(file)
    };
    if is_real_folder(path) {
        return entries(path)
            .all(|file| is_location(&file))
            .then(|| path.with_added_extension("otf2"));
    }
    is_otf2(path).then(|| path.with_extension("otf2"))
}

/// Each file of an archive starts with a chunk's tag and the mark of its byte order.
fn is_otf2(path: &Path) -> bool {
    head(path, 2) == b"\x03B"
}

/// Empty for a link, and for anything else that is no readable file.
pub fn head(path: &Path, bytes: usize) -> Vec<u8> {
    let mut head = Vec::new();
    if path.symlink_metadata().is_ok_and(|file| file.is_file()) {
        let _ = File::open(path).and_then(|file| file.take(bytes as u64).read_to_end(&mut head));
    }
    head
}

pub fn contains(bytes: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(bytes, part).is_some()
}
