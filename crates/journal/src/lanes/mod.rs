//! A buffer for each thread.
//!
//! When a thread has added some entries it reserves their place in the file, by one addition to a
//! shared count. So the file has the order in which entries were added, whichever thread did so,
//! and any length of it is a state that the process was in.
//!
//! Locks are taken in this order: the list of lanes, one lane, the definitions.

#[cfg(test)]
mod models;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::Batch;
use crate::definitions::Definitions;
use crate::sync::{AtomicU64, Mutex, MutexGuard, lock};

#[derive(Default)]
pub(crate) struct Lanes {
    definitions: Arc<Definitions>,
    /// The bytes of all the lanes' entries so far.
    reserved: Arc<AtomicU64>,
    list: Mutex<List>,
}

#[derive(Default)]
struct List {
    buffers: Vec<Arc<Mutex<Buffer>>>,
    /// How many of the reserved bytes have been taken.
    taken: u64,
}

struct Buffer {
    batch: Batch,
    /// The place and the length of each run of the batch's bytes.
    runs: Vec<(u64, usize)>,
}

/// One thread's way into a journal. What it added is written even after it is dropped.
pub struct Lane {
    buffer: Arc<Mutex<Buffer>>,
    reserved: Arc<AtomicU64>,
}

/// What is added through it reaches the file together, or not at all.
pub struct OpenBatch<'a> {
    buffer: MutexGuard<'a, Buffer>,
    start: usize,
    reserved: &'a AtomicU64,
}

impl Lanes {
    pub fn add(&self) -> Lane {
        let batch = Batch::new(self.definitions.clone());
        let buffer = Arc::new(Mutex::new(Buffer { batch, runs: Vec::new() }));
        lock(&self.list).buffers.push(buffer.clone());
        Lane { buffer, reserved: self.reserved.clone() }
    }

    /// Of everything that was ever added.
    pub fn total_bytes(&self) -> u64 {
        self.reserved.load(Acquire) + self.definitions.total_bytes()
    }

    /// Removes what has been added so far: the definitions, and the entries that follow them.
    pub fn take(&self) -> [Vec<u8>; 2] {
        let List { buffers, taken } = &mut *lock(&self.list);
        let end = self.reserved.load(Acquire);
        let start = std::mem::replace(taken, end);
        let mut entries = vec![0; (end - start) as usize];
        buffers.retain(|buffer| {
            let is_in_use = Arc::strong_count(buffer) > 1;
            let (runs, bytes, has_more) = lock(buffer).take_before(end);
            let mut rest = &bytes[..];
            for (place, length) in runs {
                let run;
                (run, rest) = rest.split_at(length);
                entries[(place - start) as usize..][..length].copy_from_slice(run);
            }
            is_in_use || has_more
        });
        // Last, so that they include all that these entries refer to.
        [self.definitions.take(), entries]
    }
}

impl Buffer {
    /// The runs, their bytes, and whether later ones stay.
    fn take_before(&mut self, end: u64) -> (Vec<(u64, usize)>, Vec<u8>, bool) {
        let bytes = &mut self.batch.entries.bytes;
        let later = self.runs.split_off(self.runs.partition_point(|run| run.0 < end));
        let later_bytes =
            bytes.split_off(bytes.len() - later.iter().map(|run| run.1).sum::<usize>());
        let runs = std::mem::replace(&mut self.runs, later);
        (runs, std::mem::replace(bytes, later_bytes), !self.runs.is_empty())
    }
}

impl Lane {
    /// Drop it before a commit or another call of this on the same thread, or that deadlocks.
    pub fn batch(&self) -> OpenBatch<'_> {
        let buffer = lock(&self.buffer);
        OpenBatch { start: buffer.batch.entries.bytes.len(), buffer, reserved: &self.reserved }
    }
}

impl Drop for OpenBatch<'_> {
    fn drop(&mut self) {
        let length = self.entries.bytes.len() - self.start;
        if length > 0 {
            let place = self.reserved.fetch_add(length as u64, AcqRel);
            self.buffer.runs.push((place, length));
        }
    }
}

impl Deref for OpenBatch<'_> {
    type Target = Batch;

    fn deref(&self) -> &Batch {
        &self.buffer.batch
    }
}

impl DerefMut for OpenBatch<'_> {
    fn deref_mut(&mut self) -> &mut Batch {
        &mut self.buffer.batch
    }
}
