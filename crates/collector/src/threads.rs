//! Starting the collector's own threads.

use std::io;
use std::mem::MaybeUninit;
use std::thread::{self, Thread};

use crate::guard::guarded;

/// A thread inherits the signal mask, and ours must never take a signal that is meant for the
/// program.
pub fn start(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    let builder = thread::Builder::new().name(name.to_owned());
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: each set is filled in before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
        let started = builder.spawn(|| guarded(body));
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        started.map(|handle| handle.thread().clone())
    }
}
