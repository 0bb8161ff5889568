//! Keeps the collector's own failures away from the program.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, MutexGuard, PoisonError};

use journal::rows::{Cause, Severity};

use crate::recorder::Recorder;

/// Wraps the body of every function that C calls. A panic is recorded, and gives the default.
pub fn guarded<T: Default>(body: impl FnOnce() -> T) -> T {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let cause = (panic.downcast_ref::<String>().map(String::as_str))
            .or(panic.downcast_ref::<&str>().copied())
            .unwrap_or("unknown cause");
        if let Some(recorder) = Recorder::running() {
            let message = format!("The collector failed ({cause}). Please report this as a bug.");
            recorder.loss(Cause::CollectorFailed, Severity::Lost, None, &message);
        }
        T::default()
    })
}

/// The hook belongs to this library's own copy of the standard library, not the program's.
pub fn silence_panics() {
    panic::set_hook(Box::new(|_| {}));
}

/// One recorded panic must not make every later call panic too.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
