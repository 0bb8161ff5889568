//! What a capture knows of a run and rocprofv3's files have no place for. It travels under a key
//! of its own, so that an export of an incomplete recording still reads as incomplete.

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
    pub fn restore(self, process: &mut Process) {
        process.info = self.process;
        for loss in self.losses {
            let severity = Severity::from_label(&loss.severity).unwrap_or_default();
            process.add_loss(&loss.cause, severity, loss.count, &loss.message);
        }
    }
}

/// In the form of a UUID.
pub fn dashed(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
