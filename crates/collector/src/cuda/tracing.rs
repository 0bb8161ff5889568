//! The calls that change or flush tracing. Each needs the owner's leave.

use std::thread;
use std::time::{Duration, Instant};

use journal::rows::{Cause, Severity};
use journal::settings::Domains;
use vendor::cupti::Cupti;
use vendor::cupti::activity::kind;

use super::owner::{Driving, Tracer, Tracing};
use super::{Cuda, PATIENCE, rival};

/// These stay on between windows, so that what is made then is known later.
const RESOURCE_KINDS: [u32; 3] = [kind::DEVICE, kind::CONTEXT, kind::STREAM];
const DRAIN_POLL: Duration = Duration::from_millis(5);

impl Cuda {
    pub(super) fn set_resources_traced(&self, _: &Driving, on: bool) -> vendor::Result<()> {
        self.resource_kinds()?.try_for_each(|kind| self.cupti.set_kind(kind, on))?;
        self.calls.set_lasting_traced(&self.cupti, on)
    }

    /// Those that were made before CUPTI was there.
    pub(super) fn list_resources(&self, _: &Driving) -> vendor::Result<()> {
        self.resource_kinds()?.try_for_each(|kind| self.cupti.dump_kind(kind))
    }

    fn resource_kinds(&self) -> vendor::Result<impl Iterator<Item = u32>> {
        let green = vendor::cupti::green_context_kind(self.cupti.version()?);
        Ok(RESOURCE_KINDS.into_iter().chain(green))
    }

    pub(super) fn set_tracing(&self, _: &Driving, on: bool) {
        if !on {
            super::detaching::forbid();
        }
        for kind in kinds(&self.recorder.settings.domains) {
            self.note_failure(self.cupti.set_kind(kind, on));
        }
        self.note_failure(self.calls.set_traced(&self.cupti, on, self.is_late()));
    }

    /// Returns whether CUPTI holds nothing more.
    pub(super) fn flush_finished_work(&self, _: &Driving) -> bool {
        self.buffers.note_start_of_flush();
        if !self.flush_with(Cupti::flush) {
            return true;
        }
        self.buffers.note_flush();
        if let Ok(count @ 1..) = self.cupti.dropped_records(0, 0) {
            let message = "CUPTI dropped records for lack of memory. Record a shorter window.";
            self.recorder.loss(Cause::DroppedRecords, Severity::Lost, Some(count as u64), message);
        }
        self.buffers.all_returned()
    }

    pub(super) fn drain(&self, driving: &Driving) {
        let started = Instant::now();
        while !self.flush_finished_work(driving) && started.elapsed() < PATIENCE {
            thread::sleep(DRAIN_POLL);
        }
        self.flush_unfinished_work(driving);
    }

    /// That work never gets its times.
    pub(super) fn flush_unfinished_work(&self, _: &Driving) {
        self.flush_with(Cupti::flush_everything);
    }

    /// Returns false if CUPTI has shut down.
    fn flush_with(&self, flush: fn(&Cupti) -> vendor::Result<()>) -> bool {
        let flushed = self.right_of_way.flush(|| flush(&self.cupti));
        if flushed.is_err() && rival::has_shut_down(self) {
            return false;
        }
        self.note_failure(flushed);
        true
    }
}

impl Tracer for Cuda {
    /// The usual tracing patches code into kernels. The hardware would count that code, a few
    /// percent of a short kernel, and counters that patch kernels themselves would stay zero. The
    /// record of a replayed kernel would never be complete, and a kill would lose it. The kind of
    /// tracing that runs kernels one at a time patches nothing, but must never meet a collective.
    fn trace_kernels(&self, _: &Driving, way: Tracing) {
        let (from, to) = match way {
            Tracing::Measured => (kind::CONCURRENT_KERNEL, kind::KERNEL),
            Tracing::Usual => (kind::KERNEL, kind::CONCURRENT_KERNEL),
        };
        self.note_failure(self.cupti.set_kind(from, false));
        if self.recorder.gate.is_collecting() {
            self.note_failure(self.cupti.set_kind(to, true));
        }
    }
}

fn kinds(domains: &Domains) -> impl Iterator<Item = u32> {
    // Either kind slows every launch by 5%, even after it is turned off. Without them, what a call
    // waited for is told from the times.
    let waits = domains.all_calls && !domains.apis.is_empty();
    let kinds = [
        (kind::CONCURRENT_KERNEL, domains.kernels),
        // This brings the records of copies between GPUs too, as it does for `torch.profiler`. With
        // their own kind on as well, CUPTI 13.0 keeps a pointer to the last copy past the flush
        // that frees it, and a graph's first launch follows that pointer and crashes the program.
        (kind::MEMCPY, domains.copies),
        (kind::MEMSET, domains.copies),
        (kind::MEMORY2, domains.allocations),
        (kind::SYNCHRONIZATION, waits),
        (kind::CUDA_EVENT, waits),
    ];
    kinds.into_iter().filter_map(|(kind, wanted)| wanted.then_some(kind))
}
