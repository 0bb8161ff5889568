//! A capture as rows of bars and as curves, at a size that a page can hold.

mod clocks;
mod path;
mod thinning;

use std::collections::BTreeMap;

use capture::{Capture, Process};
use formats::timeline::{Lane, Record, Timeline};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::findings::Finding;
use crate::process_label;
use crate::ranks::Job;
use clocks::Placement;
use thinning::{merge, thin};

/// Beyond these, neighbouring bars are merged.
const MOST_DEVICE_BARS: usize = 1_100_000;
const MOST_HOST_BARS: usize = 200_000;
const MOST_PATH_BARS: usize = 50_000;
const MOST_POINTS: usize = 100_000;
/// Deeper nesting shares the last row.
const MOST_ROWS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BarKind {
    Kernel,
    Copy,
    Range,
    Operator,
    Call,
    /// A leg of the critical path.
    Path,
}

/// Times count from the start of the axis.
#[derive(Clone, Copy, Debug)]
pub struct Bar {
    pub start_ns: u64,
    pub end_ns: u64,
    /// A position in [`Tracks::names`]; of merged records, the longest one's.
    pub name: u32,
    /// How many records it stands for, and their time.
    pub count: u32,
    pub busy_ns: u64,
}

pub struct Track {
    /// Empty if there is one process.
    pub process: String,
    pub label: String,
    /// In each row the bars are in order, and apart.
    pub rows: Vec<Vec<Bar>>,
}

pub struct Curve {
    pub label: String,
    /// Start, end and value.
    pub points: Vec<(u64, u64, f64)>,
}

#[derive(Default)]
pub struct Tracks<'a> {
    /// By the label of the process.
    placements: FxHashMap<String, Placement>,
    pub names: IndexSet<(BarKind, &'a str)>,
    pub tracks: Vec<Track>,
    pub curves: Vec<Curve>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Owner {
    Stream { device: Option<u32>, id: Option<u64> },
    Ranges(u32),
    Operators(u32),
    Calls(u32),
}

impl Owner {
    fn of(record: Record, process: &Process) -> Option<Self> {
        Some(match record {
            Record::Kernel(kernel) => {
                let launch = process.launch(kernel);
                Self::Stream { device: Some(launch.device), id: launch.stream }
            }
            Record::Copy(copy) => Self::Stream { device: copy.device, id: copy.stream },
            Record::Memset(memset) => Self::Stream { device: memset.device, id: memset.stream },
            Record::Marker(marker) => Self::Ranges(marker.thread_id),
            Record::Operator(call) => Self::Operators(call.thread_id),
            Record::Call(call) => Self::Calls(call.thread_id),
            Record::Allocation(_) => return None,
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

impl<'a> Tracks<'a> {
    pub fn new(capture: &'a Capture, job: Option<&Job>) -> Result<Self, capture::Error> {
        let mut tracks = Self::default();
        let share = |most: usize, rows: fn(&capture::Tables) -> usize| {
            most as f64
                / capture
                    .processes
                    .iter()
                    .map(|process| rows(&process.tables))
                    .sum::<usize>()
                    .max(1) as f64
        };
        let device_share = share(MOST_DEVICE_BARS, |tables| {
            tables.kernels.len() + tables.copies.len() + tables.memsets.len()
        });
        let host_share = share(MOST_HOST_BARS, |tables| {
            tables.api_calls.len() + tables.markers.len() + tables.operator_calls.len()
        });
        let point_share = share(MOST_POINTS, |tables| tables.counter_samples.len());
        for (process, place) in capture.processes.iter().zip(clocks::placements(capture, job)) {
            tracks.add_path(process, &place, MOST_PATH_BARS / capture.processes.len())?;
            tracks.add(process, &place, true, device_share);
            tracks.add(process, &place, false, host_share);
            tracks.add_curves(process, &place, point_share);
            tracks.placements.insert(process_label(&process.info), place);
        }
        Ok(tracks)
    }

    /// Where on the axis a finding's worst case lies.
    pub fn period(&self, finding: &Finding) -> Option<[u64; 2]> {
        let placement = self.placements.get(finding.process.as_ref()?)?;
        Some([finding.place.start_ns?, finding.place.end_ns?].map(|time| placement.position(time)))
    }

    /// Adds the tracks of the GPUs or of the host, keeping about `share` of their bars.
    fn add(&mut self, process: &'a Process, place: &Placement, on_device: bool, share: f64) {
        let owner = |record: Record| {
            Owner::of(record, process)
                .filter(|owner| matches!(owner, Owner::Stream { .. }) == on_device)
        };
        let timeline = Timeline::new(process, owner);
        for lanes in timeline.lanes().chunk_by(|a, b| a.track == b.track) {
            let mut rows = self.rows(process, place, lanes);
            for row in &mut rows {
                thin(row, (row.len() as f64 * share) as usize);
            }
            self.tracks.push(Track {
                process: place.label.clone(),
                label: lanes[0].track.label(),
                rows,
            });
        }
    }

    fn rows(
        &mut self,
        process: &'a Process,
        place: &Placement,
        lanes: &[Lane<Owner>],
    ) -> Vec<Vec<Bar>> {
        let (mut rows, mut known_names) = (Vec::<Vec<Bar>>::new(), FxHashMap::default());
        for lane in lanes {
            let (first_row, mut open_ends) = (rows.len(), Vec::new());
            for slice in lane.slices {
                while open_ends.pop_if(|end| *end <= slice.start_ns).is_some() {}
                let row = (first_row + open_ends.len()).min(MOST_ROWS - 1);
                open_ends.push(slice.end_ns);
                let name = *known_names.entry(slice.record.label(process)).or_insert_with(|| {
                    self.names.insert_full(named(slice.record, process)).0 as u32
                });
                let [start_ns, end_ns] =
                    [slice.start_ns, slice.end_ns].map(|time| place.position(time));
                rows.resize_with(rows.len().max(row + 1), Vec::new);
                rows[row].push(Bar {
                    start_ns,
                    end_ns,
                    name,
                    count: 1,
                    busy_ns: end_ns - start_ns,
                });
            }
        }
        if let Some(shared) = rows.get_mut(MOST_ROWS - 1) {
            shared.sort_by_key(|bar| bar.start_ns);
            merge(shared, |kept, next| next.start_ns < kept.end_ns);
        }
        rows
    }

    fn add_curves(&mut self, process: &Process, place: &Placement, share: f64) {
        let mut curves = BTreeMap::<_, Vec<_>>::new();
        for sample in
            process.tables.counter_samples.iter().filter(|sample| sample.value.is_finite())
        {
            let [start_ns, end_ns] =
                [sample.start_ns, sample.end_ns].map(|time| place.position(time));
            curves.entry((sample.device, &process.strings[sample.name])).or_default().push((
                start_ns,
                end_ns,
                sample.value,
            ));
        }
        for ((device, name), mut points) in curves {
            points.sort_by_key(|&(start_ns, ..)| start_ns);
            let mean = |run: &[(u64, u64, f64)]| {
                (
                    run[0].0,
                    run[run.len() - 1].1,
                    run.iter().map(|point| point.2).sum::<f64>() / run.len() as f64,
                )
            };
            let points = points.chunks(share.recip().ceil() as usize).map(mean).collect();
            self.curves.push(Curve {
                label: format!("{} GPU {device} {name}", place.label).trim().to_owned(),
                points,
            });
        }
    }
}

fn named<'a>(record: Record<'_>, process: &'a Process) -> (BarKind, &'a str) {
    match record {
        Record::Kernel(kernel) => (BarKind::Kernel, process.kernel_name(kernel)),
        Record::Copy(copy) => (BarKind::Copy, copy.direction.label()),
        Record::Memset(_) | Record::Allocation(_) => (BarKind::Copy, "memset"),
        Record::Marker(marker) => (BarKind::Range, &process.strings[marker.name]),
        Record::Operator(call) => (
            BarKind::Operator,
            &process.strings[process.tables.operators[call.operator_id.index()].name],
        ),
        Record::Call(call) => (BarKind::Call, &process.strings[call.name]),
    }
}
