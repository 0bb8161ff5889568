//! Narrows a choice to the dispatches that some operators made.

use rustc_hash::FxHashSet;

use super::{Choice, Counted};
use crate::operators::OperatorFilter;

impl Choice<'_> {
    /// Other dispatches of the same kernels are left out.
    pub fn retain_operators(&mut self, counted: &Counted, filter: &OperatorFilter) {
        // A workload's kernels are its joined dispatches. In a capture each pass has its own, and a
        // joined dispatch has the process and the start of the earliest.
        let is_workload = counted.is_workload();
        let key = |pid: u32, id: u32, start_ns: u64| match is_workload {
            true => (0, id.into()),
            false => (pid, start_ns),
        };
        let mut selected = FxHashSet::default();
        for process in &counted.capture.processes {
            let kernels = filter.kernels(process).into_iter();
            selected
                .extend(kernels.map(|one| key(process.info.pid, one.dispatch_id, one.start_ns)));
        }
        self.retain(|one| selected.contains(&key(one.pid, one.id, one.start_ns)));
    }
}
