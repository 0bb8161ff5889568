//! The framework code behind GPU work.

use super::OperatorId;
use crate::{Text, field::labels, row::row};

labels! {
    OperatorKind {
        /// A framework operator, such as `aten::addmm`.
        Operator = "operator",
        /// A layer of a model.
        Module = "module",
        /// A Python function.
        Python = "python",
        /// A Triton function, written by hand or by `torch.compile`.
        Triton = "triton",
        /// A range that the program named.
        Annotation = "annotation",
        /// An autograd node, such as `AddmmBackward0`. Its parent is its forward operator, if known.
        Backward = "backward",
    }
}

row! {
    /// A node in the tree of calling contexts. Its id is its position in the table, and a parent
    /// comes before its children. Equal rows may repeat.
    #[derive(Eq, Hash)]
    Operator {
        parent_id: Option<OperatorId>,
        name: Text,
        kind: OperatorKind,
        /// The line of the user's code that led to the call. If the file is empty, the parent's holds.
        file: Text,
        line: u32,
        /// Of the inputs, as `[[8, 128], [128]]`; empty if unknown.
        shapes: Text,
        /// Of the inputs, as `bfloat16, bfloat16`; empty if unknown.
        types: Text,
        /// The operators that a compiler fused into this one, as `aten.mul, aten.silu`.
        fused: Text,
        /// What one call reads and writes, going by the sizes of its tensors.
        bytes: Option<u64>,
        /// The other arguments, as a JSON array with an entry for each input and null for a
        /// tensor: `[null, [1, 1], false]`. Empty if unknown.
        scalars: Text,
    }
}

row! {
    /// One run of an operator on the host. Calls that led to no GPU work may be left out.
    OperatorCall {
        operator_id: OperatorId,
        thread_id: u32,
        start_ns: u64 => Start,
        end_ns: u64 => End,
        /// Unique in the process, in any order.
        id: u64,
        /// The call that this one ran inside. A backward call has none.
        parent_call_id: Option<u64>,
    }
}

row! {
    /// The innermost operator behind some GPU work, which one of three keys names. For a kernel that
    /// several rows name, a dispatch beats a graph node, and that a correlation id.
    Attribution {
        operator_id: OperatorId,
        correlation_id: Option<u64>,
        graph_node_id: Option<u64>,
        dispatch_id: Option<u32> => Dispatch,
        /// The innermost call that was running; for a graph node, when it was captured.
        call_id: Option<u64>,
    }
}
