//! Runs of PyTorch's kernels that each read what the one before wrote, and that a compiler fuses.

use rustc_hash::FxHashMap;

use super::KernelUse;
use crate::Category;

/// Two in a row are everywhere, and are often independent.
const LEAST_COMPUTING: usize = 3;
const MOST_LINKS: usize = 256;
/// How many times less a fused kernel moves at best. An optimizer must still move all its state.
const MOST_GAIN: f64 = 6.0;
const MOST_OPTIMIZER_GAIN: f64 = 2.5;

/// The part that a kernel can have in a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Link {
    Computes,
    Moves,
}

impl Link {
    pub(super) fn of_kernel(name: &str) -> Option<Self> {
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if has(&["distribution_", "Fused"]) {
            None
        } else if has(&["elementwise_kernel", "native::reduce_kernel", "multi_tensor_apply"]) {
            let moves = has(&["copy", "Copy", "FillFunctor", "index_", "scatter"]);
            Some(if moves { Self::Moves } else { Self::Computes })
        } else {
            has(&["CatArrayBatchedCopy", "softmax_warp", "cunn_SoftMax"]).then_some(Self::Moves)
        }
    }
}

/// With its GPU.
type Stream = (Option<u32>, Option<u64>);

#[derive(Default)]
pub struct Chains {
    pub count: u64,
    pub kernel_count: u64,
    /// The position of each kernel among the tally's, and its duration.
    open: FxHashMap<Stream, Vec<(usize, u64)>>,
}

impl Chains {
    #[inline]
    pub(super) fn add(
        &mut self,
        stream: Stream,
        (position, ns): (usize, u64),
        kernels: &mut [KernelUse],
    ) {
        if kernels[position].link.is_some() {
            let chain = self.open.entry(stream).or_default();
            chain.push((position, ns));
            if chain.len() < MOST_LINKS {
                return;
            }
        } else if self.open.is_empty() {
            return;
        }
        if let Some(chain) = self.open.remove(&stream) {
            self.close(&chain, kernels);
        }
    }

    pub(super) fn finish(&mut self, kernels: &mut [KernelUse]) {
        std::mem::take(&mut self.open).values().for_each(|chain| self.close(chain, kernels));
    }

    /// The fused kernel takes as long as the longest of those that it replaces, or longer.
    fn close(&mut self, chain: &[(usize, u64)], kernels: &mut [KernelUse]) {
        let computing = chain.iter().filter(|link| kernels[link.0].link == Some(Link::Computes));
        if computing.count() < LEAST_COMPUTING || chain.iter().all(|link| link.0 == chain[0].0) {
            return;
        }
        self.count += 1;
        self.kernel_count += chain.len() as u64;
        let durations = || chain.iter().map(|&(_, ns)| ns as f64);
        let gain = (durations().sum::<f64>() / durations().fold(1.0, f64::max)).max(1.0);
        for &(position, ns) in chain {
            let kernel = &mut kernels[position];
            let is_optimizer = kernel.category == Category::Optimizer;
            let gain = gain.min(if is_optimizer { MOST_OPTIMIZER_GAIN } else { MOST_GAIN });
            kernel.chained_ns = kernel.chained_ns.saturating_add(ns);
            kernel.fusion_saving_ns += ns as f64 * (1.0 - 1.0 / gain);
        }
    }
}
