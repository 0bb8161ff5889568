//! Lets the collector's calls into CUPTI overtake the program's launches.
//!
//! Under counters or sampling, a launch that waits for room in the GPU's queue holds a lock of the
//! driver's, which a flush needs too. The next launch takes it again at once, so a program that is
//! ahead of its GPU would keep every record out of the journal.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use journal::clock::now_ns;
use vendor::cupti::callbacks::{GRAPH_LAUNCH, KERNEL_LAUNCHES, domain};

use super::listener::{Call, Listener};

/// A call that nothing holds up ends sooner, and so costs the program nothing.
const OVERDUE_NS: u64 = 20_000_000;
/// For all launches together, since the call may be waiting for one of them.
const LONGEST_WAIT_NS: u64 = 100_000_000;
const POLL: Duration = Duration::from_micros(200);

/// Each time is 0 until it is known.
#[derive(Default)]
pub(super) struct RightOfWay {
    began_ns: AtomicU64,
    waiting_ends_ns: AtomicU64,
}

impl RightOfWay {
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        self.waiting_ends_ns.store(0, SeqCst);
        self.began_ns.store(now_ns(), SeqCst);
        let outcome = work();
        self.began_ns.store(0, SeqCst);
        outcome
    }
}

impl Listener for &'static RightOfWay {
    fn wants_call(&self, in_domain: u32, name: &str) -> bool {
        in_domain == domain::DRIVER_API && (name == GRAPH_LAUNCH || KERNEL_LAUNCHES.contains(&name))
    }

    fn on_call(&self, call: &Call) {
        let began_ns = self.began_ns.load(SeqCst);
        if began_ns == 0 || !call.is_entry() || now_ns() < began_ns + OVERDUE_NS {
            return;
        }
        let ends_ns = &self.waiting_ends_ns;
        let _ = ends_ns.compare_exchange(0, now_ns() + LONGEST_WAIT_NS, SeqCst, SeqCst);
        while self.began_ns.load(SeqCst) == began_ns && now_ns() < ends_ns.load(SeqCst) {
            thread::sleep(POLL);
        }
    }
}
