//! An operator tree for the terminal.

use std::fmt::Write;

use analysis::operators::{Leaf, Node, Step, Times, Tree};
use analysis::{kernel_label_within, units};

use crate::printable;
use crate::terminal::end_within;

/// A narrower terminal gets no self times, and smaller indents.
const WIDE: usize = 100;
/// Indents stop growing where they would leave less than this.
const NARROWEST_LABEL: usize = 28;

/// Leaves out what has less than `min_percent` of the tree's time.
pub fn operator_tree(tree: &Tree, min_percent: f64, width: u16) -> String {
    let (whole_ns, width) = (tree.total_ns(), width.into());
    let mut lines = Lines { text: String::new(), whole_ns, min_percent, width };
    lines.push(["Total", "%", "Self", "Calls"], 0, |_| "Location, operator or kernel".into());
    for root in &tree.roots {
        if !lines.shows(root.times, root.transfer_ns) {
            continue;
        }
        let [total, percent] = lines.amounts(root.times);
        lines.push([&total, &percent, "", ""], 0, |_| root.location.to_string());
        let mut locations = vec![root.location];
        for Step { node, depth } in tree.walk(root) {
            locations.truncate(depth + 1);
            let is_new = locations[depth] != node.location;
            let place = if is_new { format!("  {}", node.location) } else { String::new() };
            locations.push(node.location);
            lines.push_node(node, depth + 1, &place);
        }
    }
    if let Some(node) = tree.shown_unattributed() {
        let total = units::duration(node.times.total_ns as f64);
        lines.push([&total, "", &total, "N/A"], 0, |_| node.name.into());
    }
    lines.text
}

struct Lines {
    text: String,
    whole_ns: u64,
    min_percent: f64,
    width: usize,
}

impl Lines {
    fn percent(&self, nanoseconds: u64) -> f64 {
        100.0 * nanoseconds as f64 / self.whole_ns.max(1) as f64
    }

    fn shows(&self, times: Times, transfer_ns: Option<u64>) -> bool {
        self.percent(times.total_ns.max(transfer_ns.unwrap_or(0))) >= self.min_percent
    }

    fn amounts(&self, times: Times) -> [String; 2] {
        if times.dispatches == 0 {
            return Default::default();
        }
        [units::duration(times.total_ns as f64), units::percent(self.percent(times.total_ns))]
    }

    /// `label` is given the room that it has.
    fn push(&mut self, amounts: [&str; 4], depth: usize, label: impl FnOnce(usize) -> String) {
        let [total, percent, own, calls] = amounts;
        let (lead, step) = match self.width {
            WIDE.. => (format!("{total:>8} {percent:>6} {own:>8} {calls:>7}  "), 2),
            _ => (format!("{total:>7} {percent:>6} {calls:>7}  "), 1),
        };
        let room = self.width.saturating_sub(lead.len()).max(NARROWEST_LABEL);
        let indent = (step * depth).min(room - NARROWEST_LABEL);
        let label = label(room - indent);
        let label = printable(&label);
        _ = writeln!(self.text, "{lead}{:indent$}{}", "", end_within(&label, room - indent));
    }

    fn push_node(&mut self, node: &Node, depth: usize, place: &str) {
        if !self.shows(node.times, node.transfer_ns) {
            return;
        }
        let [total, percent] = self.amounts(node.times);
        let own = (!node.leaves.is_empty()).then(|| units::duration(node.self_ns() as f64));
        let unknown = if node.times.dispatches == 0 { "" } else { "N/A" };
        let calls = node.calls.map_or(unknown.to_owned(), units::count);
        let amounts = [&total, &percent, &own.unwrap_or_default(), &calls];
        self.push(amounts.map(String::as_str), depth, |_| format!("{}{place}", node.label()));
        for &(leaf, times) in &node.leaves {
            if self.shows(times, None) {
                let ([total, percent], count) =
                    (self.amounts(times), units::count(times.dispatches));
                self.push([&total, &percent, "", &count], depth + 1, |it| {
                    describe(leaf, times, it)
                });
            }
        }
        for &(transfer, times) in &node.transfers {
            if self.shows(times, None) {
                let ([total, _], count) = (self.amounts(times), units::count(times.dispatches));
                self.push([&total, "", "", &count], depth + 1, |_| {
                    format!("~ {}", transfer.label())
                });
            }
        }
    }
}

/// Its label, and those of its details that fit in `room`.
fn describe(leaf: Leaf, times: Times, room: usize) -> String {
    let mut types: Vec<_> = leaf.types.split(", ").collect();
    types.dedup();
    let traffic = leaf.bytes.filter(|_| times.total_ns > 0).map(|bytes| {
        let bandwidth = units::bandwidth(bytes as f64 / times.mean_ns() * 1e9);
        format!("{} at {bandwidth}", units::bytes(bytes as f64))
    });
    let mut text = format!("* {}", kernel_label_within(leaf.kernel, room - 2));
    // A type alone says little, and the traffic says most.
    let inputs = [leaf.shapes, &types.join(", ")].join("  ");
    let inputs = if leaf.shapes.is_empty() { "" } else { inputs.trim_end() };
    for detail in [&traffic.unwrap_or_default(), inputs, leaf.fused] {
        if !detail.is_empty() && text.len() + 2 + detail.len() <= room {
            text = format!("{text}  {detail}");
        }
    }
    text
}
