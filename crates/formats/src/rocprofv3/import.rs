//! What the CSV, JSON and rocpd readers share: from rocprofv3's words to a process's rows.

use capture::{
    Allocation, AllocationAction, Api, ApiCall, Cause, CounterValue, Device, Direction,
    Instruction, InstructionId, LaunchId, Marker, MarkerKind, Memory, MemoryCopy, Process,
    ProcessInfo, Severity, Text, Vendor, demangle,
};
use rustc_hash::FxHashMap;

use super::agent_facts::{self, Facts};
use super::replays::Replays;

/// When and where a call or a marker was.
#[derive(Clone, Copy)]
pub struct Span {
    pub start_ns: u64,
    pub end_ns: u64,
    pub thread_id: u32,
    pub correlation_id: u64,
}

macro_rules! span_of {
    ($($row:ident),+) => {$(
        impl From<&$row> for Span {
            fn from(&$row { start_ns, end_ns, thread_id, correlation_id, .. }: &$row) -> Self {
                Self { start_ns, end_ns, thread_id, correlation_id }
            }
        }
    )+};
}

span_of!(ApiCall, Marker);

pub struct Import {
    pub process: Process,
    instruction_ids: FxHashMap<Instruction, InstructionId>,
    has_listed_agents: bool,
    pub replays: Replays,
}

impl Import {
    pub fn new(source: &str) -> Self {
        let process = Process::new(ProcessInfo { source: source.into(), ..ProcessInfo::default() });
        Self {
            process,
            instruction_ids: FxHashMap::default(),
            has_listed_agents: false,
            replays: Replays::default(),
        }
    }

    /// Returns each one's device id, which is its position among the GPUs by node; `None` for a CPU.
    pub fn add_agents(&mut self, agents: &[Facts]) -> Vec<Option<u32>> {
        let node = |at: usize| agent_facts::number(&agents[at], "node_id").unwrap_or(at as u32);
        let mut by_node: Vec<usize> = (0..agents.len()).collect();
        by_node.sort_by_key(|&at| node(at));
        let mut devices = vec![None; agents.len()];
        for at in by_node {
            let facts = &agents[at];
            let mut prefix = format!("cpu{}.", node(at));
            if agent_facts::is_gpu(facts) {
                let id = self.process.tables.devices.len() as u32;
                let device = agent_facts::device(facts, id, &mut self.process);
                self.process.tables.devices.push(device);
                (devices[at], prefix) = (Some(id), String::new());
            }
            for (key, value) in facts {
                self.process.add_property(devices[at], &format!("{prefix}{key}"), value);
            }
        }
        self.has_listed_agents |= !agents.is_empty();
        devices
    }

    /// For an agent that did GPU work but is in no list.
    pub fn add_unlisted_gpu(&mut self, node_id: Option<u32>) -> u32 {
        let devices = &mut self.process.tables.devices;
        let id = devices.len() as u32;
        devices.push(Device { id, node_id, ..Device::default() });
        id
    }

    /// The name to show for a kernel, from whichever of the two the file has.
    pub fn kernel_name(&mut self, demangled: &str, symbol: &str) -> Text {
        let name = demangled.strip_suffix(" [clone .kd]").unwrap_or(demangled);
        if name.is_empty() || name == symbol {
            self.process.strings.intern(&demangle(symbol))
        } else {
            self.process.strings.intern(name)
        }
    }

    /// `operation` only matters for markers, and may be empty. `name` is a marker's text.
    pub fn add_span(&mut self, kind: &str, operation: &str, name: Text, span: Span) {
        let Span { start_ns, end_ns, thread_id, correlation_id } = span;
        if is_marker(kind) {
            let kind = match operation {
                "roctxProcessRangeA" | "roctxRangeStartA" => MarkerKind::ProcessRange,
                "roctxThreadRangeA" | "roctxRangePushA" => MarkerKind::ThreadRange,
                _ if operation == "roctxMarkA" || start_ns == end_ns => MarkerKind::Mark,
                _ => MarkerKind::ThreadRange,
            };
            let marker = Marker { name, kind, start_ns, end_ns, ..Marker::default() };
            self.process.tables.markers.push(Marker { thread_id, correlation_id, ..marker });
        } else {
            let api = api(kind, &self.process.strings[name]);
            let call = ApiCall { name, api, start_ns, end_ns, ..ApiCall::default() };
            self.process.tables.api_calls.push(ApiCall { thread_id, correlation_id, ..call });
        }
    }

    /// Adds what follows from the direction and the two ends.
    pub fn add_copy(&mut self, mut copy: MemoryCopy) {
        let ends = copy.source_device.zip(copy.destination_device);
        if copy.direction == Direction::DeviceToDevice && ends.is_some_and(|(a, b)| a != b) {
            copy.direction = Direction::PeerToPeer;
        }
        copy.device = copy.source_device.or(copy.destination_device);
        copy.bytes = copy.bytes.filter(|&bytes| bytes > 0);
        self.process.tables.copies.push(copy);
    }

    /// `operation` is a name such as `MEMORY_ALLOCATION_VMEM_FREE`.
    pub fn add_allocation(&mut self, operation: &str, mut allocation: Allocation) {
        let operation = operation.to_ascii_uppercase();
        allocation.action = match operation.rsplit('_').next() {
            Some("FREE") => AllocationAction::Free,
            Some("RECLAIM") => AllocationAction::Reclaim,
            _ => AllocationAction::Allocate,
        };
        allocation.memory = match allocation.device {
            _ if operation.contains("SCRATCH") => Memory::Scratch,
            _ if operation.contains("VMEM") || operation.contains("VIRTUAL") => Memory::Virtual,
            Some(_) => Memory::Device,
            // What HSA allocates on the host is locked in place. A free may name no agent at all.
            None if allocation.action == AllocationAction::Allocate && self.has_listed_agents => {
                Memory::Pinned
            }
            None => Memory::Unknown,
        };
        allocation.bytes = allocation.bytes.filter(|&bytes| bytes > 0);
        allocation.address = allocation.address.filter(|&address| address > 0);
        self.process.tables.allocations.push(allocation);
    }

    pub fn add_counter(&mut self, dispatch_id: u32, name: Text, value: f64) {
        let counter = CounterValue { dispatch_id, name, value, ..CounterValue::default() };
        self.replays.add(counter, &mut self.process.tables.counters);
    }

    /// `None` if nothing is known of it.
    pub fn instruction_id(&mut self, instruction: Instruction) -> Option<InstructionId> {
        let instructions = &mut self.process.tables.instructions;
        (instruction != Instruction::default()).then(|| {
            *self.instruction_ids.entry(instruction).or_insert_with(|| {
                instructions.push(instruction);
                InstructionId::from_index(instructions.len() - 1)
            })
        })
    }

    /// For a kind of record that a capture has no table for.
    pub fn note_unread(&mut self, what: &str, count: usize) {
        if count > 0 {
            let message = format!("The file's {what} records are not shown.");
            self.process.add_loss(
                Cause::UnreadRecords,
                Severity::Note,
                Some(count as u64),
                &message,
            );
        }
    }

    pub fn finish(mut self) -> Process {
        if !self.has_listed_agents {
            self.number_devices_by_node();
        }
        self.drop_placeholders();
        std::mem::take(&mut self.replays).average_into(&mut self.process.tables.counters);
        self.label_instances();
        let tables = &mut self.process.tables;
        if !tables.pc_samples.is_empty() {
            let device = |launch_id: LaunchId| tables.launches[launch_id.index()].device;
            let kernels = tables.kernels.iter();
            let devices: FxHashMap<u32, u32> =
                kernels.map(|kernel| (kernel.dispatch_id, device(kernel.launch_id))).collect();
            for sample in &mut tables.pc_samples {
                sample.device = sample.dispatch_id.and_then(|id| devices.get(&id).copied());
            }
        }
        self.process
    }

    fn number_devices_by_node(&mut self) {
        let tables = &mut self.process.tables;
        tables.devices.sort_by_key(|device| device.node_id.unwrap_or(u32::MAX));
        let mut new_ids = vec![0; tables.devices.len()];
        for (device, id) in tables.devices.iter_mut().zip(0..) {
            new_ids[std::mem::replace(&mut device.id, id) as usize] = u64::from(id);
        }
        for (_, table) in tables.all_mut() {
            for name in ["device", "source_device", "destination_device"] {
                let Some(column) = table.column_named(name) else { continue };
                for row in 0..table.row_count() {
                    if let Some(&id) =
                        table.bits(row, column).and_then(|id| new_ids.get(id as usize))
                    {
                        table.set_bits(row, column, id);
                    }
                }
            }
        }
    }

    /// These formats have no missing values, so a writer that lacked one left 0 in its place.
    fn drop_placeholders(&mut self) {
        let tables = &mut self.process.tables;
        let only_amd_has = tables.launches.iter().any(|launch| launch.scalar_registers > Some(0));
        for device in tables.devices.iter_mut().filter(|device| device.vendor == Vendor::Unknown) {
            device.vendor = if only_amd_has { Vendor::Amd } else { Vendor::Unknown };
        }
        let nvidia = tables.devices.iter().any(|device| device.vendor == Vendor::Nvidia);
        for launch in &mut tables.launches {
            if launch.scalar_registers == Some(0) {
                (launch.scalar_registers, launch.accumulator_registers) = (None, None);
                launch.registers = launch.registers.filter(|&registers| registers > 0);
            }
            if launch.block_x == Some(0) {
                [launch.block_x, launch.block_y, launch.block_z] = [None; 3];
                [launch.shared_bytes, launch.static_shared_bytes, launch.scratch_bytes] = [None; 3];
            }
            if launch.grid_threads_x == Some(0) {
                [launch.grid_threads_x, launch.grid_threads_y, launch.grid_threads_z] = [None; 3];
            }
            launch.queue = launch.queue.filter(|_| !nvidia);
        }
    }

    /// Several values of one counter on one dispatch are its hardware instances, in order.
    fn label_instances(&mut self) {
        let Process { strings, tables, .. } = &mut self.process;
        tables.counters.sort_by_key(|counter| (counter.dispatch_id, counter.name));
        let mut labels = Vec::new();
        let groups =
            tables.counters.chunk_by_mut(|a, b| (a.dispatch_id, a.name) == (b.dispatch_id, b.name));
        for group in groups.filter(|group| group.len() > 1) {
            let missing = labels.len()..group.len();
            labels.extend(missing.map(|at| strings.intern(&format!("INSTANCE={at}"))));
            group.iter_mut().zip(&labels).for_each(|(counter, &label)| counter.instance = label);
        }
    }
}

/// Kinds are rocprofv3's, such as `HIP_RUNTIME_API_EXT`, or rocprofiler-systems', such as
/// `rocm_hip_api`.
fn starts_with(kind: &str, prefix: &str) -> bool {
    let kind = kind.strip_prefix("rocm_").unwrap_or(kind);
    kind.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}

pub fn is_marker(kind: &str) -> bool {
    starts_with(kind, "MARKER")
}

pub fn api(kind: &str, function: &str) -> Api {
    const PREFIXES: [(&str, Api); 19] = [
        ("HIP_COMPILER", Api::Compiler),
        ("HIP_", Api::Runtime),
        ("HSA_AMD", Api::HsaAmd),
        ("HSA_IMAGE", Api::HsaImage),
        ("HSA_FINALIZE", Api::HsaFinalizer),
        ("HSA_", Api::HsaCore),
        ("RCCL", Api::Rccl),
        ("ROCDECODE", Api::RocDecode),
        ("ROCJPEG", Api::RocJpeg),
        ("OMPT", Api::OpenMp),
        ("ROCSHMEM", Api::RocShmem),
        ("HIPFILE", Api::HipFile),
        ("KFD_PAGE_MIGRATE", Api::KfdMigration),
        ("KFD_EVENT_PAGE_MIGRATE", Api::KfdMigration),
        ("KFD_PAGE_FAULT", Api::KfdFault),
        ("KFD_EVENT_PAGE_FAULT", Api::KfdFault),
        ("KFD_EVENT_UNMAP", Api::KfdUnmap),
        ("KFD_EVENT_DROPPED", Api::KfdDropped),
        ("KFD_", Api::KfdQueue),
    ];
    match (PREFIXES.iter().find(|(prefix, _)| starts_with(kind, prefix)), function.as_bytes()) {
        (Some((_, Api::Runtime)), [b'c', b'u', b'A'..=b'Z', ..]) => Api::Driver,
        (found, _) => found.map_or(Api::Other, |&(_, api)| api),
    }
}

/// Older versions leave out the `MEMORY_COPY_` at the start.
pub fn direction(operation: &str) -> Direction {
    let lower = operation.to_ascii_lowercase();
    Direction::from_label(lower.trim_start_matches("memory_copy_")).unwrap_or_default()
}
