//! The views that need counters.

use std::collections::HashMap;

use analysis::kernel_metrics::KernelMetrics;
use analysis::summary::Summary;
use serde_json::{Value, json};

use super::{KernelIds, sections};
use crate::roofline_svg;

/// Each has some hundred metrics, which take about 25 kB in the page.
const MOST_KERNELS_WITH_PANELS: usize = 50;

pub fn roofline(metrics: &KernelMetrics, ids: &KernelIds) -> Option<String> {
    let mut roofline = metrics.roofline();
    roofline.kernels.retain(|kernel| ids.get(&kernel.name).is_some());
    roofline_svg(&roofline, |name| ids.get(name))
}

/// By the kernel's name.
pub fn panels<'a>(summary: &Summary<'a>) -> HashMap<&'a str, Value> {
    let Some(metrics) = &summary.metrics else { return HashMap::new() };
    let counted = summary.kernels.iter().map(|kernel| kernel.name);
    let names: Vec<_> =
        counted.filter(|name| metrics.of(name).is_some()).take(MOST_KERNELS_WITH_PANELS).collect();
    let panel = |(title, tables): &(String, Vec<analysis::Table>)| {
        let tables: Value = tables.iter().map(|table| sections::table(table, |_| None)).collect();
        json!({ "title": title, "tables": tables })
    };
    let panels = metrics.panels(&names).into_iter().map(|all| all.iter().map(panel).collect());
    names.iter().copied().zip(panels).collect()
}
