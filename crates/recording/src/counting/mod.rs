//! Hardware counters for a recording: which to take, in which passes, and what to add to the
//! capture afterwards. `record` and the compatible front ends all come here, for both vendors.

mod additions;
mod amd;
mod coverage;
pub mod hardware;
mod nvidia;
mod nvidia_specs;
mod pmc;
mod profile;
pub mod sampling;

use std::path::Path;

use capture::Exit;
use journal::{CounterPlan, CounterSettings};

pub use additions::Additions;
pub use pmc::{PmcRequest, on_device};
pub use profile::{ProfileRequest, Replay};

use crate::observer::say;
use crate::run::{Recorded, Recording};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub settings: CounterSettings,
    pub additions: Additions,
    /// The program runs once for each group.
    pub replays_program: bool,
}

impl Plan {
    /// Makes one run of `recording` take all the groups.
    pub fn attach(&self, recording: &mut Recording) {
        recording.settings.domains.kernels = true;
        recording.settings.counters = Some(self.settings.clone());
        recording.additions = self.additions.clone();
    }

    fn runs(&self) -> usize {
        let groups = self.settings.plans.iter().map(|plan| plan.groups.len());
        groups.filter(|_| self.replays_program).fold(1, usize::max)
    }

    /// Runs the program as often as the plan needs, and stops at the first run that fails.
    pub fn run(&self, mut recording: Recording, folder: &Path) -> anyhow::Result<Recorded> {
        self.attach(&mut recording);
        let runs = self.runs();
        if runs == 1 {
            return recording.run(folder);
        }
        let mut earlier = Vec::new();
        for run in 1.. {
            let one_group = |plan: &CounterPlan| {
                let groups = plan.groups.get(run - 1).cloned().into_iter().collect();
                CounterPlan { groups, ..plan.clone() }
            };
            let plans = self.settings.plans.iter().map(one_group).collect();
            recording.settings.counters = Some(CounterSettings { plans, ..self.settings.clone() });
            recording.settings.pass = Some(run as u32);
            let mut recorded = recording.run(folder)?;
            earlier.append(&mut recorded.capture.processes);
            let has_failed = recorded.exit != Exit::Code(0);
            if has_failed {
                say(&format!("the program failed in pass {run} of {runs}, so the profile stops."));
            }
            if has_failed || run >= runs || recorded.storage_error.is_some() {
                recorded.capture.processes = earlier;
                return Ok(recorded);
            }
        }
        unreachable!("the last run returns")
    }
}
