//! An operator tree for the terminal.

use std::fmt::Write;

use analysis::operators::{Leaf, Node, Step, Times, Tree};
use analysis::{kernel_label, units};

use crate::printable;

/// Leaves out what has less than `min_percent` of the tree's time.
pub fn operator_tree(tree: &Tree, min_percent: f64) -> String {
    let mut lines = Lines { text: String::new(), whole_ns: tree.total_ns(), min_percent };
    lines.push(["Total", "%", "Self", "Calls"], 0, "Location, operator or kernel");
    for root in &tree.roots {
        if !lines.shows(root.times) {
            continue;
        }
        let [total, percent] = lines.amounts(root.times);
        lines.push([&total, &percent, "", ""], 0, &root.location.to_string());
        let mut locations = vec![root.location];
        for Step { node, depth } in tree.walk(root) {
            locations.truncate(depth + 1);
            let label = if locations[depth] == node.location {
                node.name.to_owned()
            } else {
                format!("{}  {}", node.name, node.location)
            };
            locations.push(node.location);
            lines.push_node(node, depth + 1, &label);
        }
    }
    if let Some(node) = tree.shown_unattributed() {
        let total = units::duration(node.times.total_ns as f64);
        lines.push([&total, "", &total, ""], 0, node.name);
    }
    lines.text
}

struct Lines {
    text: String,
    whole_ns: u64,
    min_percent: f64,
}

impl Lines {
    fn percent(&self, times: Times) -> f64 {
        100.0 * times.total_ns as f64 / self.whole_ns.max(1) as f64
    }

    fn shows(&self, times: Times) -> bool {
        self.percent(times) >= self.min_percent
    }

    fn amounts(&self, times: Times) -> [String; 2] {
        [units::duration(times.total_ns as f64), units::percent(self.percent(times))]
    }

    fn push(&mut self, [total, percent, own, calls]: [&str; 4], depth: usize, label: &str) {
        let (indent, label) = ("  ".repeat(depth), printable(label));
        _ = writeln!(self.text, "{total:>8} {percent:>6} {own:>8} {calls:>7}  {indent}{label}");
    }

    fn push_node(&mut self, node: &Node, depth: usize, label: &str) {
        if !self.shows(node.times) {
            return;
        }
        let [total, percent] = self.amounts(node.times);
        let own = (!node.leaves.is_empty()).then(|| units::duration(node.self_ns() as f64));
        let calls = node.calls.map_or("N/A".to_owned(), units::count);
        self.push([&total, &percent, &own.unwrap_or_default(), &calls], depth, label);
        for &(leaf, times) in &node.leaves {
            if self.shows(times) {
                let [total, percent] = self.amounts(times);
                let dispatches = units::count(times.dispatches);
                self.push([&total, &percent, "", &dispatches], depth + 1, &describe(leaf, times));
            }
        }
    }
}

fn describe(leaf: Leaf, times: Times) -> String {
    let mut types: Vec<_> = leaf.types.split(", ").collect();
    types.dedup();
    let traffic = leaf.bytes.filter(|_| times.total_ns > 0).map(|bytes| {
        let bandwidth = units::bandwidth(bytes as f64 / times.mean_ns() * 1e9);
        format!("{} at {bandwidth}", units::bytes(bytes as f64))
    });
    let kernel = format!("* {}", kernel_label(leaf.kernel));
    let parts = [&kernel, leaf.shapes, &types.join(", "), leaf.fused, &traffic.unwrap_or_default()];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("  ")
}
