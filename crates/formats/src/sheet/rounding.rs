//! Notices timestamps that a spreadsheet has cut to the digits that it keeps.

use std::path::Path;

use capture::{Cause, Process, Severity};

const SPREADSHEET_DIGITS: u32 = 15;

/// Of the timestamps with more digits than a spreadsheet keeps.
#[derive(Clone, Copy, Default)]
pub struct LongTimestamps {
    seen: u64,
    ending_in_zeros: u64,
}

impl LongTimestamps {
    pub fn with(mut self, timestamp: u64) -> Self {
        let excess = (timestamp.max(1).ilog10() + 1).saturating_sub(SPREADSHEET_DIGITS);
        if excess > 0 {
            self.seen += 1;
            self.ending_in_zeros += u64::from(timestamp.is_multiple_of(10_u64.pow(excess)));
        }
        self
    }

    pub fn note_rounding(self, path: &Path, process: &mut Process) {
        // Six true timestamps all end in zero once in a million files.
        if self.seen >= 6 && self.ending_in_zeros == self.seen {
            let message = format!(
                "Every timestamp in {} has only 15 significant digits, as after a spreadsheet has \
                 saved it, so short durations are inexact. Use the original file.",
                path.display()
            );
            process.add_loss(
                Cause::RoundedTimestamps,
                Severity::Doubtful,
                Some(self.seen),
                &message,
            );
        }
    }
}
