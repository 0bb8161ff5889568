//! The events of one process, as they come in time order.

use std::io;

use capture::timeline::{Event, Lanes, Span};
use capture::{Process, Slice};
use rustc_hash::FxHashMap;

use super::annotations::{Annotations, Issue};
use super::tracks::{Track, Tracks};
use super::wire::{Interned, Sequence, event};
use crate::timeline::{category, name};

pub struct Spans<'a> {
    process: &'a Process,
    tracks: Tracks<'a>,
    annotations: Annotations<'a>,
    /// Correlation ids are the process's own, flow ids the trace's.
    flow_base: u64,
    /// By label: the interned category and name.
    labels: FxHashMap<(u8, usize), (u64, u64)>,
    drawn: indexmap::IndexMap<Track, (Lanes, Vec<Lane>), rustc_hash::FxBuildHasher>,
}

struct Lane {
    uuid: u64,
    /// Of the spans whose end is not written yet, the outermost first.
    open_ends: Vec<u64>,
}

impl<'a> Spans<'a> {
    pub fn new(
        process: &'a Process,
        tracks: Tracks<'a>,
        annotations: Annotations<'a>,
        flow_base: u64,
    ) -> Self {
        let (labels, drawn) = Default::default();
        Self { process, tracks, annotations, flow_base, labels, drawn }
    }

    pub fn add(&mut self, sequence: &mut Sequence, span: &Span, slice: &Slice) -> io::Result<()> {
        let issue = self.issue(span, slice);
        let Some(track) = self.tracks.of(span.event, issue.thread_id) else { return Ok(()) };
        let (places, lanes) = self.drawn.entry(track).or_default();
        let place = places.place(span.start_ns, span.end_ns);
        if lanes.len() <= place.lane as usize {
            let uuid = self.tracks.add(sequence, track, place.lane)?;
            lanes.push(Lane { uuid, open_ends: Vec::new() });
        }
        let lane = &mut lanes[place.lane as usize];
        lane.close_to(sequence, place.depth)?;
        lane.open_ends.push(span.end_ns);

        let (category, name) =
            *self.labels.entry(span.event.label(self.process)).or_insert_with(|| {
                let category = sequence.intern(Interned::Category, category(span.event));
                (category, sequence.intern(Interned::EventName, name(span.event, self.process)))
            });
        sequence.event(span.start_ns, event::BEGIN, lane.uuid, |event| {
            event.unsigned(event::CATEGORY_ID, category).unsigned(event::NAME_ID, name);
            if issue.correlation_id != 0 {
                event.fixed(event::FLOW_ID, issue.correlation_id ^ self.flow_base);
            }
            self.annotations.write(event, span, issue);
        })
    }

    pub fn finish(mut self, sequence: &mut Sequence) -> io::Result<()> {
        let mut lanes = self.drawn.values_mut().flat_map(|(_, lanes)| lanes);
        lanes.try_for_each(|lane| lane.close_to(sequence, 0))
    }

    fn issue(&self, span: &Span, slice: &Slice) -> Issue {
        let (correlation_id, origin, stream) = match span.event {
            Event::Marker(marker) => (marker.correlation_id, None, None),
            Event::Call(call) => (call.correlation_id, None, slice.call_streams[span.position]),
            Event::Kernel(row) => (row.correlation_id, Some(&slice.kernel_origins), None),
            Event::Copy(copy) => (copy.correlation_id, Some(&slice.copy_origins), None),
            Event::Memset(memset) => (memset.correlation_id, None, None),
            Event::Operator(_) | Event::Allocation(_) => (0, None, None),
        };
        let of_call = || Some(origin?[span.position].call?.thread_id);
        let thread_id = span.event.thread_id(self.process).or_else(of_call);
        Issue { thread_id: thread_id.unwrap_or(self.process.info.pid), correlation_id, stream }
    }
}

impl Lane {
    fn close_to(&mut self, sequence: &mut Sequence, depth: usize) -> io::Result<()> {
        let mut ends = self.open_ends.drain(depth.min(self.open_ends.len())..).rev();
        ends.try_for_each(|end_ns| sequence.event(end_ns, event::END, self.uuid, |_| {}))
    }
}
