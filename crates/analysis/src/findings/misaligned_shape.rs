//! Matrix products whose rows are no multiple of 16 bytes, which the fast kernels load at once.

use super::{Finding, REACHED_SHARE_OF_ROOF, Rule, Trace};
use crate::flops::{Inputs, Product, Unit};
use crate::operators::Cost;
use crate::tally::KernelUse;
use crate::units::percent;
use crate::{Category, kernel_label};

const LOAD_BYTES: u64 = 16;
/// Where no kernel's name shows the cause, an odd size is blamed only below this share of the roof,
/// and only in a product that is large enough to fill the GPU.
const SLOW_SHARE_OF_ROOF: f64 = 0.35;
const LEAST_CALL_NS: f64 = 20_000.0;

struct Misaligned<'t> {
    kernel: &'t KernelUse,
    saving_ns: f64,
    /// With the product's odd size, if its shapes are known.
    product: Option<(&'t Cost<'t>, Product, u64)>,
}

pub fn find(trace: &Trace) -> Vec<Finding> {
    let products = trace.tally.kernels.iter().filter(|kernel| kernel.category == Category::Matmul);
    let found: Vec<_> = products.filter_map(|kernel| judge(trace, kernel)).collect();
    // The line to change is more likely that of the forward pass.
    let rank = |it: &&Misaligned| it.saving_ns * if it.kernel.is_backward() { 0.5 } else { 1.0 };
    let Some(worst) = found.iter().max_by(|a, b| rank(a).total_cmp(&rank(b))) else {
        return Vec::new();
    };
    let all_ns = found.iter().fold(0, |sum, it| it.kernel.durations.total_ns.saturating_add(sum));
    let (time, kernel) = (trace.time(all_ns), kernel_label(trace.tally.kernel_name(worst.kernel)));
    let mut evidence = format!(
        "Matrix products whose rows are no multiple of {LOAD_BYTES} bytes take {time}, in slow kernels such as {kernel}."
    );
    let mut next_step = "Pad the size that is odd to a multiple of 64. `warpwave record --operators` shows which it is.".to_owned();
    if let Some((cost, product, size)) = worst.product {
        evidence += &format!(" Its product is {product}");
        evidence += &share_of_roof(cost)
            .map_or(".".into(), |share| format!(", at {} of its roof.", percent(100.0 * share)));
        let padded = size.div_ceil(64).saturating_mul(64);
        next_step = format!("Pad the size {size} to a multiple of 8, or better of 64: {padded}.");
    }
    let saving_ns = found.iter().map(|it| it.saving_ns).sum::<f64>() as u64;
    let place = trace.place(worst.kernel);
    vec![Finding::new(Rule("misaligned-shape"), saving_ns, evidence, &next_step, place)]
}

fn judge<'t>(trace: &'t Trace, kernel: &'t KernelUse) -> Option<Misaligned<'t>> {
    let name = trace.tally.kernel_name(kernel);
    let cost = trace.cost_of(kernel.operator);
    let shaped = cost.and_then(|cost| {
        let inputs = Inputs::of(trace.process, trace.process.operator(cost.operator?));
        let product = Product::of(cost.name(), &inputs)?;
        Some((cost, product, u64::from(product.element?.bytes())))
    });
    let is_odd = |size: u64, bytes| size > LOAD_BYTES && !size.is_multiple_of(LOAD_BYTES / bytes);
    let loaded_bytes = stated_load_bytes(name).or_else(|| {
        // The number of rows matters only where they are transposed, which shapes do not show.
        let (cost, product, bytes) =
            shaped.filter(|_| Unit::of_kernel(name) != Some(Unit::Vector))?;
        let size = [product.k, product.n].into_iter().find(|&size| is_odd(size, bytes))?;
        let is_large = cost.bound()?.1 >= LEAST_CALL_NS * cost.calls as f64;
        (is_large && share_of_roof(cost)? < SLOW_SHARE_OF_ROOF)
            .then_some(bytes << size.trailing_zeros())
    })?;
    let by_loads = match loaded_bytes {
        ..=2 => 5.0,
        3..=4 => 3.0,
        5..LOAD_BYTES => 2.0,
        _ => return None,
    };
    let by_roof = cost.and_then(share_of_roof).map(|share| REACHED_SHARE_OF_ROOF / share);
    let product = shaped.and_then(|(cost, product, bytes)| {
        let sizes = [product.k, product.n, product.m];
        Some((cost, product, sizes.into_iter().find(|&size| is_odd(size, bytes))?))
    });
    // A size too small to pad, as that of a head for two classes.
    if shaped.is_some() && product.is_none() {
        return None;
    }
    let saving_ns = super::saved_by(by_roof.map_or(by_loads, |it| it.min(by_loads)), kernel);
    Some(Misaligned { kernel, saving_ns, product })
}

fn share_of_roof(cost: &Cost) -> Option<f64> {
    Some(cost.bound()?.1 / cost.duration_ns.max(1) as f64)
}

/// CUTLASS ends a kernel's name with the elements that it loads at once, as `align1`.
fn stated_load_bytes(kernel: &str) -> Option<u64> {
    let (start, end) =
        kernel.split_once("_align").filter(|(start, _)| start.contains("tensorop"))?;
    let elements: u64 = end.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()?;
    let is_half = ["f16", "_h16", "_h88"].iter().any(|word| start.contains(word));
    let is_double = start.contains("_d884") || start.contains("_z884");
    (!is_double).then(|| elements.saturating_mul(if is_half { 2 } else { 4 }))
}
