//! Chooses which copy of the SDK the program's runtimes register with.
//!
//! Left to itself, `librocprofiler-register` aborts the program if it sees a tool and finds no SDK,
//! as with a PyTorch wheel on a machine without ROCm. It prefers a function that is already
//! loaded, so the collector takes its calls and passes them on.

use std::collections::BTreeSet;
use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use journal::rows::{Cause, Severity};
use vendor::library::c_bytes;
use vendor::rocm::{ROOT_VARIABLE, SDK, Search};
use vendor::rocprofiler::{Sdk, TableReceiver, table_receiver};

use super::session::Session;
use crate::guard::{guarded, lock};
use crate::recorder::Recorder;

static RECEIVER: OnceLock<Option<TableReceiver>> = OnceLock::new();

#[unsafe(no_mangle)]
unsafe extern "C" fn rocprofiler_set_api_table(
    name: *const c_char,
    version: u64,
    instance: u64,
    tables: *mut c_void,
    count: u64,
) -> c_int {
    // Not `get_or_init`: loading the SDK can load a runtime, which then comes here too.
    let receiver = RECEIVER.get().copied().unwrap_or_else(|| {
        let found = guarded(find_receiver);
        *RECEIVER.get_or_init(|| found)
    });
    // SAFETY: the name is a constant of the register library.
    let library = (unsafe { c_bytes(name) }.to_vec(), instance);
    guarded(|| note_if_repeated(library));
    // SAFETY: these are the arguments that the SDK was meant to get.
    receiver.map_or(0, |receiver| unsafe { receiver(name, version, instance, tables, count) })
}

/// From 1.4.1 a tool may join late. The SDK then takes every table again, and meanwhile the calls of
/// other threads get past it.
fn note_if_repeated(library: (Vec<u8>, u64)) -> Option<()> {
    static SEEN: Mutex<BTreeSet<(Vec<u8>, u64)>> = Mutex::new(BTreeSet::new());
    let is_repeated = !lock(&SEEN).insert(library);
    let session = Session::running().filter(|session| is_repeated && session.uses_gpu())?;
    let message = "Another profiler joined rocprofiler-sdk while the program ran. What other threads \
                   did at that moment may have no record. Record without the other profiler.";
    session.recorder.loss(Cause::LateTool, Severity::Doubtful, None, message);
    Some(())
}

fn find_receiver() -> Option<TableReceiver> {
    let found = Search::for_this_process().find(SDK).and_then(|path| table_receiver(&path));
    if let Err(error) = &found {
        super::note_failure(Recorder::get()?, Cause::NoRocprofilerSdk, &format!("{error}."));
    }
    found.ok()
}

fn loaded(library: &str) -> impl Iterator<Item = PathBuf> {
    let is_it = move |path: &PathBuf| {
        path.file_name().unwrap_or_default().to_string_lossy().starts_with(library)
    };
    vendor::library::loaded().into_iter().filter(is_it)
}

/// For a process in which no runtime has called in, though a marker may have.
pub fn note_silent_runtime(recorder: &Recorder) {
    let can_register = RECEIVER.get().is_some() || loaded("librocprofiler-register").count() > 0;
    if let Some(runtime) = loaded("libamdhip64").next().filter(|_| !can_register) {
        let message = format!(
            "Nothing on the GPU was recorded: {} was built without rocprofiler-register, through \
             which it would report its work. Use the HIP of AMD's own packages.",
            runtime.display()
        );
        recorder.loss(Cause::NoRocprofilerRegister, Severity::Lost, None, &message);
    }
}

pub fn note_other_copies(recorder: &Recorder, used: &Sdk) {
    for other in loaded(SDK).filter(|path| *path != used.path) {
        let message = format!(
            "The program holds two copies of rocprofiler-sdk, and {} is in use, not {}. If kernels \
             are missing, set {ROOT_VARIABLE} to the one that belongs to the program's HIP runtime.",
            used.path.display(),
            other.display(),
        );
        recorder.loss(Cause::TwoSdks, Severity::Doubtful, None, &message);
    }
}
