//! How the collector's threads keep out of each other's way.
//!
//! # The order of locks
//!
//! A thread takes a lock only if all that it holds stand above it here.
//!
//! | Lock | Held |
//! |---|---|
//! | `Recorder::flushing` | During a flush, or the finish |
//! | `Gate::state` | While a window opens or closes |
//! | `Owner::launches` | Shared from a launch's entry to its exit; alone to switch a window |
//! | A GPU's counters or sampler, then `Tally` | While they are set up or read; counters also during a launch |
//! | `Owner::tracing_kind` | From a launch's entry to its exit: alone if it is measured, else shared |
//! | `Owner::driving` | During calls that change or flush tracing, while counters are set up, and while a kernel is patched or replayed |
//! | The vendor's own locks | By the vendor, also while it calls us with records or for a buffer |
//! | Translators, open ranges, streams | While rows are made |
//! | The thread's buffer, then the journal's definitions | Inside `Recorder::write` |
//!
//! Any other lock guards one map or count, and nothing is taken under it. The thread that writes to
//! disk takes only the last row's locks, so anyone may wait for it who holds none of those.
//!
//! # Time-outs
//!
//! A wait either lasts until the lock is free, or gives up the whole step and says so. Nothing goes
//! ahead without its lock.
//!
//! # Models
//!
//! In unit tests the types below are `loom`'s, which runs the code that is built on them in each
//! order that its threads can take.

mod turns;

#[cfg(test)]
pub use loom::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool};
use std::sync::PoisonError;
#[cfg(not(test))]
pub use std::sync::{Condvar, Mutex, MutexGuard, atomic::AtomicBool};
use std::time::Duration;

pub use turns::{Alone, Shared, Turns};

/// A value, and a way to wait until it changes. A recorded panic does not spoil it.
#[derive(Default)]
pub struct Monitor<T> {
    value: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_while<'a>(
        &self,
        mut value: MutexGuard<'a, T>,
        holds: impl Fn(&T) -> bool,
    ) -> MutexGuard<'a, T> {
        while holds(&value) {
            value = self.changed.wait(value).unwrap_or_else(PoisonError::into_inner);
        }
        value
    }

    /// It may return early, and under `loom` it never times out.
    pub fn wait_at_most<'a>(&self, value: MutexGuard<'a, T>, time: Duration) -> MutexGuard<'a, T> {
        self.changed.wait_timeout(value, time).unwrap_or_else(PoisonError::into_inner).0
    }

    /// This is a system call even if nobody waits.
    pub fn announce(&self) {
        self.changed.notify_all();
    }
}

/// Few faults need more than three switches of thread at unlucky moments, and each more multiplies
/// the time.
#[cfg(test)]
pub fn check_model(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}
