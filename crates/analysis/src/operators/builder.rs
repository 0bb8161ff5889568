//! Merges the operators of all processes into one tree.

use std::borrow::Cow;
use std::cmp::Reverse;

use capture::{Operator, OperatorId, OperatorKind, Process};
use rustc_hash::FxHashMap;

use super::scan::Scanned;
use super::{Layout, Leaf, Location, Node, Root, Times, Transfer, Tree, Usage, layers};

impl<'a> Tree<'a> {
    pub fn of(usage: &Usage<'a>, layout: Layout) -> Self {
        let mut builder = Builder { is_folded: layout == Layout::Folded, ..Builder::default() };
        usage.processes.iter().for_each(|scanned| builder.add(scanned));
        Self { is_filtered: usage.is_filtered, ..builder.finish() }
    }
}

#[derive(Default)]
struct Builder<'a> {
    is_folded: bool,
    tree: Tree<'a>,
    node_ids: FxHashMap<(Option<usize>, Cow<'a, str>, Location<'a>), usize>,
    /// By node and by what tells its leaves apart.
    leaves: FxHashMap<(Option<usize>, Leaf<'a>), (Leaf<'a>, Times)>,
    transfers: FxHashMap<(usize, Transfer), Times>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, scanned: &Scanned<'a>) {
        let Scanned { process, used, calls, transfers, all_ns } = scanned;
        self.tree.all_ns = self.tree.all_ns.saturating_add(*all_ns);
        let node_ids = self.merge_operators(process, calls);
        for (&(operator_id, launch_id), &times) in &used.times {
            let operator = operator_id.map(|id| *process.operator(id));
            let Operator { shapes, types, fused, bytes, .. } = operator.unwrap_or_default();
            let kernel = process.tables.launches[launch_id.index()].name;
            let [kernel, shapes, types, fused] =
                [kernel, shapes, types, fused].map(|text| &process.strings[text]);
            let leaf = Leaf { kernel, shapes, types, fused, bytes };
            let key = if self.is_folded { Leaf { kernel, ..Leaf::default() } } else { leaf };
            let node = operator_id.map(|id| node_ids[id.index()]);
            let (known, sum) = self.leaves.entry((node, key)).or_insert((leaf, Times::default()));
            if *known != leaf {
                *known = key;
            }
            sum.add(times);
        }
        for (&(operator_id, transfer), &times) in transfers {
            self.transfers.entry((node_ids[operator_id.index()], transfer)).or_default().add(times);
        }
    }

    /// Returns the node of each operator.
    fn merge_operators(&mut self, process: &'a Process, calls: &[u64]) -> Vec<usize> {
        let nodes = &mut self.tree.nodes;
        let mut node_ids: Vec<usize> = Vec::new();
        for (index, operator) in process.tables.operators.iter().enumerate() {
            let parent = process.operator_parent(OperatorId::from_index(index));
            let parent = parent.map(|parent| node_ids[parent.index()]);
            let name = &process.strings[operator.name];
            let hides = |&parent: &usize| {
                self.is_folded
                    && [name, nodes[parent].name].iter().all(|it| it.starts_with("aten::"))
            };
            if let Some(wrapper) = parent.filter(hides) {
                node_ids.push(wrapper);
                continue;
            }
            let inherited = parent.map(|parent| nodes[parent].location);
            let location = Location::stated_by(process, operator).or(inherited).unwrap_or_default();
            let is_layer = self.is_folded && operator.kind == OperatorKind::Module;
            let key = if is_layer { layers::without_numbers(name) } else { name.into() };
            let node_id = *self.node_ids.entry((parent, key, location)).or_insert_with(|| {
                nodes.push(Node { name, location, parent, ..Node::default() });
                nodes.len() - 1
            });
            let node = &mut nodes[node_id];
            node.is_folded |= node.name != name;
            if let Some(calls) = calls.get(index).filter(|&&calls| calls > 0) {
                *node.calls.get_or_insert(0) += calls;
            }
            node_ids.push(node_id);
        }
        node_ids
    }

    fn finish(self) -> Tree<'a> {
        let mut tree = self.tree;
        tree.unattributed.name = super::UNATTRIBUTED;
        let mut leaves: Vec<_> = self.leaves.into_iter().collect();
        leaves.sort_by_key(|&(_, (leaf, times))| (Reverse(times.total_ns), leaf));
        for ((node, _), (leaf, times)) in leaves {
            let node = node.map_or(&mut tree.unattributed, |id| &mut tree.nodes[id]);
            node.leaves.push((leaf, times));
            node.times.add(times);
        }
        let mut transfers: Vec<_> = self.transfers.into_iter().collect();
        transfers.sort_by_key(|&(key, times)| (Reverse(times.total_ns), key));
        for ((node, transfer), times) in transfers {
            tree.nodes[node].transfers.push((transfer, times));
            add_known(&mut tree.nodes[node].transfer_ns, Some(times.total_ns));
        }
        roll_up(&mut tree.nodes);
        tree.roots = link_longest_first(&mut tree.nodes);
        tree
    }
}

fn add_known(sum: &mut Option<u64>, more: Option<u64>) {
    *sum = sum.iter().copied().chain(more).reduce(u64::saturating_add);
}

fn roll_up(nodes: &mut [Node]) {
    for id in (0..nodes.len()).rev() {
        let Node { parent: Some(parent), times, transfer_ns, .. } = nodes[id] else { continue };
        if times.dispatches > 0 {
            nodes[parent].times.add(times);
        }
        add_known(&mut nodes[parent].transfer_ns, transfer_ns);
    }
}

/// Hangs each node that has work under its parent or root.
fn link_longest_first<'a>(nodes: &mut [Node<'a>]) -> Vec<Root<'a>> {
    let has_work = |&id: &usize| nodes[id].times.dispatches > 0 || nodes[id].transfer_ns.is_some();
    let mut ids: Vec<_> = (0..nodes.len()).filter(has_work).collect();
    ids.sort_by_key(|&id| {
        (Reverse((nodes[id].times.total_ns, nodes[id].transfer_ns)), nodes[id].name)
    });
    let mut roots: FxHashMap<Location, Root> = FxHashMap::default();
    for id in ids {
        let Node { parent, location, times, transfer_ns, .. } = nodes[id];
        if let Some(parent) = parent {
            nodes[parent].children.push(id);
            continue;
        }
        let root = roots.entry(location).or_insert(Root { location, ..Root::default() });
        root.children.push(id);
        add_known(&mut root.transfer_ns, transfer_ns);
        if times.dispatches > 0 {
            root.times.add(times);
        }
    }
    let mut roots: Vec<_> = roots.into_values().collect();
    roots.sort_by_key(|root| (Reverse((root.times.total_ns, root.transfer_ns)), root.location));
    roots
}
