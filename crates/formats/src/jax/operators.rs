//! The tree of operators, from the names that XLA gives its kernels, as `jit(step)/mlp/dot_general`.

use capture::{Attribution, Kernel, Operator, OperatorId, OperatorKind, Strings, Tables};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Arguments;

#[derive(Default)]
pub struct Operators {
    operators: IndexSet<Operator, FxBuildHasher>,
    /// By a kernel's correlation id and start, as it has no number yet.
    of_kernels: FxHashMap<(u64, u64), OperatorId>,
}

impl Operators {
    /// A kernel without a name of JAX's goes under its HLO module and instruction.
    pub fn add(&mut self, strings: &mut Strings, arguments: &Arguments, kernel: &Kernel) {
        let path: Vec<&str> = match arguments.name.text() {
            "" => vec![arguments.module.text(), arguments.instruction.text()],
            path => path.split('/').collect(),
        };
        let mut parent_id = None;
        for (name, depth) in path.iter().zip(1..).filter(|(name, _)| !name.is_empty()) {
            let kind =
                if depth == path.len() { OperatorKind::Operator } else { OperatorKind::Module };
            let operator =
                Operator { parent_id, name: strings.intern(name), kind, ..Operator::default() };
            parent_id = Some(OperatorId::from_index(self.operators.insert_full(operator).0));
        }
        self.of_kernels.extend(parent_id.map(|id| ((kernel.correlation_id, kernel.start_ns), id)));
    }

    pub fn finish(self, tables: &mut Tables) {
        tables.attributions.extend(tables.kernels.iter().filter_map(|kernel| {
            let operator_id = *self.of_kernels.get(&(kernel.correlation_id, kernel.start_ns))?;
            let dispatch_id = Some(kernel.dispatch_id);
            Some(Attribution { operator_id, dispatch_id, ..Attribution::default() })
        }));
        tables.operators = self.operators.into_iter().collect();
    }
}
