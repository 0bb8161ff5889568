//! The variables that bring the collector into a program and all its children.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::Recording;

pub(super) fn variables(
    recording: &Recording,
    settings_file: &Path,
    collector: &Path,
) -> Vec<(OsString, OsString)> {
    let ours = [
        (journal::settings::VARIABLE, settings_file.into()),
        ("CUDA_INJECTION64_PATH", collector.into()),
        ("NVTX_INJECTION64_PATH", collector.into()),
        ("LD_PRELOAD", preload(recording, collector)),
        // AddressSanitizer refuses to start behind any preloaded library unless told that it may.
        ("ASAN_OPTIONS", list(["verify_asan_link_order=0".into(), inherited("ASAN_OPTIONS")])),
    ];
    let kokkos = recording.kokkos.then(|| ("KOKKOS_TOOLS_LIBS", collector.into()));
    let ours = ours.into_iter().chain(kokkos).chain(crate::amd::variables(recording, collector));
    let ours = ours.map(|(name, value)| (name.into(), value));
    ours.chain(recording.environment.iter().cloned()).collect()
}

pub(super) fn log(variables: &[(OsString, OsString)]) {
    for (name, value) in variables {
        let holds_inherited = env::var_os(name).is_some();
        let value = if holds_inherited { OsStr::new("(inherited, and added to)") } else { value };
        crate::observer::say(&format!("{}={}", name.display(), value.display()));
    }
}

/// The program's own entries stay ahead of ours, since allocators and sanitizers need to be first.
fn preload(recording: &Recording, collector: &Path) -> OsString {
    let asked = match recording.preload.as_slice() {
        [] => inherited("ROCPROF_PRELOAD"),
        libraries => list(libraries.iter().cloned()),
    };
    list([asked, inherited("LD_PRELOAD"), collector.into()])
}

fn inherited(name: &str) -> OsString {
    env::var_os(name).unwrap_or_default()
}

fn list(entries: impl IntoIterator<Item = OsString>) -> OsString {
    let entries: Vec<_> = entries.into_iter().filter(|entry| !entry.is_empty()).collect();
    entries.join(OsStr::new(":"))
}
