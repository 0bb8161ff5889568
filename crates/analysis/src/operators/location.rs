//! From an operator to its path and source line.

use std::fmt;

use capture::{Operator, OperatorId, Process};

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
pub fn location(process: &Process, operator_id: OperatorId) -> Option<Location<'_>> {
    outwards(process, operator_id).find_map(|operator| Location::stated_by(process, operator))
}

/// As `Net/fc:Linear/aten::linear/aten::addmm`.
pub fn path(process: &Process, operator_id: OperatorId) -> String {
    let names = outwards(process, operator_id).map(|operator| &process.strings[operator.name]);
    let mut names: Vec<_> = names.collect();
    names.reverse();
    names.join("/")
}

/// An operator, its parent, and so on.
pub fn outwards(process: &Process, operator_id: OperatorId) -> impl Iterator<Item = &Operator> {
    process.operator_chain(operator_id).map(|id| process.operator(id))
}
