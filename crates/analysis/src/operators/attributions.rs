//! From a kernel to its operator, and from an operator to its path and source line.

use std::fmt;

use capture::{Attribution, Kernel, Operator, Process};
use rustc_hash::FxHashMap;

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
    pub fn operator_id(&self, kernel: &Kernel) -> Option<u32> {
        self.of(kernel).map(|attribution| attribution.operator_id)
    }
}

/// A line of the user's code. It displays as `model.py:12`, and the default as `unknown:0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location<'a> {
    /// The whole path, as far as the source states it.
    pub file: &'a str,
    pub line: u32,
}

impl<'a> Location<'a> {
    pub(super) fn stated_by(process: &'a Process, operator: &Operator) -> Option<Self> {
        let stated = Self { file: &process.strings[operator.file], line: operator.line };
        (!operator.file.is_empty()).then_some(stated)
    }
}

impl fmt::Display for Location<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = self.file.rsplit('/').next().filter(|name| !name.is_empty());
        write!(formatter, "{}:{}", name.unwrap_or("unknown"), self.line)
    }
}

/// The innermost line of the user's code that led to an operator.
pub fn location(process: &Process, operator_id: u32) -> Option<Location<'_>> {
    outwards(process, operator_id).find_map(|operator| Location::stated_by(process, operator))
}

/// As `Net/fc:Linear/aten::linear/aten::addmm`.
pub fn path(process: &Process, operator_id: u32) -> String {
    let names = outwards(process, operator_id).map(|operator| &process.strings[operator.name]);
    let mut names: Vec<_> = names.collect();
    names.reverse();
    names.join("/")
}

/// An operator, its parent, and so on.
pub fn outwards(process: &Process, operator_id: u32) -> impl Iterator<Item = &Operator> {
    let ids = std::iter::successors(Some(operator_id), |&id| parent_id(process, id));
    ids.map(|id| &process.tables.operators[id as usize])
}

/// A parent that does not come first is ignored, so that a damaged table cannot hold a cycle.
pub(super) fn parent_id(process: &Process, operator_id: u32) -> Option<u32> {
    process.tables.operators[operator_id as usize].parent_id.filter(|&parent| parent < operator_id)
}
