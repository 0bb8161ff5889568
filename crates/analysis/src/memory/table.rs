//! Memory by line, as `warpwave memory` lists it.

use capture::{Capture, Error};

use super::Usage;
use crate::steps::Focus;
use crate::tally::Run;
use crate::units::bytes;
use crate::{Column, Kind, Table, process_label, row};

pub fn memory_table(capture: &Capture) -> Result<Table, Error> {
    let runs = Run::all(capture, &Focus::Steady)?;
    let usages = runs.iter().map(|run| Usage::new(run, true)).collect::<Result<Vec<_>, _>>()?;
    let gpu_count: usize = usages.iter().map(|usage| usage.gpus.len()).sum();
    let place = |key, heading, kind| {
        if gpu_count > 1 { Column::new(key, heading, kind) } else { Column::for_scripts(key, kind) }
    };
    let mut table = Table::new([
        Column::new("source", "Line", Kind::Text),
        Column::new("peak_bytes", "At the peak", Kind::Bytes),
        Column::new("live_bytes", "At the end", Kind::Bytes),
        Column::new("growth_bytes_per_step", "Growth a step", Kind::Bytes),
        Column::new("operator", "Largest block by", Kind::Text),
        place("device", "GPU", Kind::Exact),
        place("process", "Process", Kind::Text),
    ]);
    for (run, usage) in runs.iter().zip(&usages) {
        for (&device, gpu) in &usage.gpus {
            let mut lines: Vec<_> = gpu.lines.iter().collect();
            lines.sort_by_key(|(_, line)| {
                std::cmp::Reverse((line.at_peak.bytes, line.at_end.bytes))
            });
            for (source, line) in lines {
                table.push(row![
                    source.map(|source| source.to_string()),
                    line.at_peak.bytes,
                    line.at_end.bytes,
                    usage.growth_per_step(line).map(|growth| growth.round() as i64),
                    line.operator.map(|id| &run.process.strings[run.process.operator(id).name]),
                    device,
                    process_label(&run.process.info),
                ]);
            }
        }
    }
    let peaks = usages.iter().flat_map(|usage| usage.gpus.values()).map(|gpu| gpu.peak_bytes);
    let Some(peak_bytes) = peaks.max() else {
        table.notes.push(
            "The input has no allocations of GPU memory; `warpwave record` keeps them.".into(),
        );
        return Ok(table);
    };
    table.notes.push("This is what was taken from the driver while recording. A caching allocator, such as PyTorch's, takes large blocks and reuses them, so a line is the one that made it grow.".into());
    if capture.processes.iter().all(|process| process.tables.operators.is_empty()) {
        table
            .notes
            .push("`warpwave record --operators` gives each block its line of Python.".into());
    }
    let whose = if gpu_count > 1 { " for one process on one GPU" } else { "" };
    Ok(table.titled(format!("The peak of GPU memory is {}{whose}.", bytes(peak_bytes as f64))))
}
