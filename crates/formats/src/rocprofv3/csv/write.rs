//! Writes a set, as `rocprofv3` does or as `rocpd convert` does.

use std::io;
use std::path::Path;

use capture::{
    Allocation, ApiCall, Instruction, Kernel, Launch, Memory, MemoryCopy, Memset, SamplingMethod,
    Severity, Timed, Vendor,
};

use super::sink::{Cell, Cells, Sink, cells};
use crate::rocprofv3::import::Span;
use crate::rocprofv3::kinds::{self, Operation};
use crate::rocprofv3::sampling::{self, STALL_PREFIX, TYPE_PREFIX};
use crate::rocprofv3::statistics::scientific;
use crate::rocprofv3::{Domain, View, agent_facts, provenance};

const LDS_GRANULE_BYTES: u64 = 512;
const TRACE: &str = "_trace";

/// Makes `<prefix>_kernel_trace.csv` and its like in `folder`.
pub fn write(view: &View, folder: &Path, prefix: &str) -> io::Result<()> {
    let mut sink = Sink::new(folder, prefix);
    Writer::new(view, &mut sink).all()?;
    sink.finish()
}

/// One set for all processes, which a leading `Guid` column tells apart.
pub fn write_converted(views: &[View], folder: &Path, prefix: &str) -> io::Result<()> {
    let mut sink = Sink::new(folder, prefix);
    for view in views {
        let guid = view.process.property(None, "rocpd_guid");
        sink.guid = Some(guid.map_or_else(provenance::new_guid, String::from));
        Writer::new(view, &mut sink).all()?;
    }
    sink.finish()
}

/// In rocprofv3's form where that is exact, and else in as many digits as it takes.
fn counter_digits(value: f64) -> String {
    let usual = if value >= 1.0 { format!("{value:.6}") } else { scientific(value, 8) };
    if usual.parse() == Ok(value) { usual } else { value.to_string() }
}

fn times(row: &impl Timed) -> [(&'static str, Cell<'static>); 2] {
    let range = row.time_range();
    *cells!["Start_Timestamp" => range.start_ns, "End_Timestamp" => range.end_ns]
}

struct Writer<'a, 'b> {
    view: &'a View<'a>,
    sink: &'a mut Sink<'b>,
    converted: bool,
}

impl<'a, 'b> Writer<'a, 'b> {
    fn new(view: &'a View<'a>, sink: &'a mut Sink<'b>) -> Self {
        Self { view, converted: sink.guid.is_some(), sink }
    }

    fn all(&mut self) -> io::Result<()> {
        self.agents()?;
        self.calls()?;
        self.view.traced_kernels().try_for_each(|kernel| self.kernel(&kernel))?;
        self.counters()?;
        self.copies()?;
        self.memsets()?;
        self.allocations()?;
        self.samples()?;
        self.losses()
    }

    fn agent(&self, device: Option<u32>) -> String {
        self.view.agents.of_device(device).label(self.view.style.agent_index)
    }

    fn agents(&mut self) -> io::Result<()> {
        for agent in self.view.agents.iter() {
            let values =
                agent_facts::COLUMNS.map(|column| (column, agent_facts::cell(agent, column)));
            let cells = values.each_ref().map(|(column, value)| {
                (*column, value.as_str().map_or_else(|| value.as_u64().into(), Cell::Text))
            });
            self.sink.row(("agent_info", ""), &[&cells])?;
        }
        Ok(())
    }

    fn calls(&mut self) -> io::Result<()> {
        let view = self.view;
        for call in view.rows::<ApiCall>() {
            let (domain, kind) = (Domain::of_api(call.api), kinds::of_api(call.api));
            self.call(domain, kind, view.text(call.name), (&call).into())?;
        }
        for marker in &view.process.tables.markers {
            self.call(Domain::Marker, kinds::MARKER, view.text(marker.name), marker.into())?;
        }
        Ok(())
    }

    fn call(&mut self, domain: Domain, kind: &str, name: &str, span: Span) -> io::Result<()> {
        let file = match self.converted {
            true if span.start_ns == span.end_ns => "samples",
            true => "regions",
            false => domain.file_stem(),
        };
        self.sink.row(
            (file, TRACE),
            &[cells![
                "Domain" => kind,
                "Function" => name,
                "Process_Id" => self.view.process.info.pid,
                "Thread_Id" => span.thread_id,
                "Correlation_Id" => span.correlation_id,
                "Start_Timestamp" => span.start_ns,
                "End_Timestamp" => span.end_ns,
            ]],
        )
    }

    /// On AMD, rocprofv3 gives the static LDS as the hardware allots it, and `rocpd` all of it.
    fn resources(&self, launch: &Launch) -> [(&'static str, Cell<'static>); 5] {
        let allotted = launch
            .static_shared_bytes
            .map(|bytes| u64::from(bytes).next_multiple_of(LDS_GRANULE_BYTES));
        let allotted =
            allotted.filter(|_| !self.converted && self.view.process.vendor() == Vendor::Amd);
        *cells![
            "LDS_Block_Size" => allotted.or(launch.shared_bytes.map(u64::from)),
            "Scratch_Size" => launch.scratch_bytes,
            "VGPR_Count" => launch.registers,
            "Accum_VGPR_Count" => launch.accumulator_registers,
            "SGPR_Count" => launch.scalar_registers,
        ]
    }

    fn kernel(&mut self, kernel: &Kernel) -> io::Result<()> {
        let launch = self.view.process.launch(kernel);
        let (agent, resources) = (self.agent(Some(launch.device)), self.resources(launch));
        let identity = cells![
            "Kind" => kinds::KERNEL,
            "Agent_Id" => &*agent,
            "Queue_Id" => launch.queue,
            "Stream_Id" => launch.stream,
            "Thread_Id" => launch.thread_id,
            "Dispatch_Id" => kernel.dispatch_id,
            "Kernel_Id" => launch.kernel_id,
            "Kernel_Name" => self.view.kernel_name(kernel),
            "Correlation_Id" => kernel.correlation_id,
        ];
        let duration = cells!["Duration" => kernel.duration_ns()];
        let duration: &Cells = if self.converted { duration } else { &[] };
        let shape = cells![
            "Workgroup_Size_X" => launch.block_x,
            "Workgroup_Size_Y" => launch.block_y,
            "Workgroup_Size_Z" => launch.block_z,
            "Grid_Size_X" => launch.grid_threads_x,
            "Grid_Size_Y" => launch.grid_threads_y,
            "Grid_Size_Z" => launch.grid_threads_z,
        ];
        self.sink.row(("kernel", TRACE), &[identity, &times(kernel), duration, &resources, shape])
    }

    fn counters(&mut self) -> io::Result<()> {
        let file = ("counter_collection", if self.converted { TRACE } else { "" });
        let product = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
        for (kernel, values) in self.view.counted_kernels() {
            let launch = self.view.process.launch(kernel);
            let (agent, resources) = (self.agent(Some(launch.device)), self.resources(launch));
            let identity = cells![
                "Correlation_Id" => kernel.correlation_id,
                "Dispatch_Id" => kernel.dispatch_id,
                "Agent_Id" => &*agent,
                "Queue_Id" => launch.queue,
                "Process_Id" => self.view.process.info.pid,
                "Thread_Id" => launch.thread_id,
                "Grid_Size" => launch.grid_threads().map(product),
                "Kernel_Id" => launch.kernel_id,
                "Kernel_Name" => self.view.kernel_name(kernel),
                "Workgroup_Size" => launch.block().map(|block| product(block.map(u64::from))),
            ];
            for instances in values.chunk_by(|a, b| a.0 == b.0) {
                let total = counter_digits(instances.iter().map(|instance| instance.1).sum());
                let name = self.view.text(instances[0].0);
                let counter =
                    cells!["Counter_Name" => name, "Counter_Value" => Cell::Digits(&total)];
                self.sink.row(file, &[identity, &resources, counter, &times(kernel)])?;
            }
        }
        Ok(())
    }

    fn copies(&mut self) -> io::Result<()> {
        for copy in self.view.rows::<MemoryCopy>() {
            let [source, destination] =
                [copy.source_device, copy.destination_device].map(|end| self.agent(end));
            let identity = cells![
                "Kind" => kinds::COPY,
                "Direction" => Operation::of_copy(copy.direction).name(),
                "Stream_Id" => copy.stream,
                "Source_Agent_Id" => &*source,
                "Destination_Agent_Id" => &*destination,
                "Correlation_Id" => copy.correlation_id,
            ];
            self.sink.row(("memory_copy", TRACE), &[identity, &times(&copy)])?;
        }
        Ok(())
    }

    fn memsets(&mut self) -> io::Result<()> {
        for memset in self.view.rows::<Memset>() {
            let agent = self.agent(memset.device);
            let identity = cells![
                "Kind" => kinds::MEMSET,
                "Agent_Id" => &*agent,
                "Stream_Id" => memset.stream,
                "Set_Size" => memset.bytes,
                "Correlation_Id" => memset.correlation_id,
            ];
            self.sink.row(("memory_set", TRACE), &[identity, &times(&memset)])?;
        }
        Ok(())
    }

    fn allocations(&mut self) -> io::Result<()> {
        for row in self.view.rows::<Allocation>() {
            let operation = Operation::of_allocation(&row);
            let agent = self
                .view
                .agent_of_allocation(&row)
                .map(|agent| agent.label(self.view.style.agent_index));
            let identity = cells![
                "Kind" => operation.kind,
                "Operation" => operation.name(),
                "Agent_Id" => agent.as_deref().unwrap_or(""),
            ];
            let size = cells!["Allocation_Size" => row.bytes];
            if row.memory == Memory::Scratch {
                let place = cells!["Queue_Id" => row.queue, "Thread_Id" => row.thread_id, "Alloc_Flags" => row.flags];
                self.sink.row(("scratch_memory", TRACE), &[identity, place, &times(&row), size])?;
            } else {
                let address = format!("{:#018x}", row.address.unwrap_or(0));
                let place = cells!["Address" => &*address, "Correlation_Id" => row.correlation_id];
                self.sink
                    .row(("memory_allocation", TRACE), &[identity, size, place, &times(&row)])?;
            }
        }
        Ok(())
    }

    fn samples(&mut self) -> io::Result<()> {
        let (view, tables) = (self.view, &self.view.process.tables);
        // A mask or a count of 0 would be a false statement about a wave.
        let known = |number: Option<u64>| number.map_or(Cell::Digits(""), Cell::Number);
        for sample in &tables.pc_samples {
            let instruction = sample.instruction_id.map(|id| tables.instructions[id.index()]);
            let instruction: Instruction = instruction.unwrap_or_default();
            let comment = sampling::comment(&instruction, &view.process.strings);
            let kind = sampling::with_prefix(view.text(sample.instruction_type), TYPE_PREFIX);
            let stall = sampling::with_prefix(view.text(sample.stall_reason), STALL_PREFIX);
            let place = cells![
                "Sample_Timestamp" => known(sample.timestamp_ns),
                "Exec_Mask" => known(sample.execution_mask),
                "Dispatch_Id" => sample.dispatch_id,
                "Instruction" => view.text(instruction.text),
                "Instruction_Comment" => &*comment,
                "Correlation_Id" => sample.correlation_id,
            ];
            let state = cells![
                "Wave_Issued_Instruction" => sample.issued,
                "Instruction_Type" => &*kind,
                "Stall_Reason" => &*stall,
                "Wave_Count" => known(sample.wave_count.map(u64::from)),
            ];
            let state: &Cells =
                if sample.method == SamplingMethod::Stochastic { state } else { &[] };
            for _ in 0..sample.samples {
                self.sink.row(("pc_sampling_", sample.method.label()), &[place, state])?;
            }
        }
        Ok(())
    }

    /// A file of our own, so that an incomplete recording does not read back as complete.
    fn losses(&mut self) -> io::Result<()> {
        let losses = self.view.process.tables.losses.iter();
        for loss in losses.filter(|loss| loss.severity != Severity::Note) {
            let count = loss.count.map(|count| count.to_string()).unwrap_or_default();
            self.sink.row(
                ("losses", ""),
                &[cells![
                    "Loss_Cause" => self.view.text(loss.cause),
                    "Severity" => loss.severity.label(),
                    "Count" => Cell::Digits(&count),
                    "Message" => self.view.text(loss.message),
                ]],
            )?;
        }
        Ok(())
    }
}
