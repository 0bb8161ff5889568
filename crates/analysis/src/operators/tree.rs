//! GPU time in a tree of operators, with one root for each source location.

use std::borrow::Cow;

use capture::{Capture, Error};

use super::{Detail, Location, OperatorFilter, Times, Transfer, Usage, layers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Whole,
    /// For reading: layers that differ in their number are one node, PyTorch's operators hide
    /// those that they call, and a kernel is one leaf whatever its shapes.
    Folded,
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
    pub(super) parent: Option<usize>,
    /// Whether it stands for several layers, whose names differ in their numbers.
    pub is_folded: bool,
    /// Of those that led to GPU work; `None` if unknown.
    pub calls: Option<u64>,
    /// Of its own kernels and all below it.
    pub times: Times,
    /// Positions in [`Tree::nodes`], longest first.
    pub children: Vec<usize>,
    /// Its own kernels, longest first.
    pub leaves: Vec<(Leaf<'a>, Times)>,
    /// Its own copies and waits, longest first. They are no part of `times`.
    pub transfers: Vec<(Transfer, Times)>,
    /// Of those and all below it; `None` without any.
    pub transfer_ns: Option<u64>,
}

impl<'a> Node<'a> {
    /// Its name, with `*` for the numbers of folded layers.
    pub fn label(&self) -> Cow<'a, str> {
        if self.is_folded { layers::without_numbers(self.name) } else { self.name.into() }
    }

    pub fn self_ns(&self) -> u64 {
        self.leaves.iter().fold(0, |sum, (_, times)| sum.saturating_add(times.total_ns))
    }
}

/// The top-level operators that were called from one line.
#[derive(Clone, Debug, Default)]
pub struct Root<'a> {
    pub location: Location<'a>,
    pub times: Times,
    pub transfer_ns: Option<u64>,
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
    /// Of the kernels alone, with every operator as it was recorded.
    pub fn new(capture: &'a Capture, filter: &OperatorFilter) -> Result<Self, Error> {
        Ok(Self::of(&Usage::of(capture, filter, Detail::Calls)?, Layout::Whole))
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

    /// The labels from the top level down to `node`, joined by `/`.
    pub fn path(&self, node: &Node<'a>) -> String {
        let parent = |node: &&Node| node.parent.map(|parent| &self.nodes[parent]);
        let mut labels: Vec<_> =
            std::iter::successors(Some(node), parent).map(Node::label).collect();
        labels.reverse();
        labels.join("/")
    }
}
