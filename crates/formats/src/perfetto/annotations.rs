//! What the viewer shows for a selected slice. A value that is not known is left out.

use capture::timeline::{Event, Span};
use capture::{Kernel, Launch, MemoryCopy, OperatorCall, Process};
use rustc_hash::FxHashMap;

use super::Layout;
use super::wire::{Interned, Message, Sequence, annotation, event};
use crate::rocprofv3::Agents;
use crate::rocprofv3::kinds::{self, Operation};

#[rustfmt::skip]
const NAMES: [&str; 25] = [
    "begin_ns", "end_ns", "delta_ns", "tid", "kind", "corr_id", "operation", "stream_ID", "src_agent",
    "dst_agent", "copy_bytes", "bytes", "agent", "agent_type", "queue", "kernel_id", "Scratch_Size",
    "LDS_Block_Size", "VGPR_Count", "Accum_VGPR_Count", "SGPR_Count", "workgroup_size", "grid_size",
    "shapes", "types",
];

/// Who issued an event, and what came of it.
#[derive(Clone, Copy)]
pub struct Issue {
    pub thread_id: u32,
    /// 0 if unknown.
    pub correlation_id: u64,
    /// For a call, that of its work.
    pub stream: Option<u64>,
}

pub struct Annotations<'a> {
    process: &'a Process,
    agents: &'a Agents,
    layout: Layout,
    /// Encoded once for all the kernels of a launch.
    of_launch: Vec<Message>,
    /// By dispatch: an interned name and the sum over its instances.
    counters: FxHashMap<u32, Vec<(u64, f64)>>,
}

impl<'a> Annotations<'a> {
    pub fn new(
        process: &'a Process,
        agents: &'a Agents,
        layout: Layout,
        sequence: &mut Sequence,
    ) -> Self {
        // Nothing else has been interned before them, so a name's id is its position from 1.
        NAMES.iter().for_each(|name| _ = sequence.intern(Interned::AnnotationName, name));
        let mut counters = FxHashMap::<_, Vec<_>>::default();
        for ((dispatch_id, name), value) in super::counters::totals(process) {
            let name = sequence.intern(Interned::AnnotationName, &process.strings[name]);
            counters.entry(dispatch_id).or_default().push((name, value));
        }
        let mut annotations = Self { process, agents, layout, of_launch: Vec::new(), counters };
        annotations.of_launch =
            process.tables.launches.iter().map(|launch| annotations.launch(launch)).collect();
        annotations
    }

    pub fn write(&self, event: &mut Message, span: &Span, issue: Issue) {
        let mut out = Out(event);
        out.number(const { id("begin_ns") }, Some(span.start_ns));
        out.number(const { id("end_ns") }, Some(span.end_ns));
        out.number(const { id("delta_ns") }, Some(span.end_ns - span.start_ns));
        out.number(const { id("tid") }, Some(issue.thread_id));
        out.number(const { id("corr_id") }, Some(issue.correlation_id).filter(|&id| id != 0));
        match span.event {
            Event::Kernel(kernel) => self.kernel(out, kernel),
            Event::Copy(copy) => self.copy(out, copy),
            Event::Operator(call) => self.operator(out, call),
            Event::Marker(marker) => out.operation(Operation::of_marker(marker.kind)),
            Event::Call(call) => {
                out.number(
                    const { id("kind") },
                    Some(kinds::number(kinds::of_api(call.api)) as u64),
                );
                out.number(const { id("stream_ID") }, issue.stream);
            }
            Event::Memset(memset) => {
                out.operation(Operation::MEMSET);
                out.number(const { id("bytes") }, memset.bytes);
                out.number(const { id("stream_ID") }, memset.stream);
            }
            Event::Allocation(_) => {}
        }
    }

    fn kernel(&self, out: Out, kernel: &Kernel) {
        out.0.append(&self.of_launch[kernel.launch_id.index()]);
        for &(name, value) in self.counters.get(&kernel.dispatch_id).into_iter().flatten() {
            out.0.nested(event::ANNOTATION, |entry| {
                entry.unsigned(annotation::NAME_ID, name).real(annotation::REAL, value);
            });
        }
    }

    fn launch(&self, launch: &Launch) -> Message {
        let product = |axes: [u64; 3]| axes.into_iter().fold(1, u64::saturating_mul);
        let mut message = Message::default();
        let mut out = Out(&mut message);
        out.number(id("kind"), Some(kinds::number(kinds::KERNEL) as u64));
        out.text(id("agent"), &self.agent(Some(launch.device)));
        out.text(id("agent_type"), "GPU");
        out.number(id("queue"), launch.queue.map(|queue| queue.saturating_sub(1)));
        out.number(id("kernel_id"), launch.kernel_id);
        out.number(id("Scratch_Size"), launch.scratch_bytes);
        out.number(id("LDS_Block_Size"), launch.shared_bytes);
        out.number(id("VGPR_Count"), launch.registers);
        out.number(id("Accum_VGPR_Count"), launch.accumulator_registers);
        out.number(id("SGPR_Count"), launch.scalar_registers);
        out.number(id("workgroup_size"), launch.block().map(|block| product(block.map(u64::from))));
        out.number(id("grid_size"), launch.grid_threads().map(product));
        out.number(id("stream_ID"), launch.stream);
        message
    }

    fn copy(&self, mut out: Out, copy: &MemoryCopy) {
        out.operation(Operation::of_copy(copy.direction));
        out.text(const { id("src_agent") }, &self.agent(copy.source_device));
        out.text(const { id("dst_agent") }, &self.agent(copy.destination_device));
        out.number(const { id("copy_bytes") }, copy.bytes);
        out.number(const { id("stream_ID") }, copy.stream);
    }

    fn operator(&self, mut out: Out, call: &OperatorCall) {
        let operator = &self.process.tables.operators[call.operator_id.index()];
        out.text(const { id("shapes") }, &self.process.strings[operator.shapes]);
        out.text(const { id("types") }, &self.process.strings[operator.types]);
    }

    fn agent(&self, device: Option<u32>) -> String {
        self.agents.of_device(device).label(self.layout.agent_index).replace(' ', "-")
    }
}

/// The interned id of one of `NAMES`.
const fn id(name: &str) -> u64 {
    let mut position = 0;
    while !NAMES[position].eq_ignore_ascii_case(name) {
        position += 1;
    }
    position as u64 + 1
}

struct Out<'a>(&'a mut Message);

impl Out<'_> {
    #[inline]
    fn number(&mut self, name: u64, value: Option<impl Into<u64>>) {
        if let Some(value) = value {
            self.0.nested(event::ANNOTATION, |entry| {
                entry.unsigned(annotation::NAME_ID, name).unsigned(annotation::UNSIGNED, value);
            });
        }
    }

    fn text(&mut self, name: u64, value: &str) {
        if !value.is_empty() {
            self.0.nested(event::ANNOTATION, |entry| {
                entry.unsigned(annotation::NAME_ID, name).text(annotation::TEXT, value);
            });
        }
    }

    fn operation(&mut self, operation: Operation) {
        self.number(const { id("kind") }, Some(kinds::number(operation.kind) as u64));
        self.number(const { id("operation") }, Some(operation.number as u64));
    }
}
