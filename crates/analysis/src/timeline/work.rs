//! Kernels, copies and memsets, seen alike.

use capture::{Process, TimeRange, Timed};

/// A position in the table of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WorkId {
    Kernel(usize),
    Copy(usize),
    Memset(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Work {
    pub id: WorkId,
    /// Never after the end.
    pub start_ns: u64,
    pub end_ns: u64,
    pub correlation_id: u64,
    pub device: Option<u32>,
    pub stream: Option<u64>,
    pub is_in_graph: bool,
}

impl Work {
    pub fn count(process: &Process) -> usize {
        let tables = &process.tables;
        tables.kernels.len() + tables.copies.len() + tables.memsets.len()
    }

    /// Numbers run through the kernels, then the copies, then the memsets.
    #[inline]
    pub fn numbered(process: &Process, number: usize) -> Self {
        let tables = &process.tables;
        let new = |id, time: TimeRange, correlation_id, device, stream, graph: Option<u64>| {
            let (start_ns, end_ns) = (time.start_ns.min(time.end_ns), time.end_ns);
            let is_in_graph = graph.is_some_and(|graph| graph != 0);
            Self { id, start_ns, end_ns, correlation_id, device, stream, is_in_graph }
        };
        if let Some(kernel) = tables.kernels.get(number) {
            let (id, launch) = (WorkId::Kernel(number), process.launch(kernel));
            return new(
                id,
                kernel.time_range(),
                kernel.correlation_id,
                Some(launch.device),
                launch.stream,
                launch.graph_id,
            );
        }
        let number = number - tables.kernels.len();
        if let Some(copy) = tables.copies.get(number) {
            return new(
                WorkId::Copy(number),
                copy.time_range(),
                copy.correlation_id,
                copy.device,
                copy.stream,
                copy.graph_id,
            );
        }
        let number = number - tables.copies.len();
        let set = &tables.memsets[number];
        new(
            WorkId::Memset(number),
            set.time_range(),
            set.correlation_id,
            set.device,
            set.stream,
            set.graph_id,
        )
    }

    pub fn shares_stream_with(&self, other: &Self) -> bool {
        (self.device, self.stream) == (other.device, other.stream)
    }

    /// The nodes of one graph launch do.
    pub fn shares_launch_with(&self, other: &Self) -> bool {
        self.correlation_id != 0 && self.correlation_id == other.correlation_id
    }
}

impl Timed for Work {
    fn time_range(&self) -> TimeRange {
        TimeRange { start_ns: self.start_ns, end_ns: self.end_ns }
    }
}
