//! The collectives of one communicator on one rank, in order.

use std::collections::BTreeMap;

use capture::{Collective, Kernel, Process, Timed};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::operation::Operation;

/// Of one rank, over all its series.
const MOST_CALLS: usize = 4096;
/// A sample is made of runs of calls, so that ranks whose counts are a little apart still share some.
const RUN_LENGTH: u32 = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Series {
    pub communicator: Communicator,
    pub group_size: Option<u32>,
    pub count: u32,
    pub total_ns: u64,
    /// All of them, or a sample that every rank chooses alike.
    pub calls: Vec<Call>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Communicator {
    Named(String),
    /// Frameworks give each communicator a stream. This is its position among such streams.
    Stream(u64),
    /// A graph's kernels run on whichever stream the driver picks.
    Graphs,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "Fields", into = "Fields")]
pub struct Call {
    pub ordinal: u32,
    pub operation: Operation,
    /// 0 if unknown.
    pub bytes: u64,
    pub end_ns: u64,
    pub duration_ns: u64,
}

/// Without their names, calls take half the room on the way from an executor.
type Fields = (u32, Operation, u64, u64, u64);

impl From<Fields> for Call {
    fn from((ordinal, operation, bytes, end_ns, duration_ns): Fields) -> Self {
        Self { ordinal, operation, bytes, end_ns, duration_ns }
    }
}

impl From<Call> for Fields {
    fn from(call: Call) -> Self {
        (call.ordinal, call.operation, call.bytes, call.end_ns, call.duration_ns)
    }
}

impl Call {
    /// Only in an all-to-all may each rank send another amount.
    pub fn is_like(&self, other: &Self) -> bool {
        self.operation == other.operation
            && (self.bytes == other.bytes || self.operation == Operation::AllToAll)
    }
}

impl Series {
    /// `kernels` are those that communicate, in order, with what their names say.
    pub fn all(process: &Process, kernels: &[(Kernel, Operation)]) -> Vec<Self> {
        let rows = process.tables.collectives.iter();
        let stated: FxHashMap<_, _> = rows.map(|row| (row.dispatch_id, row)).collect();
        let mut found = BTreeMap::<Communicator, Self>::new();
        for &(ref kernel, by_name) in kernels {
            let stated = stated.get(&kernel.dispatch_id).copied();
            let operation = stated.map(|row| Operation::named(&process.strings[row.operation]));
            let operation = operation.filter(|&it| it != Operation::Unknown).unwrap_or(by_name);
            if operation == Operation::PointToPoint {
                continue;
            }
            let series = found.entry(communicator(process, kernel, stated));
            let series = series.or_insert_with_key(|communicator| Self {
                communicator: communicator.clone(),
                group_size: stated.and_then(|row| row.group_size),
                count: 0,
                total_ns: 0,
                calls: Vec::new(),
            });
            let (ordinal, end_ns, duration_ns) =
                (series.count, kernel.end_ns, kernel.duration_ns());
            let bytes = stated.and_then(|row| row.bytes).unwrap_or(0);
            series.calls.push(Call { ordinal, operation, bytes, end_ns, duration_ns });
            series.count += 1;
            series.total_ns = series.total_ns.saturating_add(duration_ns);
        }
        let mut all: Vec<_> = found.into_values().collect();
        let streams = all.iter_mut().filter_map(|series| match &mut series.communicator {
            Communicator::Stream(id) => Some(id),
            _ => None,
        });
        streams.zip(0..).for_each(|(id, position)| *id = position);
        thin_out(&mut all);
        all
    }

    pub fn is_sampled(&self) -> bool {
        self.calls.len() < self.count as usize
    }
}

fn communicator(process: &Process, kernel: &Kernel, stated: Option<&Collective>) -> Communicator {
    let launch = process.launch(kernel);
    match stated.filter(|row| !row.group.is_empty()) {
        Some(row) => Communicator::Named(process.strings[row.group].into()),
        None if launch.graph_id.is_some_and(|id| id != 0) => Communicator::Graphs,
        None => Communicator::Stream(launch.stream.or(launch.queue).unwrap_or(0)),
    }
}

/// Halves the longest series until all fit. A smaller sample lies within every larger one.
fn thin_out(all: &mut [Series]) {
    // Steps of the golden ratio spread evenly and fall in with no period of the program.
    let lot = |call: &Call| (call.ordinal / RUN_LENGTH + 1).wrapping_mul(0x9e37_79b9);
    while all.iter().map(|series| series.calls.len()).sum::<usize>() > MOST_CALLS {
        let longest = all.iter_mut().max_by_key(|series| series.calls.len());
        let Some(Series { calls, .. }) = longest else { return };
        let fewest = calls.iter().map(|call| lot(call).leading_zeros()).min().unwrap_or(0);
        calls.retain(|call| lot(call).leading_zeros() > fewest);
    }
    all.iter_mut().for_each(|series| series.calls.shrink_to_fit());
}
