//! Moving a process onto another clock.

use capture::Process;

/// Maps every timestamp. `map` must not turn their order around.
pub fn shift_clock(process: &mut Process, map: impl Fn(u64) -> u64) {
    for (_, table) in process.tables.all_mut() {
        for name in ["start_ns", "end_ns", "timestamp_ns"] {
            let Some(column) = table.column_named(name) else { continue };
            for row in 0..table.row_count() {
                if let Some(time) = table.bits(row, column) {
                    table.set_bits(row, column, map(time));
                }
            }
        }
    }
    process.info.start_ns = process.info.start_ns.map(&map);
    process.info.end_ns = process.info.end_ns.map(&map);
}
