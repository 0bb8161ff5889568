//! A request for GPU memory that failed for good.

use capture::Error;

use super::{Finding, Place, Rule};
use crate::memory::Usage;
use crate::tally::{FailedCall, Run};
use crate::units::{bytes, counted};

pub fn find(run: &Run) -> Result<Option<Finding>, Error> {
    let process = run.process;
    // A program that goes on to launch more has coped.
    let last_work_ns = run.totals.last_launch_ns;
    let is_final =
        |(call, _): &(FailedCall, u64)| run.has_failed() || call.period.start_ns > last_work_ns;
    let Some((call, count)) = run.totals.errors.refused.filter(is_final) else { return Ok(None) };
    let times = if count > 1 { format!(" {}", counted(count, "time")) } else { String::new() };
    let mut evidence = format!(
        "{} returned error {} (out of memory){times}",
        &process.strings[call.name], call.status
    );

    let usage = Usage::new(run, true)?;
    let fullest = usage.gpus.iter().max_by_key(|(_, gpu)| gpu.live_bytes);
    let largest =
        fullest.and_then(|(_, gpu)| gpu.lines.iter().max_by_key(|(_, line)| line.at_end.bytes));
    if let Some((&device, gpu)) = fullest {
        evidence += &format!(", with {} held", bytes(gpu.live_bytes as f64));
        let capacity = process.device(device).and_then(|gpu| gpu.memory_bytes);
        evidence.extend(capacity.map(|all| format!(" of the GPU's {}", bytes(all as f64))));
    }
    if let Some((Some(source), line)) = largest {
        evidence += &format!(
            "; {source} holds {} in {}",
            bytes(line.at_end.bytes as f64),
            counted(line.at_end.blocks as u64, "block")
        );
    }
    evidence += ". The size of the request is not recorded.";
    let next_step = "`warpwave memory` lists what held the memory. If that is far less than the GPU has, the request was very large or another process holds the rest. Otherwise use smaller batches, checkpoint activations, or drop what is no longer needed.";
    let operator = call.operator.or(largest.and_then(|(_, line)| line.operator));
    let place = Place::of_work(process, None, operator, call.period);
    Ok(Some(Finding::failure(Rule("out-of-memory"), evidence, next_step, place)))
}
