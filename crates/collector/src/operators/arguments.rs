//! Which of an operator's arguments are kept, and their text.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::bytes::Regex;
use vendor::torch::{Scalar, Tensor};

/// A compiled region is given every parameter of a model, and its work does not follow from them.
const MOST_TENSORS: usize = 32;
/// The work of these operators is that of all their tensors.
const LIST_OPERATORS: [&[u8]; 4] =
    [b"aten::_foreach_", b"aten::_fused_", b"aten::cat", b"aten::stack"];
const MOST_LISTED_TENSORS: usize = 1 << 14;

/// One more than this many tells that some are left out.
pub fn most_tensors(operator: &[u8]) -> usize {
    let takes_lists = LIST_OPERATORS.iter().any(|start| operator.starts_with(start));
    if takes_lists { MOST_LISTED_TENSORS } else { MOST_TENSORS }
}

/// Whether its integers say how much work it does. Those of other operators are offsets, counts of
/// steps or seeds, and each new value would be a new row.
pub fn keeps_integers(operator: &[u8]) -> bool {
    static SHAPING: LazyLock<Regex> = LazyLock::new(|| {
        let anywhere = "conv|pool|attention|attn|_norm|softmax|upsample|fft|im2col|col2im|rnn|lstm";
        let reductions = "(nan)?(sum|mean|median)|(var|std)(_mean)?|prod|a?(min|max)|aminmax|\
                          arg(min|max|sort)|all|any|norm|logsumexp|cum(sum|prod)|topk|sort|glu";
        Regex::new(&format!("{anywhere}|::({reductions})$")).expect("the pattern is fixed")
    });
    SHAPING.is_match(operator)
}

pub fn shapes(tensors: &[Tensor], is_cut: bool) -> String {
    let shapes = tensors.iter().map(|tensor| format!("{:?}", tensor.sizes));
    let shapes: Vec<_> = shapes.chain(is_cut.then(|| "...".to_owned())).collect();
    if shapes.is_empty() { String::new() } else { format!("[{}]", shapes.join(", ")) }
}

pub fn types(tensors: &[Tensor]) -> String {
    let name = |tensor: &Tensor| tensor.element_type().map_or("other", |(name, _)| name);
    tensors.iter().map(name).collect::<Vec<_>>().join(", ")
}

/// As `[null, [2, 2], true]`.
pub fn scalars(scalars: &[Scalar]) -> String {
    let mut text = String::new();
    for &scalar in scalars {
        if !text.is_empty() && !text.ends_with('[') && scalar != Scalar::ListEnd {
            text.push_str(", ");
        }
        _ = match scalar {
            Scalar::Other => write!(text, "null"),
            Scalar::Boolean(value) => write!(text, "{value}"),
            Scalar::Integer(value) => write!(text, "{value}"),
            Scalar::ListStart => write!(text, "["),
            Scalar::ListEnd => write!(text, "]"),
        };
    }
    if text.is_empty() { text } else { format!("[{text}]") }
}
