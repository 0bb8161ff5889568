//! Sizes far above those of any real trace. Input past one is refused before it fills the memory.

use std::io;

use capture::{Capture, Timed};

const FILE_GIB: u64 = 512;
/// Of one JSON event, CSV row or database cell, and so of a name.
pub const RECORD_BYTES: usize = 16 << 20;
/// Of a panel, a list of counters or a workload's configuration, which are parsed whole.
pub const YAML_MIB: u64 = 4;
/// In one file. Each takes much more memory than its text can.
pub const PROCESSES_OR_AGENTS: usize = 1 << 16;
/// Real traces pack 5 to 50 times; gzip cannot do much more than 1,000.
const COMPRESSION_RATIO: u64 = 500;
/// A small database of empty pages packs better than that, and does no harm.
const HARMLESS_BYTES: u64 = 64 << 20;

/// Records are larger in memory than this, and none that `rocprofv3` writes is as short.
const BYTES_PER_BRACKET: usize = 10;
const HARMLESS_BRACKETS: usize = 1 << 17;

pub fn check_brackets(brackets: usize, bytes: usize) -> io::Result<()> {
    check(brackets <= HARMLESS_BRACKETS.max(bytes / BYTES_PER_BRACKET), || {
        format!(
            "its records are empty, with less than the limit of {BYTES_PER_BRACKET} bytes for each \
             JSON object or list. Copy or export it again"
        )
    })
}

pub fn check_file(bytes: u64) -> io::Result<()> {
    check(bytes <= FILE_GIB << 30, || {
        format!("it is larger than the limit of {FILE_GIB} GiB. Record a shorter period")
    })
}

pub fn check_record(bytes: usize) -> io::Result<()> {
    check(bytes < RECORD_BYTES, || {
        let limit = RECORD_BYTES >> 20;
        format!(
            "one of its records is longer than the limit of {limit} MiB. Look for a quote that is \
             never closed, or copy the file again"
        )
    })
}

pub fn check_count(count: usize, what: &str) -> io::Result<()> {
    check(count <= PROCESSES_OR_AGENTS, || {
        format!("it lists more than the limit of {PROCESSES_OR_AGENTS} {what}")
    })
}

pub fn check_compression(stored_bytes: u64, unpacked_bytes: u64) -> io::Result<()> {
    check(unpacked_bytes <= HARMLESS_BYTES.max(stored_bytes * COMPRESSION_RATIO), || {
        format!(
            "it unpacks to more than the limit of {COMPRESSION_RATIO} times its size. If it is a \
             trace, unpack it with `gunzip` and give the result"
        )
    })
}

/// Analyses add durations up in 64 bits.
pub fn check_total_time(capture: &Capture) -> io::Result<()> {
    fn total(rows: &[impl Timed]) -> u128 {
        rows.iter().map(|row| u128::from(row.duration_ns())).sum()
    }
    let totals = capture.processes.iter().map(|process| &process.tables).map(|tables| {
        let on_device = total(&tables.kernels) + total(&tables.copies) + total(&tables.memsets);
        on_device + total(&tables.api_calls) + total(&tables.markers)
    });
    check(totals.sum::<u128>() <= u64::MAX.into(), || {
        "its durations add up to more than the limit of 584 years, so its timestamps are damaged"
            .into()
    })
}

fn check(is_within: bool, message: impl FnOnce() -> String) -> io::Result<()> {
    if is_within { Ok(()) } else { Err(io::Error::other(message())) }
}
