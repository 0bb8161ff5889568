//! Completes GPU records from the calls that issued them.

use journal::rows::ApiCall;

use crate::Process;

/// The calls are in the order of their correlation ids.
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
