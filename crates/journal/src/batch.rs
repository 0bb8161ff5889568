//! Entries on their way to the file.

use rustc_hash::FxHashMap;

use crate::Text;
use crate::encoding::{encode_row, put_integer};
use crate::layout::{BLOCK_HEAD_BYTES, tag};
use crate::rows::{Cause, Launch, LaunchId, Loss, Record, Severity};

/// A program that names every range differently must not grow without end, so the memory of what
/// was already written is bounded. Forgetting only costs writing a string or launch again.
const REMEMBERED_STRING_BYTES: usize = 16 << 20;
const REMEMBERED_LAUNCHES: usize = 50_000;
const BYTES_PER_MAP_ENTRY: usize = 64;

pub struct Batch {
    /// Starts with room for the block's head.
    block: Vec<u8>,
    row: Vec<u8>,
    strings: FxHashMap<Box<[u8]>, Text>,
    string_bytes: usize,
    string_count: usize,
    launches: FxHashMap<Launch, LaunchId>,
    launch_count: usize,
}

impl Batch {
    pub(crate) fn new() -> Self {
        Self {
            block: vec![0; BLOCK_HEAD_BYTES],
            row: Vec::new(),
            strings: FxHashMap::default(),
            string_bytes: 0,
            string_count: 0,
            launches: FxHashMap::default(),
            launch_count: 0,
        }
    }

    /// The same string may get another handle later.
    pub fn text(&mut self, string: impl AsRef<[u8]>) -> Text {
        let string = string.as_ref();
        if string.is_empty() {
            return Text::EMPTY;
        }
        if let Some(&text) = self.strings.get(string) {
            return text;
        }
        if self.string_bytes > REMEMBERED_STRING_BYTES {
            self.strings.clear();
            self.string_bytes = 0;
        }
        self.string_count += 1;
        self.string_bytes += string.len() + BYTES_PER_MAP_ENTRY;
        let text = Text::from_index(self.string_count);
        self.strings.insert(string.into(), text);
        self.push_entry(tag::STRING, string);
        text
    }

    /// The `launch_id` of `launch`. Leave its name empty to have the symbol demangled later.
    pub fn launch(&mut self, launch: &Launch) -> LaunchId {
        if let Some(&id) = self.launches.get(launch) {
            return id;
        }
        if self.launches.len() >= REMEMBERED_LAUNCHES {
            self.launches.clear();
        }
        let id = LaunchId::from_index(self.launch_count);
        self.launch_count += 1;
        self.launches.insert(*launch, id);
        self.push(launch);
        id
    }

    pub fn push<R: Record>(&mut self, row: &R) {
        self.row.clear();
        encode_row(&mut self.row, row);
        put_entry(&mut self.block, R::TAG, &self.row);
    }

    pub fn loss(&mut self, cause: Cause, severity: Severity, count: Option<u64>, message: &str) {
        let (cause, message) = (self.text(cause.label()), self.text(message));
        self.push(&Loss { cause, severity, count, message });
    }

    /// Marks where a reader that wants only the latest window starts.
    pub fn checkpoint(&mut self) {
        self.push_entry(tag::CHECKPOINT, &[]);
    }

    /// Says that the process ended with nothing left to write.
    pub fn end(&mut self, end_ns: u64) {
        self.push_entry(tag::END, &end_ns.to_le_bytes());
    }

    pub(crate) fn push_entry(&mut self, tag: u8, bytes: &[u8]) {
        put_entry(&mut self.block, tag, bytes);
    }

    pub fn pending_bytes(&self) -> usize {
        self.block.len() - BLOCK_HEAD_BYTES
    }

    /// Exchanges the pending block for `spare`, whose memory is reused.
    pub(crate) fn swap_block(&mut self, spare: &mut Vec<u8>) {
        spare.clear();
        spare.resize(BLOCK_HEAD_BYTES, 0);
        std::mem::swap(&mut self.block, spare);
    }
}

#[inline]
fn put_entry(block: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    block.push(tag);
    put_integer(block, bytes.len() as u64);
    block.extend_from_slice(bytes);
}
