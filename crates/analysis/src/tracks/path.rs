//! The critical path as a track.

use capture::{Process, Timed};

use super::{Bar, BarKind, Placement, Track, Tracks, thin};
use crate::timeline::{CriticalPath, Leg, Timeline, is_disturbed};

/// A shorter gap is part of the work around it.
const SHORTEST_GAP_NS: u64 = 5_000;

impl Tracks<'_> {
    pub(super) fn add_path(&mut self, process: &Process, place: &Placement, most_bars: usize) {
        if is_disturbed(process) {
            return;
        }
        let (mut row, mut last_leg) = (Vec::<Bar>::new(), None);
        CriticalPath::visiting(&Timeline::new(process), |leg, period| {
            let [start_ns, end_ns] =
                [period.start_ns, period.end_ns].map(|time| place.position(time));
            let end_ns = row.last().map_or(end_ns, |later| end_ns.min(later.start_ns));
            let is_short = leg == Leg::Gaps && period.duration_ns() < SHORTEST_GAP_NS;
            match row.last_mut() {
                _ if start_ns >= end_ns => {}
                Some(later) if is_short || last_leg == Some(leg) => {
                    (later.start_ns, later.busy_ns) = (start_ns, later.end_ns - start_ns);
                }
                _ => {
                    let name = self.names.insert_full((BarKind::Path, leg.name())).0 as u32;
                    row.push(Bar { start_ns, end_ns, name, count: 1, busy_ns: end_ns - start_ns });
                    last_leg = Some(leg);
                }
            }
        });
        row.reverse();
        thin(&mut row, most_bars);
        if !row.is_empty() {
            let (process, label) = (place.label.clone(), "Critical path".to_owned());
            self.tracks.push(Track { process, label, rows: vec![row] });
        }
    }
}
