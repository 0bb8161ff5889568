//! Completes GPU records from the calls that issued them.

use journal::rows::{ApiCall, Cause, Launch, Severity, Window};

use crate::Process;

/// GPU times are mapped onto the host's clock, which leaves an error of some microseconds.
const CLOCK_TOLERANCE_NS: u64 = 100_000;

/// The calls are in the order of their correlation ids, and the windows of their starts.
pub(super) fn join(process: &mut Process) {
    let tables = &mut process.tables;
    let mut calls = Calls { sorted: &tables.api_calls, last: 0 };

    for copy in tables.copies.iter_mut().filter(|copy| copy.thread_id.is_none()) {
        copy.thread_id = calls.find(copy.correlation_id).map(|call| call.thread_id);
    }
    for allocation in &mut tables.allocations {
        if let Some(call) = calls.find(allocation.correlation_id) {
            allocation.thread_id.get_or_insert(call.thread_id);
            if allocation.start_ns == allocation.end_ns {
                (allocation.start_ns, allocation.end_ns) = (call.start_ns, call.end_ns);
            }
        }
    }
    // CUPTI gives an event's record no host time, and reports a query as if it had waited.
    tables.waits.retain_mut(|wait| {
        let Some(call) = calls.find(wait.correlation_id) else { return false };
        if wait.start_ns == 0 {
            (wait.start_ns, wait.end_ns) = (call.start_ns, call.end_ns);
        }
        !process.strings[call.name].ends_with("Query")
    });
    flag_doubtful_kernels(process);
}

/// A kernel is kept because of when it was launched, whatever its own timestamps say.
fn flag_doubtful_kernels(process: &mut Process) {
    let tables = &mut process.tables;
    let mut calls = Calls { sorted: &tables.api_calls, last: 0 };
    let mut doubtful = Vec::new();
    for (position, kernel) in tables.kernels.iter().enumerate() {
        let launched_ns = calls.find(kernel.correlation_id).map(|call| call.start_ns);
        let earliest_ns = earliest_start(launched_ns, &tables.windows);
        if kernel.start_ns < earliest_ns || kernel.end_ns < kernel.start_ns {
            doubtful.push(position);
        }
    }
    for &position in &doubtful {
        let launch = *process.launch(&process.tables.kernels[position]);
        let launch_id = process.intern_launch(Launch { doubtful_times: true, ..launch });
        process.tables.kernels[position].launch_id = launch_id;
    }
    if !doubtful.is_empty() {
        let message = "The driver's timestamps put kernels before their own launch. They are kept, \
                       with doubtful_times set in the kernels table.";
        process.add_loss(
            Cause::DoubtfulTimes,
            Severity::Doubtful,
            Some(doubtful.len() as u64),
            message,
        );
    }
}

fn earliest_start(launched_ns: Option<u64>, windows: &[Window]) -> u64 {
    let begun = launched_ns.map_or(1, |ns| windows.partition_point(|window| window.start_ns <= ns));
    let window_ns = windows.get(begun.wrapping_sub(1)).map_or(0, |window| window.start_ns);
    window_ns.max(launched_ns.unwrap_or_default().saturating_sub(CLOCK_TOLERANCE_NS))
}

/// Records come nearly in the order of their calls, so the search starts where the last one ended.
struct Calls<'a> {
    sorted: &'a [ApiCall],
    last: usize,
}

impl<'a> Calls<'a> {
    fn find(&mut self, correlation_id: u64) -> Option<&'a ApiCall> {
        let matches = |call: &ApiCall| call.correlation_id == correlation_id;
        let near = self.sorted.iter().skip(self.last).take(4).position(matches);
        self.last = near.map_or_else(
            || self.sorted.partition_point(|call| call.correlation_id < correlation_id),
            |offset| self.last + offset,
        );
        self.sorted.get(self.last).filter(|&call| correlation_id != 0 && matches(call))
    }
}
