//! Takes CUPTI out of the driver when a window closes, since it slows launches even while it traces
//! nothing, and brings it back for the next.
//!
//! Two things about `cuptiFinalize` shape this. A graph that has been launched with kernel tracing
//! on and then with it off faults at its first launch afterwards. So tracing stays on to the end, and
//! a process in which it was once turned off is never detached. And it waits for the GPU while it
//! blocks launches, for ever if a kernel waits for a later one. So launches are first held here,
//! where the wait can be given up.
//!
//! Coming back is not safe beside a thread that calls CUDA: now and then CUPTI 13.0 hands that call to
//! the state that it freed when it ended, and so spoils the heap.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use journal::clock::now_ns;
use journal::rows::Cause;
use vendor::cupti::callbacks::{CallData, Subscriber, domain, site};
use vendor::cupti::records::Kernel;

use super::owner::Driving;
use super::{Cuda, rival};
use crate::guard::{guarded, lock};

/// CUPTI 12.8. Earlier releases can crash in graphs, or when they flush the buffers of threads.
const FIRST_SAFE_VERSION: u32 = 26;
/// With more work than this in its queue, a program does not wait for its launches anyway.
const PATIENCE: Duration = Duration::from_millis(60);
const LONGEST_HOLD: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_micros(200);
/// For the threads that were waiting for the GPU to come out of their calls.
const SETTLING: Duration = Duration::from_millis(2);
/// Coming back takes some 20 ms, so a process stays attached once windows have often come sooner.
const WORTHWHILE_NS: u64 = 500_000_000;
const MOST_EARLY_RETURNS: u32 = 3;

// These are of the process, which can have several recordings.
static IS_HOLDING: AtomicBool = AtomicBool::new(false);
static THREADS_HELD: AtomicU32 = AtomicU32::new(0);
static HAS_ENDED: AtomicBool = AtomicBool::new(false);
static MUST_STAY: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
enum Role {
    Held,
    /// What CUPTI calls for a flush, or for its end, must not be held.
    Passing,
    Ending,
}

thread_local!(static ROLE: Cell<Role> = const { Cell::new(Role::Held) });

#[derive(Default)]
pub(super) struct Detachment {
    /// 0 while CUPTI is attached.
    since_ns: AtomicU64,
    early_returns: AtomicU32,
    has_returned: AtomicBool,
}

/// Kernel tracing has been turned off, or another tool may have done so.
pub(super) fn forbid() {
    MUST_STAY.store(true, SeqCst);
}

impl Cuda {
    pub(super) fn is_detached(&self) -> bool {
        self.detachment.since_ns.load(SeqCst) != 0
    }

    /// Whether CUDA may have started before CUPTI did.
    pub(super) fn is_late(&self) -> bool {
        self.recorder.settings.windows.attached.is_some()
            || self.detachment.has_returned.load(SeqCst)
    }

    /// Starting again would wait for such a kernel, whose peer may be waiting for a later launch.
    pub(super) fn stay_for_peers(&self, kernel: &Kernel) {
        let may_leave = self.recorder.settings.windows.are_limited() && !MUST_STAY.load(SeqCst);
        if may_leave && journal::waits_on_peers(&String::from_utf8_lossy(kernel.name.bytes())) {
            forbid();
        }
    }

    /// For a window that is open. Returns false if it has to be closed in the plain way.
    pub(super) fn detach(&self, driving: &Driving) -> bool {
        if !self.may_detach() {
            return false;
        }
        let Ok(subscriber) = self.cupti.subscribe(on_exit) else { return false };
        HAS_ENDED.store(false, SeqCst);
        ROLE.set(Role::Passing);
        IS_HOLDING.store(true, SeqCst);
        if self.watch_calls(&subscriber).is_ok() && self.has_drained(driving) {
            ROLE.set(Role::Ending);
            // Any call serves.
            let _ = self.driver.is_started();
        }
        IS_HOLDING.store(false, SeqCst);
        ROLE.set(Role::Held);
        // They must be out of CUPTI before anything starts it again.
        while THREADS_HELD.load(SeqCst) > 0 {
            thread::sleep(POLL);
        }
        if !HAS_ENDED.load(SeqCst) {
            self.note_failure(self.cupti.unsubscribe(subscriber));
            return false;
        }
        self.buffers.forget();
        lock(&self.translator).restart_correlation();
        self.detachment.since_ns.store(now_ns(), SeqCst);
        true
    }

    pub(super) fn attach_again(&self, driving: &Driving) {
        let since_ns = self.detachment.since_ns.swap(0, SeqCst);
        if since_ns == 0 {
            return;
        }
        if now_ns() < since_ns + WORTHWHILE_NS {
            self.detachment.early_returns.fetch_add(1, SeqCst);
        }
        self.detachment.has_returned.store(true, SeqCst);
        let failed = |error| (Cause::CuptiFailed, self.explain(&error));
        let attached = rival::check_absent(&self.cupti)
            .and_then(|()| self.set_up_tracing(driving).map_err(failed));
        if let Err((cause, explanation)) = attached {
            rival::let_go(self, cause, &explanation);
        }
    }

    /// Counters, samples and operators live on what CUPTI keeps.
    fn may_detach(&self) -> bool {
        !MUST_STAY.load(SeqCst)
            && !self.would_return_beside_calls()
            && self.listeners.get().is_some_and(|listeners| listeners.iter().count() == 0)
            && self.detachment.early_returns.load(SeqCst) < MOST_EARLY_RETURNS
            && self.cupti.version().is_ok_and(|version| version >= FIRST_SAFE_VERSION)
    }

    /// A range opens its window on the program's own thread, and all else on ours.
    fn would_return_beside_calls(&self) -> bool {
        let windows = &self.recorder.settings.windows;
        let repeats = windows.periods.len() > 1 || windows.periods.iter().any(|it| it.repeats != 1);
        repeats
            || windows.budget.is_some()
            || windows.started_from_outside
            || windows.range.is_some() && lock(&self.translator).has_several_threads()
    }

    fn watch_calls(&self, subscriber: &Subscriber) -> vendor::Result<()> {
        [domain::DRIVER_API, domain::RUNTIME_API].into_iter().try_for_each(|domain| {
            let mut calls = self.cupti.calls(domain);
            calls.try_for_each(|(id, _)| self.cupti.set_callback(subscriber, domain, id, true))
        })
    }

    fn has_drained(&self, driving: &Driving) -> bool {
        let started = Instant::now();
        // A thread that ends a traced call writes to a buffer that ending CUPTI would free.
        let has_settled = || {
            thread::sleep(SETTLING);
            self.buffers.requests_since_flush() == 0
        };
        while !(self.flush_finished_work(driving) && has_settled()) {
            if started.elapsed() > PATIENCE {
                return false;
            }
            thread::sleep(POLL);
        }
        // One thread may have to launch on several GPUs before a kernel on any of them can end.
        let has_one_context = lock(&self.translator).context_count() == 1;
        has_one_context && self.may_detach()
    }
}

unsafe extern "C" fn on_exit(_: *mut c_void, _: u32, _: u32, call: *const c_void) {
    // SAFETY: only calls are asked for.
    if unsafe { (*call.cast::<CallData>()).site } != site::EXIT {
        return;
    }
    match ROLE.get() {
        Role::Held => hold(),
        Role::Passing => {}
        Role::Ending => {
            ROLE.set(Role::Passing);
            // SAFETY: this is the exit of a call, and all buffers have come back.
            let end = || Cuda::get().is_some_and(|cuda| unsafe { cuda.cupti.finalize() }.is_ok());
            HAS_ENDED.store(guarded(end), SeqCst);
        }
    }
}

/// Not for ever, since CUPTI may be waiting for this thread.
fn hold() {
    let started = Instant::now();
    THREADS_HELD.fetch_add(1, SeqCst);
    while IS_HOLDING.load(SeqCst) && started.elapsed() < LONGEST_HOLD {
        thread::sleep(POLL);
    }
    THREADS_HELD.fetch_sub(1, SeqCst);
}
