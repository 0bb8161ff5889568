//! Convolutions of any rank: grouped, transposed, forward and backward.

use capture::{OperatorId, OperatorKind, Process};
use rustc_hash::FxHashMap;

use super::inputs::{product, total_bytes};
use super::{Call, Launched, Tensor, Unknown, Work};
use crate::Category;

pub(super) fn work(call: &Call, outputs: &Outputs, kernels: &[Launched]) -> Result<Work, Unknown> {
    if !call.name.contains("conv") {
        return Err(Unknown::NoFormula);
    }
    if call.name.contains("backward") {
        return backward(call, kernels);
    }
    let tensors @ [input, weight] = call.inputs.tensors.first_chunk().ok_or(Unknown::NoShapes)?;
    let wrappers: Vec<_> = call.with_wrappers(Category::Convolution).collect();
    let output = wrappers.iter().find_map(Output::stated_by);
    let output = output.or_else(|| wrappers.iter().find_map(|call| outputs.of(call)));
    let output = output.ok_or(Unknown::Stride)?;
    // A wrapper may run its groups one by one.
    let elements = output.elements * (weight.elements() / output.weights.max(1.0));
    let flops = flops(if output.is_transposed { input.elements() } else { elements }, weight);
    let bytes = total_bytes(tensors).zip(input.bytes_of(elements)).map(|(a, b)| a + b);
    Ok(Work::new(flops, bytes, input.element))
}

/// Each element on the side of the filters meets one whole filter. That is the output, or in a
/// transposed convolution the input. A filter spans only the channels of its group.
fn flops(elements: f64, weight: &Tensor) -> f64 {
    2.0 * elements * product(weight.sizes.get(1..).unwrap_or_default())
}

#[derive(Clone, Copy, PartialEq)]
struct Output {
    elements: f64,
    is_transposed: bool,
    /// Of the call that it is the output of.
    weights: f64,
}

impl Output {
    fn stated_by(call: &Call) -> Option<Self> {
        let (name, inputs) = (call.bare_name(), &call.inputs);
        // The positions of stride, padding and dilation; if transposed, output padding and groups.
        let (positions, transposed) = match name {
            "convolution" => ([3, 4, 5], inputs.flag(6)?.then_some([7, 8])),
            "conv1d" | "conv2d" | "conv3d" => ([3, 4, 5], None),
            "cudnn_convolution" => ([3, 2, 4], None),
            "miopen_convolution" | "miopen_depthwise_convolution" => ([4, 3, 5], None),
            "cudnn_convolution_transpose" => ([4, 2, 5], Some([3, 6])),
            _ if name.starts_with("conv_transpose") => ([3, 4, 7], Some([5, 6])),
            _ if name.ends_with("convolution_add_relu") => ([5, 6, 7], None),
            _ if name.ends_with("convolution_relu") => ([3, 4, 5], None),
            _ => return None,
        };
        let [input, weight] = inputs.tensors.first_chunk()?;
        let (&[filters, group_width], window) = weight.sizes.split_first_chunk()?;
        let (batch, extents) = input.sizes.split_at(input.sizes.len().checked_sub(window.len())?);
        let mut elements = product(batch.split_last()?.1);
        for (axis, (&extent, &window)) in extents.iter().zip(window).enumerate() {
            let along = |position| {
                let values = inputs.integers(position)?;
                values.get(axis).or(values.first()).map(|&value| value as f64)
            };
            let [stride, padding, dilation] = positions.map(along);
            let (stride, extent) = (stride.filter(|&stride| stride > 0.0)?, extent as f64);
            let overhang = dilation? * (window as f64 - 1.0) + 1.0 - 2.0 * padding?;
            let size = match transposed {
                Some([extra, _]) => (extent - 1.0) * stride + overhang + along(extra)?,
                None => ((extent - overhang) / stride).floor() + 1.0,
            };
            elements *= size.max(0.0);
        }
        elements *= match transposed {
            Some([_, groups]) => group_width as f64 * inputs.integer(groups)?.max(0) as f64,
            None => filters as f64,
        };
        Some(Self { elements, is_transposed: transposed.is_some(), weights: weight.elements() })
    }
}

/// The outputs of forward operators, known from the gradients of the same size. `None` where calls
/// on equal inputs had unequal ones.
pub(super) struct Outputs(FxHashMap<Forward, Option<Output>>);

#[derive(PartialEq, Eq, Hash)]
enum Forward {
    Operator(OperatorId),
    /// Of the input and the weight, in a trace that does not tie backward calls to forward ones.
    Sizes([Vec<u64>; 2]),
}

impl Outputs {
    pub fn from_gradients(process: &Process) -> Self {
        let mut outputs = FxHashMap::default();
        for (index, operator) in process.tables.operators.iter().enumerate() {
            if !process.strings[operator.name].ends_with("convolution_backward") {
                continue;
            }
            let call = Call::of(process, OperatorId::from_index(index));
            let Some(Gradients { input, output, weight, is_transposed }) = Gradients::of(&call)
            else {
                continue;
            };
            let (elements, weights) = (output.elements(), weight.elements());
            let output =
                is_transposed.map(|is_transposed| Output { elements, is_transposed, weights });
            let forward = match forward_of(&call) {
                Some(forward) => Forward::Operator(forward.id),
                None => Forward::Sizes([input, weight].map(|tensor| tensor.sizes.clone())),
            };
            let known = outputs.entry(forward).or_insert(output);
            *known = output.filter(|_| *known == output);
        }
        Self(outputs)
    }

    fn of(&self, call: &Call) -> Option<Output> {
        let by_sizes = || {
            let tensors = call.inputs.tensors.first_chunk()?;
            self.0.get(&Forward::Sizes(tensors.each_ref().map(|tensor| tensor.sizes.clone())))
        };
        *self.0.get(&Forward::Operator(call.id)).or_else(by_sizes)?
    }
}

/// The convolution above the autograd node that `backward` runs in.
fn forward_of<'a>(backward: &Call<'a>) -> Option<Call<'a>> {
    let process = backward.process;
    let above = process.operator_chain(backward.id).skip(1).take(3);
    let mut above = above.filter(|&id| process.operator(id).kind == OperatorKind::Operator);
    let forward =
        above.find(|&id| process.strings[process.operator(id).name].starts_with("aten::"));
    Some(Call::of(process, forward?)).filter(|call| call.name.contains("conv"))
}

/// The tensors of a backward call.
struct Gradients<'c> {
    input: &'c Tensor,
    output: &'c Tensor,
    weight: &'c Tensor,
    is_transposed: Option<bool>,
}

impl<'c> Gradients<'c> {
    fn of(call: &'c Call) -> Option<Self> {
        let [first, second, weight] = call.inputs.tensors.first_chunk()?;
        // Before PyTorch 1.11 each library had an operator of its own.
        let (output, input, stated) = match call.bare_name() {
            "convolution_backward" => (first, second, call.inputs.flag(7)),
            "cudnn_convolution_backward" | "miopen_convolution_backward" => {
                (second, first, Some(false))
            }
            _ => return None,
        };
        let [filters, reads, writes] =
            [(weight, 0), (input, 1), (output, 1)].map(|(tensor, axis)| tensor.sizes.get(axis));
        let is_transposed = stated.or_else(|| match (filters == reads, filters == writes) {
            (true, true) if input.elements() != output.elements() => {
                let outermost = forward_of(call)?.with_wrappers(Category::Convolution).last()?;
                let name = outermost.bare_name();
                name.ends_with('d').then(|| name.contains("transpose"))
            }
            (_, is_plain) => Some(!is_plain),
        });
        Some(Self { input, output, weight, is_transposed })
    }
}

fn backward(call: &Call, kernels: &[Launched]) -> Result<Work, Unknown> {
    let mut wrappers = call.with_wrappers(Category::Convolution);
    let whole = wrappers.find(|call| Gradients::of(call).is_some()).ok_or(Unknown::NoFormula)?;
    let Gradients { input, output, weight, is_transposed } =
        Gradients::of(&whole).ok_or(Unknown::NoFormula)?;
    let is_half = ["backward_input", "backward_weight"].iter().any(|it| call.name.ends_with(it));
    let count = match whole.inputs.flags(10).as_deref() {
        _ if is_half => 1.0,
        Some(&[for_input, for_weight, _]) => f64::from(u8::from(for_input) + u8::from(for_weight)),
        _ => super::unit::gradients_computed_by(kernels).ok_or(Unknown::Gradients)?,
    };
    let filtered = if is_transposed.ok_or(Unknown::Stride)? { input } else { output };
    // Either gradient reads one of the input and the weight, and writes the size of the other.
    let both = input.bytes().zip(weight.bytes()).map(|(input, weight)| input + weight);
    let bytes = both.zip(output.bytes()).map(|(both, output)| count * both + output);
    Ok(Work::new(count * flops(filtered.elements(), weight), bytes, output.element))
}
