//! The known answers of hardware counters, and the memory of those that do not count.

use anyhow::{Context, ensure};
use capture::{Device, Process};
use metrics::DEAD_COUNTERS_PROPERTY;

use super::known_work::Size;
use super::{Check, Run, outcome};
use crate::cache;
use crate::counting::hardware::gpus;
use crate::counting::{Plan, PmcRequest};

/// The loop's own instructions, and those around it.
const OTHER_INSTRUCTIONS: f64 = 0.1;

#[derive(Clone, Copy)]
enum Answer {
    Waves,
    Instructions,
    AboveZero,
}

/// They fit one pass. Each GPU is tested on those that it has.
const COUNTERS: [(&str, Answer); 11] = [
    ("SQ_WAVES", Answer::Waves),
    ("SQ_INSTS_VALU", Answer::Instructions),
    ("SQ_INSTS_SALU", Answer::AboveZero),
    ("SQ_WAVE_CYCLES", Answer::AboveZero),
    ("GRBM_GUI_ACTIVE", Answer::AboveZero),
    ("TA_TA_BUSY_sum", Answer::AboveZero),
    ("TCC_REQ_sum", Answer::AboveZero),
    ("smsp__warps_launched.sum", Answer::Waves),
    ("sm__inst_executed.sum", Answer::Instructions),
    ("sm__cycles_active.sum", Answer::AboveZero),
    ("lts__t_sectors.sum", Answer::AboveZero),
];

pub fn checks(size: Size) -> anyhow::Result<Vec<Check>> {
    let gpus = gpus(&[])?;
    // On NVIDIA, AMD's names stand for counters that are tested by their own.
    let is_native = |name: &str| {
        gpus.iter().all(|gpu| {
            gpu.architecture.starts_with("sm_") == name.contains("__") && gpu.counters.has(name)
        })
    };
    let counters: Vec<_> = COUNTERS.into_iter().filter(|counter| is_native(counter.0)).collect();
    ensure!(!counters.is_empty(), "the vendor's library has no counters for this GPU");
    let groups = vec![counters.iter().map(|counter| counter.0.to_owned()).collect()];
    let plan = Plan::for_pmc(&PmcRequest { groups, ..PmcRequest::default() }, &[])?;
    drop(gpus);
    let run = Run::record(size, |recording| plan.attach(recording))?;

    for device in run.devices().into_iter().filter_map(|device| run.process.device(device)) {
        let is_dead = |name: &&str| is_zero_throughout(&run.process, name);
        let dead: Vec<&str> = counters.iter().map(|counter| counter.0).filter(is_dead).collect();
        dead_counters(&run.process, device).store(&dead);
    }
    let check = |&(name, answer): &(&str, Answer)| {
        outcome(format!("Counter {name}"), compare(&run, name, answer))
    };
    Ok(counters.iter().map(check).collect())
}

fn compare(run: &Run, name: &str, answer: Answer) -> anyhow::Result<String> {
    let process = &run.process;
    ensure!(
        !is_zero_throughout(process, name),
        "it stays at zero, so metrics that use it will be shown as unavailable. On AMD, \
         counters also stay at zero in a virtual function, under an emulator, and on RDNA while the \
         power level is auto"
    );
    let mut detail = String::new();
    for kernel in run.kernels() {
        let mut rows = process.tables.counters.iter();
        let row = rows.find(|row| {
            row.dispatch_id == kernel.dispatch_id && &process.strings[row.name] == name
        });
        let value = row.context("a kernel has no value of it")?.value;
        let wave_size =
            process.device(process.launch(kernel).device).and_then(|device| device.wave_size);
        let waves =
            f64::from(run.size.threads() / wave_size.context("the GPU's wave size is unknown")?);
        let instructions = waves * run.size.multiply_adds() as f64;
        let (range, expected) = match answer {
            Answer::Waves => (waves..=waves, format!("{waves}")),
            Answer::Instructions => (
                instructions..=instructions * (1.0 + OTHER_INSTRUCTIONS),
                format!("{instructions} and a few more"),
            ),
            Answer::AboveZero => (1.0..=f64::MAX, "more than 0".to_owned()),
        };
        detail = format!("{value}, expected {expected}");
        ensure!(range.contains(&value), detail);
    }
    Ok(detail)
}

fn is_zero_throughout(process: &Process, name: &str) -> bool {
    let is_it = |own: &str| own.trim_end_matches("_sum") == name.trim_end_matches("_sum");
    let mut rows =
        process.tables.counters.iter().filter(|row| is_it(&process.strings[row.name])).peekable();
    rows.peek().is_some() && rows.all(|row| row.value == 0.0)
}

fn dead_counters(process: &Process, device: &Device) -> cache::Entry<'static> {
    let key = format!("{} {}", process.info.host, &process.strings[device.architecture]);
    cache::Entry { kind: "dead-counters", key }
}

/// Names the counters that failed the last self-test here, unless they have counted since.
pub fn mark_dead_counters(process: &mut Process) {
    let remembered = |device| dead_counters(process, device).load::<Vec<String>>();
    let Some(mut dead) = process.tables.devices.iter().find_map(remembered) else { return };
    dead.retain(|name| is_zero_throughout(process, name));
    if !dead.is_empty() {
        process.add_property(None, DEAD_COUNTERS_PROPERTY, &dead.join(" "));
    }
}
