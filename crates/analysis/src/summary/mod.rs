//! Where the time went.

mod gpus;
mod kernels;
mod outcome;
mod ranges;
mod totals;

use capture::Capture;
use rayon::prelude::*;

use crate::findings::{self, Finding, Question};
use crate::kernel_metrics::KernelMetrics;
use crate::ranks::Job;
use crate::timeline::{CriticalPath, Leg, Timeline, is_disturbed};
use crate::{KernelFilter, Table};
pub use gpus::GpuUse;
pub use kernels::KernelTotals;
pub(crate) use outcome::bad_ending;
pub use outcome::caveats;

/// Everything that `report` shows. Tables are whole, and sorted by time.
#[derive(Debug)]
pub struct Summary<'a> {
    pub is_complete: bool,
    /// Of the whole run, whatever the filter.
    pub kernel_count: u64,
    pub kernel_ns: u64,
    /// Whether counters or sampling held up the program between kernels.
    pub is_disturbed: bool,
    pub gpus: Vec<GpuUse<'a>>,
    pub critical_path: PathShares,
    pub findings: Vec<Finding>,
    pub questions: Vec<Question>,
    pub kernels: Vec<KernelTotals<'a>>,
    pub metrics: Option<KernelMetrics>,
    /// If there are several ranks.
    pub job: Option<Job>,
    pub copies: Table,
    pub calls: Table,
    pub ranges: Table,
    pub losses: Table,
    pub processes: Table,
    /// Sentences on what is missing or doubtful, and on processes that ended badly.
    pub caveats: Vec<String>,
}

/// What the critical paths of all processes are made of.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct PathShares {
    pub total_ns: u64,
    pub kernels_ns: u64,
    /// With memsets.
    pub copies_ns: u64,
    pub gaps_ns: u64,
    pub host_ns: u64,
}

impl<'a> Summary<'a> {
    pub fn new(capture: &'a Capture, filter: &KernelFilter) -> Self {
        let timelines: Vec<_> = capture.processes.par_iter().map(Timeline::new).collect();
        let ((paths, trace_findings), (gpus, ranges, copies, calls)) = rayon::join(
            || -> (Vec<_>, Vec<_>) { timelines.par_iter().map(findings::in_trace).unzip() },
            || {
                (
                    gpus::gpus(&timelines),
                    ranges::ranges(&timelines),
                    totals::copies(capture),
                    totals::calls(capture),
                )
            },
        );
        let mut kernels = KernelTotals::all(capture, &paths);
        let kernel_count = kernels.iter().map(|kernel| kernel.durations.count).sum();
        let kernel_ns =
            kernels.iter().map(|kernel| kernel.durations.total_ns).fold(0, u64::saturating_add);
        let critical_path = PathShares::new(&paths);
        let metrics = KernelMetrics::new(capture);
        let counted =
            metrics.iter().map(|all| findings::in_counters(capture, all, &kernels, filter));
        let job = Job::of(capture);
        let mut findings = findings::ranked(
            trace_findings
                .into_iter()
                .chain(counted)
                .chain(job.as_ref().map(findings::in_job))
                .flatten(),
        );
        findings.retain(|finding| {
            filter.keeps_all()
                || finding.place.kernel.as_ref().is_some_and(|name| filter.keeps(name))
        });
        kernels.retain(|kernel| filter.keeps(kernel.name));
        let mut summary = Self {
            is_complete: capture.is_complete(),
            kernel_count,
            kernel_ns,
            is_disturbed: capture.processes.iter().any(is_disturbed),
            gpus,
            critical_path,
            questions: Vec::new(),
            findings,
            kernels,
            metrics,
            job,
            copies,
            calls,
            ranges,
            losses: outcome::losses(capture),
            processes: outcome::processes(capture),
            caveats: outcome::caveats(capture),
        };
        let of_job = summary.job.iter().flat_map(|job| &job.caveats);
        summary.caveats.extend(of_job.filter(|caveat| caveat.starts_with("Missing")).cloned());
        summary.questions = findings::questions(capture, &summary);
        summary
    }

    /// The union of the kernels' periods on each GPU, summed over GPUs.
    pub fn gpu_busy_ns(&self) -> u64 {
        self.gpus.iter().map(|gpu| gpu.kernels.busy_ns).fold(0, u64::saturating_add)
    }
}

impl PathShares {
    /// The longest first.
    pub fn parts(self) -> [(&'static str, u64); 4] {
        let mut parts = [
            (Leg::Kernels.name(), self.kernels_ns),
            (Leg::Host.name(), self.host_ns),
            (Leg::Copies.name(), self.copies_ns),
            (Leg::Gaps.name(), self.gaps_ns),
        ];
        parts.sort_by_key(|&(_, ns)| std::cmp::Reverse(ns));
        parts
    }

    fn new(paths: &[CriticalPath]) -> Self {
        let sum =
            |part: fn(&CriticalPath) -> u64| paths.iter().map(part).fold(0, u64::saturating_add);
        let total_ns = sum(|path| path.span_ns);
        let kernels_ns = sum(|path| path.kernels_ns.iter().sum());
        let copies_ns = sum(|path| path.copies_ns.iter().sum::<u64>() + path.memsets_ns);
        let gaps_ns = sum(|path| path.gaps_ns);
        let host_ns =
            [kernels_ns, copies_ns, gaps_ns].into_iter().fold(total_ns, u64::saturating_sub);
        Self { total_ns, kernels_ns, copies_ns, gaps_ns, host_ns }
    }
}
