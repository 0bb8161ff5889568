//! Counters that were sampled over time, attributed to the kernels that ran meanwhile.

use std::cmp::Reverse;

use capture::{Capture, CounterSample, Kernel};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::{Cell, Column, Durations, Kind, Table, row};

const HEADINGS: [(&str, &str); 7] = [
    ("sm__cycles_active.", "SMs"),
    ("sm__inst_executed_realtime.", "Issue"),
    ("sm__pipe_tensor_cycles_active_realtime.", "Tensor"),
    ("dram__read_throughput.", "DRAM read"),
    ("dram__write_throughput.", "DRAM write"),
    ("pcie__read_bytes.", "PCIe read"),
    ("pcie__write_bytes.", "PCIe write"),
];

#[derive(Default)]
struct Tally {
    durations: Durations,
    /// For each counter, the sum of its weighted values, and of the weights.
    sums: FxHashMap<usize, (f64, f64)>,
}

/// A count is shared out by time. A rate or a percentage is averaged over it.
fn is_count(name: &str) -> bool {
    name.ends_with(".sum")
}

pub fn table(capture: &Capture) -> Table {
    let (mut names, mut tallies) = (IndexSet::new(), FxHashMap::<&str, Tally>::default());
    for process in capture.processes.iter().filter(|one| !one.tables.counter_samples.is_empty()) {
        let mut tracks = FxHashMap::<_, Vec<&CounterSample>>::default();
        for sample in &process.tables.counter_samples {
            let counter = names.insert_full(&process.strings[sample.name]).0;
            tracks.entry((sample.device, counter)).or_default().push(sample);
        }
        tracks.values_mut().for_each(|track| track.sort_by_key(|sample| sample.start_ns));
        for kernel in &process.tables.kernels {
            let tally = tallies.entry(process.kernel_name(kernel)).or_default();
            tally.durations.add(kernel.end_ns.saturating_sub(kernel.start_ns));
            for (counter, name) in names.iter().enumerate() {
                let track = tracks.get(&(process.launch(kernel).device, counter));
                if let Some((sum, weight)) =
                    track.and_then(|track| during(kernel, track, is_count(name)))
                {
                    let sums = tally.sums.entry(counter).or_default();
                    *sums = (sums.0 + sum, sums.1 + weight);
                }
            }
        }
    }
    let mut tallies: Vec<_> = tallies.into_iter().collect();
    tallies.sort_by_key(|(name, tally)| (Reverse(tally.durations.total_ns), *name));
    let columns = [
        Column::new("kernel", "Kernel", Kind::Kernel),
        Column::new("mean_ns", "Mean", Kind::Duration),
    ];
    let has_values = |counter: &usize| tallies.iter().any(|one| one.1.sums.contains_key(counter));
    let counters: Vec<usize> = (0..names.len()).filter(has_values).collect();
    if counters.is_empty() {
        return Table::default();
    }
    let sampled = counters.iter().map(|&counter| column(names[counter]));
    let mut table = Table::new(columns.into_iter().chain(sampled));
    for (name, Tally { durations, sums }) in tallies {
        let value =
            |counter: &usize| Cell::from(sums.get(counter).map(|(sum, weight)| sum / weight));
        table
            .push([row![name, durations.mean_ns()], counters.iter().map(value).collect()].concat());
    }
    table.notes.push(
        "Samples cover the whole GPU: a kernel that is shorter than the interval, or overlaps \
         another, shares its samples with its neighbours. Counts are per launch."
            .to_owned(),
    );
    table.titled("Sampled counters by kernel")
}

/// The weighted sum and the weight; `None` if no sample overlaps the kernel.
fn during(kernel: &Kernel, track: &[&CounterSample], is_count: bool) -> Option<(f64, f64)> {
    let first = track.partition_point(|sample| sample.end_ns <= kernel.start_ns);
    let (mut sum, mut covered_ns) = (0.0, 0.0);
    for sample in track[first..].iter().take_while(|sample| sample.start_ns < kernel.end_ns) {
        let (start, end) = (sample.start_ns.max(kernel.start_ns), sample.end_ns.min(kernel.end_ns));
        let overlap_ns = end.saturating_sub(start) as f64;
        let whole_ns = sample.end_ns.saturating_sub(sample.start_ns).max(1) as f64;
        sum += sample.value * overlap_ns / if is_count { whole_ns } else { 1.0 };
        covered_ns += overlap_ns;
    }
    (covered_ns > 0.0).then_some((sum, if is_count { 1.0 } else { covered_ns }))
}

fn column(name: &str) -> Column {
    let heading =
        HEADINGS.iter().find(|known| name.starts_with(known.0)).map_or(name, |known| known.1);
    let kind = match name {
        _ if name.contains(".pct") => Kind::Percent,
        _ if is_count(name) && name.contains("bytes") => Kind::Bytes,
        _ => Kind::Number,
    };
    Column::new(name, heading, kind)
}
