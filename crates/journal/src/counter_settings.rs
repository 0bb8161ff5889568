//! Which hardware counters the collector takes, and on which launches.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterSettings {
    pub plans: Vec<CounterPlan>,
    pub schedule: Schedule,
    pub filter: DispatchFilter,
}

impl CounterSettings {
    /// The groups for one GPU; none if no plan covers it.
    pub fn groups(&self, device: u32, architecture: &str) -> &[Vec<String>] {
        let fits = |plan: &&CounterPlan| {
            plan.architecture == architecture && plan.device.is_none_or(|only| only == device)
        };
        self.plans.iter().find(fits).map_or(&[], |plan| &plan.groups)
    }
}

/// Counters, by the vendor's names, in groups that are collected together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterPlan {
    /// `sm_90` or `gfx942`.
    pub architecture: String,
    /// Limits the plan to one GPU of that architecture.
    pub device: Option<u32>,
    pub groups: Vec<Vec<String>>,
}

/// How the passes are dealt out to the launches that the filter selects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schedule {
    /// Each launch site takes the passes in turn, in whole rounds, until this many of its launches
    /// are measured. From then on it runs at full speed.
    UntilCovered { launches: u32 },
    /// Every launch is measured, and the GPU moves to the next pass after this many.
    ByDevice { interval: u32 },
    /// Every launch is measured, and each kernel takes the passes in turn.
    ByKernel,
    /// The same, with each shape of a kernel on its own.
    #[default]
    ByShape,
}

/// Which launches get counters. The default selects all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DispatchFilter {
    /// A regular expression that is searched for in the demangled name.
    pub include: Option<String>,
    pub exclude: Option<String>,
    /// Launch numbers of each kernel, from 1; empty for all.
    pub iterations: Vec<RangeInclusive<u64>>,
}
