//! The records of a process as slices on tracks, for the formats that viewers draw.
//!
//! Those formats have only begin and end events, so the slices of a track must nest. One that does
//! not moves to a further lane of its track; its times are never trimmed.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

use capture::{
    Allocation, ApiCall, Kernel, Marker, MemoryCopy, Memset, OperatorCall, OperatorKind, Process,
    TimeRange, Timed,
};
use indexmap::IndexSet;
use rayon::slice::ParallelSliceMut;
use rustc_hash::FxBuildHasher;

use crate::rocprofv3::Domain;
use crate::rocprofv3::kinds::Operation;

#[derive(Clone, Copy)]
pub enum Record<'a> {
    Marker(&'a Marker),
    Operator(&'a OperatorCall),
    Call(&'a ApiCall),
    Kernel(&'a Kernel),
    Copy(&'a MemoryCopy),
    Memset(&'a Memset),
    Allocation(&'a Allocation),
}

impl<'a> Record<'a> {
    /// Of equal periods, the one that comes first here is drawn outermost.
    fn all(process: &'a Process) -> impl Iterator<Item = (Self, TimeRange)> {
        fn timed<'a, T: Timed>(
            rows: &'a [T],
            record: fn(&'a T) -> Record<'a>,
        ) -> impl Iterator<Item = (Record<'a>, TimeRange)> {
            rows.iter().map(move |row| (record(row), row.time_range()))
        }
        let tables = &process.tables;
        // An annotation is among the markers already.
        let repeats = |record: &Self| {
            matches!(record, Self::Operator(call)
                if tables.operators[call.operator_id.index()].kind == OperatorKind::Annotation)
        };
        timed(&tables.markers, Self::Marker)
            .chain(
                timed(&tables.operator_calls, Self::Operator)
                    .filter(move |(record, _)| !repeats(record)),
            )
            .chain(timed(&tables.api_calls, Self::Call))
            .chain(timed(&tables.kernels, Self::Kernel))
            .chain(timed(&tables.copies, Self::Copy))
            .chain(timed(&tables.memsets, Self::Memset))
            .chain(timed(&tables.allocations, Self::Allocation))
    }

    pub fn name(self, process: &'a Process) -> &'a str {
        match self {
            Self::Marker(marker) => &process.strings[marker.name],
            Self::Operator(call) => {
                &process.strings[process.tables.operators[call.operator_id.index()].name]
            }
            Self::Call(call) => &process.strings[call.name],
            Self::Kernel(kernel) => process.kernel_name(kernel),
            Self::Copy(copy) => Operation::of_copy(copy.direction).name(),
            Self::Memset(_) => Operation::MEMSET.name(),
            Self::Allocation(allocation) => Operation::of_allocation(allocation).name(),
        }
    }

    /// Equal for records of one process that have the same name and category, and quicker to hash.
    pub fn label(self, process: &Process) -> (u8, usize) {
        match self {
            Self::Marker(marker) => (0, marker.name.index()),
            Self::Operator(call) => {
                (1, process.tables.operators[call.operator_id.index()].name.index())
            }
            Self::Kernel(kernel) => (2, process.launch(kernel).name.index()),
            Self::Copy(copy) => (3, copy.direction as usize),
            Self::Memset(_) => (4, 0),
            Self::Allocation(row) => (5, (row.memory as usize) << 8 | row.action as usize),
            Self::Call(call) => (6 + call.api as u8, call.name.index()),
        }
    }

    pub fn category(self) -> &'static str {
        let domain = match self {
            Self::Operator(_) => return "operator",
            Self::Marker(_) => Domain::Marker,
            Self::Call(call) => Domain::of_api(call.api),
            Self::Kernel(_) => Domain::Kernel,
            Self::Copy(_) => Domain::Copy,
            Self::Memset(_) => Domain::Memset,
            Self::Allocation(allocation) => Domain::of_allocation(allocation),
        };
        domain.category()
    }

    /// The thread that did it or asked for it; the main thread if that is unknown.
    pub fn thread_id(self, process: &Process) -> u32 {
        let known = match self {
            Self::Marker(marker) => Some(marker.thread_id),
            Self::Operator(call) => Some(call.thread_id),
            Self::Call(call) => Some(call.thread_id),
            Self::Kernel(kernel) => process.launch(kernel).thread_id,
            Self::Copy(copy) => copy.thread_id,
            Self::Memset(_) => None,
            Self::Allocation(allocation) => allocation.thread_id,
        };
        known.unwrap_or(process.info.pid)
    }
}

#[derive(Clone, Copy)]
pub struct Slice<'a> {
    pub record: Record<'a>,
    pub start_ns: u64,
    pub end_ns: u64,
    track: u32,
    lane: u32,
}

pub struct Timeline<'a, Track> {
    tracks: IndexSet<Track, FxBuildHasher>,
    slices: Vec<Slice<'a>>,
}

/// Slices that nest, by start.
pub struct Lane<'a, Track> {
    pub track: Track,
    /// 0 for the track's own lane.
    pub number: u32,
    pub slices: &'a [Slice<'a>],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Begin,
    End,
}

impl<'a, Track: Copy + Ord + std::hash::Hash> Timeline<'a, Track> {
    /// A record without a track is left out.
    pub fn new(process: &'a Process, track_of: impl Fn(Record) -> Option<Track>) -> Self {
        let mut tracks = IndexSet::default();
        let placed = Record::all(process).filter_map(|(record, TimeRange { start_ns, end_ns })| {
            let track = tracks.insert_full(track_of(record)?).0 as u32;
            Some(Slice { record, start_ns, end_ns: end_ns.max(start_ns), track, lane: 0 })
        });
        let mut slices: Vec<_> = placed.collect();
        slices.par_sort_by_key(|slice| (slice.track, slice.start_ns, Reverse(slice.end_ns)));
        for track in slices.chunk_by_mut(|a, b| a.track == b.track) {
            assign_lanes(track);
            track.sort_by_key(|slice| slice.lane);
        }
        Self { tracks, slices }
    }

    /// In the order of their tracks.
    pub fn lanes(&self) -> Vec<Lane<'_, Track>> {
        let lanes = self.slices.chunk_by(|a, b| (a.track, a.lane) == (b.track, b.lane));
        let mut lanes: Vec<_> = lanes
            .map(|slices| Lane {
                track: self.tracks[slices[0].track as usize],
                number: slices[0].lane,
                slices,
            })
            .collect();
        lanes.sort_by_key(|lane| (lane.track, lane.number));
        lanes
    }
}

impl<Track> Lane<'_, Track> {
    /// In time order; at one time, an end comes before a begin.
    pub fn for_each_edge<E>(
        &self,
        mut visit: impl FnMut(Edge, &Slice) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut open: Vec<&Slice> = Vec::new();
        for slice in self.slices {
            while let Some(ended) = open.pop_if(|outer| outer.end_ns <= slice.start_ns) {
                visit(Edge::End, ended)?;
            }
            visit(Edge::Begin, slice)?;
            open.push(slice);
        }
        open.into_iter().rev().try_for_each(|slice| visit(Edge::End, slice))
    }
}

fn assign_lanes(track: &mut [Slice]) {
    let mut open_ends = Vec::new();
    // Further lanes hold one slice at a time, so the one that is free soonest is the one to try.
    let mut further = BinaryHeap::<Reverse<(u64, u32)>>::new();
    for slice in track {
        while open_ends.pop_if(|end| *end <= slice.start_ns).is_some() {}
        if open_ends.last().is_none_or(|&end| slice.end_ns <= end) {
            open_ends.push(slice.end_ns);
            continue;
        }
        let unused = further.len() as u32 + 1;
        let free = further.peek_mut().filter(|soonest| soonest.0.0 <= slice.start_ns);
        slice.lane = free.map_or(unused, |free| PeekMut::pop(free).0.1);
        further.push(Reverse((slice.end_ns, slice.lane)));
    }
}

/// As a viewer should list it: its program, with its rank and host where they are known.
pub fn process_name(process: &Process) -> String {
    let info = &process.info;
    let program = info.command.first().map_or("process", String::as_str);
    match (info.rank, info.host.as_str()) {
        (Some(rank), "") => format!("rank {rank}: {program}"),
        (Some(rank), host) => format!("rank {rank} on {host}: {program}"),
        (None, _) => program.into(),
    }
}

/// Numbers the values that come under one key from 0, in the order in which they first come.
pub struct Ordinals<Key>(rustc_hash::FxHashMap<Key, IndexSet<u64, FxBuildHasher>>);

impl<Key> Default for Ordinals<Key> {
    fn default() -> Self {
        Self(Default::default())
    }
}

impl<Key: Eq + std::hash::Hash> Ordinals<Key> {
    pub fn of(&mut self, key: Key, value: impl Into<u64>) -> usize {
        self.0.entry(key).or_default().insert_full(value.into()).0
    }
}
