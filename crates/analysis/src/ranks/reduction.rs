//! What the analysis of a job needs of one input: some kilobytes, however long it ran.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use capture::{Capture, Kernel, Process, Severity, TimeRange, Timed};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::series::Series;
use crate::Durations;
use crate::intervals::merged;
use crate::summary::bad_ending;

const MOST_KERNEL_NAMES: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reduction {
    pub(super) gpus: Vec<GpuSummary>,
    pub(super) world_size: Option<u32>,
    /// Sentences, each with the rank that it concerns if that is known.
    pub(super) faults: Vec<(Option<u32>, String)>,
}

/// The kernels of one process on one GPU.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GpuSummary {
    /// The position of the process in its input.
    pub process: usize,
    pub stated_rank: Option<u32>,
    pub pass: Option<u32>,
    pub host: String,
    pub pid: u32,
    pub device: u32,
    /// Empty if unknown.
    pub uuid: String,
    pub is_complete: bool,
    pub kernel_count: u64,
    /// The start of its first kernel, and from there to the end of its last.
    pub start_ns: u64,
    pub span_ns: u64,
    /// These three are unions, so kernels that run side by side count once.
    pub compute_ns: u64,
    pub communication_ns: u64,
    pub overlap_ns: u64,
    /// Of the sum of its compute kernels, from how each varies between launches.
    pub(super) compute_variance: f64,
    /// The compute kernels that took longest, with their total times, by name.
    pub(super) kernels: Vec<(String, u64)>,
    pub(super) series: Vec<Series>,
}

impl Reduction {
    pub fn of(capture: &Capture) -> Self {
        let processes = &capture.processes;
        let gpus = processes.par_iter().enumerate().flat_map_iter(|(position, process)| {
            let launches = process.tables.launches.iter();
            let devices: BTreeSet<_> = launches.map(|launch| launch.device).collect();
            devices.into_iter().filter_map(move |device| GpuSummary::new(process, position, device))
        });
        Self {
            gpus: gpus.collect(),
            world_size: processes.iter().filter_map(|process| process.info.world_size).max(),
            faults: processes.iter().flat_map(faults).collect(),
        }
    }

    /// For an input that could not be read.
    pub fn failed(cause: impl ToString) -> Self {
        Self { faults: vec![(None, format!("Left out: {}", cause.to_string()))], ..Self::default() }
    }
}

fn faults(process: &Process) -> impl Iterator<Item = (Option<u32>, String)> {
    let losses = process.tables.losses.iter().filter(|loss| loss.severity != Severity::Note);
    let losses = losses.map(|loss| {
        let lead = if loss.severity == Severity::Lost { "Incomplete" } else { "Doubtful" };
        format!("{lead}: {}", &process.strings[loss.message])
    });
    let ending = process.info.exit.and_then(bad_ending).map(|how| format!("Ended: it {how}."));
    losses.chain(ending).map(|sentence| (process.info.rank, sentence))
}

impl GpuSummary {
    fn new(process: &Process, position: usize, device: u32) -> Option<Self> {
        let launches = &process.tables.launches;
        let operation =
            |launch: &capture::Launch| Operation::of_kernel(&process.strings[launch.name]);
        let operations: Vec<_> = launches.iter().map(operation).collect();
        let mut durations = vec![Durations::default(); launches.len()];
        let (mut computing, mut communicating) = (Vec::new(), Vec::new());
        // A kernel that the vendor could not time has zeros.
        let is_ours =
            |kernel: &&Kernel| process.launch(kernel).device == device && kernel.end_ns > 0;
        for kernel in process.tables.kernels.iter().filter(is_ours) {
            if let Some(operation) = operations[kernel.launch_id.index()] {
                communicating.push((kernel, operation));
            } else {
                durations[kernel.launch_id.index()].add(kernel.duration_ns());
                computing.push(kernel.time_range());
            }
        }
        let kernel_count = (computing.len() + communicating.len()) as u64;
        let compute = merged(computing);
        let communication = merged(communicating.iter().map(|(it, _)| it.time_range()).collect());
        let both = merged([&compute[..], &communication].concat());
        let span = both.first()?.hull(*both.last()?);
        let total = |periods: &[TimeRange]| periods.iter().map(Timed::duration_ns).sum::<u64>();
        let (compute_ns, communication_ns) = (total(&compute), total(&communication));
        let variance = |each: &Durations| Some(each.deviation_ns()?.powi(2) * each.count as f64);
        Some(Self {
            process: position,
            stated_rank: process.info.rank,
            pass: process.info.pass,
            host: process.info.host.clone(),
            pid: process.info.pid,
            device,
            uuid: process.device(device).map_or("", |gpu| &process.strings[gpu.uuid]).into(),
            is_complete: process.is_complete(),
            kernel_count,
            start_ns: span.start_ns,
            span_ns: span.duration_ns(),
            compute_ns,
            communication_ns,
            overlap_ns: compute_ns - (total(&both) - communication_ns),
            compute_variance: durations.iter().filter_map(variance).sum(),
            kernels: longest_kernels(process, &durations),
            series: Series::all(process, communicating),
        })
    }

    /// Within its span, with no kernel running.
    pub fn idle_ns(&self) -> u64 {
        self.span_ns - (self.compute_ns - self.overlap_ns) - self.communication_ns
    }
}

fn longest_kernels(process: &Process, durations: &[Durations]) -> Vec<(String, u64)> {
    let mut totals = BTreeMap::<&str, Durations>::new();
    for (launch, each) in process.tables.launches.iter().zip(durations) {
        totals.entry(&process.strings[launch.name]).or_default().merge(each);
    }
    let mut totals: Vec<_> = totals.into_iter().filter(|(_, each)| each.count > 0).collect();
    totals.sort_by_key(|(_, each)| Reverse(each.total_ns));
    totals.truncate(MOST_KERNEL_NAMES);
    totals.sort_by_key(|&(name, _)| name);
    totals.into_iter().map(|(name, each)| (name.into(), each.total_ns)).collect()
}
