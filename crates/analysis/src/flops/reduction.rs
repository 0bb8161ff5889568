//! Reductions, and the operators built on them: softmax and normalisation.

use super::inputs::total_bytes;
use super::{Element, Inputs, Launched, Tensor, Work};

/// `name` is without its namespace and outer underscores.
pub(super) fn work(name: &str, inputs: &Inputs) -> Option<Work> {
    let input = inputs.tensors.first()?;
    // FLOPs for each element, and the position of the axes that are reduced.
    let (each, axes) = match name {
        "sum" | "nansum" | "mean" | "prod" | "max" | "min" | "amax" | "amin" | "argmax"
        | "argmin" | "any" | "all" => (1.0, 1),
        "norm" | "linalg_vector_norm" => (2.0, 2),
        "var" | "std" | "var_mean" | "std_mean" => (3.0, 1),
        "cumsum" | "cumprod" => return Some(same_size(1.0, input, &inputs.tensors[..1])),
        // The maximum, the difference, the exponential, the sum and the quotient.
        "softmax" | "log_softmax" => return Some(same_size(5.0, input, &inputs.tensors[..1])),
        "softmax_backward_data" | "log_softmax_backward_data" => {
            return Some(same_size(4.0, input, inputs.tensors.get(..2)?));
        }
        _ => return None,
    };
    let rank = input.sizes.len() as i64;
    let axes = inputs.integers(axes).filter(|axes| !axes.is_empty());
    let results = axes.map_or(1.0, |axes| {
        let kept = input.sizes.iter().zip(0..);
        let kept = kept.filter(|(_, axis)| !axes.contains(axis) && !axes.contains(&(axis - rank)));
        kept.map(|(&size, _)| size as f64).product()
    });
    let bytes = input.bytes_of(input.elements() + results);
    Some(Work::new(flops(each, input), bytes, input.element))
}

/// Three FLOPs for each element find the mean and the variance, and two scale and shift it.
pub(super) fn normalization(name: &str, inputs: &Inputs, kernels: &[Launched]) -> Option<Work> {
    let (forward, is_backward) =
        name.strip_suffix("_backward").map_or((name, false), |it| (it, true));
    let is_training = || {
        let words = ["_tr_", "statistics", "Train"];
        let by_kernels = || kernels.iter().any(|it| words.iter().any(|w| it.kernel.contains(w)));
        inputs.flag(5).unwrap_or_else(by_kernels)
    };
    let each = match forward {
        _ if forward.ends_with("rms_norm") => [4.0, 7.0],
        _ if forward.ends_with("layer_norm") || forward.ends_with("group_norm") => [5.0, 9.0],
        _ if forward.ends_with("batch_norm") => [if is_training() { 5.0 } else { 2.0 }, 9.0],
        _ => return None,
    };
    Some(same_size(each[usize::from(is_backward)], inputs.tensors.first()?, &inputs.tensors))
}

/// Of an operator whose result is as large as `input`.
fn same_size(flops_each: f64, input: &Tensor, read: &[Tensor]) -> Work {
    let bytes = total_bytes(read).zip(input.bytes()).map(|(read, written)| read + written);
    Work::new(flops(flops_each, input), bytes, input.element)
}

fn flops(each: f64, input: &Tensor) -> f64 {
    if input.element.is_none_or(Element::is_float) { each * input.elements() } else { 0.0 }
}
