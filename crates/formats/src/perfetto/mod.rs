//! Perfetto traces, with the tracks, categories and annotations of `rocprofv3`.

mod annotations;
mod counters;
mod tracks;
mod wire;

use std::io::{self, Write};

use capture::{Process, Progress};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rocprofv3::{AgentIndex, Agents};
use crate::timeline::{Edge, Record, Timeline, process_name};
use annotations::Annotations;
use tracks::{Track, Tracks};
use wire::{Interned, Sequence, event, track};

/// Linux gives no process an id from here on.
const PID_LIMIT: u32 = 1 << 22;
const SLICES_PER_STEP: usize = 1 << 14;

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub agent_index: AgentIndex,
    /// A track for each hardware queue instead of each stream.
    pub group_by_queue: bool,
}

/// `processes` are [`prepare`](crate::rocprofv3::prepare)d.
pub fn write(
    processes: &[Process],
    output: &mut impl Write,
    layout: &Layout,
    progress: &dyn Progress,
) -> io::Result<()> {
    let mut writer = Writer::new(output, *layout);
    processes.iter().try_for_each(|process| writer.add(process, progress))
}

/// Takes one process at a time, so that a job need not be in memory as a whole.
pub struct Writer<'a> {
    sequence: Sequence<'a>,
    layout: Layout,
    pids: FxHashSet<u32>,
}

impl<'a> Writer<'a> {
    pub fn new(output: &'a mut dyn Write, layout: Layout) -> Self {
        Self { sequence: Sequence::new(output), layout, pids: FxHashSet::default() }
    }

    pub fn add(&mut self, process: &Process, progress: &dyn Progress) -> io::Result<()> {
        // Correlation ids are the process's own, flow ids the trace's.
        let flow_base = (self.pids.len() as u64) << 48;
        let (pid, parent) = self.add_process_track(process)?;
        let (agents, layout, sequence) = (Agents::of(process), self.layout, &mut self.sequence);
        let timeline = Timeline::new(process, |record| Track::of(record, process, layout));
        let lanes = timeline.lanes();
        progress
            .begin("Writing the timeline", lanes.iter().map(|lane| lane.slices.len() as u64).sum());

        let mut tracks = Tracks::new(process, &agents, layout, pid, parent);
        let annotations = Annotations::new(process, &agents, layout, sequence);
        let (mut labels, mut written) = (FxHashMap::default(), 0);
        for lane in &lanes {
            let track = tracks.add(sequence, lane)?;
            lane.for_each_edge(|edge, slice| {
                if edge == Edge::End {
                    return sequence.event(slice.end_ns, event::END, track, |_| {});
                }
                written += 1;
                if written % SLICES_PER_STEP == 0 {
                    progress.advance(SLICES_PER_STEP as u64);
                }
                let record = slice.record;
                let (category, name) = *labels.entry(record.label(process)).or_insert_with(|| {
                    let category = sequence.intern(Interned::Category, record.category());
                    (category, sequence.intern(Interned::EventName, record.name(process)))
                });
                sequence.event(slice.start_ns, event::BEGIN, track, |event| {
                    event.unsigned(event::CATEGORY_ID, category).unsigned(event::NAME_ID, name);
                    if correlation_id(record) != 0 {
                        event.fixed(event::FLOW_ID, correlation_id(record) ^ flow_base);
                    }
                    annotations.write(event, slice);
                })
            })?;
        }
        counters::write(sequence, process, &agents, layout.agent_index, parent)
    }

    /// Returns the pid that it is shown under, since Perfetto joins processes with the same one.
    fn add_process_track(&mut self, process: &Process) -> io::Result<(u32, u64)> {
        let own = process.info.pid;
        let usable = (1..PID_LIMIT).contains(&own) && !self.pids.contains(&own);
        let pid = if usable { own } else { PID_LIMIT + self.pids.len() as u32 };
        self.pids.insert(pid);
        let uuid = self.sequence.track(|descriptor| {
            descriptor.nested(track::PROCESS, |details| {
                details.unsigned(track::PID, pid).text(track::PROCESS_NAME, &process_name(process));
                for word in &process.info.command {
                    details.text(track::COMMAND_LINE, word);
                }
            });
        })?;
        Ok((pid, uuid))
    }
}

fn correlation_id(record: Record) -> u64 {
    match record {
        Record::Marker(marker) => marker.correlation_id,
        Record::Call(call) => call.correlation_id,
        Record::Kernel(kernel) => kernel.correlation_id,
        Record::Copy(copy) => copy.correlation_id,
        Record::Memset(memset) => memset.correlation_id,
        Record::Operator(_) | Record::Allocation(_) => 0,
    }
}
