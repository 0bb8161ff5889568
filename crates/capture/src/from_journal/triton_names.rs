//! On AMD a launch does not tell its kernel's name, so Triton functions get theirs afterwards.

use journal::rows::{Operator, OperatorId, OperatorKind};
use rustc_hash::FxHashMap;

use crate::{Attributions, Process};

/// For a line that launched several functions, or none that was recorded.
const UNKNOWN: &str = "triton";

pub(super) fn fill_in(process: &mut Process) {
    let is_nameless =
        |operator: &Operator| operator.kind == OperatorKind::Triton && operator.name.is_empty();
    if !process.tables.operators.iter().any(is_nameless) {
        return;
    }
    let unknown = process.strings.intern(UNKNOWN);
    let attributions = Attributions::new(process);
    let mut names = FxHashMap::default();
    for kernel in &process.tables.kernels {
        if let Some(id) = attributions.operator_id(kernel) {
            let name = process.launch(kernel).name;
            let known = names.entry(id).or_insert(name);
            *known = if *known == name { name } else { unknown };
        }
    }
    for (operator, id) in process.tables.operators.iter_mut().zip((0..).map(OperatorId::from_index))
    {
        if is_nameless(operator) {
            operator.name = names.get(&id).copied().unwrap_or(unknown);
        }
    }
}
