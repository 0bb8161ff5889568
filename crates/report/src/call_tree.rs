//! An operator tree in the words of `rocprof-compute analyze`.

use std::fmt::Write;

use analysis::operators::{Node, Times, Tree, milliseconds};

use crate::printable;

/// `kernel_id` gives the number that `-k` takes for a kernel.
pub fn call_tree(tree: &Tree, kernel_id: &dyn Fn(&str) -> Option<usize>) -> String {
    let mut blocks = Vec::new();
    for root in &tree.roots {
        let mut text =
            format!("\n{} ({})\n", printable(&root.location.to_string()), statistics(root.times));
        let mut pending: Vec<_> =
            root.children.iter().rev().map(|&id| (Item::Node(id), String::new(), true)).collect();
        while let Some((item, indent, is_last)) = pending.pop() {
            let (branch, pipe) = if is_last { ("└─", "   ") } else { ("├─", "|  ") };
            let label =
                match item {
                    Item::Kernel(name, times) => kernel_line(name, kernel_id(name), times),
                    Item::Node(id) => {
                        let items = items(&tree.nodes[id]);
                        let label = node_line(&tree.nodes[id], items.len() > 1);
                        let below = items.into_iter().rev().enumerate();
                        pending.extend(below.map(|(from_end, item)| {
                            (item, format!("{indent}{pipe}"), from_end == 0)
                        }));
                        label
                    }
                };
            _ = writeln!(text, "{indent}{branch} {}", printable(&label));
        }
        blocks.push(text);
    }
    blocks.join(&format!("\n{}\n", "- ".repeat(40)))
}

enum Item<'a> {
    Node(usize),
    Kernel(&'a str, Times),
}

fn items<'a>(node: &Node<'a>) -> Vec<Item<'a>> {
    let kernels = node.leaves.iter().map(|&(leaf, times)| Item::Kernel(leaf.kernel, times));
    node.children.iter().copied().map(Item::Node).chain(kernels).collect()
}

/// A node with one thing below it has that thing's times, which are not repeated.
fn node_line(node: &Node, with_times: bool) -> String {
    let calls = node.calls.map(|calls| format!("calls: {calls}"));
    let facts: Vec<_> =
        calls.into_iter().chain(with_times.then(|| statistics(node.times))).collect();
    if facts.is_empty() {
        node.name.to_owned()
    } else {
        format!("{} ({})", node.name, facts.join(", "))
    }
}

fn kernel_line(name: &str, id: Option<usize>, times: Times) -> String {
    let id = id.map(|id| format!(" (id {id})")).unwrap_or_default();
    let total = milliseconds(times.total_ns as f64);
    format!("{}{id} (dispatches: {}, total: {total})", function_name(name), times.dispatches)
}

/// Without its return type, namespaces and arguments.
fn function_name(kernel: &str) -> &str {
    let kernel = kernel.strip_prefix("void ").unwrap_or(kernel);
    let (head, _) =
        kernel.split_once('<').or_else(|| kernel.split_once('(')).unwrap_or((kernel, ""));
    head.rsplit("::").next().map(str::trim).filter(|name| !name.is_empty()).unwrap_or(kernel)
}

fn statistics(times: Times) -> String {
    let [total, mean, min, max] =
        [times.total_ns as f64, times.mean_ns(), times.min_ns as f64, times.max_ns as f64]
            .map(milliseconds);
    format!(
        "dispatches: {}, total: {total}, dispatch_mean: {mean}, dispatch_min: {min}, dispatch_max: {max}",
        times.dispatches
    )
}
