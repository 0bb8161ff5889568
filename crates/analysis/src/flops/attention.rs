//! Fused attention. Without a fused kernel it is matrix products and a softmax, counted as such.

use super::inputs::{product, total_bytes};
use super::{Call, Tensor, Unknown, Work};
use crate::Category;

/// Where an operator has what the formula needs.
#[derive(Clone, Copy)]
struct Signature {
    /// `[batch, heads, length, width]`; else the length comes before the heads.
    heads_first: bool,
    causal: usize,
    /// How many earlier keys a query sees.
    window: Option<usize>,
}

impl Signature {
    fn of(call: &Call) -> Option<Self> {
        let (heads_first, causal, window) = match call.bare_name() {
            "scaled_dot_product_attention" => (true, 5, None),
            // The overload for FP8 has three more tensors.
            "scaled_dot_product_flash_attention" if call.inputs.tensors.len() > 3 => {
                (true, 7, None)
            }
            "scaled_dot_product_flash_attention" => (true, 4, None),
            "scaled_dot_product_efficient_attention" => (true, 6, None),
            "scaled_dot_product_cudnn_attention" => (true, 6, None),
            "cudnn_attention_forward" => (true, 10, None),
            "scaled_dot_product_flash_attention_backward" => (true, 11, None),
            "scaled_dot_product_efficient_attention_backward" => (true, 11, None),
            "scaled_dot_product_cudnn_attention_backward" => (true, 14, None),
            "cudnn_attention_backward" => (true, 14, None),
            "flash_attention_forward" => (false, 8, Some(11)),
            "flash_attention_backward" => (false, 11, Some(15)),
            "efficient_attention_forward" => (false, 9, Some(13)),
            "efficient_attention_backward" => (false, 14, Some(18)),
            "flash_attn_forward" | "mha_fwd" | "fmha_v3_fwd" => (false, 5, Some(6)),
            "FlashAttnFunc" => (false, 5, Some(6)),
            "flash_attn_backward" => (false, 11, Some(12)),
            "mha_bwd" | "fmha_v3_bwd" => (false, 8, Some(9)),
            _ => return None,
        };
        Some(Self { heads_first, causal, window })
    }

    fn mask(self, call: &Call) -> Option<Mask> {
        let is_flash = !self.heads_first || call.name.contains("flash");
        let causal = if is_flash { Mask::ToLastKey } else { Mask::FromFirstKey };
        let flagged = call.inputs.flag(self.causal).map(|is| if is { causal } else { Mask::None });
        flagged.or_else(|| {
            let kind = call.inputs.integer(self.causal)?;
            [Mask::None, Mask::FromFirstKey, Mask::ToLastKey].get(kind as usize).copied()
        })
    }

    /// Its length, and its width.
    fn extent(self, tensor: &Tensor) -> Result<[f64; 2], Unknown> {
        match (&tensor.sizes[..], self.heads_first) {
            ([.., length, width], true) | ([_, length, _, width], false) => {
                Ok([*length as f64, *width as f64])
            }
            _ => Err(Unknown::Lengths),
        }
    }
}

/// Where the diagonal of a causal mask lies.
#[derive(Clone, Copy, PartialEq)]
enum Mask {
    None,
    FromFirstKey,
    ToLastKey,
}

pub(super) fn work(call: &Call) -> Result<Work, Unknown> {
    let is_ragged = ["varlen", "unified", "paged", "batch"].iter().any(|it| call.name.contains(it));
    let signature =
        Signature::of(call).ok_or(if is_ragged { Unknown::Lengths } else { Unknown::NoFormula })?;
    let is_backward = call.name.ends_with("backward") || call.name.ends_with("bwd");
    let tensors = call.inputs.tensors.get(usize::from(is_backward)..).unwrap_or_default();
    let tensors @ [query, key, value] = tensors.first_chunk().ok_or(Unknown::NoShapes)?;
    let [queries, key_width] = signature.extent(query)?;
    let ([keys, _], [_, value_width]) = (signature.extent(key)?, signature.extent(value)?);

    // With grouped keys it is still the queries' heads that count.
    let rows = product(&query.sizes[..query.sizes.len() - 1]);
    // The backward pass makes the scores again, and then has two products for each forward one.
    let widths =
        if is_backward { 3.0 * key_width + 2.0 * value_width } else { key_width + value_width };
    let unmasked = 2.0 * rows * keys * widths;
    let bytes = total_bytes(tensors).zip(query.bytes_of(rows * value_width));
    let bytes = bytes.map(|(read, written)| (read + written) * if is_backward { 2.0 } else { 1.0 });
    let flops = share_of_pairs(call, signature, queries, keys).map(|share| share * unmasked);
    Ok(Work { flops, ..Work::new(unmasked, bytes, query.element) })
}

/// Of all pairs of a query and a key. A square causal mask leaves half, as FlashAttention counts.
fn share_of_pairs(call: &Call, own: Signature, queries: f64, keys: f64) -> Result<f64, Unknown> {
    let window = own.window.and_then(|position| call.inputs.integers(position)?.first().copied());
    let window = window.map(|window| window as f64).filter(|window| (0.0..keys).contains(window));
    if queries <= 1.0 || keys == 0.0 {
        return Ok(window.map_or(1.0, |window| (window + 1.0) / keys));
    }
    // The public operators' schemas change least between versions.
    let masks = call.with_wrappers(Category::Attention);
    let mask = masks.filter_map(|call| Signature::of(&call)?.mask(&call)).last();
    let mask = mask.or(own.mask(call)).ok_or(Unknown::Mask)?;
    let (all, triangle) = (queries * keys, queries.min(keys).powi(2) / 2.0);
    let pairs = match (mask, window) {
        (Mask::None, None) => all,
        (_, None) if (mask == Mask::ToLastKey) == (queries < keys) => all - triangle,
        (_, None) => triangle,
        (_, Some(window)) if mask != Mask::None && queries == keys => {
            triangle - (keys - window).powi(2) / 2.0
        }
        (_, Some(_)) => return Err(Unknown::NoFormula),
    };
    Ok(pairs / all)
}
