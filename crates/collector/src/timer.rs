//! The collector's one thread. It drains the vendors' buffers, so that a kill loses little, and
//! opens and closes windows on time.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use journal::clock::now_ns;
use journal::rows::{Cause, Severity};

use crate::guard::guarded;
use crate::recorder::Recorder;

const FLUSH_INTERVAL_NS: u64 = 200_000_000;

#[derive(Default)]
pub struct Timer {
    thread: OnceLock<Thread>,
    finish_requested: AtomicBool,
}

impl Timer {
    pub fn start(&self, recorder: &'static Recorder) {
        let builder = thread::Builder::new().name("warpwave".to_owned());
        match with_signals_blocked(|| builder.spawn(|| guarded(|| run(recorder)))) {
            Ok(handle) => drop(self.thread.set(handle.thread().clone())),
            Err(error) => {
                let message = format!(
                    "The collector could not start its thread ({error}), so timed windows do not \
                     work and a kill may lose more. Raise the limit on processes."
                );
                recorder.loss(Cause::NoTimer, Severity::Doubtful, None, &message);
            }
        }
    }

    /// Takes no lock.
    pub fn request_finish(&self) {
        self.finish_requested.store(true, Ordering::Release);
        self.thread.get().inspect(|thread| thread.unpark());
    }
}

fn run(recorder: &Recorder) {
    let mut next_flush_ns = now_ns() + FLUSH_INTERVAL_NS;
    while !recorder.is_finished() {
        if recorder.timer.finish_requested.load(Ordering::Acquire) {
            return recorder.finish();
        }
        let next_look_ns = recorder.gate.follow_outside(recorder);
        if now_ns() >= next_flush_ns {
            recorder.flush();
            next_flush_ns = now_ns() + FLUSH_INTERVAL_NS;
        }
        let wait_ns = next_flush_ns.min(next_look_ns).saturating_sub(now_ns());
        thread::park_timeout(Duration::from_nanos(wait_ns));
    }
}

/// A thread inherits the mask, and ours must never take a signal that is meant for the program.
fn with_signals_blocked<T>(spawn: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let result = spawn();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}
