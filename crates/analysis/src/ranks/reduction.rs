//! What the analysis of a job needs of one input: some kilobytes, however long it ran.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use capture::{Capture, Error, Kernel, Launch, Parts, Process, Request, Severity, Timed};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::series::Series;
use crate::intervals::Periods;
use crate::outcome::bad_ending;
use crate::timeline::Coverage;
use crate::{Durations, is_timed};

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
    pub fn of(capture: &Capture) -> Result<Self, Error> {
        let processes = &capture.processes;
        let gpus =
            processes.par_iter().enumerate().map(|(position, one)| GpuSummary::all(one, position));
        Ok(Self {
            gpus: gpus.collect::<Result<Vec<_>, _>>()?.concat(),
            world_size: processes.iter().filter_map(|process| process.info.world_size).max(),
            faults: processes.iter().flat_map(faults).collect(),
        })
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

/// The kernels of one GPU so far.
struct Kernels {
    start_ns: u64,
    count: u64,
    computing: Coverage,
    communicating: Coverage,
    all: Coverage,
    /// Of those that compute, by launch id.
    durations: Vec<Durations>,
    collectives: Vec<(Kernel, Operation)>,
}

impl GpuSummary {
    fn all(process: &Process, position: usize) -> Result<Vec<Self>, Error> {
        let launches = &process.tables.launches;
        let operation = |launch: &Launch| Operation::of_kernel(&process.strings[launch.name]);
        let operations: Vec<_> = launches.iter().map(operation).collect();
        let (mut gpus, always) = (BTreeMap::new(), Periods::all());
        for slice in process.slices(&Request::whole_run(Parts::KERNELS)) {
            for kernel in slice?.tables.kernels.iter().filter(|kernel| is_timed(process, kernel)) {
                let gpu = gpus.entry(process.launch(kernel).device).or_insert_with(|| Kernels {
                    start_ns: kernel.start_ns,
                    count: 0,
                    computing: Coverage::default(),
                    communicating: Coverage::default(),
                    all: Coverage::default(),
                    durations: vec![Durations::default(); launches.len()],
                    collectives: Vec::new(),
                });
                gpu.count += 1;
                gpu.all.add(kernel.time_range(), &always);
                if let Some(operation) = operations[kernel.launch_id.index()] {
                    gpu.communicating.add(kernel.time_range(), &always);
                    gpu.collectives.push((*kernel, operation));
                } else {
                    gpu.computing.add(kernel.time_range(), &always);
                    gpu.durations[kernel.launch_id.index()].add(kernel.duration_ns());
                }
            }
        }
        Ok(gpus
            .into_iter()
            .map(|(device, kernels)| Self::new(process, position, device, &kernels))
            .collect())
    }

    fn new(process: &Process, position: usize, device: u32, kernels: &Kernels) -> Self {
        let (compute_ns, communication_ns) =
            (kernels.computing.busy_ns, kernels.communicating.busy_ns);
        let variance = |each: &Durations| Some(each.deviation_ns()?.powi(2) * each.count as f64);
        Self {
            process: position,
            stated_rank: process.info.rank,
            pass: process.info.pass,
            host: process.info.host.clone(),
            pid: process.info.pid,
            device,
            uuid: process.device(device).map_or("", |gpu| &process.strings[gpu.uuid]).into(),
            is_complete: process.is_complete(),
            kernel_count: kernels.count,
            start_ns: kernels.start_ns,
            span_ns: kernels.all.span_ns(),
            compute_ns,
            communication_ns,
            overlap_ns: compute_ns - (kernels.all.busy_ns - communication_ns),
            compute_variance: kernels.durations.iter().filter_map(variance).sum(),
            kernels: longest_kernels(process, &kernels.durations),
            series: Series::all(process, &kernels.collectives),
        }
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
