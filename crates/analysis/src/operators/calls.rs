//! Counts the calls of each operator that led to GPU work.

use capture::{OperatorCall, Process};
use rustc_hash::FxHashMap;

pub(super) struct CallCounter<'a> {
    /// By id: the call, and the replay in which it was last counted.
    calls: FxHashMap<u64, (&'a OperatorCall, Option<u64>)>,
    /// By operator id.
    pub counts: Vec<u64>,
}

impl<'a> CallCounter<'a> {
    pub fn new(process: &'a Process) -> Self {
        let calls = process.tables.operator_calls.iter().map(|call| (call.id, (call, None)));
        Self { calls: calls.collect(), counts: vec![0; process.tables.operators.len()] }
    }

    /// Counts a call and those around it, once each. A call that was captured in a graph counts
    /// again in every `replay`, whose kernels must come one after another.
    pub fn count(&mut self, mut call_id: Option<u64>, replay: u64) {
        while let Some((call, counted_in)) = call_id.and_then(|id| self.calls.get_mut(&id)) {
            if counted_in.replace(replay) == Some(replay) {
                break;
            }
            self.counts[call.operator_id.index()] += 1;
            call_id = call.parent_call_id;
        }
    }
}
