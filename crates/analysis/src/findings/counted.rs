//! From each kernel's diagnosis to what it costs the run.

use capture::Capture;

use super::counter_rules::{Counted, diagnose};
use super::{Finding, Place, SHORTEST_KERNEL_NS, matters};
use crate::durations::share_pct;
use crate::hotspots::{HotKernel, hot_kernels};
use crate::kernel_metrics::KernelMetrics;
use crate::tally::KernelTotals;
use crate::{KernelFilter, process_label};

const MATRIX_WORDS: [&str; 7] = ["gemm", "matmul", "cijk_", "conv2d", "convol", "::mm", "::addmm"];

/// Counted kernels run one at a time, so all of their time counts. A kernel that `filter` picks is
/// judged among the picked ones, however little of the run it is.
pub(crate) fn in_counters(
    capture: &Capture,
    metrics: &KernelMetrics,
    kernels: &[KernelTotals],
    filter: &KernelFilter,
) -> Vec<Finding> {
    let time_ns = |kernel: &KernelTotals| {
        let mean_ns = metrics.of(kernel.name).and_then(|measures| measures.get("duration_ns"));
        mean_ns.map_or(kernel.durations.total_ns, |ns| (ns * kernel.count as f64) as u64)
    };
    let picked = || kernels.iter().filter(|kernel| filter.keeps(kernel.name));
    let run_ns = kernels.iter().map(time_ns).fold(0, u64::saturating_add);
    let picked_ns = picked().map(time_ns).fold(0, u64::saturating_add);
    let hot_kernels = hot_kernels(capture);
    let mut findings = Vec::new();
    for kernel in picked().filter(|kernel| matters(time_ns(kernel), picked_ns)) {
        let Some(measures) = metrics.of(kernel.name) else { continue };
        let place = place(kernel, &hot_kernels);
        let counted = Counted {
            measures,
            is_matrix_product: is_matrix_product(&place),
            blocks_per_unit: blocks_per_unit(kernel),
        };
        let (ns, count) = (time_ns(kernel), kernel.count);
        for found in diagnose(&counted) {
            let saving_ns = ((ns as f64 * found.saving_pct / 100.0) as u64)
                .min(ns.saturating_sub(count * SHORTEST_KERNEL_NS));
            let finding =
                Finding::new(found.rule, saving_ns, found.evidence, found.next_step, place.clone());
            let process = Some(process_label(&kernel.process.info));
            let finding =
                Finding { saving_pct: Some(share_pct(saving_ns, run_ns)), process, ..finding };
            findings.extend(matters(saving_ns, picked_ns).then(|| finding.about(kernel.name)));
        }
    }
    findings
}

/// The kernel's own hottest line, where samples show it, says more than the line that launched it.
fn place(totals: &KernelTotals, hot_kernels: &[HotKernel]) -> Place {
    let of_launch =
        |(period, operator)| Place::of_work(totals.process, Some(totals.name), operator, period);
    let place = totals.example.map(of_launch).unwrap_or_default();
    let lines = hot_kernels.iter().filter(|hot| hot.name == totals.name).flat_map(|hot| &hot.lines);
    let hottest =
        lines.filter(|line| !line.file.is_empty()).max_by_key(|line| line.tally.samples());
    let source = hottest.map(|hot| crate::operators::Location { file: hot.file, line: hot.line });
    Place { source: source.map(|line| line.to_string()).or(place.source), ..place }
}

fn is_matrix_product(place: &Place) -> bool {
    let mut names = [&place.kernel, &place.operator].into_iter().flatten();
    names.any(|name| MATRIX_WORDS.iter().any(|word| name.to_lowercase().contains(word)))
}

fn blocks_per_unit(kernel: &KernelTotals) -> Option<f64> {
    let blocks: f64 = kernel.launch.grid_blocks()?.into_iter().map(|side| side as f64).product();
    Some(blocks / f64::from(kernel.process.device(kernel.launch.device)?.compute_units?))
}
