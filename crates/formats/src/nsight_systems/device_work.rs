//! The tables of work on a GPU.

use capture::{
    Allocation, AllocationAction, Cause, Direction, Kernel, Launch, Memory, MemoryCopy, Memset,
    Process, Severity, TimeRange,
};

use super::{Export, pid_of};
use crate::Result;
use crate::database::Value;

/// What every such table starts with.
struct Work {
    time: TimeRange,
    pid: u32,
    device: Option<u32>,
    stream: Option<u64>,
    correlation_id: u64,
}

const WORK: [&str; 6] = ["start", "end", "globalPid", "deviceId", "streamId", "correlationId"];

impl Work {
    fn new([start, end, global, device, stream, correlation]: [Value; 6]) -> Option<Self> {
        Some(Self {
            time: start.until(end)?,
            pid: pid_of(global),
            device: device.number(),
            stream: stream.number(),
            correlation_id: correlation.number().unwrap_or(0),
        })
    }

    fn add_kernel(&self, process: &mut Process, launch: Launch) {
        let launch = Launch { device: self.device.unwrap_or(0), stream: self.stream, ..launch };
        let kernel = Kernel {
            start_ns: self.time.start_ns,
            end_ns: self.time.end_ns,
            correlation_id: self.correlation_id,
            launch_id: process.intern_launch(launch),
            ..Kernel::default()
        };
        process.tables.kernels.push(kernel);
    }
}

impl Export<'_> {
    pub(super) fn read_kernels(&mut self) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "demangledName", "shortName", "mangledName", "registersPerThread", "staticSharedMemory",
            "dynamicSharedMemory", "localMemoryPerThread", "graphId", "graphNodeId",
            "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ",
        ];
        self.database.scan_both("CUPTI_ACTIVITY_KIND_KERNEL", WORK, columns, |work, own| {
            let [name, short, symbol, registers, fixed, dynamic, local, graph, node, sizes @ ..] =
                own;
            let work = Work::new(work)?;
            let process = self.processes.relieved(work.pid);
            let name = if self.names.get(name).is_empty() { short } else { name };
            let shared = fixed.number::<u32>().zip(dynamic.number());
            let mut launch = Launch {
                name: self.names.intern(process, name),
                symbol: self.names.intern(process, symbol),
                registers: registers.number(),
                shared_bytes: shared.and_then(|(fixed, dynamic)| fixed.checked_add(dynamic)),
                static_shared_bytes: fixed.number(),
                scratch_bytes: local.number(),
                graph_id: graph.number().filter(|&id| id != 0),
                graph_node_id: node.number().filter(|&id| id != 0),
                ..Launch::default()
            };
            if let Some([grid, block]) = Value::grid_and_block(sizes) {
                launch.set_shape_in_blocks(grid, block);
            }
            work.add_kernel(process, launch);
            Some(())
        })
    }

    /// By default Nsight Systems times a graph as a whole.
    pub(super) fn read_graphs(&mut self) -> Result<()> {
        self.database.scan_both("CUPTI_ACTIVITY_KIND_GRAPH_TRACE", WORK, ["graphId"], |work, [graph]| {
            let (work, graph_id) = (Work::new(work)?, graph.number());
            let process = self.processes.relieved(work.pid);
            let name = process.strings.intern(&format!("CUDA graph {}", graph_id.unwrap_or(0)));
            work.add_kernel(process, Launch { name, graph_id, ..Launch::default() });
            let message = "Each launch of a CUDA graph counts as one kernel, since only whole graphs \
                           were timed. Record with `nsys profile --cuda-graph-trace node` to see inside.";
            process.add_loss(Cause::WholeGraphs, Severity::Note, Some(1), message);
            Some(())
        })
    }

    pub(super) fn read_copies(&mut self) -> Result<()> {
        let columns = [
            "bytes",
            "copyKind",
            "srcKind",
            "dstKind",
            "srcDeviceId",
            "dstDeviceId",
            "graphNodeId",
        ];
        self.database.scan_both("CUPTI_ACTIVITY_KIND_MEMCPY", WORK, columns, |work, own| {
            let [bytes, kind, source, destination, source_device, destination_device, node] = own;
            let Work { time, pid, device, stream, correlation_id } = Work::new(work)?;
            self.processes.get(pid).tables.copies.push(MemoryCopy {
                direction: direction(kind),
                bytes: bytes.number(),
                start_ns: time.start_ns,
                end_ns: time.end_ns,
                device,
                stream,
                correlation_id,
                source_memory: memory(source),
                destination_memory: memory(destination),
                source_device: source_device.number(),
                destination_device: destination_device.number(),
                graph_node_id: node.number(),
                ..MemoryCopy::default()
            });
            Some(())
        })
    }

    pub(super) fn read_memsets(&mut self) -> Result<()> {
        let columns = ["bytes", "graphNodeId"];
        self.database.scan_both(
            "CUPTI_ACTIVITY_KIND_MEMSET",
            WORK,
            columns,
            |work, [bytes, node]| {
                let Work { time, pid, device, stream, correlation_id } = Work::new(work)?;
                self.processes.get(pid).tables.memsets.push(Memset {
                    graph_node_id: node.number(),
                    bytes: bytes.number(),
                    start_ns: time.start_ns,
                    end_ns: time.end_ns,
                    device,
                    stream,
                    correlation_id,
                    ..Memset::default()
                });
                Some(())
            },
        )
    }

    pub(super) fn read_allocations(&mut self) -> Result<()> {
        let columns = ["memoryOperationType", "memKind", "bytes", "address"];
        self.database.scan_both("CUDA_GPU_MEMORY_USAGE_EVENTS", WORK, columns, |mut work, own| {
            let [operation, kind, bytes, address] = own;
            // These are instants.
            work[1] = work[0];
            let Work { time, pid, device, stream, correlation_id } = Work::new(work)?;
            let frees = operation.number() == Some(1_u8);
            self.processes.get(pid).tables.allocations.push(Allocation {
                action: if frees { AllocationAction::Free } else { AllocationAction::Allocate },
                memory: memory(kind),
                bytes: bytes.number(),
                address: address.number(),
                device,
                stream,
                correlation_id,
                start_ns: time.start_ns,
                end_ns: time.end_ns,
                ..Allocation::default()
            });
            Some(())
        })
    }
}

/// By `ENUM_CUDA_MEMCPY_OPER`; arrays lie on the device, and 11 to 13 are migrations.
fn direction(kind: Value) -> Direction {
    match kind.number::<u8>() {
        Some(1 | 3 | 11) => Direction::HostToDevice,
        Some(2 | 4 | 12) => Direction::DeviceToHost,
        Some(5..=8 | 13) => Direction::DeviceToDevice,
        Some(9) => Direction::HostToHost,
        Some(10) => Direction::PeerToPeer,
        _ => Direction::Unknown,
    }
}

/// By `ENUM_CUDA_MEM_KIND`.
fn memory(kind: Value) -> Memory {
    match kind.number::<u8>() {
        Some(0) => Memory::Pageable,
        Some(1) => Memory::Pinned,
        Some(2 | 3 | 5) => Memory::Device,
        Some(4 | 6) => Memory::Managed,
        _ => Memory::Unknown,
    }
}
