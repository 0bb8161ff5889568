//! Counter tracks: bytes being copied, bytes allocated, and hardware counters.

use std::collections::BTreeMap;
use std::io;

use capture::{AllocationAction, Memory, Process, Text};
use rustc_hash::FxHashMap;

use super::wire::{Sequence, event, track};
use crate::rocprofv3::{AgentIndex, Agents, Domain};

const HARDWARE: &str = "counter_collection";
const KIBIBYTE: u32 = 1024;

/// Changes of a level over time, by device and kind of track.
type Changes<Kind> = BTreeMap<(Option<u32>, Kind), Vec<(u64, f64)>>;

pub fn write(
    sequence: &mut Sequence,
    process: &Process,
    agents: &Agents,
    index: AgentIndex,
    parent: u64,
) -> io::Result<()> {
    let number = |device| agents.of_device(device).number(index);
    for ((device, domain), changes) in byte_changes(process) {
        let what = match domain {
            Domain::Copy => "COPY BYTES to",
            Domain::Scratch => "SCRATCH MEMORY on",
            _ => "ALLOCATE BYTES on",
        };
        let name =
            format!("{what} Agent [{}] ({})", number(device), agents.of_device(device).type_name());
        write_track(sequence, parent, &name, domain.category(), running_kibibytes(changes))?;
    }
    for ((device, counter), mut values) in hardware_values(process) {
        // An end, which is a zero, gives way to a start at the same time.
        values.sort_by_key(|&(time, value)| (time, value != 0.0));
        let name = format!("Agent [{}] PMC {}", number(device), &process.strings[counter]);
        write_track(sequence, parent, &name, HARDWARE, values)?;
    }
    Ok(())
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

fn write_track(
    sequence: &mut Sequence,
    parent: u64,
    name: &str,
    category: &str,
    values: Vec<(u64, f64)>,
) -> io::Result<()> {
    let uuid = sequence.track(|descriptor| {
        descriptor.unsigned(track::PARENT, parent).text(track::NAME, name).nested(
            track::COUNTER,
            |counter| {
                counter.text(track::COUNTER_CATEGORY, category);
                if category != HARDWARE {
                    counter
                        .unsigned(track::COUNTER_UNIT, track::UNIT_BYTES)
                        .unsigned(track::COUNTER_MULTIPLIER, KIBIBYTE);
                }
            },
        );
    })?;
    values.into_iter().try_for_each(|(time, value)| {
        sequence.event(time, event::COUNTER, uuid, |event| {
            _ = event.real(event::REAL_COUNTER_VALUE, value)
        })
    })
}

fn byte_changes(process: &Process) -> Changes<Domain> {
    let mut changes = Changes::new();
    for copy in &process.tables.copies {
        let Some(bytes) = copy.bytes.map(|bytes| bytes as f64) else { continue };
        let track = changes.entry((copy.destination_device, Domain::Copy)).or_default();
        track.extend([(copy.start_ns, bytes), (copy.end_ns, -bytes)]);
    }
    let mut allocations: Vec<_> = process.tables.allocations.iter().collect();
    allocations.sort_by_key(|allocation| allocation.start_ns);
    // A free may state only its address; scratch memory has none, but one block for each queue.
    let mut live = FxHashMap::default();
    for allocation in allocations {
        let scratch = allocation.memory == Memory::Scratch;
        let block = (scratch, if scratch { allocation.queue } else { allocation.address });
        let change = match allocation.action {
            AllocationAction::Allocate => allocation.bytes.map(|bytes| {
                live.insert(block, (allocation.device, -(bytes as f64)));
                (allocation.device, bytes as f64)
            }),
            _ => live.remove(&block),
        };
        if let Some((device, bytes)) = change {
            let track = changes.entry((device, Domain::of_allocation(allocation))).or_default();
            track.push((allocation.start_ns, bytes));
        }
    }
    changes
}

fn running_kibibytes(mut changes: Vec<(u64, f64)>) -> Vec<(u64, f64)> {
    changes.sort_by_key(|&(time, _)| time);
    let mut level = 0.0;
    for (_, value) in &mut changes {
        level += *value;
        *value = level / f64::from(KIBIBYTE);
    }
    changes
}

fn hardware_values(process: &Process) -> Changes<Text> {
    let (mut values, totals) = (Changes::new(), totals(process));
    for kernel in process.tables.kernels.iter().filter(|_| !totals.is_empty()) {
        let from_this = totals.range((kernel.dispatch_id, Text::EMPTY)..);
        for (&(_, name), &value) in from_this.take_while(|((id, _), _)| *id == kernel.dispatch_id) {
            let track = values.entry((Some(process.launch(kernel).device), name)).or_default();
            track.extend([(kernel.start_ns, value), (kernel.end_ns, 0.0)]);
        }
    }
    for sample in &process.tables.counter_samples {
        values
            .entry((Some(sample.device), sample.name))
            .or_default()
            .push((sample.start_ns, sample.value));
    }
    values
}
