//! Reads what `torch.compile` says of a fused kernel in the Python file that launches it.

use std::sync::Arc;

use vendor::torch::Tensor;

use super::code::Line;

const OPERATORS_MARK: &str = "Original ATen: [";
const SOURCE_END: &str = "'''";

/// Keeps the latest file, since one file launches many kernels.
#[derive(Default)]
pub struct GeneratedFile {
    path: Option<Arc<str>>,
    text: String,
}

impl GeneratedFile {
    pub fn load(&mut self, call: &Line) {
        if self.path.replace(call.file.clone()).as_ref() != Some(&call.file) {
            self.text = std::fs::read_to_string(&*call.file).unwrap_or_default();
        }
    }

    /// As `aten.mul, aten.silu`, from the comment between the launch on `line` and the one before.
    pub fn source_operators(&self, line: u32) -> Option<&str> {
        let before: Vec<_> = self.text.lines().take((line as usize).saturating_sub(1)).collect();
        let mut own = before.into_iter().rev().take_while(|line| !line.contains(".run("));
        own.find_map(|line| line.split_once(OPERATORS_MARK))?.1.strip_suffix(']')
    }

    /// What the kernel launched on `line` reads and writes. Each load or store of an argument moves
    /// at most `elements`, the size of the kernel's index space, and all loads or all stores at most
    /// the whole tensor.
    pub fn bytes(&self, line: u32, tensors: &[Tensor], elements: u64) -> Option<u64> {
        let launch = self.text.lines().nth((line as usize).checked_sub(1)?)?;
        let (kernel, _) = launch.trim().split_once(".run(")?;
        let (_, definition) = self.text.split_once(&format!("def {kernel}("))?;
        let (parameters, body) = definition.split(SOURCE_END).next()?.split_once("):")?;
        let moved = |(parameter, tensor): (&str, &Tensor)| {
            let count = |function: &str| {
                body.matches(&format!("{function}({} ", parameter.trim())).count() as u64
            };
            let accesses = [count("tl.load"), count("tl.store") + count("tl.atomic_add")];
            let moved = match accesses {
                // A template reaches its arguments under other names.
                [0, 0] => tensor.elements(),
                _ => accesses
                    .map(|count| count.saturating_mul(elements).min(tensor.elements()))
                    .iter()
                    .sum(),
            };
            moved.checked_mul(tensor.element_type()?.1)
        };
        (!tensors.is_empty()).then(|| parameters.split(',').zip(tensors).map(moved).sum())?
    }
}
