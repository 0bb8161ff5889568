//! What threads share. In this crate's unit tests these are `loom`'s, which tries each order of
//! their steps, so a unit test can make a [`crate::Writer`] only inside `loom::model`.

use std::sync::PoisonError;

#[cfg(test)]
pub(crate) use loom::sync::{Mutex, MutexGuard, atomic::AtomicU64};
#[cfg(not(test))]
pub(crate) use std::sync::{Mutex, MutexGuard, atomic::AtomicU64};

/// Entries are added whole, so a panic leaves nothing half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
