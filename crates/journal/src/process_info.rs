//! Who a process is.

use std::ffi::OsString;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{job, secrets};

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
    /// With its secrets masked, also where an earlier release stored them.
    #[serde(deserialize_with = "masked")]
    pub command: Vec<String>,
    pub rank: Option<u32>,
    pub world_size: Option<u32>,
    /// Which run of the program this is, from 1, when it ran once for each group of counters.
    pub pass: Option<u32>,
    /// Which start of the job this is, from 2, when its launcher restarted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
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
        let mut command = command.map(|word| word.to_string_lossy().into_owned()).collect();
        secrets::mask_words(&mut command);
        Self {
            pid,
            host: job::host_name(),
            command,
            rank: place.map(|place| place.rank),
            world_size: place.and_then(|place| place.world_size),
            attempt: job::attempt(),
            source: crate::SOURCE.to_owned(),
            ..Self::default()
        }
    }
}

fn masked<'de, D: Deserializer<'de>>(stored: D) -> Result<Vec<String>, D::Error> {
    let mut command = Vec::deserialize(stored)?;
    secrets::mask_words(&mut command);
    Ok(command)
}
