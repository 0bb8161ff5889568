//! The views of an operator tree.

use std::cmp::Reverse;

use super::{Node, Tree};
use crate::{Cell, Column, Kind, Table, row, units};

const NS_PER_MS: f64 = 1e6;

/// `0.01 ms`, or below that `5.00 us`.
pub fn milliseconds(nanoseconds: f64) -> String {
    if nanoseconds < 1e4 {
        format!("{:.2} us", nanoseconds / 1e3)
    } else {
        format!("{:.2} ms", nanoseconds / NS_PER_MS)
    }
}

impl<'a> Tree<'a> {
    /// Every node with its path, a parent before its children; last, unless there is a filter, that
    /// of the unattributed kernels.
    fn listed(&self) -> Vec<(String, &Node<'a>)> {
        let nodes = self.roots.iter().flat_map(|root| self.walk(root)).map(|step| step.node);
        let nodes = nodes.chain(self.shown_unattributed());
        nodes.map(|node| (self.names(node).join("/"), node)).collect()
    }

    pub fn shown_unattributed(&self) -> Option<&Node<'a>> {
        Some(&self.unattributed).filter(|node| !self.is_filtered && node.times.dispatches > 0)
    }

    fn is_unattributed(&self, node: &Node) -> bool {
        std::ptr::eq(node, &self.unattributed)
    }

    /// How much of the GPU time the tree leaves out, if any.
    pub fn coverage_note(&self) -> Option<String> {
        let share = |part: u64| units::percent(100.0 * part as f64 / self.all_ns.max(1) as f64);
        let missed = self.unattributed.times;
        if self.is_filtered {
            let share = share(self.total_ns());
            return Some(format!("Percentages are of the selected time, {share} of all GPU time."));
        }
        (missed.dispatches > 0).then(|| {
            format!(
                "Unattributed: {}, {} of all GPU time. Percentages are of the attributed time.",
                units::counted(missed.dispatches, "dispatch"),
                share(missed.total_ns)
            )
        })
    }

    fn table(&self, columns: impl IntoIterator<Item = Column>) -> Table {
        Table { notes: self.coverage_note().into_iter().collect(), ..Table::new(columns) }
    }
}

/// A row for each operator path and location, longest first. Scripts get times in milliseconds.
pub fn summary_table(tree: &Tree) -> Table {
    let time = |key| Column::for_scripts(key, Kind::Number);
    let mut table = tree.table([
        Column::new("Operator", "Operator", Kind::Text),
        Column::new("Location", "Location", Kind::Text),
        Column::new("Calls", "Calls", Kind::Count),
        Column::new("Dispatches", "Dispatches", Kind::Count),
        Column::for_scripts("Dispatches_Per_Call", Kind::Number),
        time("Total_GPU"),
        Column::for_people("Total", Kind::Duration),
        Column::new("Pct_Total_GPU", "% Total", Kind::Number),
        time("Mean_Per_Call"),
        Column::for_people("Mean/Call", Kind::Duration),
        time("Mean_Per_Dispatch"),
        Column::for_people("Mean", Kind::Duration),
        time("Min_Dispatch"),
        Column::for_people("Min", Kind::Duration),
        time("Max_Dispatch"),
        Column::for_people("Max", Kind::Duration),
    ]);
    let mut listed = tree.listed();
    listed.sort_by_cached_key(|(path, node)| {
        (tree.is_unattributed(node), Reverse(node.times.total_ns), path.clone(), node.location)
    });
    let whole = tree.total_ns() as f64;
    let both = |time: Option<f64>| row![time.map(|ns| ns / NS_PER_MS), time.map(milliseconds)];
    for (path, node) in listed {
        let (times, total) = (node.times, node.times.total_ns as f64);
        let per_call = |amount: f64| node.calls.map(|calls| amount / calls as f64);
        let mut cells = row![path, node.location.to_string(), node.calls, times.dispatches];
        cells.push(per_call(times.dispatches as f64).into());
        cells.extend(both(Some(total)));
        cells.push((!tree.is_unattributed(node)).then(|| 100.0 * total / whole).into());
        cells.extend(both(per_call(total)));
        let spread = [times.mean_ns(), times.min_ns as f64, times.max_ns as f64];
        cells.extend(spread.into_iter().map(Some).flat_map(both));
        table.push(cells);
    }
    table
}

/// The tree in reading order. `self_ns` sums to the time of all kernels.
pub fn tree_table(tree: &Tree) -> Table {
    let mut table = tree.table([
        Column::for_scripts("operator", Kind::Text),
        Column::for_scripts("file", Kind::Text),
        Column::for_scripts("line", Kind::Exact),
        Column::for_scripts("calls", Kind::Count),
        Column::for_scripts("dispatches", Kind::Count),
        Column::for_scripts("total_ns", Kind::Duration),
        Column::for_scripts("self_ns", Kind::Duration),
    ]);
    for (path, node) in tree.listed() {
        let [file, line] = source_cells(node);
        let times = node.times;
        table.push(row![
            path,
            file,
            line,
            node.calls,
            times.dispatches,
            times.total_ns,
            node.self_ns()
        ]);
    }
    table
}

/// A row for each kernel of each operator and input shape, longest first.
pub fn kernel_table(tree: &Tree) -> Table {
    let mut table = tree.table([
        Column::new("kernel", "Kernel", Kind::Kernel),
        Column::for_scripts("operator", Kind::Text),
        Column::for_people("Operator", Kind::Text),
        Column::for_people("Location", Kind::Text),
        Column::for_scripts("file", Kind::Text),
        Column::for_scripts("line", Kind::Exact),
        Column::new("shapes", "Shapes", Kind::Text),
        Column::for_scripts("types", Kind::Text),
        Column::for_scripts("fused", Kind::Text),
        Column::new("dispatches", "Dispatches", Kind::Count),
        Column::new("total_ns", "Total", Kind::Duration),
        Column::new("bytes", "Bytes", Kind::Bytes),
        Column::new("gigabytes_per_second", "GB/s", Kind::Number),
    ]);
    let listed = tree.listed();
    let leaves =
        listed.iter().flat_map(|entry| entry.1.leaves.iter().map(move |leaf| (entry, leaf)));
    let mut leaves: Vec<_> = leaves.collect();
    leaves.sort_by_key(|(_, (_, times))| Reverse(times.total_ns));
    for ((path, node), (leaf, times)) in leaves {
        let [file, line] = source_cells(node);
        let operator = if leaf.fused.is_empty() { node.name } else { leaf.fused };
        let mut cells = row![leaf.kernel, path, operator, node.location.to_string(), file, line];
        cells.extend([leaf.shapes, leaf.types, leaf.fused].map(Cell::known));
        let bandwidth = leaf.bytes.map(|bytes| bytes as f64 / times.mean_ns());
        cells.extend(row![times.dispatches, times.total_ns, leaf.bytes, bandwidth]);
        table.push(cells);
    }
    table
}

/// The frames of each stack, from its location down to its kernel, and its nanoseconds.
pub fn folded_stacks(tree: &Tree) -> Vec<(Vec<String>, u64)> {
    let rooted =
        tree.roots.iter().flat_map(|root| tree.walk(root).map(|step| (root.location, step.node)));
    let mut stacks: Vec<(Vec<String>, u64)> = Vec::new();
    for (location, node) in
        rooted.chain(tree.shown_unattributed().map(|node| (node.location, node)))
    {
        for (leaf, times) in &node.leaves {
            let names = tree.names(node).into_iter().chain([leaf.kernel]).map(str::to_owned);
            let frames = std::iter::once(location.to_string()).chain(names);
            stacks.push((frames.collect(), times.total_ns));
        }
    }
    stacks.sort();
    stacks.dedup_by(|later, first| {
        let same = later.0 == first.0;
        if same {
            first.1 = first.1.saturating_add(later.1);
        }
        same
    });
    stacks
}

fn source_cells(node: &Node) -> [Cell; 2] {
    let location = node.location;
    [Cell::known(location.file), (!location.file.is_empty()).then_some(location.line).into()]
}
