//! GPU memory that grows from step to step.

use capture::Error;

use super::{Finding, Place, Rule};
use crate::memory::{Gpu, Line, Usage};
use crate::tally::Run;
use crate::units::{bytes, counted};

pub fn find(run: &Run) -> Result<Option<Finding>, Error> {
    if run.choice.numbers.is_empty() || Usage::new(run, false)?.leak().is_none() {
        return Ok(None);
    }
    let usage = Usage::new(run, true)?;
    let finding = |(gpu, line): (&Gpu, &Line)| {
        let evidence = format!(
            "GPU memory grows by {} a step, and is not freed: {} in {} at the peak, which is {} in all.",
            bytes(usage.growth_per_step(line)?),
            bytes(line.at_peak.bytes as f64),
            counted(line.at_peak.blocks as u64, "block"),
            bytes(gpu.peak_bytes as f64),
        );
        let next_step = "Look for what keeps these alive: a list or a log that grows, or in PyTorch a tensor that is stored with its graph (use .detach() or .item()). `warpwave memory` lists memory by line.";
        let period = run
            .choice
            .judged
            .hull()
            .filter(|_| !run.choice.judged.is_all())
            .or(run.process.time_range())?;
        let place = Place::of_work(run.process, None, line.operator, period);
        Some(Finding::failure(Rule("memory-growth"), evidence, next_step, place))
    };
    Ok(usage.leak().and_then(finding))
}
