//! What the names of libraries' kernels say of how they compute a product.

use super::Launched;

/// The hardware that multiplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// NVIDIA's tensor cores, or AMD's matrix cores.
    Matrix,
    Vector,
}

const MATRIX: &str = "tensorop tf32 hmma wmma gmma s884 h884 s1688 h1688 s16816 h16816 i16832 \
    d884 nvjet warpgroupsize _tensor16x _tensor8x xdl mfma _MI4x _MI16x _MI32x";
const VECTOR: &str = "sgemm dgemm cgemm gemv gemmSN gemmk1 ffma simt scudnn dgrad_engine dgrad2d \
    wgrad_alg wgrad2d convolve naive_conv Sp3AsmConv conv_depthwise";

/// They prepare or finish a product that another kernel computes.
const HELPERS: &str = "nchwToNhwc nhwcToNchw AddPadding splitKreduce ReduceSplitK reduce_wgrad \
    init_device_workspace OffsetsKernel scalePacked winogradForward generateWinograd winogradWgradData \
    winogradWgradDelta flip_filter batched_transpose SubTensorOp tensorTransform elementwise im2col";

fn has(name: &str, words: &str) -> bool {
    words.split_whitespace().any(|word| name.contains(word))
}

impl Unit {
    pub fn of_kernel(name: &str) -> Option<Self> {
        let units = [(MATRIX, Self::Matrix), (VECTOR, Self::Vector)];
        units.into_iter().find(|(words, _)| has(name, words)).map(|(_, unit)| unit)
    }
}

/// How many gradients a convolution's backward call computed: one for each algorithm that it ran.
pub(super) fn gradients_computed_by(kernels: &[Launched]) -> Option<f64> {
    let (mut for_input, mut for_weight, mut by_fft, mut unnamed) = (false, false, false, 0.0);
    for &Launched { kernel, times } in kernels.iter().filter(|it| !has(it.kernel, HELPERS)) {
        if has(kernel, "fft cf32 cgemm") {
            by_fft = true;
        } else if has(kernel, "dgrad Dgrad igemm_bwd bwd_data") {
            for_input = true;
        } else if has(kernel, "wgrad Wgrad wrw bwd_weight") {
            for_weight = true;
            // Its product is a kernel like any other.
            unnamed -= if kernel.contains("winogradWgradOutput") { times } else { 0.0 };
        } else {
            unnamed += times;
        }
    }
    let count = f64::from(u8::from(for_input) + u8::from(for_weight) + u8::from(by_fft)) + unnamed;
    if for_input && for_weight { Some(2.0) } else { Some(count).filter(|n| [1.0, 2.0].contains(n)) }
}
