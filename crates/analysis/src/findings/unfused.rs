//! Chains of elementwise kernels and reductions, each of which takes its tensor through memory.

use super::{Finding, Rule, Trace};
use crate::Category;
use crate::tally::KernelUse;

pub fn find(trace: &Trace) -> Vec<Finding> {
    let (kernels, chains) = (&trace.tally.kernels, &trace.tally.chains);
    let saving = |kernel: &KernelUse| kernel.fusion_saving_ns * kernel.critical_share();
    let worst = kernels.iter().max_by(|a, b| saving(a).total_cmp(&saving(b)));
    let Some(worst) = worst.filter(|_| chains.count > 0) else { return Vec::new() };
    let evidence = format!(
        "Elementwise kernels and reductions run in chains, {} of {} kernels on average, for {}. Each kernel reads from memory what the one before it wrote.",
        trace.how_many(chains.count, "chain"),
        (chains.kernel_count + chains.count / 2) / chains.count,
        trace.time(kernels.iter().fold(0, |sum, kernel| kernel.chained_ns.saturating_add(sum))),
    );
    let next_step = match worst.category {
        Category::Optimizer => "Give the optimizer fused=True, or compile its step.",
        _ => {
            "Fuse them: compile the model with torch.compile, or call the fused operator where there is one (gelu, rms_norm, layer_norm, scaled_dot_product_attention)."
        }
    };
    let saving_ns = kernels.iter().map(saving).sum::<f64>() as u64;
    vec![Finding::new(Rule("unfused"), saving_ns, evidence, next_step, trace.place(worst))]
}
