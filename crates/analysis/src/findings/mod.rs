//! What is slow, why, and what fixing it would save.

mod counted;
mod counter_rules;
mod host_rules;
mod idle_gap;
mod limiter;
mod pageable_copy;
mod place;
mod questions;
mod small_grid;

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::durations::share_pct;
use crate::process_label;
use crate::ranks::{Job, Straggler};
use crate::timeline::{CriticalPath, Idleness, Timeline, is_disturbed};
pub(crate) use counted::in_counters;
pub use place::Place;
use place::Places;
pub use questions::{Question, questions};

/// A smaller saving is within the noise of most runs.
const LEAST_SHARE_PCT: f64 = 2.0;
const LEAST_SAVING_NS: u64 = 10_000;
/// No kernel gets much shorter than this, however it is written.
const SHORTEST_KERNEL_NS: u64 = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rule {
    LaunchBound,
    IdleGap,
    SyncStall,
    PageableCopy,
    AllocationChurn,
    SmallGrid,
    MemoryBound,
    ComputeBound,
    Uncoalesced,
    BankConflicts,
    LowOccupancy,
    RegisterSpill,
    Divergence,
    TensorCoresIdle,
    Straggler,
}

impl Rule {
    pub fn name(self) -> &'static str {
        match self {
            Self::LaunchBound => "launch-bound",
            Self::IdleGap => "idle-gap",
            Self::SyncStall => "sync-stall",
            Self::PageableCopy => "pageable-copy",
            Self::AllocationChurn => "allocation-churn",
            Self::SmallGrid => "small-grid",
            Self::MemoryBound => "memory-bound",
            Self::ComputeBound => "compute-bound",
            Self::Uncoalesced => "uncoalesced",
            Self::BankConflicts => "bank-conflicts",
            Self::LowOccupancy => "low-occupancy",
            Self::RegisterSpill => "register-spill",
            Self::Divergence => "divergence",
            Self::TensorCoresIdle => "tensor-cores-idle",
            Self::Straggler => "straggler",
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: Rule,
    /// An estimate of the most that the fix would take off the run.
    pub saving_ns: u64,
    pub saving_pct: f64,
    pub evidence: String,
    pub next_step: String,
    #[serde(flatten)]
    pub place: Place,
    /// Which process it was seen in, if it concerns one.
    pub process: Option<String>,
    /// Tells findings of one rule apart, so that what several processes share is said once.
    #[serde(skip)]
    subject: String,
}

impl Finding {
    fn new(rule: Rule, saving_ns: u64, evidence: String, next_step: &str, place: Place) -> Self {
        let (next_step, subject) = (next_step.to_owned(), String::new());
        Self {
            rule,
            saving_ns,
            saving_pct: 0.0,
            evidence,
            next_step,
            place,
            process: None,
            subject,
        }
    }

    fn about(self, subject: &str) -> Self {
        Self { subject: subject.to_owned(), ..self }
    }
}

/// What the rules for traces see of one process.
struct Trace<'t, 'a> {
    timeline: &'t Timeline<'a>,
    path: &'t CriticalPath,
    idleness: Idleness<'a>,
    places: Places<'a>,
}

impl Trace<'_, '_> {
    fn matters(&self, saving_ns: u64) -> bool {
        matters(saving_ns, self.path.span_ns)
    }
}

fn matters(saving_ns: u64, whole_ns: u64) -> bool {
    saving_ns >= LEAST_SAVING_NS && share_pct(saving_ns, whole_ns) >= LEAST_SHARE_PCT
}

pub(crate) fn in_trace(timeline: &Timeline) -> (CriticalPath, Vec<Finding>) {
    if is_disturbed(timeline.process) {
        return (CriticalPath::new(timeline), Vec::new());
    }
    let (path, idleness) = rayon::join(
        || CriticalPath::new(timeline),
        || Idleness::new(timeline, &pageable_copy::correlation_ids(timeline.process)),
    );
    let trace = Trace { timeline, path: &path, idleness, places: Places::new(timeline.process) };
    let findings = (host_rules::launch_bound(&trace).into_iter())
        .chain(host_rules::allocation_churn(&trace))
        .chain(host_rules::sync_stalls(&trace))
        .chain(idle_gap::idle_gaps(&trace))
        .chain(pageable_copy::pageable_copy(&trace))
        .chain(small_grid::small_grids(&trace));
    let findings = findings.map(|finding| Finding {
        saving_pct: share_pct(finding.saving_ns, path.span_ns),
        process: Some(process_label(&timeline.process.info)),
        ..finding
    });
    let findings = findings.collect();
    (path, findings)
}

pub(crate) fn in_job(job: &Job) -> Vec<Finding> {
    let finding = |slow: &Straggler| {
        let kernel = slow.kernels.first().filter(|_| slow.is_slow_on_gpu());
        let place = Place { kernel: kernel.map(|kernel| kernel.name.clone()), ..Place::default() };
        let finding =
            Finding::new(Rule::Straggler, slow.delay_ns, slow.evidence(), slow.next_step(), place);
        let rank = format!("rank {}", slow.rank);
        Finding { saving_pct: slow.delay_pct, process: Some(rank.clone()), ..finding }.about(&rank)
    };
    job.stragglers.iter().map(finding).collect()
}

/// The largest saving first. Processes run side by side, so their savings do not add up: of the
/// same finding in several, the largest stands.
pub(crate) fn ranked(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut findings: Vec<_> = findings.collect();
    findings.sort_by(|a, b| {
        (Reverse(a.saving_ns), a.rule, &a.subject).cmp(&(Reverse(b.saving_ns), b.rule, &b.subject))
    });
    let mut seen = FxHashSet::default();
    findings.retain(|finding| seen.insert((finding.rule, finding.subject.clone())));
    findings
}
