//! The data behind each view of the page; `page/types.d.ts` describes it.

use std::collections::{BTreeMap, HashMap};

use analysis::findings::Finding;
use analysis::hotspots::{HotKernel, SourceFiles};
use analysis::operators::{Node, Tree};
use analysis::summary::Summary;
use analysis::tracks::Tracks;
use analysis::units::{count, duration};
use analysis::{Audience, Cell, Column, Kind, Table, kernel_label};
use serde_json::{Value, json};

use super::{Comparison, KernelIds, counters};
use crate::summary::{saving, whereabouts};
use crate::{annotated_source, shown};

const MOST_ROWS: usize = 5_000;
/// A frame of less than this share of the time is too narrow to find in a flame graph.
const LEAST_FRAME_SHARE: f64 = 1e-5;
const MOST_FRAME_DEPTH: usize = 100;

/// Each cell as people see it, with the number that it sorts by.
pub fn table(table: &Table, kernel_of_row: impl Fn(usize) -> Option<usize>) -> Value {
    // A detail that no row has would be a column of N/A.
    let is_shown = |&(place, column): &(usize, &Column)| {
        let is_known = || table.rows.iter().any(|row| row[place] != Cell::Missing);
        !column.heading.is_empty() && (column.audience != Audience::Scripts || is_known())
    };
    let columns: Vec<_> = table.columns.iter().enumerate().filter(is_shown).collect();
    let columns = || columns.iter().copied();
    let rows = table.rows.iter().take(MOST_ROWS).enumerate().map(|(position, row)| {
        let cells = columns()
            .map(|(place, column)| json!([shown(&row[place], column.kind), row[place].as_f64()]));
        json!({ "kernel": kernel_of_row(position), "cells": cells.collect::<Value>() })
    });
    let headings = columns().map(|(_, column)| json!({ "heading": column.heading, "isText": matches!(column.kind, Kind::Text | Kind::Kernel) }));
    let cut = (table.rows.len() > MOST_ROWS)
        .then(|| format!("The first {MOST_ROWS} of {} rows.", table.rows.len()));
    json!({
        "title": table.title,
        "columns": headings.collect::<Value>(),
        "rows": rows.collect::<Value>(),
        "notes": table.notes.iter().cloned().chain(cut).collect::<Value>(),
    })
}

pub fn time_diff(Comparison { diff, times, .. }: Comparison, ids: &KernelIds) -> Value {
    table(times, |row| ids.get(diff.changes[row].b.kernel?))
}

pub fn metric_diff(Comparison { diff, metrics, .. }: Comparison, ids: &KernelIds) -> Option<Value> {
    let kernels: HashMap<_, _> =
        diff.changes.iter().map(|one| (&*one.name, one.b.kernel)).collect();
    let (metrics, name) = (metrics?, metrics?.position("name")?);
    Some(table(metrics, |row| ids.get((*kernels.get(metrics.rows[row][name].as_str()?)?)?)))
}

pub fn overview(summary: &Summary, ids: &KernelIds, tracks: &Tracks) -> Value {
    let finding = |finding: &Finding| {
        json!({
            "rule": finding.rule,
            "saving": saving(finding),
            "evidence": finding.evidence,
            "where": whereabouts(summary, finding),
            "next": finding.next_step,
            "kernel": finding.place.kernel.as_ref().and_then(|name| ids.get(name)),
            "period": tracks.period(finding),
        })
    };
    let path = summary.judged_path.parts().map(|(name, ns)| json!({ "name": name, "ns": ns }));
    json!({
        "headline": summary.headline[0],
        "details": summary.headline[1..],
        "caveats": summary.caveats,
        "path": if summary.is_disturbed { &path[..0] } else { &path[..] },
        "findings": summary.findings.iter().map(finding).collect::<Value>(),
        "questions": summary.questions,
    })
}

pub fn kernels(summary: &Summary, hot_kernels: &[HotKernel]) -> Value {
    let (mut sources, mut panels) = (SourceFiles::default(), counters::panels(summary));
    let kernels = summary.kernels.iter().map(|kernel| {
        let (launch, hot) = (kernel.launch, hot_kernels.iter().find(|hot| hot.name == kernel.name));
        let measures = summary.metrics.as_ref().and_then(|metrics| metrics.of(kernel.name));
        let facts = [
            ("Total", Some(duration(kernel.durations.total_ns as f64))),
            ("Launches", Some(count(kernel.count))),
            ("Mean", Some(duration(kernel.durations.mean_ns()))),
            ("Deviation", kernel.durations.deviation_ns().map(duration)),
            ("Registers", launch.registers.map(count)),
            (
                "Shared memory",
                launch.shared_bytes.map(|bytes| analysis::units::bytes(bytes.into())),
            ),
        ];
        json!({
            "name": kernel.name,
            "label": kernel_label(kernel.name),
            "facts": facts.into_iter().filter(|(_, value)| value.is_some()).collect::<Vec<_>>(),
            "memory": measures.filter(|all| all.get("memory_pct").is_some()).map(|all| all.available().collect::<BTreeMap<_, _>>()),
            "panels": panels.remove(kernel.name),
            "source": hot.map(|hot| annotated_source(hot, &mut sources)),
        })
    });
    kernels.collect()
}

/// Operators from the outermost down to their kernels. Siblings of one name are drawn apart when
/// they were called from different lines.
pub fn flame(tree: &Tree, ids: &KernelIds) -> Value {
    if tree.roots.is_empty() {
        return Value::Null;
    }
    let tops = tree.roots.iter().flat_map(|root| &root.children).map(|&node| &tree.nodes[node]);
    let children = frames(tree, tops.chain([&tree.unattributed]), ids, 0);
    json!({ "name": "All kernels", "ns": tree.all_ns, "detail": "", "kernel": null, "children": children })
}

fn frames<'t, 'a: 't>(
    tree: &'t Tree<'a>,
    nodes: impl Iterator<Item = &'t Node<'a>>,
    ids: &KernelIds,
    depth: usize,
) -> Vec<Value> {
    let is_visible =
        |ns: u64| ns as f64 > LEAST_FRAME_SHARE * tree.all_ns as f64 && depth < MOST_FRAME_DEPTH;
    let frame = |node: &Node| {
        let below: Vec<_> = node.children.iter().map(|&child| &tree.nodes[child]).collect();
        let mut children = frames(tree, below.into_iter(), ids, depth + 1);
        children.extend(node.leaves.iter().filter(|(_, times)| is_visible(times.total_ns)).map(|(leaf, times)| {
            json!({ "name": kernel_label(leaf.kernel), "ns": times.total_ns, "detail": leaf.shapes, "kernel": ids.get(leaf.kernel), "children": [] })
        }));
        let place =
            if node.location.file.is_empty() { String::new() } else { node.location.to_string() };
        json!({ "name": node.name, "ns": node.times.total_ns, "detail": place, "kernel": null, "children": children })
    };
    nodes.filter(|node| is_visible(node.times.total_ns)).map(frame).collect()
}
