//! Which kernels may be measured.

use std::ops::RangeInclusive;

use journal::DispatchFilter;
use regex::Regex;

/// Parts of the names, in lower case, of kernels that spin until another GPU or process answers.
/// Measuring serialises a kernel and replay runs it twice; either can leave its peer waiting for ever.
const PEER_KERNELS: [&str; 14] = [
    "nccl",
    "rccl",
    "msccl",
    "nvshmem",
    "rocshmem",
    "deep_ep",
    "userbuffers",
    "multimem",
    "cross_device",
    "all_reduce",
    "allreduce",
    "all_gather",
    "reduce_scatter",
    "all_to_all",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Wanted,
    Unwanted,
    WaitsOnPeers,
}

pub struct Filter {
    include: Option<Regex>,
    exclude: Option<Regex>,
    iterations: Vec<RangeInclusive<u64>>,
}

impl Filter {
    pub fn new(filter: &DispatchFilter) -> Result<Self, regex::Error> {
        let compile = |pattern: &Option<String>| pattern.as_deref().map(Regex::new).transpose();
        Ok(Self {
            include: compile(&filter.include)?,
            exclude: compile(&filter.exclude)?,
            iterations: filter.iterations.clone(),
        })
    }

    pub fn judge(&self, symbol: &str) -> Verdict {
        let name = journal::demangle_within_program(symbol);
        let lower_case = name.to_lowercase();
        if PEER_KERNELS.iter().any(|part| lower_case.contains(part)) {
            Verdict::WaitsOnPeers
        } else if self.include.as_ref().is_none_or(|include| include.is_match(&name))
            && !self.exclude.as_ref().is_some_and(|exclude| exclude.is_match(&name))
        {
            Verdict::Wanted
        } else {
            Verdict::Unwanted
        }
    }

    pub fn wants_iteration(&self, iteration: u64) -> bool {
        self.iterations.is_empty() || self.iterations.iter().any(|range| range.contains(&iteration))
    }
}
