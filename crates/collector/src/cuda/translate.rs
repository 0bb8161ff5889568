//! CUPTI's records as journal rows.

use journal::Batch;
use journal::rows::{
    Allocation, AllocationAction, Api, ApiCall, Cause, Device, Direction, Kernel, Launch, Memory,
    MemoryCopy, Memset, Severity, StreamKind, UnfinishedKernel, Vendor, Wait, WaitKind,
};
use rustc_hash::{FxHashMap, FxHashSet};
use vendor::cupti::records::{
    self, NO_ID, Record, copy_kind, memory_kind, memory_operation, synchronization,
};

use super::calls::Calls;
use super::shortcomings::Shortcomings;
use super::streams::{self, Streams};

#[derive(Default)]
pub(super) struct Translator {
    device_of_context: FxHashMap<u32, u32>,
    /// Of those that have only a part of their GPU.
    units_of_context: FxHashMap<u32, u32>,
    shortcomings: Shortcomings,
    known_devices: FxHashSet<u32>,
    streams: Streams,
    first_thread: Option<u32>,
    has_several_threads: bool,
    /// CUPTI counts from 1 each time that it is attached, so this is added to its ids.
    pub first_correlation: u32,
    last_correlation: u32,
}

impl Translator {
    pub fn new(shortcomings: Shortcomings) -> Self {
        Self { shortcomings, ..Self::default() }
    }

    pub fn add(&mut self, record: &Record, calls: &Calls, batch: &mut Batch) {
        self.last_correlation = self.last_correlation.max(record.correlation());
        match *record {
            Record::Kernel(&records::Kernel { start, end, .. })
            | Record::Memcpy(&records::Memcpy { start, end, .. })
            | Record::PeerMemcpy(&records::PeerMemcpy { start, end, .. })
            | Record::Memset(&records::Memset { start, end, .. })
                if start == 0 || end == 0 =>
            {
                self.add_unfinished(record, batch);
            }
            Record::Kernel(kernel) => {
                self.shortcomings.see_kernel(kernel, batch);
                add_kernel(kernel, self.units_of_context.get(&kernel.context).copied(), batch);
            }
            Record::RuntimeCall(call) => self.add_call(call, Api::Runtime, calls, batch),
            Record::DriverCall(call) => self.add_call(call, Api::Driver, calls, batch),
            Record::Memcpy(record) => batch.push(&copy(record)),
            Record::CopyBatch(record, count) => {
                batch.push(&MemoryCopy { batched: count.try_into().ok(), ..copy(record) })
            }
            Record::PeerMemcpy(record) => batch.push(&peer_copy(record)),
            Record::Memset(record) => batch.push(&memset(record)),
            Record::Memory(record) => allocation(record).iter().for_each(|row| batch.push(row)),
            Record::Synchronization(record) => {
                self.wait(record).iter().for_each(|row| batch.push(row))
            }
            Record::EventRecord(record) => batch.push(&self.event_record(record)),
            Record::Device(device)
                if device.is_visible != 0 && self.known_devices.insert(device.id) =>
            {
                add_device(device, batch);
            }
            Record::Context(context) => {
                self.device_of_context.insert(context.id, context.device);
                streams::declare(context.null_stream.into(), StreamKind::Null, batch);
            }
            Record::GreenContext { id, device, multiprocessors } => {
                self.device_of_context.insert(id, device);
                self.units_of_context.insert(id, multiprocessors.into());
            }
            Record::Stream(stream) if stream.flag == records::stream_flag::NULL => {
                streams::declare(stream.id, StreamKind::Null, batch);
            }
            Record::Stream(stream) => self.streams.add_stream(stream.correlation, stream.id, batch),
            Record::Device(_) | Record::Other => {}
        }
    }

    pub fn restart_correlation(&mut self) {
        // They start again long before they would wrap.
        self.first_correlation = self.last_correlation % (1 << 31);
        self.last_correlation = self.first_correlation;
    }

    pub fn context_count(&self) -> usize {
        self.device_of_context.len()
    }

    pub fn has_several_threads(&self) -> bool {
        self.has_several_threads
    }

    pub fn has_seen_device(&self) -> bool {
        !self.known_devices.is_empty()
    }

    fn add_unfinished(&mut self, record: &Record, batch: &mut Batch) {
        let message = "GPU work has no times and is left out: it was still running when the \
                       recording ended, or the GPU faulted. If no CUDA call failed, synchronise \
                       before the program exits.";
        batch.loss(Cause::UnfinishedWork, Severity::Lost, Some(1), message);
        if let Record::Kernel(kernel) = record {
            let row = unfinished(kernel, batch.text(kernel.name.bytes()));
            batch.push(&row);
        }
    }

    fn add_call(&mut self, call: &records::Call, api: Api, calls: &Calls, batch: &mut Batch) {
        let Some(function) = calls.function(api, call.id) else { return };
        self.has_several_threads |= *self.first_thread.get_or_insert(call.thread) != call.thread;
        if function.creates_stream {
            self.streams.add_creating_call(call.correlation, batch);
        }
        function.omen.inspect(|&omen| self.shortcomings.see_call(omen, call.start, batch));
        // A call that has not returned by the end of the recording has no end.
        if function.is_wanted && call.end != 0 {
            let name = batch.text(function.name);
            batch.push(&ApiCall {
                name,
                api,
                start_ns: call.start,
                end_ns: call.end,
                thread_id: call.thread,
                correlation_id: call.correlation.into(),
                status: call.status.try_into().ok(),
            });
        }
    }

    fn wait(&self, record: &records::Synchronization) -> Option<Wait> {
        let kind = match record.waited_for {
            synchronization::EVENT_SYNCHRONIZE => WaitKind::Event,
            synchronization::STREAM_WAIT_EVENT => WaitKind::StreamOnEvent,
            synchronization::STREAM_SYNCHRONIZE => WaitKind::Stream,
            synchronization::CONTEXT_SYNCHRONIZE => WaitKind::Device,
            _ => return None,
        };
        Some(Wait {
            kind,
            start_ns: record.start,
            end_ns: record.end,
            correlation_id: record.correlation.into(),
            device: self.device_of_context.get(&record.context).copied(),
            stream: id(record.stream),
            event_id: id(record.event),
        })
    }

    fn event_record(&self, record: &records::EventRecord) -> Wait {
        Wait {
            kind: WaitKind::EventRecord,
            correlation_id: record.correlation.into(),
            device: self.device_of_context.get(&record.context).copied(),
            stream: id(record.stream),
            event_id: id(record.event),
            ..Wait::default()
        }
    }
}

fn id(id: u32) -> Option<u64> {
    (id != NO_ID).then_some(id.into())
}

/// Graphs and their nodes count from 1.
fn graph_id(id: impl Into<u64>) -> Option<u64> {
    Some(id.into()).filter(|&id| id != 0)
}

pub(super) fn unfinished(kernel: &records::Kernel, symbol: journal::Text) -> UnfinishedKernel {
    UnfinishedKernel {
        time_ns: journal::clock::now_ns(),
        symbol,
        device: kernel.device,
        stream: id(kernel.stream),
        correlation_id: kernel.correlation.into(),
        grid_id: kernel.grid_id.try_into().ok(),
        since_ns: Some(kernel.start).filter(|&start_ns| start_ns != 0),
        ..UnfinishedKernel::default()
    }
}

fn add_kernel(kernel: &records::Kernel, compute_units: Option<u32>, batch: &mut Batch) {
    let mut launch = Launch {
        symbol: batch.text(kernel.name.bytes()),
        device: kernel.device,
        stream: id(kernel.stream),
        registers: Some(kernel.registers.into()),
        shared_bytes: Some(kernel.static_shared_bytes.saturating_add(kernel.dynamic_shared_bytes)),
        static_shared_bytes: Some(kernel.static_shared_bytes),
        scratch_bytes: Some(kernel.local_bytes),
        compute_units,
        graph_id: graph_id(kernel.graph),
        graph_node_id: graph_id(kernel.graph_node),
        ..Launch::default()
    };
    launch.set_shape_in_blocks(
        [kernel.grid_x, kernel.grid_y, kernel.grid_z],
        [kernel.block_x, kernel.block_y, kernel.block_z],
    );
    let launch_id = batch.launch(&launch);
    batch.push(&Kernel {
        start_ns: kernel.start,
        end_ns: kernel.end,
        correlation_id: kernel.correlation.into(),
        launch_id,
        ..Kernel::default()
    });
}

fn memory(kind: impl Into<u32>) -> Memory {
    match kind.into() {
        memory_kind::PAGEABLE => Memory::Pageable,
        memory_kind::PINNED => Memory::Pinned,
        memory_kind::DEVICE | memory_kind::ARRAY | memory_kind::DEVICE_STATIC => Memory::Device,
        memory_kind::MANAGED | memory_kind::MANAGED_STATIC => Memory::Managed,
        _ => Memory::Unknown,
    }
}

/// The two kinds of copy record share these fields, but not their places.
macro_rules! common_copy {
    ($record:ident) => {
        MemoryCopy {
            bytes: Some($record.bytes),
            start_ns: $record.start,
            end_ns: $record.end,
            device: Some($record.device),
            stream: id($record.stream),
            correlation_id: $record.correlation.into(),
            source_memory: memory($record.source_kind),
            destination_memory: memory($record.destination_kind),
            graph_id: graph_id($record.graph),
            graph_node_id: graph_id($record.graph_node),
            ..MemoryCopy::default()
        }
    };
}

fn copy(record: &records::Memcpy) -> MemoryCopy {
    use copy_kind::{ATOA, ATOD, ATOH, DTOA, DTOD, DTOH, HTOA, HTOD, HTOH, PTOP};
    let device = Some(record.device);
    let (direction, source_device, destination_device) = match record.copy_kind {
        HTOD | HTOA => (Direction::HostToDevice, None, device),
        DTOH | ATOH => (Direction::DeviceToHost, device, None),
        DTOD | ATOA | ATOD | DTOA => (Direction::DeviceToDevice, device, device),
        HTOH => (Direction::HostToHost, None, None),
        PTOP => (Direction::PeerToPeer, None, None),
        _ => (Direction::Unknown, None, None),
    };
    MemoryCopy { direction, source_device, destination_device, ..common_copy!(record) }
}

fn peer_copy(record: &records::PeerMemcpy) -> MemoryCopy {
    MemoryCopy {
        direction: Direction::PeerToPeer,
        source_device: Some(record.source_device),
        destination_device: Some(record.destination_device),
        ..common_copy!(record)
    }
}

fn memset(record: &records::Memset) -> Memset {
    Memset {
        bytes: Some(record.bytes),
        start_ns: record.start,
        end_ns: record.end,
        device: Some(record.device),
        stream: id(record.stream),
        correlation_id: record.correlation.into(),
        graph_id: graph_id(record.graph),
        graph_node_id: graph_id(record.graph_node),
    }
}

fn allocation(record: &records::MemoryEvent) -> Option<Allocation> {
    let action = match record.operation {
        memory_operation::ALLOCATION => AllocationAction::Allocate,
        memory_operation::RELEASE => AllocationAction::Free,
        _ => return None,
    };
    // These are the global variables of each module that is loaded, not the program's requests.
    if [memory_kind::DEVICE_STATIC, memory_kind::MANAGED_STATIC].contains(&record.memory_kind) {
        return None;
    }
    let memory = memory(record.memory_kind);
    let is_on_host = matches!(memory, Memory::Pageable | Memory::Pinned);
    let is_pooled = record.pool_kind == records::pool_kind::LOCAL;
    Some(Allocation {
        action,
        memory,
        bytes: Some(record.bytes),
        address: Some(record.address),
        start_ns: record.timestamp,
        end_ns: record.timestamp,
        device: (!is_on_host && record.device != NO_ID).then_some(record.device),
        // CUPTI 13.5 gives 0 for none.
        stream: id(record.stream).filter(|&stream| stream != 0),
        correlation_id: record.correlation.into(),
        pool_bytes: is_pooled.then_some(record.pool_bytes),
        pool_address: is_pooled.then_some(record.pool_address),
        ..Allocation::default()
    })
}

fn add_device(device: &records::Device, batch: &mut Batch) {
    let row = Device {
        id: device.id,
        vendor: Vendor::Nvidia,
        name: batch.text(device.name.bytes()),
        architecture: batch.text(format!("sm_{}{}", device.major, device.minor)),
        uuid: batch.text(vendor::cuda::uuid_text(device.uuid)),
        compute_units: Some(device.multiprocessors),
        wave_size: Some(device.warp_size),
        max_waves_per_unit: Some(device.max_warps),
        max_blocks_per_unit: Some(device.max_blocks),
        registers_per_unit: Some(device.registers),
        shared_bytes_per_unit: Some(device.shared_bytes),
        clock_khz: Some(device.clock_khz),
        memory_bytes: Some(device.memory_bytes),
        memory_bytes_per_second: Some(device.memory_kilobytes_per_second.saturating_mul(1000)),
        l2_bytes: Some(device.l2_bytes.into()),
        ..Device::default()
    };
    batch.push(&row);
}
