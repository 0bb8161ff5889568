//! Short labels for long kernel names.

use std::borrow::Cow;

const LABEL_WIDTH: usize = 42;
const TAG_WIDTH: u32 = 4;
const SHORTEST_ARGUMENT: usize = 12;

/// Template arguments that say nothing about what a kernel computes.
const FILLER: &[&str] = &[
    "anonymous",
    "namespace",
    "lambda",
    "operator",
    "unsigned",
    "const",
    "char",
    "long",
    "bool",
    "true",
    "false",
    "void",
    "array",
    "Array",
    "TensorIteratorBase",
    "TensorIterator",
    "ReduceOp",
    "BinaryFunctor",
    "AUnaryFunctor",
    "BUnaryFunctor",
    "func_wrapper_t",
    "OffsetCalculator",
    "gpu_kernel_impl",
    "gpu_kernel_impl_nocast",
    "TrivialOffsetCalculator",
    "enable_if",
];

/// Arguments that only tell variants apart.
const NUMBER_TYPES: &[&str] = &["float", "double", "Half", "BFloat16", "__half", "__nv_bfloat16"];

/// A name of at most 42 characters is its own label. A longer one keeps its function and its most
/// telling template argument, and ends in a tag made from the whole name, as in
/// `elementwise_kernel<MulFunctor>#7k2q`. So a kernel has the same label in every capture.
pub fn kernel_label(name: &str) -> Cow<'_, str> {
    if name.chars().count() <= LABEL_WIDTH {
        return name.into();
    }
    let room = LABEL_WIDTH - 1 - TAG_WIDTH as usize;
    let words = unqualified_words(name);
    let mut words = words.iter().copied().filter(|word| !FILLER.contains(word));
    let is_template = name.contains('<');
    let text = match words.next().filter(|_| is_template || name.contains('(')) {
        Some(function) => match words.find(|word| is_telling(word)).filter(|_| is_template) {
            Some(argument) => with_argument(function, argument, room),
            None => cut(function, room),
        },
        None => cut(name, room),
    };
    format!("{text}{}", kernel_tag(name)).into()
}

/// The end of a shortened label, such as `#7k2q`: the name's FNV-1a hash in base 36.
pub fn kernel_tag(name: &str) -> String {
    let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325, step);
    let digit = |place| char::from_digit((hash / 36_u64.pow(place) % 36) as u32, 36);
    std::iter::once('#').chain((0..TAG_WIDTH).filter_map(digit)).collect()
}

/// The identifiers of a C++ name, without its namespaces.
fn unqualified_words(name: &str) -> Vec<&str> {
    // What follows `enable_if<...>::type` is the function.
    let name = name.split_once("::type ").map_or(name, |(_, function)| function);
    let paths = name.split(|letter: char| !letter.is_alphanumeric() && !"_:".contains(letter));
    paths.filter_map(|path| path.rsplit(':').next()).filter(|word| !word.is_empty()).collect()
}

fn is_telling(word: &str) -> bool {
    word.len() > 3 && !word.starts_with(char::is_numeric) && !NUMBER_TYPES.contains(&word)
}

fn with_argument(function: &str, argument: &str, room: usize) -> String {
    // PyTorch's loops over tensors have long names, and only their argument says what they do.
    let is_long_loop =
        function.contains("elementwise") && function.len() + argument.len() + 2 > room;
    let function = if is_long_loop { "elementwise" } else { function };
    match room.saturating_sub(function.chars().count() + "<>".len()) {
        left if left < argument.len().min(SHORTEST_ARGUMENT) => cut(function, room),
        left => format!("{function}<{}>", cut(argument, left)),
    }
}

fn cut(text: &str, room: usize) -> String {
    if text.chars().count() <= room {
        return text.to_owned();
    }
    text.chars().take(room - 2).chain("..".chars()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_get_short_distinct_labels() {
        let name = |width| {
            format!(
                "void at::native::elementwise_kernel<{width}, at::native::BinaryFunctor<float, \
                 at::native::MulFunctor<float> >, std::array<char*, 3ul> >(int, char*)"
            )
        };
        let (a, b) = (name(4), name(8));
        assert!(kernel_label(&a).starts_with("elementwise_kernel<MulFunctor>#"));
        assert_ne!(kernel_label(&a), kernel_label(&b));
        assert_eq!(kernel_label("saxpy(float*, int)"), "saxpy(float*, int)");
        assert_eq!(kernel_label(&"é".repeat(500)).chars().count(), LABEL_WIDTH);
    }
}
