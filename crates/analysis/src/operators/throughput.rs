//! The rate of a model's own FLOPs, and their share of the GPU's peak (MFU).

use std::collections::BTreeSet;

use super::Cost;

/// With less of the products' time counted than this, a rate would mislead.
const LEAST_COVERED_PCT: f64 = 80.0;

/// Matrix products, convolutions and attention count, forward and backward.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Throughput {
    pub flops: f64,
    /// The share of those kernels' time whose FLOPs are known. Below 100 the rates are too low.
    pub covered_pct: f64,
    /// The roofs that MFU is of, as `BF16 matrix at 989 TFLOP/s (published for H200)`.
    pub roofs: Vec<String>,
    /// What each GPU would need at its peak for each precision.
    least_ns: Option<f64>,
}

impl Throughput {
    pub fn of<'c, 'a: 'c>(costs: impl IntoIterator<Item = &'c Cost<'a>>) -> Self {
        let (mut flops, mut known_ns, mut all_ns, mut least_ns) = (0.0, 0.0, 0.0, Some(0.0));
        let (mut gpus, mut roofs) = (BTreeSet::new(), Vec::new());
        for cost in costs.into_iter().filter(|cost| cost.category.is_product()) {
            all_ns += cost.duration_ns as f64;
            let Some(own) = cost.flops() else { continue };
            known_ns += cost.duration_ns as f64;
            // Attention without a fused kernel has a softmax and copies too.
            if !crate::Category::of_operator(cost.name()).is_some_and(crate::Category::is_product) {
                continue;
            }
            flops += own;
            let roof = cost.compute_roof();
            least_ns = least_ns.zip(roof).map(|(sum, roof)| sum + own / roof.peak);
            match roofs.iter_mut().find(|(known, _)| Some(known) == roof.as_ref()) {
                Some((_, sum)) => *sum += own,
                None => roofs.extend(roof.map(|roof| (roof, own))),
            }
            let launches =
                cost.kernels.iter().map(|(id, _)| cost.process.tables.launches[id.index()]);
            gpus.extend(launches.map(|launch| (std::ptr::from_ref(cost.process), launch.device)));
        }
        roofs.retain(|&(_, own)| own >= 0.01 * flops);
        Self {
            flops,
            covered_pct: if all_ns > 0.0 { 100.0 * known_ns / all_ns } else { 0.0 },
            roofs: roofs.iter().map(|(roof, _)| roof.to_string()).collect(),
            least_ns: least_ns.map(|all| all / gpus.len().max(1) as f64),
        }
    }

    /// Of all GPUs together, if the kernels ran in `period_ns`.
    pub fn tflops(&self, period_ns: f64) -> Option<f64> {
        self.is_telling(period_ns).then(|| self.flops / period_ns / 1e3)
    }

    pub fn mfu_pct(&self, period_ns: f64) -> Option<f64> {
        self.least_ns.filter(|_| self.is_telling(period_ns)).map(|ns| 100.0 * ns / period_ns)
    }

    fn is_telling(&self, period_ns: f64) -> bool {
        self.covered_pct >= LEAST_COVERED_PCT && period_ns > 0.0
    }
}
