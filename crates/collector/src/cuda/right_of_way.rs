//! Makes the program's launches give way to the collector's calls into CUPTI.
//!
//! Under counters or sampling, a launch that waits for room in the GPU's queue holds a lock of the
//! driver's, and the next takes it again at once. A program that is ahead of its GPU would so keep
//! every flush out.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use journal::clock::now_ns;
use vendor::cupti::callbacks::{domain, is_launch};

use super::Cuda;
use super::listener::{Call, Listener};
use crate::sync::Shared;

/// These go through the same queue, and count as launches here.
const TRANSFERS: [&str; 2] = ["cuMemcpy", "cuMemset"];

/// A flush that nothing holds up ends sooner, and so costs the program nothing.
const OVERDUE_NS: u64 = 20_000_000;
/// For all launches together, since the flush may be waiting for one of them.
const PAUSE_NS: u64 = 100_000_000;
/// On a busy machine, the flush's thread may not run at all during a pause, so it gets more.
const BETWEEN_PAUSES_NS: u64 = 200_000_000;
const POLL: Duration = Duration::from_micros(200);

thread_local! {
    static LAUNCHING: Cell<Option<Shared<'static>>> = const { Cell::new(None) };
}

#[derive(Default)]
pub(super) struct RightOfWay {
    /// 0 between flushes.
    flush_began_ns: AtomicU64,
    /// 0 until a launch has waited for this flush.
    pause_ends_ns: AtomicU64,
}

impl RightOfWay {
    pub fn flush<T>(&self, flush: impl FnOnce() -> T) -> T {
        self.pause_ends_ns.store(0, SeqCst);
        self.flush_began_ns.store(now_ns(), SeqCst);
        let outcome = flush();
        self.flush_began_ns.store(0, SeqCst);
        outcome
    }

    fn let_overdue_flush_pass(&self) {
        let began_ns = self.flush_began_ns.load(SeqCst);
        if began_ns == 0 || now_ns() < began_ns + OVERDUE_NS {
            return;
        }
        let ends_ns = &self.pause_ends_ns;
        let begin_pause =
            |last_ns| (now_ns() >= last_ns + BETWEEN_PAUSES_NS).then(|| now_ns() + PAUSE_NS);
        let _ = ends_ns.fetch_update(SeqCst, SeqCst, begin_pause);
        while self.flush_began_ns.load(SeqCst) == began_ns && now_ns() < ends_ns.load(SeqCst) {
            thread::sleep(POLL);
        }
    }
}

/// Holds a launch back for an overdue flush, and while a window switches.
pub(super) struct Launches(pub &'static Cuda);

impl Listener for Launches {
    fn wants_call(&self, in_domain: u32, name: &str) -> bool {
        let is_transfer = TRANSFERS.iter().any(|family| name.starts_with(family));
        in_domain == domain::DRIVER_API && (is_launch(name) || is_transfer)
    }

    fn on_call(&self, call: &Call) {
        drop(LAUNCHING.try_with(Cell::take));
        if !call.is_entry() {
            return;
        }
        let Cuda { right_of_way, owner, recorder, .. } = self.0;
        right_of_way.let_overdue_flush_pass();
        let (launching, has_waited) = owner.launches.share_and_tell();
        // CUPTI may not report the exit of a call during which tracing was turned off.
        if !has_waited || recorder.gate.is_collecting() {
            let _ = LAUNCHING.try_with(|place| place.set(Some(launching)));
        }
    }
}
