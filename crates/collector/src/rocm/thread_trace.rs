//! Thread trace. The SDK asks whether to trace each dispatch, and later gives its bytes.

use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use journal::rows::{Cause, Severity, ThreadTrace};
use journal::{ThreadTracing, TracedCounter};
use rustc_hash::FxHashMap;
use vendor::rocprofiler::{Agents, Context, Sdk};
use vendor::rocprofiler::{ShaderTrace, ThreadTraceHandlers, ThreadTraceOptions};

use super::session::{Session, has_record};
use crate::guard::{guarded, lock};
use crate::rotation::{Filter, Verdict};

pub struct ThreadTracer {
    filter: Filter,
    /// For each symbol, with its launches so far.
    launches: Mutex<FxHashMap<Arc<str>, (Verdict, u64)>>,
    following_kernels: u64,
    /// Of those, for the latest chosen kernel. It changes only under the lock of `launches`.
    left: AtomicU64,
}

impl ThreadTracer {
    /// Fails with a sentence for the user.
    pub fn configure(
        sdk: &Sdk,
        context: Context,
        agents: &Agents,
        request: &ThreadTracing,
    ) -> Result<Self, String> {
        let handlers = ThreadTraceHandlers { select, receive };
        for (gpu, device) in agents.gpus.iter().zip(0..) {
            if request.devices.is_empty() || request.devices.contains(&device) {
                let options = options(sdk, gpu.id, request)?;
                let configured = sdk.trace_threads(context, gpu.id, &options, handlers);
                configured.map_err(|error| super::explain(sdk, &error))?;
            }
        }
        let mut filter = request.filter.clone();
        filter.iterations.extend(filter.iterations.is_empty().then_some(1..=1));
        let filter = Filter::new(&filter).map_err(|error| error.to_string())?;
        let (following_kernels, left) = (request.following_kernels, AtomicU64::new(0));
        Ok(Self { filter, launches: Mutex::default(), following_kernels, left })
    }
}

fn options(sdk: &Sdk, agent: u64, request: &ThreadTracing) -> Result<ThreadTraceOptions, String> {
    let offered = match request.counters.is_empty() {
        true => Vec::new(),
        false => sdk.counters(agent).map_err(|error| super::explain(sdk, &error))?,
    };
    let counters = request.counters.iter().map(|TracedCounter { name, simds }| {
        let counter = offered.iter().find(|counter| counter.name == *name && counter.block == "SQ");
        counter
            .map(|counter| (counter.id, *simds))
            .ok_or_else(|| format!("the GPU's SQ block has no counter {name}."))
    });
    Ok(ThreadTraceOptions {
        shader_engine_mask: request.shader_engine_mask,
        compute_unit: request.compute_unit,
        simds: request.simds,
        buffer_bytes: request.buffer_bytes,
        serialises_all: request.serialises_all,
        lacks_instructions: request.lacks_instructions,
        counters: counters.collect::<Result<_, _>>()?,
        counter_period: request.counter_period,
        counts_traced_unit_only: request.counts_traced_unit_only,
    })
}

fn select(correlation: u64, kernel: u64) -> bool {
    let wanted = || {
        let session = Session::get().filter(|_| has_record(correlation))?;
        let tracer = session.tool.thread_tracer.as_ref()?.as_ref().ok()?;
        let mut launches = lock(&tracer.launches);
        let symbol = session.code.symbol(kernel)?.name;
        let (verdict, count) =
            launches.entry(symbol).or_insert_with_key(|symbol| (tracer.filter.judge(symbol), 0));
        *count += 1;
        let left = match verdict {
            Verdict::Wanted if tracer.filter.wants_iteration(*count) => tracer.following_kernels,
            Verdict::WaitsOnPeers => return None,
            _ => tracer.left.load(Relaxed).checked_sub(1)?,
        };
        tracer.left.store(left, Relaxed);
        Some(())
    };
    guarded(wanted).is_some()
}

/// A trace may come in several pieces, of which only the first gets a row.
fn receive(ShaderTrace { agent, dispatch, engine, bytes, is_cut }: ShaderTrace) {
    guarded(|| {
        let (session, name) = (Session::get()?, format!("{dispatch}-{engine}.att"));
        let (recorder, device) = (session.recorder, session.tool.agents.device_of(agent));
        let path = recorder.disk.folder.join(&name);
        let is_first = !path.exists();
        let file = File::options().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(bytes)) {
            let message = format!("A thread trace could not be saved: {error}.");
            recorder.loss(Cause::WriteFailed, Severity::Lost, Some(1), &message);
        }
        if is_cut {
            let message = "The GPU's buffer filled, so a thread trace lacks its end. Trace a shorter \
                           kernel, or give `rocprofv3 --att` a larger --att-buffer-size.";
            recorder.loss(Cause::CutThreadTrace, Severity::Doubtful, Some(1), message);
        }
        is_first.then(|| {
            recorder.write(|batch| {
                let file = batch.text(name);
                batch.push(&ThreadTrace {
                    dispatch_id: dispatch,
                    device,
                    shader_engine: engine,
                    file,
                });
            })
        })
    });
}
