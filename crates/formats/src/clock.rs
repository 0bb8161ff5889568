//! Moving a process onto another clock.

use capture::Process;

/// Maps every timestamp. `map` must not turn their order around.
pub fn shift_clock(process: &mut Process, map: impl Fn(u64) -> u64) {
    process.tables.shift_clock(&map);
    process.info.start_ns = process.info.start_ns.map(&map);
    process.info.end_ns = process.info.end_ns.map(&map);
}
