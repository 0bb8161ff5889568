//! What the formats that viewers draw have in common.

use capture::Process;
use capture::timeline::Event;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::rocprofv3::Domain;
use crate::rocprofv3::kinds::Operation;

pub fn name<'a>(event: Event, process: &'a Process) -> &'a str {
    match event {
        Event::Marker(marker) => &process.strings[marker.name],
        Event::Operator(call) => &process.strings[process.operator(call.operator_id).name],
        Event::Call(call) => &process.strings[call.name],
        Event::Kernel(kernel) => process.kernel_name(kernel),
        Event::Copy(copy) => Operation::of_copy(copy.direction).name(),
        Event::Memset(_) => Operation::MEMSET.name(),
        Event::Allocation(allocation) => Operation::of_allocation(allocation).name(),
    }
}

pub fn category(event: Event) -> &'static str {
    let domain = match event {
        Event::Operator(_) => return "operator",
        Event::Marker(_) => Domain::Marker,
        Event::Call(call) => Domain::of_api(call.api),
        Event::Kernel(_) => Domain::Kernel,
        Event::Copy(_) => Domain::Copy,
        Event::Memset(_) => Domain::Memset,
        Event::Allocation(allocation) => Domain::of_allocation(allocation),
    };
    domain.category()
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
