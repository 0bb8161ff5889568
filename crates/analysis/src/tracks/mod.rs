//! A capture as rows of bars and as curves, at a size that a page can hold.

mod clocks;
mod path;
mod side;
mod thinning;

use std::collections::BTreeMap;

use capture::timeline::{Event, Span};
use capture::{ApiCall, Capture, Kernel, Marker, MemoryCopy, Memset, OperatorCall};
use capture::{Parts, Process, Request};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::findings::Finding;
use crate::process_label;
use crate::ranks::Job;
use clocks::Placement;
use side::{Owner, Side};

/// Beyond these, neighbouring bars are merged.
const MOST_DEVICE_BARS: usize = 1_100_000;
const MOST_HOST_BARS: usize = 200_000;
const MOST_PATH_BARS: usize = 50_000;
const MOST_POINTS: usize = 100_000;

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

impl<'a> Tracks<'a> {
    pub fn new(capture: &'a Capture, job: Option<&Job>) -> Result<Self, capture::Error> {
        let mut tracks = Self::default();
        let share = |most: usize, count: fn(&Process) -> usize| {
            most as f64 / capture.processes.iter().map(count).sum::<usize>().max(1) as f64
        };
        let (device_share, host_share) =
            (share(MOST_DEVICE_BARS, device_count), share(MOST_HOST_BARS, host_count));
        let point_share = share(MOST_POINTS, |process| process.tables.counter_samples.len());
        for (process, place) in capture.processes.iter().zip(clocks::placements(capture, job)) {
            tracks.add_path(process, &place, MOST_PATH_BARS / capture.processes.len())?;
            let device = Side::new(device_share, device_count(process));
            tracks.add(process, &place, [device, Side::new(host_share, host_count(process))])?;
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

    /// `sides` are those of the GPUs and of the host.
    fn add(
        &mut self,
        process: &'a Process,
        place: &Placement,
        mut sides: [Side; 2],
    ) -> Result<(), capture::Error> {
        let mut known_names = FxHashMap::default();
        let parts = Parts::TABLES.without(Parts::WAITS | Parts::ALLOCATIONS);
        for slice in process.slices(&Request::whole_run(parts)) {
            for span in &Span::all(&slice?.tables, process) {
                let Some(owner) = Owner::of(span.event, process) else { continue };
                let name = *known_names
                    .entry(span.event.label(process))
                    .or_insert_with(|| self.names.insert_full(named(span.event, process)).0 as u32);
                let [start_ns, end_ns] = [span.start_ns, span.end_ns].map(|ns| place.position(ns));
                let bar = Bar { start_ns, end_ns, name, count: 1, busy_ns: end_ns - start_ns };
                sides[usize::from(!matches!(owner, Owner::Stream { .. }))].add(owner, span, bar);
            }
        }
        self.tracks.extend(sides.into_iter().flat_map(|side| side.finish(&place.label)));
        Ok(())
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

fn device_count(process: &Process) -> usize {
    process.count::<Kernel>() + process.count::<MemoryCopy>() + process.count::<Memset>()
}

fn host_count(process: &Process) -> usize {
    process.count::<ApiCall>() + process.count::<Marker>() + process.count::<OperatorCall>()
}

fn named<'a>(event: Event, process: &'a Process) -> (BarKind, &'a str) {
    match event {
        Event::Kernel(kernel) => (BarKind::Kernel, process.kernel_name(kernel)),
        Event::Copy(copy) => (BarKind::Copy, copy.direction.label()),
        Event::Memset(_) | Event::Allocation(_) => (BarKind::Copy, "memset"),
        Event::Marker(marker) => (BarKind::Range, &process.strings[marker.name]),
        Event::Operator(call) => (
            BarKind::Operator,
            &process.strings[process.tables.operators[call.operator_id.index()].name],
        ),
        Event::Call(call) => (BarKind::Call, &process.strings[call.name]),
    }
}
