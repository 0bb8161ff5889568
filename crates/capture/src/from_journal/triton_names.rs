//! On AMD a launch does not tell its kernel's name, so Triton functions get theirs afterwards.

use journal::rows::{Operator, OperatorId, OperatorKind};
use rustc_hash::FxHashMap;

use crate::{Error, Parts, Process, Request};

/// For a line that launched several functions, or none that was recorded.
const UNKNOWN: &str = "triton";

pub(super) fn fill_in(process: &mut Process) -> Result<(), Error> {
    let is_nameless =
        |operator: &Operator| operator.kind == OperatorKind::Triton && operator.name.is_empty();
    if !process.tables.operators.iter().any(is_nameless) {
        return Ok(());
    }
    let unknown = process.strings.intern(UNKNOWN);
    let mut names = FxHashMap::default();
    for slice in process.slices(&Request::whole_run(Parts::KERNELS | Parts::ORIGIN_OPERATORS)) {
        let slice = slice?;
        for (kernel, origin) in slice.tables.kernels.iter().zip(&slice.kernel_origins) {
            let Some(id) = origin.operator else { continue };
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
    Ok(())
}
