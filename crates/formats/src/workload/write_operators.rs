//! Writes the markers of a workload's operator trace, one for each dispatch that has an operator.

use std::io;
use std::path::Path;

use capture::{Attribution, Attributions, Kernel, OperatorCall, OperatorKind, Process};
use rustc_hash::FxHashMap;

#[rustfmt::skip]
const COLUMNS: [&str; 9] = [
    "Domain", "Function", "Process_Id", "Thread_Id", "Correlation_Id", "GUID", "Start_Timestamp",
    "End_Timestamp", "Backend",
];
const DOMAIN: &str = "MARKER_CORE_RANGE_API";

/// Each process comes with its GUID.
pub(super) fn write_markers<'a>(
    processes: impl Iterator<Item = (&'a Process, String)>,
    path: &Path,
) -> io::Result<()> {
    let mut output = csv::Writer::from_path(path)?;
    output.write_record(COLUMNS)?;
    for (process, guid) in processes {
        let attributions = Attributions::new(process);
        let calls: Calls =
            process.tables.operator_calls.iter().map(|call| (call.id, call)).collect();
        for kernel in &process.tables.kernels {
            let Some(attribution) = attributions.of(kernel) else { continue };
            let call = attribution.call_id.and_then(|id| calls.get(&id));
            let is_triton = process.operator(attribution.operator_id).kind == OperatorKind::Triton;
            output.serialize((
                DOMAIN,
                function(process, &calls, kernel, attribution),
                process.info.pid,
                call.map(|call| call.thread_id),
                kernel.dispatch_id,
                &guid,
                call.map(|call| call.start_ns),
                call.map(|call| call.end_ns),
                if is_triton { "triton" } else { "torch" },
            ))?;
        }
    }
    output.flush()
}

type Calls<'a> = FxHashMap<u64, &'a OperatorCall>;

/// As `op1/op2:#n@file:line/#n@file:line`. `n` tells calls apart, and is empty for a level that was
/// not running, as the forward operator above a backward one.
fn function(
    process: &Process,
    calls: &Calls,
    kernel: &Kernel,
    attribution: &Attribution,
) -> String {
    let replay = attribution.graph_node_id.map(|_| format!(".{}", kernel.correlation_id));
    let mut running = attribution.call_id.and_then(|id| calls.get(&id));
    let mut levels = Vec::new();
    for id in process.operator_chain(attribution.operator_id) {
        let call = running.filter(|call| call.operator_id == id);
        if let Some(call) = call {
            running = call.parent_call_id.and_then(|id| calls.get(&id));
        }
        let number =
            call.map(|call| format!("{}{}", call.id, replay.as_deref().unwrap_or_default()));
        levels.push((process.operator(id), number.unwrap_or_default()));
    }
    let (mut names, mut entries, mut place) = (Vec::new(), Vec::new(), ("unknown", 0));
    for (operator, number) in levels.into_iter().rev() {
        if !operator.file.is_empty() {
            let file = process.strings[operator.file].rsplit('/').next().unwrap_or_default();
            place = (file, operator.line);
        }
        names.push(process.strings[operator.name].replace('%', "%25").replace('/', "%2F"));
        entries.push(format!("#{number}@{}:{}", place.0, place.1));
    }
    format!("{}:{}", names.join("/"), entries.join("/"))
}
