//! What a recording does not hold, and why.

use crate::{Text, field::labels, row::row};

labels! {
    Severity {
        /// Records are missing, so the recording is incomplete.
        Lost = "lost",
        /// The records are all there, but some values should not be trusted.
        Doubtful = "doubtful",
        /// Worth knowing; nothing that was asked for is missing.
        Note = "note",
    }
}

row! {
    Loss {
        /// The word of a [`super::Cause`]. It is text so that a later release's word survives.
        cause: Text,
        severity: Severity,
        /// How many records it concerns, if known.
        count: Option<u64>,
        /// What happened and what to do about it, in full sentences.
        message: Text,
    }
}

row! {
    /// A period in which collection was on. A process without any was recorded throughout.
    Window {
        start_ns: u64 => Start,
        end_ns: u64 => End,
    }
}
