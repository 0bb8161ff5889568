//! The views of an operator tree.

use std::cmp::Reverse;

use super::{Node, Times, Tree};
use crate::{Cell, Column, Fit, Kind, Table, row, units};

const NS_PER_MS: f64 = 1e6;
/// More rows of equal time stay in the order of the tree, since their paths may not fit in memory.
const MOST_SORTED_BY_PATH: usize = 1000;

/// `0.01 ms`, or below that `5.00 us`.
pub fn milliseconds(nanoseconds: f64) -> String {
    if nanoseconds < 1e4 {
        format!("{:.2} us", nanoseconds / 1e3)
    } else {
        format!("{:.2} ms", nanoseconds / NS_PER_MS)
    }
}

/// A table whose rows are made as they are read, since all paths together can be far larger than
/// their tree.
pub struct Listing<'t> {
    /// Its columns and notes.
    pub head: Table,
    pub rows: Box<dyn ExactSizeIterator<Item = Vec<Cell>> + 't>,
}

impl Listing<'_> {
    pub fn into_table(self) -> Table {
        Table { rows: self.rows.collect(), ..self.head }
    }
}

impl<'a> Tree<'a> {
    /// A parent before its children; last, unless there is a filter, the unattributed kernels.
    fn listed(&self) -> Vec<&Node<'a>> {
        let nodes = self.roots.iter().flat_map(|root| self.walk(root)).map(|step| step.node);
        nodes.chain(self.shown_unattributed()).collect()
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

    fn listing<'t, T: 't>(
        &self,
        columns: impl IntoIterator<Item = Column>,
        items: Vec<T>,
        row: impl FnMut(T) -> Vec<Cell> + 't,
    ) -> Listing<'t> {
        let notes = self.coverage_note().into_iter().collect();
        let head = Table { notes, ..Table::new(columns) };
        Listing { head, rows: Box::new(items.into_iter().map(row)) }
    }
}

/// A row for each operator path and location, longest first. Scripts get times in milliseconds.
pub fn summary_listing<'t>(tree: &'t Tree) -> Listing<'t> {
    let time = |key| Column::for_scripts(key, Kind::Number);
    let spare = |heading| Column::for_people(heading, Kind::Duration).fitted(Fit::Spare);
    let columns = [
        Column::new("Operator", "Operator", Kind::Text).fitted(Fit::KeepEnd),
        Column::new("Location", "Location", Kind::Text).fitted(Fit::KeepEnd),
        Column::new("Calls", "Calls", Kind::Count),
        Column::new("Dispatches", "Dispatches", Kind::Count).fitted(Fit::Spare),
        Column::for_scripts("Dispatches_Per_Call", Kind::Number),
        time("Total_GPU"),
        Column::for_people("Total", Kind::Duration),
        Column::new("Pct_Total_GPU", "% Total", Kind::Number),
        time("Mean_Per_Call"),
        spare("Mean/Call"),
        time("Mean_Per_Dispatch"),
        spare("Mean"),
        time("Min_Dispatch"),
        spare("Min"),
        time("Max_Dispatch"),
        spare("Max"),
    ];
    let mut listed = tree.listed();
    listed.retain(|node| node.times.dispatches > 0);
    let rank = |node: &Node| (tree.is_unattributed(node), Reverse(node.times.total_ns));
    listed.sort_by_key(|node| rank(node));
    let ties = listed.chunk_by_mut(|a, b| rank(a) == rank(b));
    for tied in ties.filter(|tied| tied.len() <= MOST_SORTED_BY_PATH) {
        tied.sort_by_cached_key(|node| (tree.path(node), node.location));
    }
    let whole = tree.total_ns() as f64;
    let both = |time: Option<f64>| row![time.map(|ns| ns / NS_PER_MS), time.map(milliseconds)];
    tree.listing(columns, listed, move |node| {
        let (times, total) = (node.times, node.times.total_ns as f64);
        let per_call = |amount: f64| node.calls.map(|calls| amount / calls as f64);
        let mut cells =
            row![tree.path(node), node.location.to_string(), node.calls, times.dispatches];
        cells.push(per_call(times.dispatches as f64).into());
        cells.extend(both(Some(total)));
        cells.push((!tree.is_unattributed(node)).then(|| 100.0 * total / whole).into());
        cells.extend(both(per_call(total)));
        let spread = [times.mean_ns(), times.min_ns as f64, times.max_ns as f64];
        cells.extend(spread.into_iter().map(Some).flat_map(both));
        cells
    })
}

/// The tree in reading order. `self_ns` sums to the time of all kernels.
pub fn tree_listing<'t>(tree: &'t Tree) -> Listing<'t> {
    let columns = [
        Column::for_scripts("operator", Kind::Text),
        Column::for_scripts("file", Kind::Text),
        Column::for_scripts("line", Kind::Exact),
        Column::for_scripts("calls", Kind::Count),
        Column::for_scripts("dispatches", Kind::Count),
        Column::for_scripts("total_ns", Kind::Duration),
        Column::for_scripts("self_ns", Kind::Duration),
    ];
    tree.listing(columns, tree.listed(), |node| {
        let ([file, line], Times { dispatches, total_ns, .. }) = (source_cells(node), node.times);
        row![tree.path(node), file, line, node.calls, dispatches, total_ns, node.self_ns()]
    })
}

/// A row for each kernel of each operator and input shape, longest first.
pub fn kernel_listing<'t>(tree: &'t Tree) -> Listing<'t> {
    let columns = [
        Column::new("kernel", "Kernel", Kind::Kernel),
        Column::for_scripts("operator", Kind::Text),
        Column::for_people("Operator", Kind::Text),
        Column::for_people("Location", Kind::Text).fitted(Fit::Spare),
        Column::for_scripts("file", Kind::Text),
        Column::for_scripts("line", Kind::Exact),
        Column::new("shapes", "Shapes", Kind::Text).fitted(Fit::Spare),
        Column::for_scripts("types", Kind::Text),
        Column::for_scripts("fused", Kind::Text),
        Column::new("dispatches", "Dispatches", Kind::Count),
        Column::new("total_ns", "Total", Kind::Duration),
        Column::new("bytes", "Bytes", Kind::Bytes).fitted(Fit::Spare),
        Column::new("gigabytes_per_second", "GB/s", Kind::Number).fitted(Fit::Spare),
    ];
    let nodes = tree.listed().into_iter();
    let mut leaves: Vec<_> =
        nodes.flat_map(|node| node.leaves.iter().map(move |leaf| (node, leaf))).collect();
    leaves.sort_by_key(|(_, (_, times))| Reverse(times.total_ns));
    tree.listing(columns, leaves, |(node, (leaf, times))| {
        let ([file, line], location) = (source_cells(node), node.location.to_string());
        let operator = if leaf.fused.is_empty() { node.name } else { leaf.fused };
        let mut cells = row![leaf.kernel, tree.path(node), operator, location, file, line];
        cells.extend([leaf.shapes, leaf.types, leaf.fused].map(Cell::known));
        let bandwidth = leaf.bytes.map(|bytes| bytes as f64 / times.mean_ns());
        cells.extend(row![times.dispatches, times.total_ns, leaf.bytes, bandwidth]);
        cells
    })
}

/// A row for each operator's copies in each direction and for its waits, longest first.
pub fn transfer_listing<'t>(tree: &'t Tree) -> Listing<'t> {
    let columns = [
        Column::new("operator", "Operator", Kind::Text).fitted(Fit::KeepEnd),
        Column::for_people("Location", Kind::Text).fitted(Fit::KeepEnd),
        Column::for_scripts("file", Kind::Text),
        Column::for_scripts("line", Kind::Exact),
        Column::new("kind", "Kind", Kind::Text),
        Column::new("count", "Count", Kind::Count),
        Column::new("total_ns", "Total", Kind::Duration),
    ];
    let nodes = tree.listed().into_iter();
    let mut transfers: Vec<_> =
        nodes.flat_map(|node| node.transfers.iter().map(move |it| (node, it))).collect();
    transfers.sort_by_key(|(_, (_, times))| Reverse(times.total_ns));
    let mut listing = tree.listing(columns, transfers, |(node, (transfer, times))| {
        let ([file, line], location) = (source_cells(node), node.location.to_string());
        let (path, kind) = (tree.path(node), transfer.label());
        row![path, location, file, line, kind, times.dispatches, times.total_ns]
    });
    listing.head.notes = vec!["Copies and waits that have no operator are left out.".into()];
    listing
}

fn source_cells(node: &Node) -> [Cell; 2] {
    let location = node.location;
    [Cell::known(location.file), (!location.file.is_empty()).then_some(location.line).into()]
}
