//! Compiles HIP source with a real Clang, since the double's hipRTC only keeps it.

use std::path::Path;
use std::process::Command;

use crate::support::Run;

pub const CLANG: &str = "clang-22";

/// `flags` say what to make: by default a code object.
pub fn compile(source: &Path, architecture: &str, flags: &[&str], output: &Path) {
    let mut clang = Command::new(CLANG);
    clang.args([
        "-xhip",
        "-O3",
        "-nogpuinc",
        "-nogpulib",
        "--cuda-device-only",
        "--no-gpu-bundle-output",
    ]);
    clang
        .arg(format!("--offload-arch={architecture}"))
        .args(flags)
        .arg(source)
        .arg("-o")
        .arg(output);
    clang.run().succeeds();
}
