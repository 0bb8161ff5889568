//! Gives way to a profiler that the program runs itself. CUPTI has one set of buffers, so only one
//! tool can have records, and the program must behave as it does alone. Even flushing after the
//! other has taken over crashes PyTorch at exit.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{SystemTime, UNIX_EPOCH};

use journal::clock::now_ns;
use journal::rows::{Cause, Severity};
use vendor::cupti::activity::kind;
use vendor::cupti::state::StateData;
use vendor::cupti::{CONFLICT_FIX, Cupti, status};

use super::Cuda;
use super::owner::Driving;
use crate::guard::guarded;

const CUPTI_ERROR_UNKNOWN: i32 = 999;

static HAS_CUPTI: AtomicBool = AtomicBool::new(false);
/// Off once an attachment has ended.
static LENDS_CLOCK: AtomicBool = AtomicBool::new(false);

pub(super) fn lend_clock(on: bool) {
    LENDS_CLOCK.store(on, Ordering::Release);
}

fn has_cupti() -> bool {
    HAS_CUPTI.load(Ordering::Acquire)
}

pub(super) fn check_absent(cupti: &Cupti) -> Result<(), (Cause, String)> {
    let is_taken =
        |error: vendor::Error| error.code() == Some(status::MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
    if has_cupti() || cupti.check_is_free().is_err_and(is_taken) {
        return Err((Cause::CuptiConflict, CONFLICT_FIX.to_owned()));
    }
    Ok(())
}

/// CUPTI has no way to unregister a clock, so ours turns into its default for the other tool.
pub(super) extern "C" fn clock() -> u64 {
    if has_cupti() || !LENDS_CLOCK.load(Ordering::Acquire) {
        return SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .map_or(0, |time| time.as_nanos() as u64);
    }
    now_ns()
}

/// A tool that is linked to CUPTI, as PyTorch is, calls these in place of CUPTI's own. That lets us
/// save our records and step aside before it starts.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityRegisterCallbacks(
    request: *const c_void,
    give_back: *const c_void,
) -> i32 {
    type Register = unsafe extern "C" fn(*const c_void, *const c_void) -> i32;
    // SAFETY: this is the function's type, and the caller's arguments are passed on as they are.
    unsafe {
        give_way_to::<Register>("cuptiActivityRegisterCallbacks")
            .map_or(CUPTI_ERROR_UNKNOWN, |register| register(request, give_back))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuptiActivityRegisterTimestampCallback(clock: *const c_void) -> i32 {
    type Register = unsafe extern "C" fn(*const c_void) -> i32;
    // SAFETY: as above.
    unsafe {
        give_way_to::<Register>("cuptiActivityRegisterTimestampCallback")
            .map_or(CUPTI_ERROR_UNKNOWN, |register| register(clock))
    }
}

/// # Safety
/// `F` must be the type of CUPTI's function `name`.
unsafe fn give_way_to<F: Copy>(name: &'static str) -> Option<F> {
    guarded(|| Cuda::get().map(give_way));
    HAS_CUPTI.store(true, Ordering::Release);
    // SAFETY: the caller vouches for the type.
    guarded(|| unsafe { Cupti::loaded()?.ok()?.library.function(name) }.get().ok())
}

fn give_way(cuda: &Cuda) {
    if let Some(driving) = cuda.owner.drive() {
        if cuda.is_detached() {
            return let_go(cuda, Cause::CuptiConflict, CONFLICT_FIX);
        }
        cuda.set_tracing(&driving, false);
        cuda.note_failure(cuda.set_resources_traced(&driving, false));
        cuda.drain(&driving);
        if cuda.is_counting() {
            cuda.note_failure(cuda.cupti.set_flushing_by_itself(true));
        }
        let_go(cuda, Cause::CuptiConflict, CONFLICT_FIX);
    }
}

/// Finds a tool that looked CUPTI's functions up itself, as JAX and Proton do, and a CUPTI that has
/// shut down. A new thread has no buffer, so a record made on one must bring a request for one.
pub(super) fn is_cupti_gone(cuda: &Cuda, _: &Driving) -> bool {
    let is_unheard = || {
        let before = cuda.buffers.requests_since_flush();
        cuda.cupti.dump_kind(kind::DEVICE).is_ok() && cuda.buffers.requests_since_flush() == before
    };
    // Until CUDA has started there is no device to make a record of.
    let can_tell = cuda.buffers.is_per_thread() && cuda.has_seen_device();
    let is_gone = can_tell
        && thread::scope(|scope| {
            let thread = thread::Builder::new().spawn_scoped(scope, is_unheard);
            thread.is_ok_and(|thread| thread.join().unwrap_or_default())
        });
    if is_gone && !has_shut_down(cuda) {
        let_go(cuda, Cause::CuptiConflict, CONFLICT_FIX);
    }
    is_gone
}

/// Lets go if it has. Shutting down makes CUPTI forget its settings.
pub(super) fn has_shut_down(cuda: &Cuda) -> bool {
    let has_forgotten = cuda.cupti.has_system_thread_ids().is_ok_and(|has| !has);
    if has_forgotten {
        let cause = "CUPTI shut down, after a fatal error of its own or because the program called \
                     cuptiFinalize.";
        let_go(cuda, Cause::CuptiShutDown, cause);
    }
    has_forgotten
}

/// CUPTI tells only a subscriber why it shuts down. It is in no state to be asked more.
///
/// # Safety
/// `error` must be the data of a running callback.
pub(super) unsafe fn note_fatal_error(error: &StateData) {
    // SAFETY: by the caller.
    let (status, details) = (error.status, unsafe { error.message() });
    let cause = format!("CUPTI shut down after fatal error {status}: {details}");
    Cuda::get().inspect(|cuda| let_go(cuda, Cause::CuptiShutDown, &cause));
}

pub(super) fn let_go(cuda: &Cuda, cause: Cause, explanation: &str) {
    HAS_CUPTI.store(true, Ordering::Release);
    if cuda.owner.let_go() {
        let origin_ns = cuda.recorder.settings.windows.origin_ns;
        let seconds = now_ns().saturating_sub(origin_ns) as f64 / 1e9;
        let message =
            format!("GPU work from about {seconds:.1} s into the run on is missing. {explanation}");
        cuda.recorder.loss(cause, Severity::Lost, None, &message);
    }
}
