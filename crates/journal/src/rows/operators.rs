//! The framework code behind GPU work.

use crate::{Text, field::labels, row::row};

labels! {
    OperatorKind {
        /// A framework operator, such as `aten::addmm`.
        Operator = "operator",
        /// A layer of a model.
        Module = "module",
        /// A Python function.
        Python = "python",
        /// A Triton function.
        Triton = "triton",
        /// A range that the program named.
        Annotation = "annotation",
    }
}

row! {
    /// A node in the tree of calling contexts. Its id is its position in the table, and a parent
    /// comes before its children.
    #[derive(Eq, Hash)]
    Operator {
        parent_id: Option<u32>,
        name: Text,
        kind: OperatorKind,
        /// The user's source line; the file is empty if unknown.
        file: Text,
        line: u32,
        /// Of the inputs, as `[[8, 128], [128]]`; empty if unknown.
        shapes: Text,
        /// Of the inputs, as `bfloat16, bfloat16`; empty if unknown.
        types: Text,
    }
}

row! {
    /// One run of an operator on the host.
    OperatorCall {
        operator_id: u32,
        thread_id: u32,
        start_ns: u64,
        end_ns: u64,
    }
}

row! {
    /// The innermost operator behind the GPU work with a correlation id, or behind a graph node.
    Attribution {
        operator_id: u32,
        correlation_id: Option<u64>,
        graph_node_id: Option<u64>,
    }
}
