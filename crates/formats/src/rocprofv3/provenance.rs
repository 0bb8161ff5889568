//! What a capture knows of a run and rocprofv3's files have no place for. It travels under a key
//! of its own, so that an export of an incomplete recording still reads as incomplete.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use capture::{Process, ProcessInfo, Severity};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    process: ProcessInfo,
    losses: Vec<Loss>,
}

#[derive(Serialize, Deserialize)]
struct Loss {
    cause: String,
    severity: String,
    count: Option<u64>,
    message: String,
}

impl Provenance {
    pub fn of(process: &Process) -> Self {
        let loss = |loss: &capture::Loss| Loss {
            cause: process.strings[loss.cause].into(),
            severity: loss.severity.label().into(),
            count: loss.count,
            message: process.strings[loss.message].into(),
        };
        Self {
            process: process.info.clone(),
            losses: process.tables.losses.iter().map(loss).collect(),
        }
    }

    pub fn restore(self, process: &mut Process) {
        process.info = self.process;
        for loss in self.losses {
            let severity = Severity::from_label(&loss.severity).unwrap_or_default();
            process.add_stored_loss(&loss.cause, severity, loss.count, &loss.message);
        }
    }
}

/// In the form of a UUID.
pub fn dashed(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// A version 7 UUID: the time in milliseconds, then random bits.
pub fn new_guid() -> String {
    let milliseconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let random = u128::from(RandomState::new().hash_one(std::process::id()));
    dashed(
        milliseconds << 80
            | 0x7 << 76
            | (random >> 62) << 64
            | 0b10 << 62
            | random & ((1 << 62) - 1),
    )
}
