//! Kernels, added up by name over all processes.

use std::cmp::Reverse;

use capture::{Launch, OperatorId, Process, TimeRange};
use rustc_hash::FxHashMap;

use super::Run;
use crate::Durations;

#[derive(Clone, Debug)]
pub struct KernelTotals<'a> {
    pub name: &'a str,
    /// With the launches that have no times, which `durations` leaves out.
    pub count: u64,
    pub durations: Durations,
    /// Its time on the critical path.
    pub critical_ns: u64,
    /// The same two in the time that is judged.
    pub judged: Durations,
    pub judged_critical_ns: u64,
    /// The way of launching it that took the most time, and the last such launch.
    pub launch: &'a Launch,
    pub process: &'a Process,
    pub example: Option<(TimeRange, Option<OperatorId>)>,
    launch_ns: u64,
}

impl<'a> KernelTotals<'a> {
    /// Longest first.
    pub fn all(runs: &[Run<'a>]) -> Vec<Self> {
        let mut by_name = FxHashMap::<&str, Self>::default();
        for &Run { process, ref totals, ref judged, .. } in runs {
            for (launch, own) in process.tables.launches.iter().zip(&totals.launches) {
                if own.last.is_none() {
                    continue;
                }
                let name = &process.strings[launch.name];
                let all = by_name.entry(name).or_insert_with(|| Self {
                    name,
                    count: 0,
                    durations: Durations::default(),
                    critical_ns: 0,
                    judged: Durations::default(),
                    judged_critical_ns: 0,
                    launch,
                    process,
                    example: own.last,
                    launch_ns: 0,
                });
                all.count += own.durations.count + own.untimed;
                all.durations.merge(&own.durations);
                all.critical_ns = all.critical_ns.saturating_add(own.critical_ns);
                if own.durations.total_ns > all.launch_ns {
                    (all.launch, all.process) = (launch, process);
                    (all.example, all.launch_ns) = (own.last, own.durations.total_ns);
                }
            }
            for kernel in &judged.kernels {
                if let Some(all) = by_name.get_mut(judged.kernel_name(kernel)) {
                    all.judged.merge(&kernel.durations);
                    all.judged_critical_ns =
                        all.judged_critical_ns.saturating_add(kernel.critical_ns);
                }
            }
        }
        let mut all: Vec<_> = by_name.into_values().collect();
        all.sort_by_key(|kernel| (Reverse(kernel.durations.total_ns), kernel.name));
        all
    }
}
