//! The `.trace.json.gz` that JAX's profiler writes, as does anything else built on XLA's.

mod device_work;
mod operators;

use capture::{
    Api, ApiCall, Capture, Cause, Marker, MarkerKind, Process, Severity, Thread, TimeRange, Vendor,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::chrome::{self, Dialect, arguments};
use crate::import::{add_bare_devices, note_skipped};
use crate::{Error, FileFormat, Options, Result, Source};
use operators::Operators;

/// XLA keeps the earliest this many events, and says nothing of the rest.
const MOST_EVENTS: u64 = 1_000_000;

arguments! {
    name: b"name",
    correlation: b"correlation_id",
    kernel: b"kernel_details",
    copy: b"memcpy_details",
    memset: b"memset_details",
    graph_id: b"cuda_graph_id",
    graph_node_id: b"cuda_graph_node_id",
    module: b"hlo_module",
    instruction: b"hlo_op",
}

pub struct Jax;

impl FileFormat for Jax {
    fn name(&self) -> &'static str {
        "JAX (XLA) trace JSON"
    }

    fn recognises(&self, source: &Source) -> bool {
        let signs = ["\"/device:GPU:", "\"/device:TPU:", "\"/host:CPU", "\"kernel_details\""];
        chrome::is_trace(source) && signs.iter().any(|sign| source.head_contains(sign))
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        let mut trace = Trace::default();
        let flaws = chrome::read(&sources[0], options.progress, &mut trace)?;
        if trace.gpus.is_empty() && !flaws.is_cut {
            let fix = "Check that JAX ran on a GPU and that its profiler found CUPTI or ROCm's \
                       tracer, or record the program with `warpwave record`.";
            return Err(Error::no_records(
                sources[0].path(),
                "it is a JAX (XLA) trace with no GPU",
                fix,
            ));
        }
        let mut processes = vec![trace.finish()];
        flaws.note(&sources[0], &mut processes);
        Ok(Capture { processes })
    }
}

#[derive(Default)]
struct Trace {
    process: Process,
    /// The number of each GPU, by the pid of its events.
    gpus: FxHashMap<u32, u32>,
    /// By pid and tid. A GPU's other rows, such as `XLA Ops`, repeat what these say.
    streams: FxHashSet<(u32, u32)>,
    operators: Operators,
    vendor: Vendor,
    events: u64,
    python_calls: u64,
}

impl Dialect for Trace {
    type Arguments<'a> = Arguments<'a>;

    fn add<'a>(&mut self, event: &Event<'a>, _: &[u8]) -> Option<()> {
        match &*event.ph.0 {
            b"M" => self.add_metadata(event),
            b"X" => self.add_span(event),
            _ => Some(()),
        }
    }
}

impl Trace {
    fn add_metadata(&mut self, event: &Event) -> Option<()> {
        let (pid, name) = (event.pid.number()?, event.args.name.text());
        match (&*event.name.0, name.split_once("/device:GPU:")) {
            (b"process_name", Some((_, rest))) => {
                self.gpus.insert(pid, rest.split(' ').next()?.parse().ok()?);
            }
            (b"thread_name", _) if name.starts_with("Stream #") => {
                self.streams.insert((pid, event.thread_id()));
            }
            (b"thread_name", _) if !self.gpus.contains_key(&pid) => {
                let name = self.process.strings.intern(name);
                self.process.tables.threads.push(Thread { id: event.thread_id(), name });
            }
            _ => {}
        }
        Some(())
    }

    fn add_span(&mut self, event: &Event) -> Option<()> {
        self.events += 1;
        let (pid, time) = (event.pid.number()?, event.time_range()?);
        match self.gpus.get(&pid) {
            Some(&device) => self.add_device_work(event, time, pid, device),
            None if event.name.0.starts_with(b"$") => self.python_calls += 1,
            None => self.add_host_span(event, time),
        }
        Some(())
    }

    /// A call that launches a kernel is named after the kernel.
    fn add_host_span(&mut self, event: &Event, TimeRange { start_ns, end_ns }: TimeRange) {
        let (tables, thread_id) = (&mut self.process.tables, event.thread_id());
        let name = self.process.strings.intern(&event.name.text());
        if let Some(correlation_id) = event.args.correlation.number() {
            let call = ApiCall { name, api: Api::Driver, start_ns, end_ns, ..ApiCall::default() };
            tables.api_calls.push(ApiCall { thread_id, correlation_id, ..call });
        } else {
            let kind = MarkerKind::ThreadRange;
            tables.markers.push(Marker {
                name,
                kind,
                start_ns,
                end_ns,
                thread_id,
                ..Marker::default()
            });
        }
    }

    fn finish(self) -> Process {
        let mut process = self.process;
        process.info.source = "jax".into();
        process.number_dispatches();
        self.operators.finish(&mut process.tables);
        add_bare_devices(&mut process, self.vendor);
        note_skipped(&mut process, "calls of Python functions", self.python_calls);
        if self.events == MOST_EVENTS {
            let message = "JAX keeps only a million events in its JSON, so the end of the trace is \
                           missing. Profile fewer steps, or raise TF_PROFILER_TRACE_VIEWER_MAX_EVENTS.";
            process.add_loss(Cause::DroppedRecords, Severity::Lost, None, message);
        }
        process
    }
}
