//! `--att`: from its flags to the collector's settings, and from the traces to its files.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::{fs, slice};

use analysis::hotspots::saved_file;
use analysis::hotspots::traced::{Cycles, Traced};
use anyhow::{Context, ensure};
use capture::{Process, Text, demangle};
use cli::output::{print_notes, say};
use formats::rocprofv3::csv::formula;
use formats::thread_traces::{code_ending, trace_ending};
use journal::ThreadTracing;

use super::options::{Options, ThreadTrace, is_on};
use crate::publish::FileSet;

const COLUMNS: &str = "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source\n";

fn number(flag: &str, text: &str, allowed: RangeInclusive<u64>) -> anyhow::Result<u64> {
    let text = text.trim().to_lowercase();
    let parsed =
        text.strip_prefix("0x").map_or(text.parse(), |digits| u64::from_str_radix(digits, 16));
    parsed.ok().filter(|number| allowed.contains(number)).with_context(|| {
        format!(
            "--att-{flag} {text} is not a number from {} to {:#x}.",
            allowed.start(),
            allowed.end()
        )
    })
}

impl ThreadTrace {
    pub fn is_asked(&self) -> bool {
        is_on(self.advanced_thread_trace)
    }

    pub fn settings(&self, options: &Options) -> anyhow::Result<Option<ThreadTracing>> {
        if !self.is_asked() {
            return Ok(None);
        }
        ensure!(
            !options.counters.are_asked()
                && !options.sampling.is_asked()
                && options.selection.pid.is_none(),
            "--att does not go with counters, PC sampling or --attach. Give it a run of its own."
        );
        let given = |flag, text: &Option<String>, allowed, usual| {
            text.as_ref().map_or(Ok(usual), |text| number(flag, text, allowed))
        };
        let devices = self.att_gpu_index.iter().flat_map(|list| list.split(','));
        let devices = devices.map(|text| Ok(number("gpu-index", text, 0..=0xffff)? as u32));
        let usual = ThreadTracing::default();
        Ok(Some(ThreadTracing {
            filter: options.counters.filter()?,
            devices: devices.collect::<anyhow::Result<_>>()?,
            shader_engine_mask: given(
                "shader-engine-mask",
                &self.att_shader_engine_mask,
                1..=u64::MAX,
                usual.shader_engine_mask,
            )?,
            compute_unit: given("target-cu", &self.att_target_cu, 0..=15, usual.compute_unit)?,
            simds: given("simd-select", &self.att_simd_select, 0..=15, usual.simds)?,
            buffer_bytes: given(
                "buffer-size",
                &self.att_buffer_size,
                1 << 20..=1 << 40,
                usual.buffer_bytes,
            )?,
            serialises_all: is_on(self.att_serialize_all),
        }))
    }

    /// The traces, the code, and where there is a decoder a table for each dispatch.
    pub fn write(&self, process: &Process, set: &FileSet) -> anyhow::Result<()> {
        let tables = &process.tables;
        if tables.thread_traces.is_empty() {
            return Ok(());
        }
        let copy = |file: Text, ending: String| -> anyhow::Result<()> {
            let Some(path) = saved_file(process, file) else { return Ok(()) };
            Ok(set.file(&ending)?.fill(fs::read(path)?)?)
        };
        let device = |id: Option<u32>| id.and_then(|id| process.device(id));
        let mut agents = BTreeMap::new();
        for trace in &tables.thread_traces {
            let agent = device(trace.device).and_then(|gpu| gpu.node_id).unwrap_or(0);
            agents.insert(trace.dispatch_id, agent);
            copy(trace.file, trace_ending(agent.into(), trace))?;
        }
        for object in &tables.code_objects {
            let architecture =
                device(object.device).map_or("gfx", |gpu| &process.strings[gpu.architecture]);
            copy(object.file, code_ending(architecture, object.id))?;
        }
        let decoder = match recording::open_trace_decoder(
            self.att_library_path.as_deref().unwrap_or_default(),
        ) {
            Ok(decoder) => decoder,
            Err(error) => {
                say(&format!(
                    "the traces are not decoded: {error}. Then run `warpwave hotspots` on them."
                ));
                return Ok(());
            }
        };
        for (dispatch, agent) in agents {
            let traced = Traced::decode(slice::from_ref(process), &decoder, |trace| {
                trace.dispatch_id == dispatch
            });
            print_notes(&traced.notes);
            let ending = format!("_stats_ui_output_agent_{agent}_dispatch_{dispatch}.csv");
            set.file(&ending)?.fill(statistics(&traced))?;
        }
        Ok(())
    }
}

/// A row for each instruction, after one that names its function.
fn statistics(traced: &Traced) -> String {
    let quoted = |text: &str| {
        let guard = if formula::needs_guard(text.as_bytes()) { "'" } else { "" };
        format!("\"{guard}{}\"", text.replace('"', "\"\""))
    };
    let (mut text, mut function) = (COLUMNS.to_owned(), None);
    for (instruction, cycles) in traced.kernels.iter().flat_map(|kernel| &kernel.instructions) {
        let place = format!("{},{}", instruction.code_object, instruction.offset);
        if function.replace(&instruction.function) != Some(&instruction.function) {
            let [symbol, name] =
                [format!("; {}", instruction.function), demangle(&instruction.function)];
            text += &format!("{place},{},0,0,0,0,{}\n", quoted(&symbol), quoted(&name));
        }
        let Cycles { hits, latency, stall, idle, .. } = cycles;
        let source = (!instruction.file.is_empty())
            .then(|| format!("{}:{}", instruction.file, instruction.line));
        let [code, source] =
            [&instruction.text, &source.unwrap_or_default()].map(|text| quoted(text));
        text += &format!("{place},{code},{hits},{latency},{stall},{idle},{source}\n");
    }
    text
}
