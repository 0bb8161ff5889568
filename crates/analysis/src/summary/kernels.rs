//! Kernels, added up by name.

use std::cmp::Reverse;

use capture::{Capture, Launch, Process, Timed};
use rustc_hash::FxHashMap;

use super::Summary;
use crate::durations::{Durations, share_pct};
use crate::timeline::CriticalPath;
use crate::{Column, Kind, Table, kernel_label, row};

#[derive(Clone, Debug)]
pub struct KernelTotals<'a> {
    pub name: &'a str,
    pub durations: Durations,
    /// Its time on the critical path.
    pub critical_ns: u64,
    /// The way of launching it that took the most time.
    pub launch: &'a Launch,
    pub process: &'a Process,
    launch_ns: u64,
}

impl<'a> KernelTotals<'a> {
    /// Longest first. There is a path for each process.
    pub(super) fn all(capture: &'a Capture, paths: &[CriticalPath]) -> Vec<Self> {
        let mut by_name = FxHashMap::<&str, Self>::default();
        for (process, path) in capture.processes.iter().zip(paths) {
            let launches = process.tables.launches.iter().zip(&path.kernels_ns);
            for ((launch, critical_ns), durations) in launches.zip(durations_by_launch(process)) {
                if durations.count == 0 {
                    continue;
                }
                let name = &process.strings[launch.name];
                let empty = Self {
                    name,
                    durations: Durations::default(),
                    critical_ns: 0,
                    launch,
                    process,
                    launch_ns: 0,
                };
                let totals = by_name.entry(name).or_insert(empty);
                totals.durations.merge(&durations);
                totals.critical_ns += critical_ns;
                if durations.total_ns > totals.launch_ns {
                    (totals.launch, totals.process, totals.launch_ns) =
                        (launch, process, durations.total_ns);
                }
            }
        }
        let mut all: Vec<_> = by_name.into_values().collect();
        all.sort_by_key(|kernel| (Reverse(kernel.durations.total_ns), kernel.name));
        all
    }
}

fn durations_by_launch(process: &Process) -> Vec<Durations> {
    let mut durations = vec![Durations::default(); process.tables.launches.len()];
    for kernel in &process.tables.kernels {
        durations[kernel.launch_id.index()].add(kernel.duration_ns());
    }
    durations
}

impl Summary<'_> {
    pub fn kernel_table(&self) -> Table {
        let mut table = Table::new([
            Column::new("name", "Kernel", Kind::Kernel),
            Column::for_scripts("label", Kind::Text),
            Column::new("share_pct", "Share", Kind::Percent),
            Column::new("total_ns", "Total", Kind::Duration),
            Column::new("count", "Count", Kind::Count),
            Column::new("mean_ns", "Mean", Kind::Duration),
            Column::detail("min_ns", "Min", Kind::Duration),
            Column::detail("max_ns", "Max", Kind::Duration),
            Column::for_scripts("deviation_ns", Kind::Duration),
            Column::detail("critical_ns", "On critical path", Kind::Duration),
            Column::detail("grid", "Grid", Kind::Text),
            Column::detail("block", "Block", Kind::Text),
            Column::for_scripts("registers", Kind::Count),
            Column::for_scripts("shared_bytes", Kind::Bytes),
        ]);
        for kernel in &self.kernels {
            let (durations, launch) = (&kernel.durations, kernel.launch);
            // Some counter files have no times, or spoiled ones.
            let is_timed = durations.total_ns > 0;
            table.push(row![
                kernel.name,
                kernel_label(kernel.name).into_owned(),
                share_pct(durations.total_ns, self.kernel_ns),
                is_timed.then_some(durations.total_ns),
                durations.count,
                is_timed.then_some(durations.mean_ns()),
                is_timed.then_some(durations.min_ns),
                is_timed.then_some(durations.max_ns),
                durations.deviation_ns().filter(|_| is_timed),
                (!self.is_disturbed).then_some(kernel.critical_ns),
                launch.grid_blocks().map(|[x, y, z]| format!("{x}x{y}x{z}")),
                launch.block().map(|[x, y, z]| format!("{x}x{y}x{z}")),
                launch.registers,
                launch.shared_bytes,
            ]);
        }
        table
    }
}
