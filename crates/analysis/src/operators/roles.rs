//! What an operator's place among the others says of its kernels.

use capture::{OperatorId, OperatorKind, Process};
use serde::{Deserialize, Serialize};

use crate::Category;
use crate::category::bare_operator;

/// The part of a training step. Everything in inference is forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pass {
    Forward,
    Backward,
    Optimizer,
}

impl Pass {
    /// In the order of `pass as usize`.
    pub const ALL: [Self; 3] = [Self::Forward, Self::Backward, Self::Optimizer];

    pub fn label(self) -> &'static str {
        match self {
            Self::Forward => "forward",
            Self::Backward => "backward",
            Self::Optimizer => "optimizer",
        }
    }
}

/// The role of every operator of a process.
pub struct Roles<'a> {
    process: &'a Process,
    roles: Vec<Role>,
}

#[derive(Clone, Copy)]
struct Role {
    pass: Pass,
    /// What its name says, or that of the operator that it is a part of.
    category: Option<Category>,
    /// Whether the operators that it calls are its parts, as in attention without a fused kernel.
    is_composite: bool,
}

impl<'a> Roles<'a> {
    pub fn new(process: &'a Process) -> Self {
        let mut roles = Self { process, roles: Vec::new() };
        for (has_gradient, id) in
            with_gradients(process).into_iter().zip((0..).map(OperatorId::from_index))
        {
            roles.roles.push(roles.work_out(id, has_gradient));
        }
        roles
    }

    pub fn pass(&self, operator_id: OperatorId) -> Pass {
        self.roles[operator_id.index()].pass
    }

    /// It searches the kernel's name, so ask once for each pair, not for each launch.
    pub fn category(&self, operator_id: Option<OperatorId>, kernel_name: &str) -> Category {
        let by_name = Category::of_kernel(kernel_name);
        let Some(id) = operator_id.filter(|_| by_name != Category::Communication) else {
            return by_name;
        };
        // Another library's operator may launch kernels of every kind.
        let is_exact = self.name(id).starts_with("aten::");
        match self.roles[id.index()] {
            Role { pass: Pass::Optimizer, .. } => Category::Optimizer,
            Role { category: Some(category), .. }
                if by_name == Category::Other
                    || is_exact
                        && (category.is_product() || category == Category::Normalization) =>
            {
                category
            }
            _ => by_name,
        }
    }

    /// The name that eager and compiled runs, and both vendors, share for the innermost operator of
    /// a kernel of `category`: `matmul` for `aten::addmm` and `aten::mm`, `add` for `aten::add_`.
    pub fn common_name(&self, operator_id: OperatorId, category: Category) -> &'a str {
        let name = self.name(operator_id);
        if category.is_product() {
            return category.label();
        }
        if self.process.operator(operator_id).kind == OperatorKind::Triton {
            // The number at the end counts the kernels of one compilation.
            let numbered = name.rsplit_once('_').filter(|(_, end)| end.parse::<u32>().is_ok());
            return numbered.map_or(name, |(stem, _)| stem);
        }
        if !name.starts_with("aten::") {
            return name;
        }
        let bare = bare_operator(name);
        let libraries = ["cudnn_", "miopen_", "native_"];
        libraries.iter().find_map(|library| bare.strip_prefix(library)).unwrap_or(bare)
    }

    fn name(&self, operator_id: OperatorId) -> &'a str {
        &self.process.strings[self.process.operator(operator_id).name]
    }

    fn work_out(&self, id: OperatorId, has_gradient: bool) -> Role {
        let (name, kind) = (self.name(id), self.process.operator(id).kind);
        let parent = self.process.operator_parent(id).map(|parent| self.roles[parent.index()]);
        let pass = match parent.map_or(Pass::Forward, |parent| parent.pass) {
            _ if is_optimizer(name) => Pass::Optimizer,
            _ if is_backward(name, kind) => Pass::Backward,
            // Lightning runs the whole step in a closure that the optimizer calls.
            Pass::Optimizer if has_gradient || kind == OperatorKind::Module => Pass::Forward,
            inherited => inherited,
        };
        let own = match kind {
            OperatorKind::Operator | OperatorKind::Backward => Category::of_operator(name),
            _ => None,
        };
        let whole = parent.filter(|parent| parent.is_composite).and_then(|parent| parent.category);
        let is_part = match whole {
            Some(Category::Convolution) => own == Some(Category::Matmul),
            whole => whole.is_some(),
        };
        let is_composite = is_part
            || name.starts_with("aten::")
                && (own == Some(Category::Convolution) || name.contains("scaled_dot_product"));
        Role { pass, category: if is_part { whole } else { own }, is_composite }
    }
}

fn is_optimizer(name: &str) -> bool {
    let updates = ["aten::_foreach_", "aten::_amp_", "aten::_fused_ada", "aten::_fused_sgd"];
    name.starts_with("Optimizer.")
        || updates.iter().any(|update| name.starts_with(update)) && !name.ends_with("_copy_")
}

/// Older traces have autograd's nodes as plain operators, such as `AddmmBackward`.
fn is_backward(name: &str, kind: OperatorKind) -> bool {
    let name = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    kind == OperatorKind::Backward
        || kind != OperatorKind::Module
            && (name.ends_with("Backward")
                || name.starts_with("torch::autograd::")
                || name == "torch.Tensor.backward")
}

/// By operator: whether a backward node hangs somewhere below it.
fn with_gradients(process: &Process) -> Vec<bool> {
    let mut found = vec![false; process.tables.operators.len()];
    for id in (0..found.len()).rev().map(OperatorId::from_index) {
        let passes_on = found[id.index()] || process.operator(id).kind == OperatorKind::Backward;
        if let Some(parent) = process.operator_parent(id).filter(|_| passes_on) {
            found[parent.index()] = true;
        }
    }
    found
}
