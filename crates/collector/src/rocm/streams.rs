//! Numbers the program's streams. HIP reuses a destroyed stream's handle, and has one handle for
//! all the threads' own streams.

use std::cell::Cell;
use std::sync::Mutex;

use journal::rows::{Stream, StreamKind};
use rustc_hash::FxHashMap;

use crate::guard::lock;
use crate::recorder::Recorder;

pub const NULL_HANDLE: u64 = 0;
const LEGACY_HANDLE: u64 = 1;
pub const PER_THREAD_HANDLE: u64 = 2;

thread_local! {
    /// With the address of its `Streams`, since a forked child starts from 1 again.
    static PER_THREAD: Cell<(usize, u64)> = const { Cell::new((0, 0)) };
}

#[derive(Default)]
pub struct Streams(Mutex<Known>);

#[derive(Default)]
struct Known {
    ids: FxHashMap<u64, u64>,
    last_id: u64,
}

impl Streams {
    pub fn add(&self, recorder: &Recorder, handle: u64) {
        let mut known = lock(&self.0);
        known.ids.remove(&handle);
        known.id_of(recorder, handle);
    }

    pub fn remove(&self, handle: u64) {
        lock(&self.0).ids.remove(&handle);
    }

    pub fn name(&self, recorder: &Recorder, handle: u64, name: &[u8]) {
        let kind = match handle {
            NULL_HANDLE | LEGACY_HANDLE => StreamKind::Null,
            PER_THREAD_HANDLE => StreamKind::Implicit,
            _ => StreamKind::Created,
        };
        let vendor_id = self.id_of(recorder, handle);
        recorder.write(|batch| {
            let name = batch.text(name);
            batch.push(&Stream { vendor_id, kind, name, ..Stream::default() });
        });
    }

    pub fn id_of(&self, recorder: &Recorder, handle: u64) -> u64 {
        let owner = std::ptr::from_ref(self).addr();
        match (handle, PER_THREAD.get()) {
            (NULL_HANDLE | LEGACY_HANDLE, _) => 0,
            (PER_THREAD_HANDLE, (known_to, id)) if known_to == owner => id,
            (PER_THREAD_HANDLE, _) => {
                let id = lock(&self.0).add(recorder, StreamKind::Implicit);
                PER_THREAD.set((owner, id));
                id
            }
            _ => lock(&self.0).id_of(recorder, handle),
        }
    }
}

impl Known {
    fn id_of(&mut self, recorder: &Recorder, handle: u64) -> u64 {
        self.ids.get(&handle).copied().unwrap_or_else(|| {
            let id = self.add(recorder, StreamKind::Created);
            self.ids.insert(handle, id);
            id
        })
    }

    fn add(&mut self, recorder: &Recorder, kind: StreamKind) -> u64 {
        self.last_id += 1;
        recorder.write(|batch| {
            batch.push(&Stream { vendor_id: self.last_id, kind, ..Stream::default() })
        });
        self.last_id
    }
}
