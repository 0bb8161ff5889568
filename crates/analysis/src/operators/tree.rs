//! GPU time in a tree of operators, with one root for each source location.

use std::cmp::Reverse;

use capture::{Capture, Kernel, Operator, OperatorId, Process};
use rayon::slice::ParallelSliceMut;
use rustc_hash::FxHashMap;

use super::calls::CallCounter;
use super::{Attributions, Location, OperatorFilter};

/// The durations of some dispatches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub dispatches: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

impl Times {
    fn of(kernel: &Kernel) -> Self {
        let duration = kernel.end_ns.saturating_sub(kernel.start_ns);
        Self { dispatches: 1, total_ns: duration, min_ns: duration, max_ns: duration }
    }

    fn add(&mut self, more: Self) {
        self.min_ns = if self.dispatches == 0 { more.min_ns } else { self.min_ns.min(more.min_ns) };
        self.max_ns = self.max_ns.max(more.max_ns);
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        self.dispatches += more.dispatches;
    }

    pub fn mean_ns(self) -> f64 {
        self.total_ns as f64 / self.dispatches as f64
    }
}

/// The dispatches of one kernel by one operator, on inputs of one shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Leaf<'a> {
    pub kernel: &'a str,
    pub shapes: &'a str,
    pub types: &'a str,
    pub fused: &'a str,
    /// For each dispatch.
    pub bytes: Option<u64>,
}

#[derive(Clone, Debug, Default)]
pub struct Node<'a> {
    pub name: &'a str,
    pub location: Location<'a>,
    parent: Option<usize>,
    /// Of those that led to GPU work; `None` if unknown.
    pub calls: Option<u64>,
    /// Of its own kernels and all below it.
    pub times: Times,
    /// Positions in [`Tree::nodes`], longest first.
    pub children: Vec<usize>,
    /// Its own kernels, longest first.
    pub leaves: Vec<(Leaf<'a>, Times)>,
}

impl Node<'_> {
    pub fn self_ns(&self) -> u64 {
        self.leaves.iter().fold(0, |sum, (_, times)| sum.saturating_add(times.total_ns))
    }
}

/// The top-level operators that were called from one line.
#[derive(Clone, Debug, Default)]
pub struct Root<'a> {
    pub location: Location<'a>,
    pub times: Times,
    pub children: Vec<usize>,
}

/// A node in a walk of the tree.
#[derive(Clone, Copy, Debug)]
pub struct Step<'t, 'a> {
    pub node: &'t Node<'a>,
    /// 0 directly under a root.
    pub depth: usize,
}

/// The operators of all processes, merged by name and location.
#[derive(Clone, Debug, Default)]
pub struct Tree<'a> {
    /// Longest first.
    pub roots: Vec<Root<'a>>,
    pub nodes: Vec<Node<'a>>,
    /// The kernels that have no operator, whatever the filter.
    pub unattributed: Node<'a>,
    /// Of every kernel, whatever the filter.
    pub all_ns: u64,
    pub is_filtered: bool,
}

impl<'a> Tree<'a> {
    pub fn new(capture: &'a Capture, filter: &OperatorFilter) -> Self {
        let mut builder = Builder::default();
        capture.processes.iter().for_each(|process| builder.add(process, filter));
        Self { is_filtered: !filter.selects_all(), ..builder.finish() }
    }

    /// The time in the tree, which percentages are of.
    pub fn total_ns(&self) -> u64 {
        self.roots.iter().fold(0, |sum, root| sum.saturating_add(root.times.total_ns))
    }

    /// The nodes under `root`, each before its children.
    pub fn walk<'t>(&'t self, root: &Root) -> impl Iterator<Item = Step<'t, 'a>> + use<'t, 'a> {
        let mut pending: Vec<_> = root.children.iter().rev().map(|&child| (child, 0)).collect();
        std::iter::from_fn(move || {
            let (node, depth) = pending.pop().map(|(id, depth)| (&self.nodes[id], depth))?;
            pending.extend(node.children.iter().rev().map(|&child| (child, depth + 1)));
            Some(Step { node, depth })
        })
    }

    /// From the top level down to `node`.
    pub fn names(&self, node: &Node<'a>) -> Vec<&'a str> {
        let parent = |node: &&Node| node.parent.map(|parent| &self.nodes[parent]);
        let mut names: Vec<_> = std::iter::successors(Some(node), parent).map(|n| n.name).collect();
        names.reverse();
        names
    }
}

#[derive(Default)]
struct Builder<'a> {
    tree: Tree<'a>,
    node_ids: FxHashMap<(Option<usize>, &'a str, Location<'a>), usize>,
    leaves: FxHashMap<(Option<usize>, Leaf<'a>), Times>,
}

impl<'a> Builder<'a> {
    fn add(&mut self, process: &'a Process, filter: &OperatorFilter) {
        let (attributions, selected) = (Attributions::new(process), filter.by_operator_id(process));
        let mut calls = CallCounter::new(process);
        let mut times: FxHashMap<_, Times> = FxHashMap::default();
        for kernel in distinct_kernels(process) {
            self.tree.all_ns = self.tree.all_ns.saturating_add(Times::of(kernel).total_ns);
            let attribution = attributions.of(kernel);
            if let Some(attribution) = attribution {
                if !selected[attribution.operator_id.index()] {
                    continue;
                }
                let replay = attribution.graph_node_id.map_or(0, |_| kernel.correlation_id);
                calls.count(attribution.call_id, replay);
            }
            let key = (attribution.map(|row| row.operator_id), process.launch(kernel).name);
            times.entry(key).or_default().add(Times::of(kernel));
        }
        let node_ids = self.merge_operators(process, &calls.counts);
        for ((operator_id, kernel), times) in times {
            let operator = operator_id.map(|id| process.tables.operators[id.index()]);
            let Operator { shapes, types, fused, bytes, .. } = operator.unwrap_or_default();
            let [kernel, shapes, types, fused] =
                [kernel, shapes, types, fused].map(|text| &process.strings[text]);
            let node = operator_id.map(|id| node_ids[id.index()]);
            let leaf = Leaf { kernel, shapes, types, fused, bytes };
            self.leaves.entry((node, leaf)).or_default().add(times);
        }
    }

    /// Returns the node of each operator.
    fn merge_operators(&mut self, process: &'a Process, calls: &[u64]) -> Vec<usize> {
        let nodes = &mut self.tree.nodes;
        let mut node_ids: Vec<usize> = Vec::new();
        for ((operator, &calls), id) in
            process.tables.operators.iter().zip(calls).zip((0..).map(OperatorId::from_index))
        {
            let parent = process.operator_parent(id).map(|parent| node_ids[parent.index()]);
            let inherited = parent.map(|parent| nodes[parent].location);
            let location = Location::stated_by(process, operator).or(inherited).unwrap_or_default();
            let name = &process.strings[operator.name];
            let node_id = *self.node_ids.entry((parent, name, location)).or_insert_with(|| {
                nodes.push(Node { name, location, parent, ..Node::default() });
                nodes.len() - 1
            });
            if calls > 0 {
                *nodes[node_id].calls.get_or_insert(0) += calls;
            }
            node_ids.push(node_id);
        }
        node_ids
    }

    fn finish(self) -> Tree<'a> {
        let mut tree = self.tree;
        tree.unattributed.name = "(unattributed)";
        let mut leaves: Vec<_> = self.leaves.into_iter().collect();
        leaves.sort_by_key(|&((_, leaf), times)| (Reverse(times.total_ns), leaf));
        for ((node, leaf), times) in leaves {
            let node = node.map_or(&mut tree.unattributed, |id| &mut tree.nodes[id]);
            node.leaves.push((leaf, times));
            node.times.add(times);
        }
        roll_up(&mut tree.nodes);
        tree.roots = link_longest_first(&mut tree.nodes);
        tree
    }
}

/// In the order of their correlation ids. A kernel that is listed twice comes once.
fn distinct_kernels(process: &Process) -> Vec<&Kernel> {
    let identity = |kernel: &Kernel| {
        let launch = process.launch(kernel);
        (kernel.start_ns, kernel.end_ns, launch.name, launch.device)
    };
    let mut kernels: Vec<_> = process.tables.kernels.iter().collect();
    kernels.par_sort_by_key(|kernel| identity(kernel));
    kernels.dedup_by_key(|kernel| identity(kernel));
    kernels.par_sort_by_key(|kernel| kernel.correlation_id);
    kernels
}

fn roll_up(nodes: &mut [Node]) {
    for id in (0..nodes.len()).rev() {
        let Node { parent, times, .. } = nodes[id];
        if let Some(parent) = parent.filter(|_| times.dispatches > 0) {
            nodes[parent].times.add(times);
        }
    }
}

/// Hangs each node that has dispatches under its parent or root.
fn link_longest_first<'a>(nodes: &mut [Node<'a>]) -> Vec<Root<'a>> {
    let mut ids: Vec<_> = (0..nodes.len()).filter(|&id| nodes[id].times.dispatches > 0).collect();
    ids.sort_by_key(|&id| (Reverse(nodes[id].times.total_ns), nodes[id].name));
    let mut roots: FxHashMap<Location, Root> = FxHashMap::default();
    for id in ids {
        let Node { parent, location, times, .. } = nodes[id];
        if let Some(parent) = parent {
            nodes[parent].children.push(id);
        } else {
            let root = roots.entry(location).or_insert(Root { location, ..Root::default() });
            root.children.push(id);
            root.times.add(times);
        }
    }
    let mut roots: Vec<_> = roots.into_values().collect();
    roots.sort_by_key(|root| (Reverse(root.times.total_ns), root.location));
    roots
}
