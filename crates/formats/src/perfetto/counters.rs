//! Counter tracks: bytes being copied, bytes allocated, and hardware counters.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::collections::{BTreeMap, btree_map};
use std::io;

use capture::timeline::{Event, Span};
use capture::{Allocation, AllocationAction, Kernel, Memory, Process, Text};
use rustc_hash::FxHashMap;

use super::wire::{Sequence, event, track};
use crate::rocprofv3::{AgentIndex, Agents, Domain};

const HARDWARE: &str = "counter_collection";
const KIBIBYTE: u32 = 1024;

pub struct Counters<'a> {
    process: &'a Process,
    agents: &'a Agents,
    index: AgentIndex,
    parent: u64,
    /// By device and domain: the track and its bytes.
    levels: BTreeMap<(Option<u32>, Domain), (u64, f64)>,
    /// The end, the destination and the bytes of each copy that is under way.
    copying: BinaryHeap<Reverse<(u64, Option<u32>, u64)>>,
    /// The device and the bytes of each block, by whether it is scratch and its queue or address.
    live: FxHashMap<(bool, Option<u64>), (Option<u32>, u64)>,
    totals: BTreeMap<(u32, Text), f64>,
    /// By device and counter: times and values.
    hardware: BTreeMap<(u32, &'a str), Vec<(u64, f64)>>,
}

impl<'a> Counters<'a> {
    pub fn new(process: &'a Process, agents: &'a Agents, index: AgentIndex, parent: u64) -> Self {
        let ((levels, copying, live, hardware), totals) = (Default::default(), totals(process));
        Self { process, agents, index, parent, levels, copying, live, totals, hardware }
    }

    /// Spans come in time order.
    pub fn add(&mut self, sequence: &mut Sequence, span: &Span) -> io::Result<()> {
        match span.event {
            Event::Copy(copy) => {
                let (Some(bytes), to) = (copy.bytes, copy.destination_device) else {
                    return Ok(());
                };
                self.end_copies(sequence, span.start_ns)?;
                self.copying.push(Reverse((span.end_ns, to, bytes)));
                self.change(sequence, (to, Domain::Copy), span.start_ns, bytes as f64)
            }
            Event::Allocation(allocation) => self.add_allocation(sequence, allocation),
            Event::Kernel(kernel) if !self.totals.is_empty() => {
                self.add_kernel(kernel);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn finish(mut self, sequence: &mut Sequence) -> io::Result<()> {
        self.end_copies(sequence, u64::MAX)?;
        for sample in &self.process.tables.counter_samples {
            let track = self.hardware.entry((sample.device, &self.process.strings[sample.name]));
            track.or_default().push((sample.start_ns, sample.value));
        }
        for ((device, counter), mut values) in self.hardware {
            // An end, which is a zero, gives way to a start at the same time.
            values.sort_by_key(|&(time, value)| (time, value != 0.0));
            let number = self.agents.of_device(Some(device)).number(self.index);
            let name = format!("Agent [{number}] PMC {counter}");
            let uuid = add_track(sequence, self.parent, &name, HARDWARE)?;
            values.into_iter().try_for_each(|(time, value)| set(sequence, uuid, time, value))?;
        }
        Ok(())
    }

    fn end_copies(&mut self, sequence: &mut Sequence, until_ns: u64) -> io::Result<()> {
        loop {
            let ended = self.copying.peek_mut().filter(|first| first.0.0 <= until_ns);
            let Some(Reverse((end_ns, to, bytes))) = ended.map(PeekMut::pop) else { return Ok(()) };
            self.change(sequence, (to, Domain::Copy), end_ns, -(bytes as f64))?;
        }
    }

    /// A free may state only its address; scratch memory has none, but one block for each queue.
    fn add_allocation(&mut self, sequence: &mut Sequence, row: &Allocation) -> io::Result<()> {
        let scratch = row.memory == Memory::Scratch;
        let block = (scratch, if scratch { row.queue } else { row.address });
        let change = match row.action {
            AllocationAction::Allocate => row.bytes.map(|bytes| {
                self.live.insert(block, (row.device, bytes));
                (row.device, bytes as f64)
            }),
            _ => self.live.remove(&block).map(|(device, bytes)| (device, -(bytes as f64))),
        };
        let Some((device, bytes)) = change else { return Ok(()) };
        self.change(sequence, (device, Domain::of_allocation(row)), row.start_ns, bytes)
    }

    fn add_kernel(&mut self, kernel: &Kernel) {
        let from_this = self.totals.range((kernel.dispatch_id, Text::EMPTY)..);
        for (&(_, name), &value) in from_this.take_while(|((id, _), _)| *id == kernel.dispatch_id) {
            let key = (self.process.launch(kernel).device, &self.process.strings[name]);
            let values = [(kernel.start_ns, value), (kernel.end_ns, 0.0)];
            self.hardware.entry(key).or_default().extend(values);
        }
    }

    fn change(
        &mut self,
        sequence: &mut Sequence,
        (device, domain): (Option<u32>, Domain),
        time_ns: u64,
        bytes: f64,
    ) -> io::Result<()> {
        let (uuid, level) = match self.levels.entry((device, domain)) {
            btree_map::Entry::Occupied(known) => known.into_mut(),
            btree_map::Entry::Vacant(new) => {
                let what = match domain {
                    Domain::Copy => "COPY BYTES to",
                    Domain::Scratch => "SCRATCH MEMORY on",
                    _ => "ALLOCATE BYTES on",
                };
                let agent = self.agents.of_device(device);
                let name =
                    format!("{what} Agent [{}] ({})", agent.number(self.index), agent.type_name());
                new.insert((add_track(sequence, self.parent, &name, domain.category())?, 0.0))
            }
        };
        *level += bytes;
        set(sequence, *uuid, time_ns, *level / f64::from(KIBIBYTE))
    }
}

/// Each measured counter of each dispatch: its total if there is one, else the sum of its instances.
pub fn totals(process: &Process) -> BTreeMap<(u32, Text), f64> {
    let measured = || process.tables.counters.iter().filter(|counter| !counter.imputed);
    let mut totals = BTreeMap::new();
    for counter in measured() {
        *totals.entry((counter.dispatch_id, counter.name)).or_default() += counter.value;
    }
    let stated = measured().filter(|counter| counter.instance.is_empty());
    totals.extend(stated.map(|counter| ((counter.dispatch_id, counter.name), counter.value)));
    totals
}

fn add_track(sequence: &mut Sequence, parent: u64, name: &str, category: &str) -> io::Result<u64> {
    sequence.track(|descriptor| {
        descriptor.unsigned(track::PARENT, parent).text(track::NAME, name);
        descriptor.nested(track::COUNTER, |counter| {
            counter.text(track::COUNTER_CATEGORY, category);
            if category != HARDWARE {
                counter.unsigned(track::COUNTER_UNIT, track::UNIT_BYTES);
                counter.unsigned(track::COUNTER_MULTIPLIER, KIBIBYTE);
            }
        });
    })
}

fn set(sequence: &mut Sequence, uuid: u64, time_ns: u64, value: f64) -> io::Result<()> {
    sequence.event(time_ns, event::COUNTER, uuid, |event| {
        event.real(event::REAL_COUNTER_VALUE, value);
    })
}
