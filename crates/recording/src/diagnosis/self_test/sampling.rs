//! The known answers of PC sampling: nearly every sample is on one of the kernel's multiply-adds.

use std::collections::BTreeSet;

use analysis::hotspots::decode_instructions;
use anyhow::ensure;
use capture::{InstructionId, PcSample, SamplingMethod};
use journal::PcSampling;
use vendor::rocprofiler::sampling_method;

use super::known_work::Size;
use super::{Check, Run, outcome};
use crate::amd::Machine;
use crate::diagnosis::Verdict;

const LEAST_SHARE: f64 = 0.8;

pub fn checks(size: Size) -> Vec<Check> {
    let Some(machine) = Machine::find(&[]) else {
        return vec![outcome("PC sampling", sample(size, SamplingMethod::Stochastic))];
    };
    let check = |(name, method, number)| {
        let subject = format!("PC sampling: {name}");
        let offers = machine.sampling_offers(0).unwrap_or_default();
        match offers.iter().any(|offer| offer.method == number) {
            true => outcome(subject, sample(size, method)),
            false => Check::new(subject, Verdict::Limited, "this GPU and ROCm do not offer it"),
        }
    };
    let methods = [
        ("host trap", SamplingMethod::HostTrap, sampling_method::HOST_TRAP),
        ("stochastic", SamplingMethod::Stochastic, sampling_method::STOCHASTIC),
    ];
    methods.map(check).into()
}

fn sample(size: Size, method: SamplingMethod) -> anyhow::Result<String> {
    let settings = PcSampling { method: Some(method), interval: None, by_dispatch: true };
    let mut run = Run::record(size, |recording| recording.settings.pc_sampling = Some(settings))?;
    let problems = decode_instructions(std::slice::from_mut(&mut run.process));
    let (process, samples) = (&run.process, &run.process.tables.pc_samples);
    let count = |test: &dyn Fn(&PcSample) -> bool| -> u64 {
        samples.iter().filter(|sample| test(sample)).map(|sample| u64::from(sample.samples)).sum()
    };
    let all = count(&|_| true);
    let require = |what: &str, test: &dyn Fn(&PcSample) -> bool| {
        let found = count(test);
        ensure!(found as f64 >= LEAST_SHARE * all as f64, "only {found} of {all} samples {what}");
        Ok(found)
    };
    let kernel_of = |sample: &PcSample| {
        let is_it = |id, correlation| {
            sample.dispatch_id.map_or(sample.correlation_id == correlation, |own| own == id)
        };
        run.kernels().find(|kernel| is_it(kernel.dispatch_id, kernel.correlation_id))
    };
    let sampled: BTreeSet<u32> = samples
        .iter()
        .filter_map(|sample| Some(process.launch(kernel_of(sample)?).device))
        .collect();
    let unsampled = &run.devices() - &sampled;
    ensure!(unsampled.is_empty(), "the kernel has no samples on GPU {unsampled:?}");
    require("name the kernel's dispatch", &|sample| kernel_of(sample).is_some())?;
    require("lie in known code", &|sample| sample.instruction_id.is_some())?;
    if method == SamplingMethod::Stochastic {
        require("say whether or why the wave stalled", &|sample| {
            sample.issued.is_some() || !sample.stall_reason.is_empty()
        })?;
    }
    if let Some(problem) = problems.first() {
        return Ok(format!("{all} samples, in the kernel on every GPU. {problem}"));
    }
    let text = |id: InstructionId| {
        process.strings[process.tables.instructions[id.index()].text].to_lowercase()
    };
    let hits = require("are on a multiply-add", &|sample| {
        sample.instruction_id.is_some_and(|id| text(id).contains("fma"))
    })?;
    Ok(format!("{hits} of {all} samples are on the kernel's multiply-adds"))
}
