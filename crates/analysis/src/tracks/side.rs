//! The tracks of a process's GPUs, or of its host, thinned as they grow.

use capture::Process;
use capture::timeline::{Event, Lanes, Span};
use rustc_hash::FxHashMap;

use super::thinning::Row;
use super::{Bar, Track};

/// Deeper nesting shares the last row.
const MOST_ROWS: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Owner {
    Stream { device: Option<u32>, id: Option<u64> },
    Ranges(u32),
    Operators(u32),
    Calls(u32),
}

impl Owner {
    #[inline]
    pub fn of(event: Event, process: &Process) -> Option<Self> {
        Some(match event {
            Event::Kernel(kernel) => {
                let launch = process.launch(kernel);
                Self::Stream { device: Some(launch.device), id: launch.stream }
            }
            Event::Copy(copy) => Self::Stream { device: copy.device, id: copy.stream },
            Event::Memset(memset) => Self::Stream { device: memset.device, id: memset.stream },
            Event::Marker(marker) => Self::Ranges(marker.thread_id),
            Event::Operator(call) => Self::Operators(call.thread_id),
            Event::Call(call) => Self::Calls(call.thread_id),
            Event::Allocation(_) => return None,
        })
    }

    fn label(self) -> String {
        match self {
            Self::Stream { device, id } => {
                let gpu = device.map_or("GPU".to_owned(), |device| format!("GPU {device}"));
                id.map_or(gpu.clone(), |id| format!("{gpu} stream {id}"))
            }
            Self::Ranges(thread) => format!("Ranges (tid {thread})"),
            Self::Operators(thread) => format!("Operators (tid {thread})"),
            Self::Calls(thread) => format!("Calls (tid {thread})"),
        }
    }
}

pub struct Side {
    tracks: FxHashMap<Owner, Rows>,
    /// About how many of its bars to keep, as a share and as a number.
    share: f64,
    most: usize,
    given: usize,
    held: usize,
    thinned_at: usize,
}

#[derive(Default)]
struct Rows {
    lanes: Lanes,
    /// Those of the track's own lane by depth, and one for each further lane.
    by_kind: [Vec<Row>; 2],
}

impl Side {
    /// It will be given about `count` bars.
    pub fn new(share: f64, count: usize) -> Self {
        let most = (share * count as f64) as usize;
        let (tracks, thinned_at) = (FxHashMap::default(), most.saturating_add(most / 2));
        Self { tracks, share, most, given: 0, held: 0, thinned_at }
    }

    #[inline]
    pub fn add(&mut self, owner: Owner, span: &Span, bar: Bar) {
        let track = self.tracks.entry(owner).or_default();
        let place = track.lanes.place(span.start_ns, span.end_ns);
        let rows = &mut track.by_kind[usize::from(place.lane > 0)];
        let row = (place.depth + (place.lane as usize).saturating_sub(1)).min(MOST_ROWS - 1);
        if rows.len() <= row {
            rows.resize_with(row + 1, Row::default);
        }
        self.given += 1;
        self.held += usize::from(rows[row].push(bar));
        if self.held > self.thinned_at {
            let share = self.most as f64 / self.given as f64;
            self.held = 0;
            for row in self.tracks.values_mut().flat_map(|rows| rows.by_kind.iter_mut().flatten()) {
                row.thin((row.given as f64 * share) as usize);
                self.held += row.bars.len();
            }
            self.thinned_at = self.thinned_at.max(2 * self.held);
        }
    }

    pub fn finish(self, process: &str) -> impl Iterator<Item = Track> {
        let mut tracks: Vec<_> = self.tracks.into_iter().collect();
        tracks.sort_by_key(|&(owner, _)| owner);
        tracks.into_iter().map(move |(owner, Rows { by_kind, .. })| {
            let mut rows: Vec<Row> = by_kind.into_iter().flatten().collect();
            if rows.len() > MOST_ROWS {
                let shared = Row::shared(rows.drain(MOST_ROWS - 1..));
                rows.push(shared);
            }
            rows.iter_mut().for_each(|row| row.thin((row.given as f64 * self.share) as usize));
            let rows = rows.into_iter().map(|row| row.bars).collect();
            Track { process: process.to_owned(), label: owner.label(), rows }
        })
    }
}
