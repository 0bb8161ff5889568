//! Finds what a profiler lost or got wrong, so that it is not blamed on the program.
//!
//! A [`Check`] takes a process's records batch by batch, and keeps little between batches. Kernels
//! whose times cannot be trusted get `doubtful_times`, and each kind of fault becomes a loss.

mod holes;
mod imported;
mod launches;
mod repeats;
mod streams;

use crate::{Cause, Kernel, Launch, Process, Severity, Timed, Vendor, Window};
use launches::Launches;
use streams::Streams;

/// GPU times are mapped onto the host's clock, which leaves an error of some microseconds.
pub const CLOCK_TOLERANCE_NS: u64 = 100_000;
/// Other profilers' clocks are often milliseconds apart, which does no harm to durations.
const SKEW_TOLERANCE_NS: u64 = 1_000_000_000;
/// A kernel that starts at 0 and lasts longer than this was never given a start.
const LONGEST_FROM_ZERO_NS: u64 = 60_000_000_000;

/// What the records come from, which decides what their absence means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Journal,
    /// A profiler that traces kernels whenever it traces calls, and the capture of graphs too.
    WholeTrace,
    /// A file that may hold only some kinds of record.
    Selection,
}

pub struct Check {
    origin: Origin,
    launches: Launches,
    streams: Streams,
    counts: Counts,
    held: Vec<Kernel>,
}

#[derive(Default)]
struct Counts {
    untimed: u64,
    reversed: u64,
    early: u64,
    skewed: u64,
    overrunning: u64,
    shared_ids: u64,
    repeated: u64,
    split_copies: u64,
    /// Kernels under a call that launched another one, or none.
    surplus: u64,
    /// Those under a call that the check does not follow, such as a copy.
    unplaced: u64,
}

impl Check {
    pub fn new(origin: Origin) -> Self {
        let (streams, counts, held) = Default::default();
        Self { origin, launches: Launches::new(origin), streams, counts, held }
    }

    /// Checks the records that `process` holds now, which follow those of earlier batches. A kernel
    /// comes in the batch of its call or in a later one. The last kernels are held back for the next
    /// batch, as those after them decide about them.
    pub fn add(&mut self, process: &mut Process, is_last: bool) {
        fn reversed(rows: &[impl Timed]) -> u64 {
            let times = rows.iter().map(Timed::time_range);
            times.filter(|time| time.end_ns < time.start_ns).count() as u64
        }
        let tables = &mut process.tables;
        tables.windows.sort_by_key(|window| window.start_ns);
        self.counts.reversed +=
            reversed(&tables.copies) + reversed(&tables.api_calls) + reversed(&tables.markers);
        if self.origin != Origin::Journal {
            self.counts.repeated += repeats::drop_repeated_kernels(tables);
        }
        self.counts.split_copies += repeats::join_split_copies(&mut tables.copies);
        self.counts.shared_ids += self.launches.add_calls(process);
        process.tables.kernels.splice(..0, self.held.drain(..));
        let overrunning = self.streams.overrunning(process);
        let kernels = &mut process.tables.kernels;
        let decided = kernels.len().saturating_sub(if is_last { 0 } else { streams::LOOKAHEAD });
        self.held.extend(kernels.drain(decided..));
        self.add_kernels(process, overrunning);
        self.launches.settle_oldest();
    }

    fn add_kernels(&mut self, process: &mut Process, overrunning: Vec<usize>) {
        let tolerance_ns = self.tolerance_ns(&process.tables.kernels);
        let mut overrunning = overrunning.into_iter().peekable();
        if process.vendor() == Vendor::Amd {
            self.count_strays(process);
        }
        for at in 0..process.tables.kernels.len() {
            let kernel = process.tables.kernels[at];
            let Kernel { start_ns, end_ns, .. } = kernel;
            let launched_ns = self.launches.launched_ns(kernel.correlation_id);
            let lead_ns = launched_ns.unwrap_or(0).saturating_sub(start_ns);
            let overruns = overrunning.next_if_eq(&at).is_some();
            let counts = &mut self.counts;
            let fault = if end_ns == 0 || start_ns == 0 && end_ns > LONGEST_FROM_ZERO_NS {
                Some(&mut counts.untimed)
            } else if end_ns < start_ns {
                Some(&mut counts.reversed)
            } else if lead_ns > tolerance_ns
                || start_ns < window_start_ns(launched_ns, &process.tables.windows)
            {
                Some(&mut counts.early)
            } else {
                overruns.then_some(&mut counts.overrunning)
            };
            // What a reader flagged, it has counted too.
            if let Some(count) = fault.filter(|_| !process.launch(&kernel).doubtful_times) {
                *count += 1;
                let launch = Launch { doubtful_times: true, ..*process.launch(&kernel) };
                process.tables.kernels[at].launch_id = process.intern_launch(launch);
            }
            let is_timed = !process.launch(&process.tables.kernels[at]).doubtful_times;
            self.launches.answer(kernel.correlation_id, is_timed.then(|| kernel.time_range()));
            if let Some(launched_ns) = launched_ns.filter(|_| is_timed) {
                self.counts.skewed += u64::from(lead_ns > CLOCK_TOLERANCE_NS);
                self.streams.note_launch(&kernel, launched_ns);
            }
        }
    }

    /// Streams share ROCm's few hardware queues, and a kernel gets the call of whichever thread rings
    /// its queue's doorbell first. The runtime's own kernels may run within any call.
    fn count_strays(&mut self, process: &Process) {
        for kernel in process.tables.kernels.iter().filter(|kernel| kernel.correlation_id != 0) {
            let launch = process.launch(kernel);
            let names = [launch.name, launch.symbol].map(|name| &process.strings[name]);
            if !names.iter().any(|name| name.starts_with("__amd_rocclr_")) {
                match self.launches.is_surplus(kernel.correlation_id) {
                    Some(is_surplus) => self.counts.surplus += u64::from(is_surplus),
                    None => self.counts.unplaced += u64::from(self.origin == Origin::Journal),
                }
            }
        }
    }

    /// Where many kernels start before their launch, it is the clocks that differ.
    fn tolerance_ns(&mut self, kernels: &[Kernel]) -> u64 {
        if self.origin == Origin::Journal {
            return CLOCK_TOLERANCE_NS;
        }
        let leads = kernels.iter().filter(|kernel| kernel.start_ns > 0).filter_map(|kernel| {
            self.launches.launched_ns(kernel.correlation_id)?.checked_sub(kernel.start_ns)
        });
        let mut leads: Vec<u64> = leads.filter(|&ns| ns > CLOCK_TOLERANCE_NS).collect();
        leads.sort_unstable();
        match leads.len() {
            early if early < 3.max(kernels.len() / 4) => CLOCK_TOLERANCE_NS,
            early if early < kernels.len() / 2 => SKEW_TOLERANCE_NS,
            early => SKEW_TOLERANCE_NS.max(leads[early / 2].saturating_mul(2)),
        }
    }

    /// Call it once the process has its other losses, which may explain what is missing.
    pub fn finish(self, process: &mut Process) {
        const LEFT_OUT: &str = "They are counted, but left out of times, and have doubtful_times \
                                set in the kernels table.";
        let strays = self.counts.surplus + self.counts.unplaced;
        let unanswered = self.launches.finish(self.streams.horizon_ns(), strays, process);
        let misattributed = self.counts.surplus.max(strays.min(unanswered));
        let lost = unanswered.saturating_sub(misattributed);
        let Counts { untimed, reversed, early, skewed, overrunning, .. } = self.counts;
        let Counts { shared_ids, repeated, split_copies, .. } = self.counts;
        #[rustfmt::skip]
        let faults = [
            (lost, Cause::LostKernels, Severity::Lost,
             "Kernels were launched that have no record, so the profiler lost them, as PyTorch's does \
              when their times fall outside its window.", "Record again, or with `warpwave record`."),
            (untimed, Cause::NoKernelTimes, Severity::Doubtful, "Kernels have no timestamps.", LEFT_OUT),
            (reversed, Cause::ReversedTimes, Severity::Doubtful,
             "Some records end before they start.", "They count as taking no time."),
            (early, Cause::DoubtfulTimes, Severity::Doubtful,
             "The driver's timestamps put kernels before their own launch.", LEFT_OUT),
            (overrunning, Cause::ImpossibleDurations, Severity::Doubtful,
             "Kernels run past later kernels of their own stream, which cannot be.", LEFT_OUT),
            (skewed, Cause::ClockSkew, Severity::Doubtful,
             "The GPU's clock is behind the host's, so kernels seem to start before their launch.",
             "Their durations hold, but not what the host was doing meanwhile."),
            (shared_ids, Cause::SharedIds, Severity::Doubtful,
             "Several launches have one correlation id, so their kernels have no call or operator.",
             "If traces were merged, give the separate files."),
            (misattributed, Cause::MisattributedKernels, Severity::Doubtful,
             "ROCm gave kernels the call, thread and stream of another thread that used their hardware \
              queue at that moment. Their names and times hold.",
             "Raise GPU_MAX_HW_QUEUES to the number of streams to avoid it."),
            (repeated, Cause::RepeatedRecords, Severity::Note,
             "Kernels are in the file twice.", "Each counts once."),
            (split_copies, Cause::SplitCopies, Severity::Note,
             "A graph ran copies in parts that each state the whole size.", "Each counts once."),
        ];
        for (count, cause, severity, what, then) in faults.into_iter().filter(|it| it.0 > 0) {
            // An export carries the losses of its source.
            let message = format!("{what} {then}");
            let mut losses = process.tables.losses.iter();
            if !losses.any(|loss| process.strings[loss.message] == message) {
                process.add_loss(cause, severity, Some(count), &message);
            }
        }
    }
}

/// A kernel is kept because of when it was launched, whatever its own timestamps say.
fn window_start_ns(launched_ns: Option<u64>, windows: &[Window]) -> u64 {
    let begun = launched_ns.map_or(1, |ns| windows.partition_point(|window| window.start_ns <= ns));
    windows.get(begun.wrapping_sub(1)).map_or(0, |window| window.start_ns)
}
