//! Short labels for long kernel names.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const LABEL_WIDTH: usize = 42;
const NARROWEST_LABEL: usize = 16;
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
    "OpaqueType",
    "cudnnKernelDataType_t",
];

/// Arguments that only tell variants apart.
const NUMBER_TYPES: &[&str] = &["float", "double", "Half", "BFloat16", "__half", "__nv_bfloat16"];

/// The parts of libraries' names that all their kernels share, or that say least.
static BOILERPLATE: LazyLock<Regex> = LazyLock::new(|| {
    let parts = [
        "^(sm[0-9]+_xmma|cutlass_[0-9]+|cudnn_generated_fort_native|triton)_",
        "_(sm[0-9]+|implicit_gemm|indexed|fused|UserArgs|bz|knob_[0-9]+)",
        "_(_unsafe_view|view|_to_copy|unsqueeze|expand|clone|slice)",
        "_(stage|warpsize|warpgroupsize|cga|execute_|SN_).*",
        "tilesize|_nhwckrsc_n[hwc]+|_nchwkcrs_n[hwc]+",
        // Of the types in memory, in the product and in the sum, the second.
        "_(c?t?f32|b?f16){2}(?<kept>_(c?t?f32|b?f16))f32_c?f32",
    ];
    Regex::new(&parts.join("|")).expect("the pattern is fixed")
});

/// A name of at most 42 characters is its own label. A longer one keeps its function and its most
/// telling template argument, and ends in a tag made from the whole name, as in
/// `elementwise_kernel<MulFunctor>#7k2q`. So a kernel has the same label in every capture.
pub fn kernel_label(name: &str) -> Cow<'_, str> {
    kernel_label_within(name, LABEL_WIDTH)
}

/// The same where there is less room. The tag stays the same.
pub fn kernel_label_within(name: &str, width: usize) -> Cow<'_, str> {
    let width = width.clamp(NARROWEST_LABEL, LABEL_WIDTH);
    if name.chars().count() <= width {
        return name.into();
    }
    let room = width - 1 - TAG_WIDTH as usize;
    // The types of its parameters are the same in all variants.
    let words = unqualified_words(name.rsplit_once(">(").map_or(name, |(start, _)| start));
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
    // PyTorch's loops and the entry points of templates: only their argument says what they do.
    let is_loop = function.contains("elementwise");
    if ["Kernel", "Kernel2", "device_kernel", "kentry"].contains(&function) {
        return cut(argument, room);
    }
    let is_long = function.len() + argument.len() + 2 > room;
    let function = if is_loop && is_long { "elementwise" } else { function };
    match room.saturating_sub(function.chars().count() + "<>".len()) {
        left if left < argument.len().min(SHORTEST_ARGUMENT) => {
            cut(if is_loop { argument } else { function }, room)
        }
        left => format!("{function}<{}>", cut(argument, left)),
    }
}

/// Variants of a kernel differ at the end of their names, so it is the middle that goes.
fn cut(text: &str, room: usize) -> String {
    if text.chars().count() <= room {
        return text.to_owned();
    }
    let letters: Vec<_> = BOILERPLATE.replace_all(text, "$kept").chars().collect();
    if letters.len() <= room {
        return String::from_iter(letters);
    }
    let (start, end) = (&letters[..(room - 2) / 2], &letters[letters.len() - (room - 1) / 2..]);
    start.iter().chain(&['.'; 2]).chain(end).collect()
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

    #[test]
    fn labels_keep_the_part_that_differs() {
        let cutlass = "void cutlass::Kernel2<cutlass_80_simt_sgemm_128x32_8x5_tn_align1>(Params)";
        let xmma = "sm80_xmma_dgrad_implicit_gemm_f32f32_f32f32_f32_nchwkcrs_nchw_tilesize32x32x8_\
                    stage3_warpsize1x2x1_g1_ffma_aligna4_alignc4_execute_kernel__5x_cudnn";
        for (name, width, start) in [
            (
                "nvjet_sm90_tst_64x8_64x16_4x1_v_bz_splitK_TNT",
                42,
                "nvjet_tst_64x8_64x16_4x1_v_splitK_TNT#",
            ),
            ("nvjet_sm90_tst_64x8_64x16_4x1_v_bz_splitK_TNT", 28, "nvjet_tst_.._splitK_TNT#"),
            ("triton_poi_fused__to_copy__unsafe_view_mul_silu_12", 42, "poi_mul_silu_12#"),
            (cutlass, 42, "simt_sgemm_128x32_8x5_tn_align1#"),
            (xmma, 42, "dgrad_f32_32x32x8#"),
        ] {
            assert_eq!(
                kernel_label_within(name, width),
                format!("{start}{}", &kernel_tag(name)[1..])
            );
        }
    }
}
