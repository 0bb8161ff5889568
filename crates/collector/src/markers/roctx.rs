//! ROCTx's functions. The collector is preloaded, so these take the place of those in AMD's
//! libraries, old or new, and work on any GPU.

use std::ffi::{c_char, c_int};

use vendor::library::c_bytes;

use super::with_recorder;
use crate::recorder::thread_id;

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxMarkA(message: *const c_char) {
    // SAFETY: ROCTx takes a C string.
    super::mark(b"", unsafe { c_bytes(message) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangePushA(message: *const c_char) -> c_int {
    // SAFETY: ROCTx takes a C string.
    super::push(b"", unsafe { c_bytes(message) })
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangePop() -> c_int {
    super::pop(b"")
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxRangeStartA(message: *const c_char) -> u64 {
    // SAFETY: ROCTx takes a C string.
    super::start(b"", unsafe { c_bytes(message) })
}

#[unsafe(no_mangle)]
extern "C" fn roctxRangeStop(id: u64) {
    super::stop(id);
}

/// A pause covers the whole process, whichever thread is named, as in AMD's own tool.
#[unsafe(no_mangle)]
extern "C" fn roctxProfilerPause(_thread: u64) -> c_int {
    set_collecting(false)
}

#[unsafe(no_mangle)]
extern "C" fn roctxProfilerResume(_thread: u64) -> c_int {
    set_collecting(true)
}

#[unsafe(no_mangle)]
extern "C" fn roctxGetThreadId(id: Option<&mut u64>) -> c_int {
    id.map(|id| *id = thread_id().into()).is_none().into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn roctxNameOsThread(name: *const c_char) -> c_int {
    // SAFETY: ROCTx takes a C string.
    super::name_thread(thread_id(), unsafe { c_bytes(name) });
    0
}

fn set_collecting(on: bool) -> c_int {
    with_recorder(|recorder| {
        recorder.gate.set_by_program(recorder, on);
        Some(0)
    })
    .unwrap_or_default()
}
