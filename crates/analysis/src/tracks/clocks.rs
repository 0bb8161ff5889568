//! Puts the processes of a capture on one time axis.

use capture::{Capture, Process};

use crate::process_label;
use crate::ranks::Job;

pub struct Placement {
    /// Where the axis starts, on the process's own clock. That may be before the clock did.
    pub origin_ns: i128,
    /// Empty if there is one process.
    pub label: String,
}

impl Placement {
    pub fn position(&self, time_ns: u64) -> u64 {
        (i128::from(time_ns) - self.origin_ns).clamp(0, u64::MAX.into()) as u64
    }
}

/// Ranks are aligned by their collectives. Failing that, only the first host's processes share a
/// clock, and each of the others starts at zero.
pub fn placements(capture: &Capture, job: Option<&Job>) -> Vec<Placement> {
    let processes = &capture.processes;
    let offset = |position: usize| {
        let mut ranks = job.iter().flat_map(|job| &job.ranks);
        let clock = ranks.find(|rank| rank.gpu.process == position).and_then(|rank| rank.clock);
        let is_local = processes[position].info.host == processes[0].info.host;
        clock.map(|clock| clock.offset_ns).or(is_local.then_some(0))
    };
    let start = |process: &Process| Some(i128::from(process.time_range()?.start_ns));
    let facts: Vec<_> =
        processes.iter().enumerate().map(|(at, one)| (start(one), offset(at))).collect();
    let first =
        facts.iter().filter_map(|&(start, offset)| Some(start? - offset?)).min().unwrap_or(0);
    let place = |(process, &(start, offset)): (&Process, &(Option<i128>, Option<i128>))| {
        let name = if processes.len() > 1 { process_label(&process.info) } else { String::new() };
        match offset {
            Some(offset) => Placement { origin_ns: first + offset, label: name },
            None => {
                Placement { origin_ns: start.unwrap_or(0), label: name + ", on a clock of its own" }
            }
        }
    };
    processes.iter().zip(&facts).map(place).collect()
}
