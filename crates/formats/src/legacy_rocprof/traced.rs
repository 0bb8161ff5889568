//! What `--hip-trace`, `--hsa-trace` and `--roctx-trace` record.

use capture::{
    Api, ApiCall, Direction, Kernel, Launch, Marker, MarkerKind, MemoryCopy, Memset, TimeRange,
};

use super::Records;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Markers,
    Copies,
    HipCalls,
    HsaCalls,
    Kernels,
}

pub struct Traced<'a> {
    pub name: &'a str,
    pub time: TimeRange,
    pub pid: u32,
    pub thread_id: Option<u32>,
    pub correlation_id: u64,
    pub device: Option<u32>,
    pub queue: Option<u64>,
    pub stream: Option<u64>,
    /// Of a call, as `( dst(0x7f00) sizeBytes(4096))`.
    pub arguments: &'a str,
}

impl Records {
    pub(super) fn add_traced(&mut self, section: Section, record: &Traced) {
        match section {
            Section::Markers => self.add_marker(record),
            Section::Copies => self.add_copy(record),
            Section::HipCalls => self.add_call(Api::Runtime, record),
            // It is no call, but the start of an arrow to a kernel.
            Section::HsaCalls if record.name == "hsa_dispatch" => {}
            // These count their ids apart from HIP's.
            Section::HsaCalls => {
                self.add_call(Api::HsaCore, &Traced { correlation_id: 0, ..*record })
            }
            Section::Kernels if record.name.contains("<barrier packet>") => self.barriers += 1,
            Section::Kernels => self.add_kernel(record),
        }
    }

    fn add_kernel(&mut self, record: &Traced) {
        let Traced { time, thread_id, correlation_id, queue, stream, .. } = *record;
        self.has_traced_kernels = true;
        let (process, name) = self.process_and_kernel(record.pid, record.name);
        let device = record.device.unwrap_or(0);
        let launch = Launch { name, device, queue, stream, thread_id, ..Launch::default() };
        let launch_id = process.intern_launch(launch);
        let TimeRange { start_ns, end_ns } = time;
        let kernel = Kernel { start_ns, end_ns, correlation_id, launch_id, ..Kernel::default() };
        process.tables.kernels.push(kernel);
    }

    fn add_copy(&mut self, record: &Traced) {
        let Traced { name, thread_id, device, stream, .. } = *record;
        let TimeRange { start_ns, end_ns } = record.time;
        let correlation_id = if name == "async-copy" { 0 } else { record.correlation_id };
        let tables = &mut self.processes.get(record.pid).tables;
        if name.starts_with("Fill") {
            let memset =
                Memset { start_ns, end_ns, device, stream, correlation_id, ..Memset::default() };
            return tables.memsets.push(memset);
        }
        let direction = match name.trim_start_matches("Copy").trim_end_matches("2D") {
            "HostToDevice" => Direction::HostToDevice,
            "DeviceToHost" => Direction::DeviceToHost,
            "DeviceToDevice" => Direction::DeviceToDevice,
            _ => Direction::Unknown,
        };
        let copy = MemoryCopy { direction, start_ns, end_ns, ..MemoryCopy::default() };
        tables.copies.push(MemoryCopy { device, stream, correlation_id, thread_id, ..copy });
    }

    fn add_call(&mut self, api: Api, record: &Traced) {
        let Traced { pid, correlation_id, .. } = *record;
        let size =
            record.arguments.split_once("sizeBytes(").and_then(|(_, rest)| rest.split_once(')'));
        let bytes = size.and_then(|(digits, _)| digits.parse::<u64>().ok());
        self.sizes
            .extend(bytes.filter(|_| correlation_id != 0).map(|it| ((pid, correlation_id), it)));
        let process = self.processes.get(pid);
        process.tables.api_calls.push(ApiCall {
            name: process.strings.intern(record.name),
            api,
            start_ns: record.time.start_ns,
            end_ns: record.time.end_ns,
            thread_id: record.thread_id.unwrap_or(0),
            correlation_id,
            status: None,
        });
    }

    /// A mark is written as a range of one nanosecond.
    fn add_marker(&mut self, record: &Traced) {
        let TimeRange { start_ns, end_ns } = record.time;
        let is_mark = end_ns - start_ns == 1;
        let process = self.processes.get(record.pid);
        process.tables.markers.push(Marker {
            name: process.strings.intern(record.name),
            kind: if is_mark { MarkerKind::Mark } else { MarkerKind::ThreadRange },
            start_ns,
            end_ns: if is_mark { start_ns } else { end_ns },
            thread_id: record.thread_id.unwrap_or(0),
            ..Marker::default()
        });
    }
}
