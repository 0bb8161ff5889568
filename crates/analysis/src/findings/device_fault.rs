//! A kernel that crashed the GPU's context.

use std::collections::BTreeMap;

use capture::{Error, OperatorId, Parts, Process, Request, StreamKind, TimeRange, Timed, demangle};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Finding, Place, Rule};
use crate::tally::Run;
use crate::timeline::CallKind;
use crate::units::counted;
use crate::{is_timed, kernel_label};

/// More launches than a host can have queued.
const MOST_UNFINISHED: usize = 1 << 14;
/// The start of the key of a property that has the symbol of a launch whose kernel never ended.
const UNFINISHED_KERNEL: &str = "unfinished_kernel.";
const ASSERT: u16 = 710;
/// In lower case, in the names of the libraries' kernels and operators that have asserts.
const ASSERTING: [&str; 7] =
    ["assert", "index", "embedding", "gather", "scatter", "loss", "multinomial"];
const MOST_NAMED: usize = 5;

/// The operator of a launch, and the time of its call.
type Launch = (Option<OperatorId>, TimeRange);

pub fn find(run: &Run) -> Result<Option<Finding>, Error> {
    let (process, Some((call, fault))) = (run.process, run.totals.errors.fault) else {
        return Ok(None);
    };
    let mut evidence = format!(
        "The GPU stopped on {fault}: {} returned error {}.",
        &process.strings[call.name], call.status
    );
    let suspects = suspects(process, call.period.start_ns)?;
    let name = |(&id, &(operator, _)): (&u64, &Launch)| {
        let of_operator = || Some(process.strings[process.operator(operator?).name].to_owned());
        kernel_name(process, id).map(|name| kernel_label(&name).into_owned()).or_else(of_operator)
    };
    let can_assert = |&suspect: &(&u64, &Launch)| {
        let name = name(suspect).unwrap_or_default().to_ascii_lowercase();
        call.status == ASSERT && ASSERTING.iter().any(|word| name.contains(word))
    };
    let likeliest = suspects.iter().find(can_assert);
    let place = match likeliest.or(suspects.first_key_value()) {
        Some(suspect @ (&id, &(operator, period))) => {
            let named = name(suspect).map(|name| format!(" {name},")).unwrap_or_default();
            let which = if likeliest.is_some() { " and checks its input" } else { "" };
            evidence += &format!(
                " The first launch that is not known to have finished{which} is{named} correlation {id}."
            );
            if suspects.len() > 1 {
                let others = suspects
                    .iter()
                    .filter(|&(&other, _)| other != id)
                    .filter_map(name)
                    .unique()
                    .take(MOST_NAMED)
                    .join(", ");
                let others = if others.is_empty() { others } else { format!(" ({others})") };
                let more = counted(suspects.len() as u64 - 1, "other launch");
                evidence += &format!(
                    " A fault takes the times of kernels that had just ended too, so the cause may be in {more}{others}."
                );
            }
            Place::of_work(process, kernel_name(process, id).as_deref(), operator, period)
        }
        None => {
            evidence += " The trace does not show which kernel it was.";
            Place::of_work(process, None, None, call.period)
        }
    };
    let next_step = "Check that kernel's indices and sizes, not the call that reported the error; in PyTorch an assert is most often an index or a label out of range. With CUDA_LAUNCH_BLOCKING=1 or HIP_LAUNCH_BLOCKING=1 the program stops at the very launch, and compute-sanitizer or rocgdb gives the line in the kernel.";
    Ok(Some(Finding::failure(Rule("device-fault"), evidence, next_step, place)))
}

fn kernel_name(process: &Process, correlation_id: u64) -> Option<String> {
    let symbol = process.property(None, &format!("{UNFINISHED_KERNEL}{correlation_id}"))?;
    Some(demangle(symbol).to_string())
}

/// By correlation id, the launches up to `until_ns` that have no kernel with times, and that no
/// wait has seen end.
fn suspects(process: &Process, until_ns: u64) -> Result<BTreeMap<u64, Launch>, Error> {
    let (mut unfinished, mut is_capturing) = (BTreeMap::new(), false);
    // A graph that stopped halfway has kernels that did finish.
    let keys = process.tables.properties.iter().map(|property| &process.strings[property.key]);
    let named: FxHashSet<u64> =
        keys.filter_map(|key| key.strip_prefix(UNFINISHED_KERNEL)?.parse().ok()).collect();
    let has_one_stream =
        process.tables.streams.iter().all(|stream| stream.kind != StreamKind::Created)
            && process.tables.launches.iter().map(|launch| launch.stream).all_equal();
    let parts = Parts::API_CALLS | Parts::CALL_OPERATORS | Parts::DEVICE_WORK;
    for slice in process.slices(&Request::whole_run(parts)) {
        let slice = slice?;
        let calls = slice.tables.api_calls.iter().zip(slice.call_operators);
        for (call, operator) in calls.filter(|(call, _)| call.start_ns <= until_ns) {
            let (name, succeeded) =
                (&process.strings[call.name], call.status.is_none_or(|status| status == 0));
            let waits_for_all =
                ["DeviceSynchronize", "CtxSynchronize"].iter().any(|part| name.contains(part))
                    || (has_one_stream && name.contains("StreamSynchronize"));
            is_capturing =
                name.contains("BeginCapture") || (is_capturing && !name.contains("EndCapture"));
            if waits_for_all && succeeded {
                unfinished.clear();
            } else if CallKind::of(name) == CallKind::Launch
                && !name.contains("HostFunc")
                && !is_capturing
                && (succeeded || call.start_ns == until_ns)
            {
                unfinished.entry(call.correlation_id).or_insert((operator, call.time_range()));
            }
        }
        let kernels = slice.tables.kernels.iter().filter(|kernel| is_timed(process, kernel));
        let copies = slice.tables.copies.iter().map(|copy| copy.correlation_id);
        for id in kernels
            .map(|kernel| kernel.correlation_id)
            .chain(copies)
            .filter(|id| !named.contains(id))
        {
            unfinished.remove(&id);
        }
        while unfinished.len() > MOST_UNFINISHED {
            unfinished.pop_first();
        }
    }
    Ok(unfinished)
}
