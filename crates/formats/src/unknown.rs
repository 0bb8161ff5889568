//! What to say about an input that no reader takes.

use std::path::Path;

use crate::format::{FILE_FORMATS, FOLDER_FORMATS};
use crate::{Error, ErrorKind, Source};

/// Relatives of the formats that are read: how they start, what they are, and what to do.
const RELATIVES: &[(&[u8], &str, &str)] = &[
    (
        b"NVIDIA Tegra Profiler Report",
        "an Nsight Systems report, whose format is not published",
        "Convert it with `nsys export --type sqlite`, and give the result.",
    ),
    (b"PK\x03\x04", "a zip archive or a spreadsheet", "Unpack it, or save it as CSV."),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd", "Unpack it with `zstd -d`."),
    (b"\xfd7zXZ", "compressed with xz", "Unpack it with `xz -d`."),
    (b"\xff\xfe", "UTF-16 text", "Save it as UTF-8."),
    (b"\xfe\xff", "UTF-16 text", "Save it as UTF-8."),
    (b"PAR1", "a single Parquet table", "Give the folder of its capture."),
    (b"version https://git-lfs", "a Git LFS pointer", "Fetch the file with `git lfs pull`."),
];

pub(crate) fn file(source: &Source) -> Error {
    let (path, cause) = (source.path(), "it is of no known format");
    foreign_file(source)
        .unwrap_or_else(|| Error::new(ErrorKind::UnknownFormat, path, cause, known()))
}

/// For a file that is empty, or of a kind that must be converted first.
pub(crate) fn foreign_file(source: &Source) -> Option<Error> {
    let (path, head) = (source.path(), source.head());
    if head.trim_ascii().is_empty() {
        let fix = "Check that the run which wrote it finished.";
        return Some(Error::no_records(path, "it is empty", fix));
    }
    let (_, what, fix) = RELATIVES.iter().find(|(magic, ..)| head.starts_with(magic))?;
    Some(Error::new(ErrorKind::UnknownFormat, path, format!("it is {what}"), fix))
}

pub(crate) fn folder(path: &Path) -> Error {
    Error::new(ErrorKind::UnknownFormat, path, "it holds no file of a known format", known())
}

fn known() -> String {
    let folders = FOLDER_FORMATS.iter().map(|format| format.name());
    let names: Vec<_> = folders.chain(FILE_FORMATS.iter().map(|format| format.name())).collect();
    format!("Give one of: {}.", names.join(", "))
}
