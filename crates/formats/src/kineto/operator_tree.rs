//! Rebuilds the calling context of each launch from how the host's events nest in time.

use std::cmp::Reverse;

use capture::{
    Attribution, Operator, OperatorCall, OperatorId, OperatorKind, Process, Strings, Tables,
    TimeRange,
};
use indexmap::IndexSet;
use rayon::slice::ParallelSliceMut;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::event::Event;
use super::forward::{Arrows, Forward};
use super::frames::Frames;

const NONE: u32 = u32::MAX;
const UNPLACED: OperatorId = OperatorId::from_index(NONE as usize);
/// A span this long can be the reason for an idle GPU.
const LONG_SPAN_NS: u64 = 125_000;
/// Calls that can hold up the host, whether or not they put work on a GPU.
const BLOCKING_CALLS: [&str; 5] = ["Synchronize", "Memcpy", "Malloc", "HostAlloc", "Free"];

/// A large trace has ten million of these.
#[derive(Clone, Copy)]
struct Span {
    start_ns: u64,
    end_ns: u64,
    thread_id: u32,
    frame: u32,
    /// Autograd's number, which ties a backward node to its forward operator.
    sequence: u32,
    /// The position in the file until the spans are sorted; then that of the span around it.
    parent: u32,
}

#[derive(Default)]
pub struct OperatorTree {
    spelling: Frames,
    frames: IndexSet<Operator, FxBuildHasher>,
    spans: Vec<Span>,
    pub arrows: Arrows,
}

impl OperatorTree {
    pub fn add(&mut self, strings: &mut Strings, event: &Event, time: TimeRange) {
        if let Some(frame) = self.spelling.of(strings, event) {
            self.spans.push(Span {
                start_ns: time.start_ns,
                end_ns: time.end_ns,
                thread_id: event.thread_id(),
                frame: self.frames.insert_full(frame).0 as u32,
                sequence: event.args.sequence.number().unwrap_or(NONE),
                parent: self.spans.len() as u32,
            });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Only the calls that led to GPU work, waited for it or took long become rows.
    pub fn finish(mut self, process: &mut Process) {
        self.nest();
        let tables = &mut process.tables;
        let mut launching = correlations_with_work(tables);
        let can_block =
            |(_, name): (_, &str)| BLOCKING_CALLS.iter().any(|word| name.contains(word));
        let blocks: Vec<bool> = process.strings.iter().map(can_block).collect();
        let blocking = tables.api_calls.iter().filter(|call| blocks[call.name.index()]);
        launching.extend(blocking.map(|call| call.correlation_id).filter(|&id| id != 0));
        let mut rows = Rows {
            forward: self.forward_operators(),
            operator_of_span: vec![UNPLACED; self.spans.len()],
            operators: IndexSet::default(),
            calls: Vec::new(),
            tree: &self,
        };
        for call in tables.api_calls.iter().filter(|call| launching.remove(&call.correlation_id)) {
            if let Some(span) = self.innermost(call.thread_id, call.start_ns, call.end_ns) {
                tables.attributions.push(Attribution {
                    operator_id: rows.operator(span),
                    correlation_id: Some(call.correlation_id),
                    call_id: Some(span as u64),
                    ..Attribution::default()
                });
            }
        }
        for span in (0..self.spans.len()).filter(|&span| self.can_explain_a_gap(span)) {
            rows.operator(self.wrapper_or_self(span));
        }
        tables.operators = rows.operators.into_iter().collect();
        tables.operator_calls = rows.calls;
    }

    /// An annotation is a marker already.
    fn can_explain_a_gap(&self, span: usize) -> bool {
        let Span { start_ns, end_ns, .. } = self.spans[span];
        end_ns - start_ns >= LONG_SPAN_NS && self.frame(span).kind != OperatorKind::Annotation
    }

    fn nest(&mut self) {
        self.spans.par_sort_unstable_by_key(|span| {
            (span.thread_id, span.start_ns, Reverse(span.end_ns), span.parent)
        });
        for at in 0..self.spans.len() {
            let Span { thread_id, start_ns, end_ns, .. } = self.spans[at];
            let parent = self.outward_from(at, thread_id, start_ns, end_ns);
            self.spans[at].parent = parent.map_or(NONE, |parent| parent as u32);
        }
    }

    fn innermost(&self, thread_id: u32, start_ns: u64, end_ns: u64) -> Option<usize> {
        let started = |span: &Span| (span.thread_id, span.start_ns) <= (thread_id, start_ns);
        let span =
            self.outward_from(self.spans.partition_point(started), thread_id, start_ns, end_ns)?;
        Some(self.node_from(span).unwrap_or(span))
    }

    /// Of the first `count` spans, the innermost one around a period. The period's middle decides,
    /// since rounding lets a child outlast its parent a little.
    fn outward_from(
        &self,
        count: usize,
        thread_id: u32,
        start_ns: u64,
        end_ns: u64,
    ) -> Option<usize> {
        let last = count.checked_sub(1).filter(|&at| self.spans[at].thread_id == thread_id);
        let middle_ns = start_ns + (end_ns - start_ns).div_ceil(2);
        std::iter::successors(last, |&at| self.parent(at))
            .find(|&at| self.spans[at].end_ns >= middle_ns)
    }

    fn parent(&self, span: usize) -> Option<usize> {
        Some(self.spans[span].parent).filter(|&parent| parent != NONE).map(|parent| parent as usize)
    }

    fn frame(&self, span: usize) -> &Operator {
        &self.frames[self.spans[span].frame as usize]
    }

    fn is_backward(&self, span: usize) -> bool {
        self.frame(span).kind == OperatorKind::Backward
    }

    /// Python frames are not nodes of the tree, unless nothing else is around a launch.
    fn node_from(&self, span: usize) -> Option<usize> {
        let mut outward = std::iter::successors(Some(span), |&at| self.parent(at));
        outward
            .find(|&at| self.frame(at).kind != OperatorKind::Python)
            .map(|at| self.wrapper_or_self(at))
    }

    /// The frame, at the place of the Python function that called it.
    fn located_frame(&self, span: usize) -> Operator {
        let is_python = |at: &usize| self.frame(*at).kind == OperatorKind::Python;
        let function = Some(span).filter(is_python).or(self.parent(span).filter(is_python));
        let Operator { file, line, .. } = *self.frame(function.unwrap_or(span));
        Operator { file, line, ..*self.frame(span) }
    }

    /// Autograd wraps each node in an event of its own, and the two are one call.
    fn wrapper_or_self(&self, span: usize) -> usize {
        let same =
            |parent| self.is_backward(parent) && self.frame(parent).name == self.frame(span).name;
        self.parent(span).filter(|&parent| same(parent)).unwrap_or(span)
    }

    fn forward_operators(&self) -> Forward {
        let numbered = (0..self.spans.len()).filter(|&at| self.spans[at].sequence != NONE);
        let in_backward = |at| {
            std::iter::successors(Some(at), |&at| self.parent(at))
                .take(2)
                .any(|at| self.is_backward(at))
        };
        let mut forward = Forward::default();
        for at in numbered.filter(|&at| !in_backward(at)) {
            forward.add(self.spans[at].sequence, self.spans[at].thread_id, at);
        }
        forward
    }

    /// The arrow ends at the node itself, which is the first span inside autograd's wrapper.
    fn forward_thread(&self, wrapper: usize) -> Option<u32> {
        let own = [wrapper, wrapper + 1].into_iter().filter(|&at| {
            at == wrapper || at < self.spans.len() && self.parent(at) == Some(wrapper)
        });
        own.map(|at| self.spans[at])
            .find_map(|span| self.arrows.forward_thread(span.thread_id, span.start_ns))
    }
}

struct Rows<'a> {
    tree: &'a OperatorTree,
    operator_of_span: Vec<OperatorId>,
    forward: Forward,
    operators: IndexSet<Operator, FxBuildHasher>,
    calls: Vec<OperatorCall>,
}

impl Rows<'_> {
    /// Adds the rows of `span` and of the spans above it.
    fn operator(&mut self, span: usize) -> OperatorId {
        let chain = std::iter::successors(Some(span), |&at| self.caller(at));
        let new: Vec<_> = chain.take_while(|&at| self.operator_of_span[at] == UNPLACED).collect();
        for &at in new.iter().rev() {
            let caller = self.caller(at);
            let parent_id = caller.map(|caller| self.operator_of_span[caller]);
            let operator = Operator { parent_id, ..self.tree.located_frame(at) };
            let operator_id = OperatorId::from_index(self.operators.insert_full(operator).0);
            self.operator_of_span[at] = operator_id;
            let Span { thread_id, start_ns, end_ns, .. } = self.tree.spans[at];
            let parent_call_id = caller.filter(|_| !self.tree.is_backward(at)).map(|id| id as u64);
            let id = at as u64;
            self.calls.push(OperatorCall {
                operator_id,
                thread_id,
                start_ns,
                end_ns,
                id,
                parent_call_id,
            });
        }
        self.operator_of_span[span]
    }

    /// It starts no later than `span`, and comes first if both start together, so chains end.
    fn caller(&self, span: usize) -> Option<usize> {
        let tree = self.tree;
        let Span { sequence, start_ns, thread_id, .. } = tree.spans[span];
        let find = || self.forward.find(sequence, thread_id, tree.forward_thread(span));
        let forward = tree.is_backward(span).then(find).flatten();
        let forward = forward.filter(|&forward| tree.spans[forward].start_ns < start_ns);
        forward.or_else(|| tree.node_from(tree.parent(span)?))
    }
}

fn correlations_with_work(tables: &Tables) -> FxHashSet<u64> {
    let kernels = tables.kernels.iter().map(|kernel| kernel.correlation_id);
    let copies = tables.copies.iter().map(|copy| copy.correlation_id);
    let memsets = tables.memsets.iter().map(|memset| memset.correlation_id);
    kernels.chain(copies).chain(memsets).filter(|&id| id != 0).collect()
}
