//! One thread's entries on their way to the file.

use std::sync::Arc;

use crate::Text;
use crate::definitions::{Definitions, Known};
use crate::encoding::Entries;
use crate::layout::tag;
use crate::rows::{Cause, Launch, LaunchId, Loss, Operator, OperatorId, Record, Severity};

/// Enough for the kernels of a model, which then never wait for another thread's definitions.
const REMEMBERED_BYTES: usize = 512 << 10;

pub struct Batch {
    pub(crate) entries: Entries,
    definitions: Arc<Definitions>,
    strings: Known<Vec<u8>, Text, REMEMBERED_BYTES>,
    launches: Known<Launch, LaunchId, REMEMBERED_BYTES>,
}

impl Batch {
    pub(crate) fn new(definitions: Arc<Definitions>) -> Self {
        let (entries, strings, launches) = Default::default();
        Self { entries, definitions, strings, launches }
    }

    /// The same string may get another handle later.
    pub fn text(&mut self, string: impl AsRef<[u8]>) -> Text {
        match string.as_ref() {
            [] => Text::EMPTY,
            string => self.strings.id(string, || self.definitions.text(string)),
        }
    }

    /// The `launch_id` of `launch`. Leave its name empty to have the symbol demangled later.
    pub fn launch(&mut self, launch: &Launch) -> LaunchId {
        self.launches.id(launch, || self.definitions.launch(launch))
    }

    /// Adds a row to `operators`, even if an equal one is there.
    pub fn operator(&mut self, operator: &Operator) -> OperatorId {
        self.definitions.operator(operator)
    }

    pub fn push<R: Record>(&mut self, row: &R) {
        self.entries.push_row(row);
    }

    pub fn loss(&mut self, cause: Cause, severity: Severity, count: Option<u64>, message: &str) {
        let (cause, message) = (self.text(cause.label()), self.text(message));
        self.push(&Loss { cause, severity, count, message });
    }

    /// Marks where a reader that wants only the latest window starts.
    pub fn checkpoint(&mut self) {
        self.entries.push(tag::CHECKPOINT, &[]);
    }

    /// Says that the process ended with nothing left to write.
    pub fn end(&mut self, end_ns: u64) {
        self.entries.push(tag::END, &end_ns.to_le_bytes());
    }
}
