//! A range or window that lasts is journalled early with no end, so that a kill cannot lose it,
//! and again when it ends.

use std::path::Path;

use rustc_hash::FxHashSet;
use schema::rows::{Cause, Marker, OPEN_END, Record, Severity, Tables, Window};

use crate::slices::{Order, source};
use crate::storage::Spool;
use crate::{Error, Parts, Process, Request, TimeRange};

#[derive(Default)]
pub(super) struct OpenRows {
    markers: Vec<Marker>,
    windows: Vec<Window>,
}

impl OpenRows {
    pub fn take(&mut self, tables: &mut Tables) {
        self.markers.extend(tables.markers.extract_if(.., |row| row.end_ns == OPEN_END));
        self.windows.extend(tables.windows.extract_if(.., |row| row.end_ns == OPEN_END));
    }

    /// Drops the early rows of what did end, and ends the rest with the process. The windows
    /// among those join its own, and the markers are returned.
    pub fn close(mut self, process: &mut Process) -> Result<Vec<Marker>, Error> {
        let key = |marker: &Marker| (marker.start_ns, marker.thread_id, marker.name);
        let mut unclosed: FxHashSet<_> = self.markers.iter().map(key).collect();
        if !unclosed.is_empty() {
            for slice in process.slices(&Request::whole_run(Parts::MARKERS)) {
                slice?.tables.markers.iter().for_each(|marker| _ = unclosed.remove(&key(marker)));
            }
        }
        self.markers.retain(|marker| unclosed.contains(&key(marker)));
        let closed: FxHashSet<_> = process.tables.windows.iter().map(|row| row.start_ns).collect();
        self.windows.retain(|window| !closed.contains(&window.start_ns));

        let last_ns = process.info.end_ns.or_else(|| Some(process.time_range()?.end_ns));
        let end_after = |start_ns: u64| start_ns.max(last_ns.unwrap_or_default());
        self.markers.iter_mut().for_each(|marker| marker.end_ns = end_after(marker.start_ns));
        self.windows.iter_mut().for_each(|window| window.end_ns = end_after(window.start_ns));
        if let count @ 1.. = self.markers.len() as u64 {
            let message =
                "Marker ranges were still open when the recording ended, and end with it.";
            process.add_loss(Cause::OpenRanges, Severity::Note, Some(count), message);
        }
        process.tables.windows.append(&mut self.windows);
        process.tables.windows.sort_by_key(|window| window.start_ns);
        Ok(self.markers)
    }
}

struct ByStart;

impl Order<Marker> for ByStart {
    const COLUMN: &str = "start_ns";

    fn key(marker: &Marker) -> u64 {
        marker.start_ns
    }

    fn rest(_: &Marker) -> impl Ord + use<> {}
}

/// Merges the markers of `drafts` with the few that `process` has.
pub(super) fn sort_markers(
    drafts: &Process,
    process: &mut Process,
    scratch: &Path,
) -> Result<(), Error> {
    let mut few = std::mem::take(&mut process.tables.markers);
    ByStart::sort(&mut few);
    let (mut few, mut spool) = (&few[..], Spool::new(&[Marker::TABLE], scratch));
    let mut many = source::<Marker, ByStart>(drafts, Some(TimeRange::ALL));
    while !(many.is_done() && few.is_empty()) {
        let bound = many.next_bound()?;
        many.take_into(&mut process.tables, bound);
        let count = few.partition_point(|row| bound.is_none_or(|bound| row.start_ns < bound));
        process.tables.markers.extend(few.split_off(..count).unwrap_or_default());
        ByStart::sort(&mut process.tables.markers);
        spool.take(process)?;
    }
    spool.finish(process)
}
