//! When the SDK's buffers may be flushed: not once it has finalised, which would abort the process,
//! and not across a fork, which would leave the child a buffer that is locked for ever.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use journal::clock::now_ns;

/// A flag instead of a mutex, since one fork handler takes it and another gives it back.
static BUSY: AtomicBool = AtomicBool::new(false);
static FORBIDDEN: AtomicBool = AtomicBool::new(false);
static FORKED_NS: AtomicU64 = AtomicU64::new(0);

extern "C" fn acquire() {
    while BUSY.swap(true, Ordering::Acquire) {
        thread::sleep(Duration::from_micros(100));
    }
}

extern "C" fn release() {
    BUSY.store(false, Ordering::Release);
}

pub fn guard_forks() {
    extern "C" fn in_child() {
        FORKED_NS.store(now_ns(), Ordering::Relaxed);
        release();
    }
    // SAFETY: the child's handler only reads the clock and stores to atomics.
    unsafe { libc::pthread_atfork(Some(acquire), Some(release), Some(in_child)) };
}

/// A child inherits its parent's buffers, so records from before this time are not its own.
pub fn forked_ns() -> u64 {
    FORKED_NS.load(Ordering::Relaxed)
}

/// `flush` must not panic.
pub fn if_allowed<T>(flush: impl FnOnce() -> T) -> Option<T> {
    acquire();
    let result = (!FORBIDDEN.load(Ordering::Relaxed)).then(flush);
    release();
    result
}

/// Waits for a flush that has begun.
pub fn forbid() {
    if_allowed(|| FORBIDDEN.store(true, Ordering::Relaxed));
}
