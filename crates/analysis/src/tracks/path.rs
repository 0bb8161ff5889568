//! The critical path as a track.

use capture::{Error, Process, Timed};

use super::thinning::Row;
use super::{Bar, BarKind, Placement, Track, Tracks};
use crate::intervals::Periods;
use crate::timeline::{Leg, Piece, Timeline, is_disturbed};

/// A shorter gap is part of the work around it.
const SHORTEST_GAP_NS: u64 = 5_000;

impl Tracks<'_> {
    pub(super) fn add_path(
        &mut self,
        process: &Process,
        place: &Placement,
        most_bars: usize,
    ) -> Result<(), Error> {
        if is_disturbed(process) {
            return Ok(());
        }
        let mut row = Row::default();
        Timeline::for_each(process, &Periods::all(), |timeline| {
            self.bars(timeline, place).into_iter().rev().for_each(|bar| _ = row.push(bar));
            if row.bars.len() > 2 * most_bars {
                row.thin(most_bars);
            }
        })?;
        row.thin(most_bars);
        if !row.bars.is_empty() {
            let (process, label) = (place.label.clone(), "Critical path".to_owned());
            self.tracks.push(Track { process, label, rows: vec![row.bars] });
        }
        Ok(())
    }

    /// From the last to the first.
    fn bars(&mut self, timeline: &Timeline, place: &Placement) -> Vec<Bar> {
        let (mut row, mut last_leg) = (Vec::<Bar>::new(), None);
        timeline.trace_critical_path(|Piece { leg, period, .. }| {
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
        row
    }
}
