//! Copies and calls, added up.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use capture::{Capture, Direction, Memory, MemoryCopy, Timed};

use crate::durations::Durations;
use crate::{Column, Kind, Table, row, units};

#[derive(Default)]
struct Transfers {
    durations: Durations,
    bytes: u64,
    has_unknown_size: bool,
}

impl Transfers {
    fn add(&mut self, duration_ns: u64, bytes: Option<u64>) {
        self.durations.add(duration_ns);
        self.bytes = self.bytes.saturating_add(bytes.unwrap_or(0));
        self.has_unknown_size |= bytes.is_none();
    }
}

/// By direction and the kind of host memory; memsets have a row too.
pub fn copies(capture: &Capture) -> Table {
    let mut groups = BTreeMap::<(&str, Option<&str>), Transfers>::new();
    for tables in capture.processes.iter().map(|process| &process.tables) {
        for copy in &tables.copies {
            let key = (copy.direction.label(), host_memory(copy).map(Memory::label));
            groups.entry(key).or_default().add(copy.duration_ns(), copy.bytes);
        }
        for memset in &tables.memsets {
            groups.entry(("memset", None)).or_default().add(memset.duration_ns(), memset.bytes);
        }
    }
    let mut table = Table::new([
        Column::for_people("Copy", Kind::Text),
        Column::for_scripts("direction", Kind::Text),
        Column::for_scripts("host_memory", Kind::Text),
        Column::new("total_ns", "Total", Kind::Duration),
        Column::new("count", "Count", Kind::Count),
        Column::new("bytes", "Size", Kind::Bytes),
        Column::for_people("Rate", Kind::Number),
    ]);
    for ((direction, memory), group) in longest_first(groups, |group| group.durations.total_ns) {
        let (total_ns, bytes) =
            (group.durations.total_ns, (!group.has_unknown_size).then_some(group.bytes));
        let rate = bytes
            .filter(|_| total_ns > 0)
            .map(|bytes| units::bandwidth(bytes as f64 * 1e9 / total_ns as f64));
        let name = direction.replace('_', " ")
            + &memory.map(|memory| format!(", {memory}")).unwrap_or_default();
        table.push(row![name, direction, memory, total_ns, group.durations.count, bytes, rate]);
    }
    table
}

fn host_memory(copy: &MemoryCopy) -> Option<Memory> {
    let memory = match copy.direction {
        Direction::HostToDevice => copy.source_memory,
        Direction::DeviceToHost => copy.destination_memory,
        _ => Memory::Unknown,
    };
    (memory != Memory::Unknown).then_some(memory)
}

pub fn calls(capture: &Capture) -> Table {
    let mut by_name = BTreeMap::<&str, Durations>::new();
    for process in &capture.processes {
        let mut by_text = vec![Durations::default(); process.strings.count()];
        for call in &process.tables.api_calls {
            by_text[call.name.index()].add(call.duration_ns());
        }
        for ((_, name), durations) in
            process.strings.iter().zip(by_text).filter(|(_, durations)| durations.count > 0)
        {
            by_name.entry(name).or_default().merge(&durations);
        }
    }
    let mut table = Table::new([
        Column::new("name", "Host call", Kind::Text),
        Column::new("total_ns", "Total", Kind::Duration),
        Column::new("count", "Count", Kind::Count),
        Column::new("mean_ns", "Mean", Kind::Duration),
        Column::new("max_ns", "Longest", Kind::Duration),
    ]);
    for (name, durations) in longest_first(by_name, |durations| durations.total_ns) {
        table.push(row![
            name,
            durations.total_ns,
            durations.count,
            durations.mean_ns(),
            durations.max_ns
        ]);
    }
    table
}

pub fn longest_first<K, V>(groups: BTreeMap<K, V>, time: impl Fn(&V) -> u64) -> Vec<(K, V)> {
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, group)| Reverse(time(group)));
    groups
}
