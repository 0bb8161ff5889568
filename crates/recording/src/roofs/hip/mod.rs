//! The roofs of an AMD GPU, from HIP source that is compiled at run time.

mod arithmetic;
mod benchmarks;

use vendor::hip::{Compiler, Device, Kernel};

use self::benchmarks::{Benchmark, THREADS};
use crate::amd::Machine;
use crate::observer::say;

const TRIALS: usize = 10;
const TRIAL_SECONDS: f64 = 0.01;
const FIRST_ROUNDS: u32 = 64;
const MOST_ROUNDS: u32 = 1 << 20;

/// Each column of `roofline.csv`, with its trials in billions a second. A benchmark that this
/// ROCm cannot compile, or that finds too little free memory, is named and left out.
pub fn measure(machine: &Machine, device: u32) -> anyhow::Result<Vec<(&'static str, Vec<f64>)>> {
    let gpu = &machine.agents.gpus[device as usize];
    let compiler = Compiler::open(&machine.search)?;
    let runtime = Device::open(&machine.search, &machine.agents.gpus, device as usize)?;
    let mut roofs = Vec::new();
    for benchmark in benchmarks::for_gpu(gpu) {
        let code = compiler.compile(benchmark.column, &benchmark.source, &gpu.name);
        let kernel = code.and_then(|code| runtime.load(code, [c"roof"]));
        match kernel.and_then(|[kernel]| trials(&runtime, kernel, &benchmark)) {
            Ok(rates) => roofs.push((benchmark.column, rates)),
            Err(error) => say(&format!("the roof {} was not measured: {error}", benchmark.column)),
        }
    }
    anyhow::ensure!(!roofs.is_empty(), "no roof of {} could be measured", gpu.name);
    Ok(roofs)
}

fn trials(runtime: &Device, kernel: Kernel, benchmark: &Benchmark) -> vendor::Result<Vec<f64>> {
    let data = runtime.allocate(benchmark.bytes as usize, 0)?;
    let seconds = |rounds: u32| {
        let arguments = [&[data.address(), rounds.into()], &*benchmark.arguments].concat();
        // SAFETY: a benchmark lists the arguments that follow these two.
        runtime.time(|| unsafe { runtime.launch(kernel, benchmark.blocks, THREADS, &arguments) })
    };
    // The first launch loads the code, and the one after the choice warms the clocks.
    seconds(1)?;
    let rounds = match benchmark.rounds {
        Some(rounds) => rounds,
        None => {
            let wanted = f64::from(FIRST_ROUNDS) * TRIAL_SECONDS / seconds(FIRST_ROUNDS)?;
            (wanted as u32).clamp(FIRST_ROUNDS, MOST_ROUNDS)
        }
    };
    seconds(rounds)?;
    let work = benchmark.work_per_block * f64::from(benchmark.blocks) * f64::from(rounds);
    (0..TRIALS).map(|_| Ok(work / seconds(rounds)? / 1e9)).collect()
}
