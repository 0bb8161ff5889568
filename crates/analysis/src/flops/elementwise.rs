//! Operators that make each element of their result from the same element of their inputs.

use super::inputs::{broadcast, product, total_bytes};
use super::{Element, Inputs, Work};
use crate::category::bare_operator;

const UNARY: &str = "abs neg sign sqrt rsqrt reciprocal square exp exp2 expm1 log log2 log10 log1p \
    sin cos tan tanh atan erf ceil floor round trunc relu gelu silu mish elu leaky_relu hardtanh \
    hardswish hardsigmoid softplus sigmoid logit threshold clamp clamp_min clamp_max nan_to_num \
    bitwise_not native_dropout";
const BINARY: &str = "add sub rsub mul div pow remainder fmod floor_divide maximum minimum atan2 \
    bitwise_and bitwise_or bitwise_xor masked_fill gelu_backward silu_backward mish_backward \
    elu_backward leaky_relu_backward hardtanh_backward hardswish_backward hardsigmoid_backward \
    softplus_backward sigmoid_backward logit_backward tanh_backward threshold_backward \
    native_dropout_backward";
const TERNARY: &str = "where lerp addcmul addcdiv";
const TESTS: &str = "eq ne lt le gt ge logical_and logical_or logical_not isnan";
const FILLS: &str = "fill zero normal uniform random bernoulli";

/// One FLOP for each element of a floating-point result, whatever the function.
pub(super) fn work(name: &str, inputs: &Inputs) -> Option<Work> {
    let (bare, tensors) = (bare_operator(name), &inputs.tensors[..]);
    let is_in = |list: &str| list.split_whitespace().any(|listed| listed == bare);
    let moved = |bytes| Some(Work::new(0.0, bytes, None));
    let first = tensors.first()?;
    let operands = match bare {
        "copy" => return moved(total_bytes(tensors)),
        "cat" => return moved(total_bytes(tensors).map(|bytes| 2.0 * bytes)),
        _ if is_in(FILLS) => return moved(first.bytes()),
        _ if is_in(UNARY) => 1,
        _ if is_in(BINARY) || is_in(TESTS) => 2,
        _ if is_in(TERNARY) => 3,
        _ => return None,
    };
    // Any further tensor is where the result goes.
    let read = &tensors[..operands.min(tensors.len())];
    let sizes = read.iter().try_fold(Vec::new(), |sizes, next| broadcast(&sizes, &next.sizes))?;
    let elements = product(&sizes);
    // As PyTorch promotes: floats win, then tensors over single numbers, then the wider type.
    let widest = read.iter().max_by_key(|tensor| {
        tensor
            .element
            .map(|element| (element.is_float(), !tensor.sizes.is_empty(), element.bytes()))
    });
    let computed = if name.ends_with('_') { first } else { widest? };
    let written = match bare {
        _ if is_in(TESTS) => Some(elements),
        "native_dropout" => computed.bytes_of(elements).map(|bytes| bytes + elements),
        _ => computed.bytes_of(elements),
    };
    let flops = if computed.element.is_none_or(Element::is_float) { elements } else { 0.0 };
    let bytes = total_bytes(read).zip(written).map(|(read, written)| read + written);
    Some(Work::new(flops, bytes, computed.element))
}
