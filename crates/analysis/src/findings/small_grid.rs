//! Kernels with too few blocks to fill the GPU.

use capture::{Launch, Process, Text, Timed};
use rustc_hash::FxHashMap;

use super::{Finding, Rule, SHORTEST_KERNEL_NS, Trace};
use crate::kernel_label;
use crate::ranks::operation::Operation;
use crate::units::{counted, duration};

#[derive(Clone, Copy)]
struct Starved {
    saving_ns: u64,
    blocks: u64,
    units: u64,
    /// A position in the table of kernels.
    example: usize,
}

pub fn small_grids(trace: &Trace) -> Vec<Finding> {
    let process = trace.timeline.process;
    let mut uses = vec![(0, 0); process.tables.launches.len()];
    for (position, kernel) in process.tables.kernels.iter().enumerate() {
        let (count, example) = &mut uses[kernel.launch_id.index()];
        (*count, *example) = (*count + 1, position);
    }
    let mut by_name = FxHashMap::<Text, (u64, Starved)>::default();
    // Where another stream has work, the rest of the GPU is not idle.
    let launches = process.tables.launches.iter().zip(&trace.path.kernels_alone_ns);
    for ((launch, &ns), (count, example)) in launches.zip(uses) {
        let Some((blocks, units)) = blocks_and_units(process, launch) else { continue };
        let spread_ns = (ns / units * blocks).max(count * SHORTEST_KERNEL_NS);
        let starved = Starved { saving_ns: ns.saturating_sub(spread_ns), blocks, units, example };
        let (total_ns, worst) = by_name.entry(launch.name).or_insert((0, starved));
        *total_ns += starved.saving_ns;
        if starved.saving_ns > worst.saving_ns {
            *worst = starved;
        }
    }
    let large = by_name.into_values().filter(|&(saving_ns, _)| trace.matters(saving_ns));
    large.map(|(saving_ns, worst)| finding(trace, saving_ns, worst)).collect()
}

/// `None` unless the grid leaves at least half of the compute units without a block.
fn blocks_and_units(process: &Process, launch: &Launch) -> Option<(u64, u64)> {
    let blocks = launch.grid_blocks()?.into_iter().fold(1, u64::saturating_mul);
    let units = u64::from(process.device(launch.device)?.compute_units?);
    // Collectives use few blocks on purpose, and spend their time waiting for other GPUs.
    let is_collective = Operation::of_kernel(&process.strings[launch.name]).is_some();
    ((1..=units / 2).contains(&blocks) && !is_collective).then_some((blocks, units))
}

fn finding(trace: &Trace, saving_ns: u64, worst: Starved) -> Finding {
    let process = trace.timeline.process;
    let kernel = &process.tables.kernels[worst.example];
    let evidence = format!(
        "{} has {} for {} compute units, so most of the GPU sits idle for the {} of each launch.",
        kernel_label(process.kernel_name(kernel)),
        counted(worst.blocks, "block"),
        worst.units,
        duration(kernel.duration_ns() as f64),
    );
    let next_step = format!(
        "Split the work into {} blocks or more, batch several problems into one launch, or run other kernels beside it on another stream.",
        worst.units
    );
    let place = trace.places.of_kernel(kernel);
    Finding::new(Rule::SmallGrid, saving_ns, evidence, &next_step, place)
        .about(process.kernel_name(kernel))
}
