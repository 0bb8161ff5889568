//! The operator that asked for each allocation.

use capture::{Allocation, ApiCall, OperatorCall, OperatorId, Parts, Slice};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Owners {
    /// For each thread, the operators that may still be running, the innermost last.
    running: FxHashMap<u32, Vec<OperatorCall>>,
}

impl Owners {
    pub const PARTS: Parts =
        Parts::API_CALLS.with(Parts::CALL_OPERATORS).with(Parts::OPERATOR_CALLS);

    /// The operator of its call, or else the one that its thread was in.
    pub fn of_allocations<'s>(
        &mut self,
        slice: &'s Slice,
    ) -> Vec<(&'s Allocation, Option<OperatorId>)> {
        let tables = &slice.tables;
        let mut operator_calls = tables.operator_calls.iter().peekable();
        let mut owned = Vec::new();
        for allocation in &tables.allocations {
            while let Some(call) =
                operator_calls.next_if(|call| call.start_ns <= allocation.start_ns)
            {
                self.enter(call);
            }
            owned
                .push((allocation, of_call(slice, allocation).or_else(|| self.around(allocation))));
        }
        operator_calls.for_each(|call| self.enter(call));
        owned
    }

    fn enter(&mut self, call: &OperatorCall) {
        let running = self.running.entry(call.thread_id).or_default();
        while running.pop_if(|open| open.end_ns < call.start_ns).is_some() {}
        running.push(*call);
    }

    fn around(&self, allocation: &Allocation) -> Option<OperatorId> {
        let running = self.running.get(&allocation.thread_id?)?;
        Some(running.iter().rfind(|call| call.end_ns >= allocation.end_ns)?.operator_id)
    }
}

/// An allocation has the times of its call, where the source has one.
fn of_call(slice: &Slice, allocation: &Allocation) -> Option<OperatorId> {
    let calls = &slice.tables.api_calls;
    let first = calls.partition_point(|call| call.start_ns < allocation.start_ns);
    let is_at_once = |(call, _): &(&ApiCall, _)| call.start_ns == allocation.start_ns;
    let mut at_once = calls.iter().zip(&slice.call_operators).skip(first).take_while(is_at_once);
    *at_once.find(|(call, _)| call.correlation_id == allocation.correlation_id)?.1
}
