//! A kernel that crashed the GPU's context.

use std::collections::BTreeMap;

use capture::{Error, OperatorId, Parts, Process, Request, TimeRange, Timed, demangle};

use super::{Finding, Place, Rule};
use crate::tally::Run;
use crate::timeline::CallKind;
use crate::units::counted;
use crate::{is_timed, kernel_label};

/// More launches than a host can have queued.
const MOST_UNFINISHED: usize = 1 << 14;
/// The start of the key of a property that has the symbol of a launch whose kernel never ended.
const UNFINISHED_KERNEL: &str = "unfinished_kernel.";

pub fn find(run: &Run) -> Result<Option<Finding>, Error> {
    let (process, Some((call, fault))) = (run.process, run.totals.errors.fault) else {
        return Ok(None);
    };
    let mut evidence = format!(
        "The GPU stopped on {fault}: {} returned error {}.",
        &process.strings[call.name], call.status
    );
    let mut unfinished = unfinished_launches(process, call.period.start_ns)?;
    // A graph that stopped halfway has kernels that did finish.
    let keys = process.tables.properties.iter().map(|property| &process.strings[property.key]);
    if let Some(id) = keys.filter_map(|key| key.strip_prefix(UNFINISHED_KERNEL)?.parse().ok()).min()
    {
        unfinished = unfinished.split_off(&id);
        unfinished.entry(id).or_insert((None, call.period));
    }
    let place = match unfinished.first_key_value() {
        Some((id, &(operator, period))) => {
            let kernel = process.property(None, &format!("{UNFINISHED_KERNEL}{id}")).map(demangle);
            let name = kernel.as_deref().map(kernel_label);
            let name =
                name.or(operator.map(|id| process.strings[process.operator(id).name].into()));
            let name = name.map(|name| format!(" {name},")).unwrap_or_default();
            evidence += &format!(" The first launch that did not finish is{name} correlation {id}");
            evidence += &match unfinished.len() as u64 - 1 {
                0 => ".".to_owned(),
                more => format!("; {} came after it.", counted(more, "more launch")),
            };
            Place::of_work(process, kernel.as_deref(), operator, period)
        }
        None => {
            evidence += " The trace does not show which kernel it was.";
            Place::of_work(process, None, None, call.period)
        }
    };
    let next_step = "Check that kernel's indices and sizes, not the call that reported the error; in PyTorch an assert is most often an index or a label out of range. With several streams, the fault may lie in another kernel that ran beside it. compute-sanitizer or rocgdb gives the line in the kernel.";
    Ok(Some(Finding::failure(Rule("device-fault"), evidence, next_step, place)))
}

/// By correlation id, the launches since the last successful wait for the whole device that have no
/// kernel with times.
fn unfinished_launches(
    process: &Process,
    until_ns: u64,
) -> Result<BTreeMap<u64, (Option<OperatorId>, TimeRange)>, Error> {
    let (mut unfinished, mut is_capturing) = (BTreeMap::new(), false);
    let parts = Parts::API_CALLS | Parts::CALL_OPERATORS | Parts::DEVICE_WORK;
    for slice in process.slices(&Request::whole_run(parts)) {
        let slice = slice?;
        let calls = slice.tables.api_calls.iter().zip(slice.call_operators);
        for (call, operator) in calls.filter(|(call, _)| {
            call.start_ns < until_ns && call.status.is_none_or(|status| status == 0)
        }) {
            let name = &process.strings[call.name];
            is_capturing =
                name.contains("BeginCapture") || (is_capturing && !name.contains("EndCapture"));
            if name.contains("DeviceSynchronize") || name.contains("CtxSynchronize") {
                unfinished.clear();
            } else if CallKind::of(name) == CallKind::Launch
                && !name.contains("HostFunc")
                && !is_capturing
            {
                unfinished.entry(call.correlation_id).or_insert((operator, call.time_range()));
            }
        }
        let kernels = slice.tables.kernels.iter().filter(|kernel| is_timed(process, kernel));
        let copies = slice.tables.copies.iter().map(|copy| copy.correlation_id);
        for id in kernels.map(|kernel| kernel.correlation_id).chain(copies) {
            unfinished.remove(&id);
        }
        while unfinished.len() > MOST_UNFINISHED {
            unfinished.pop_first();
        }
    }
    Ok(unfinished)
}
