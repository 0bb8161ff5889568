//! Who a process is.

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::job;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

impl Exit {
    pub fn code(self) -> Option<i32> {
        if let Self::Code(code) = self { Some(code) } else { None }
    }

    pub fn signal(self) -> Option<i32> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessInfo {
    /// 0 if the source does not say.
    pub pid: u32,
    pub parent_pid: Option<u32>,
    /// Empty if the source does not say.
    pub host: String,
    pub command: Vec<String>,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// Which run of the program this is, from 1, when it ran once for each group of counters.
    pub pass: Option<u32>,
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
    pub exit: Option<Exit>,
    /// What wrote the records, such as `warpwave 0.1.0` or `kineto`.
    pub source: String,
}

impl ProcessInfo {
    /// A process on this host, with the rank that our own environment gives.
    pub fn of_this_job(pid: u32, command: impl Iterator<Item = OsString>) -> Self {
        let place = job::place();
        Self {
            pid,
            host: job::host_name(),
            command: command.map(|word| word.to_string_lossy().into_owned()).collect(),
            rank: place.map(|place| place.rank),
            world_size: place.and_then(|place| place.world_size),
            source: crate::SOURCE.to_owned(),
            ..Self::default()
        }
    }
}
