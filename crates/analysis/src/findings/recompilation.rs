//! A compiler that runs when the program should be under way.

use capture::Timed;

use super::{Finding, Place, Rule, Trace};
use crate::timeline::Cause;
use crate::units::{counted, duration};

pub fn find(trace: &Trace) -> Vec<Finding> {
    let Some(gaps) = trace.gaps_of(Cause::Compiling) else { return Vec::new() };
    let (run, strings) = (trace.run, &trace.process.strings);
    let judged =
        || run.marks.compilations.iter().filter(|one| run.choice.judged.overlap_ns(one.period) > 0);
    let longest = judged().max_by_key(|one| one.period.duration_ns());
    let name = longest.map(|one| one.name).or(gaps.example.scope).unwrap_or_default();
    let same = || run.marks.compilations.iter().filter(|one| one.name == name);

    // Without the compiler, the steps that it held up would still take their usual time.
    let held_up = run.choice.compiling_steps(&run.marks.compiling).count() as u64;
    let usual_ns = run.choice.times().map_or(0, |times| times.median_ns.saturating_mul(held_up));
    let saving_ns = gaps.total_ns.saturating_add(trace.tally.tuning_ns()).saturating_sub(usual_ns);
    let when = if run.choice.judged.is_all() { "" } else { " after warm-up" };
    let mut evidence = format!(
        "The GPU waited {} for a compiler{when}, in `{}`.",
        duration(saving_ns as f64),
        &strings[name]
    );
    if same().count() > 1 {
        evidence += &format!(
            " It compiled {} in all, for {} of the run's {}.",
            counted(same().count() as u64, "time"),
            duration(same().map(|one| one.period.duration_ns() as f64).sum()),
            duration(trace.process.time_range().map_or(0, |run| run.duration_ns()) as f64),
        );
    }
    let next_step = "New shapes, types or Python constants make a function compile again. Pad inputs to one size or a few, pass changing numbers as tensors, or use torch.compile(dynamic=True). TORCH_LOGS=recompiles and JAX_EXPLAIN_CACHE_MISSES=1 say what changed.";
    let place = Place { kernel: None, ..Place::of_gap(trace.process, &gaps.example) };
    vec![Finding::new(Rule("recompilation"), saving_ns, evidence, next_step, place)]
}
