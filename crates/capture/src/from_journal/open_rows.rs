//! A range or window that lasts is journalled early with no end, so that a kill cannot lose it,
//! and again when it ends.

use journal::rows::{Cause, OPEN_END, Severity};
use rustc_hash::FxHashSet;

use crate::Process;

/// Drops the early rows of what did end, and ends the rest with the process.
pub(super) fn close(process: &mut Process) {
    let mut markers = take_open(&mut process.tables.markers, |marker| {
        (marker.end_ns, (marker.start_ns, marker.thread_id, marker.name))
    });
    let mut windows =
        take_open(&mut process.tables.windows, |window| (window.end_ns, window.start_ns));
    let last_ns = process.info.end_ns.or(process.time_range().map(|range| range.end_ns));
    let end_after = |start_ns: u64| start_ns.max(last_ns.unwrap_or_default());

    markers.iter_mut().for_each(|marker| marker.end_ns = end_after(marker.start_ns));
    windows.iter_mut().for_each(|window| window.end_ns = end_after(window.start_ns));
    if !markers.is_empty() {
        let message = "Marker ranges were still open when the recording ended, and end with it.";
        process.add_loss(Cause::OpenRanges, Severity::Note, Some(markers.len() as u64), message);
    }
    process.tables.markers.append(&mut markers);
    process.tables.windows.append(&mut windows);
    process.tables.markers.sort_by_key(|marker| marker.start_ns);
}

/// Removes every open row, and returns those with no closed twin.
fn take_open<R: Copy, K: Eq + std::hash::Hash>(
    rows: &mut Vec<R>,
    end_and_key: impl Fn(&R) -> (u64, K),
) -> Vec<R> {
    let mut open: Vec<R> = rows.extract_if(.., |row| end_and_key(row).0 == OPEN_END).collect();
    let mut unclosed: FxHashSet<K> = open.iter().map(|row| end_and_key(row).1).collect();
    for row in rows.iter() {
        unclosed.remove(&end_and_key(row).1);
    }
    open.retain(|row| unclosed.contains(&end_and_key(row).1));
    open
}
