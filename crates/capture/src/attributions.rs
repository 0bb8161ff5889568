//! From a kernel to its operator, and to those around that.

use journal::rows::{Attribution, Kernel, Operator, OperatorId};
use rustc_hash::FxHashMap;

use crate::Process;

/// The `attributions` table of one process, indexed by its three keys.
pub struct Attributions<'a> {
    process: &'a Process,
    by_dispatch: FxHashMap<u32, &'a Attribution>,
    by_graph_node: FxHashMap<u64, &'a Attribution>,
    by_correlation: FxHashMap<u64, &'a Attribution>,
}

impl<'a> Attributions<'a> {
    pub fn new(process: &'a Process) -> Self {
        let rows = || process.tables.attributions.iter();
        Self {
            process,
            by_dispatch: rows().filter_map(|row| Some((row.dispatch_id?, row))).collect(),
            by_graph_node: rows().filter_map(|row| Some((row.graph_node_id?, row))).collect(),
            by_correlation: rows().filter_map(|row| Some((row.correlation_id?, row))).collect(),
        }
    }

    pub fn of(&self, kernel: &Kernel) -> Option<&'a Attribution> {
        let captured = || self.by_graph_node.get(&self.process.launch(kernel).graph_node_id?);
        let launched = || {
            self.by_correlation.get(&kernel.correlation_id).filter(|_| kernel.correlation_id != 0)
        };
        self.by_dispatch.get(&kernel.dispatch_id).or_else(captured).or_else(launched).copied()
    }

    /// The position in the `operators` table of the innermost operator behind `kernel`.
    pub fn operator_id(&self, kernel: &Kernel) -> Option<OperatorId> {
        self.of(kernel).map(|attribution| attribution.operator_id)
    }
}

impl Process {
    /// The id of an operator, that of its parent, and so on.
    pub fn operator_chain(&self, operator_id: OperatorId) -> impl Iterator<Item = OperatorId> {
        std::iter::successors(Some(operator_id), |&id| self.operator_parent(id))
    }

    /// A parent that does not come first is ignored, so that a damaged table cannot hold a cycle.
    pub fn operator_parent(&self, operator_id: OperatorId) -> Option<OperatorId> {
        self.operator(operator_id).parent_id.filter(|&parent| parent < operator_id)
    }

    pub fn operator(&self, operator_id: OperatorId) -> &Operator {
        &self.tables.operators[operator_id.index()]
    }
}
