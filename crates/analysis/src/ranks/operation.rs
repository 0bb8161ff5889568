//! What a kernel of NCCL or RCCL does.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Operation {
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
    Broadcast,
    Reduce,
    /// Sends and receives, whose peers the traces do not name.
    PointToPoint,
    /// RCCL runs every operation in one kernel.
    Unknown,
}

use Operation::*;

/// A word comes before those that it contains.
const WORDS: [(&str, Operation); 11] = [
    ("allreduce", AllReduce),
    ("barrier", AllReduce),
    ("allgather", AllGather),
    ("reducescatter", ReduceScatter),
    ("alltoall", AllToAll),
    ("broadcast", Broadcast),
    ("reduce", Reduce),
    ("send", PointToPoint),
    ("recv", PointToPoint),
    ("gather", PointToPoint),
    ("scatter", PointToPoint),
];

impl Operation {
    /// `None` for a kernel that computes.
    pub fn of_kernel(name: &str) -> Option<Self> {
        let function = name.trim_start_matches("void ").split(['(', '<']).next()?;
        let libraries = ["nccl", "rccl", "msccl"];
        libraries.iter().any(|library| function.starts_with(library)).then(|| Self::named(function))
    }

    /// From any spelling, such as `_reduce_scatter_base`.
    pub fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase().replace('_', "");
        WORDS.iter().find(|(word, _)| name.contains(word)).map_or(Unknown, |&(_, found)| found)
    }

    pub fn label(self) -> &'static str {
        match self {
            AllReduce => "all-reduce",
            AllGather => "all-gather",
            ReduceScatter => "reduce-scatter",
            AllToAll => "all-to-all",
            Broadcast => "broadcast",
            Reduce => "reduce",
            PointToPoint => "point-to-point",
            Unknown => "other",
        }
    }

    /// Whether no rank can leave before the last has come. A broadcast's root can.
    pub fn synchronises(self) -> bool {
        !matches!(self, Broadcast | Reduce | PointToPoint)
    }

    /// Bytes over the busiest link for each byte of the message, as nccl-tests counts them.
    pub fn bus_factor(self, group_size: u32) -> Option<f64> {
        let others = 1.0 - 1.0 / f64::from(group_size.max(1));
        match self {
            AllReduce => Some(2.0 * others),
            AllGather | ReduceScatter | AllToAll => Some(others),
            Broadcast | Reduce | PointToPoint => Some(1.0),
            Unknown => None,
        }
    }
}
