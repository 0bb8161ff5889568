//! The FLOPs and bytes that an operator's inputs ask for, and the roofs that bound them.

mod attention;
mod convolution;
mod elementwise;
mod inputs;
mod peaks;
mod product;
mod reduction;
mod unit;

use std::fmt;

use capture::{OperatorId, OperatorKind, Process};

pub use inputs::{Element, Inputs, Tensor};
pub use peaks::Peaks;
pub use product::Product;
pub use unit::Unit;

use crate::Category;
use crate::category::bare_operator;

/// Why there is no count of FLOPs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Unknown {
    NoOperator,
    NoShapes,
    NoFormula,
    Stride,
    Gradients,
    Mask,
    Lengths,
}

impl fmt::Display for Unknown {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoOperator => "no operator was recorded",
            Self::NoShapes => "no shapes were recorded",
            Self::NoFormula => "no formula for this operator",
            Self::Stride => "stride and padding were not recorded",
            Self::Gradients => "which gradients it computes was not recorded",
            Self::Mask => "whether it is causal was not recorded",
            Self::Lengths => "the sequences' lengths are in a tensor",
        })
    }
}

/// What one call does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    pub flops: Result<f64, Unknown>,
    /// With the products that a causal mask lets attention skip.
    pub unmasked_flops: Option<f64>,
    /// Each input read once, and each output written once.
    pub bytes: Option<f64>,
    /// What it computes in.
    pub element: Option<Element>,
}

impl From<Unknown> for Work {
    fn from(cause: Unknown) -> Self {
        Self { flops: Err(cause), unmasked_flops: None, bytes: None, element: None }
    }
}

impl Work {
    fn new(flops: f64, bytes: Option<f64>, element: Option<Element>) -> Self {
        Self { flops: Ok(flops), unmasked_flops: Some(flops), bytes, element }
    }
}

/// The launches of one kernel by an average call.
#[derive(Clone, Copy, Debug)]
pub struct Launched<'a> {
    pub kernel: &'a str,
    pub times: f64,
}

/// The formulas, applied to the operators of one process.
pub struct Model<'a> {
    process: &'a Process,
    outputs: convolution::Outputs,
}

impl<'a> Model<'a> {
    pub fn new(process: &'a Process) -> Self {
        Self { process, outputs: convolution::Outputs::from_gradients(process) }
    }

    /// Its `kernels` stand in for some arguments where those were not recorded.
    pub fn work(&self, operator_id: OperatorId, kernels: &[Launched]) -> Work {
        let operator = self.process.operator(operator_id);
        match operator.kind {
            OperatorKind::Triton => {
                let bytes = operator.bytes.map(|bytes| bytes as f64);
                Work { bytes, ..Unknown::NoFormula.into() }
            }
            OperatorKind::Operator | OperatorKind::Backward => {
                let call = Call::of(self.process, operator_id);
                self.formula(&call, kernels).unwrap_or_else(Work::from)
            }
            _ => Unknown::NoOperator.into(),
        }
    }

    fn formula(&self, call: &Call, kernels: &[Launched]) -> Result<Work, Unknown> {
        if self.process.operator(call.id).shapes.is_empty() {
            return Err(Unknown::NoShapes);
        }
        let bare = bare_operator(call.name);
        let work = match Category::of_operator(call.name) {
            Some(Category::Attention) => return attention::work(call),
            Some(Category::Matmul) => Product::of(call.name, &call.inputs).map(|it| it.work()),
            _ if !call.name.starts_with("aten::") => None,
            Some(Category::Convolution) => return convolution::work(call, &self.outputs, kernels),
            Some(Category::Normalization) => reduction::normalization(bare, &call.inputs, kernels),
            _ => elementwise::work(call.name, &call.inputs)
                .or_else(|| reduction::work(bare, &call.inputs)),
        };
        work.ok_or(Unknown::NoFormula)
    }
}

/// An operator with its inputs.
#[derive(Clone)]
struct Call<'a> {
    process: &'a Process,
    id: OperatorId,
    name: &'a str,
    inputs: Inputs,
}

impl<'a> Call<'a> {
    fn of(process: &'a Process, id: OperatorId) -> Self {
        let operator = process.operator(id);
        let name = &process.strings[operator.name];
        Self { process, id, name, inputs: Inputs::of(process, operator) }
    }

    fn bare_name(&self) -> &'a str {
        bare_operator(self.name)
    }

    /// Itself, and then the operators of `category` that it runs in, which do the same work.
    fn with_wrappers(&self, category: Category) -> impl Iterator<Item = Self> + use<'a> {
        const MOST_WRAPPERS: usize = 8;
        let process = self.process;
        let calls = process.operator_chain(self.id).take(MOST_WRAPPERS);
        calls.map(move |id| Self::of(process, id)).take_while(move |call| {
            process.operator(call.id).kind == OperatorKind::Operator
                && Category::of_operator(call.name) == Some(category)
        })
    }
}
