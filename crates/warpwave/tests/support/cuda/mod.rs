//! Test doubles of the CUDA driver and CUPTI, and a program for them that follows a script (see
//! `app.h`). They are compiled against NVIDIA's headers; the collector that they load is the real one.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::native::{build_once, compile, sources};
use super::warpwave;

/// Which libraries the machine has.
#[derive(Clone, Copy)]
pub enum Machine {
    Current,
    /// Before 12.5, when calls could not be selected one by one.
    OldCupti,
    NoCupti,
}

static BUILT: LazyLock<PathBuf> = LazyLock::new(build);

pub fn app() -> PathBuf {
    BUILT.join("app")
}

/// Lets `command` and its children find the doubles.
pub fn install(command: &mut Command, machine: Machine) -> &mut Command {
    let cupti = match machine {
        Machine::Current => "cupti",
        Machine::OldCupti => "old-cupti",
        Machine::NoCupti => "driver",
    };
    let path = env::join_paths([BUILT.join(cupti), BUILT.join("driver")]).unwrap();
    command.env("CUDA_DOUBLE_REAL_CUPTI", super::tools().join("cuda-13.0/nvidia/cu13/lib"));
    command.env("LD_LIBRARY_PATH", path).env("WARPWAVE_CACHE", BUILT.join("cache"))
}

/// warpwave on a machine with the doubles.
pub fn warpwave_with_gpu() -> Command {
    let mut command = warpwave();
    install(&mut command, Machine::Current);
    command
}

/// `warpwave record -o CAPTURE FLAGS -- app SCRIPT`, in the folder above the capture.
pub fn record(capture: &Path, flags: &[&str], script: &str) -> Command {
    let mut command = warpwave_with_gpu();
    command.current_dir(capture.parent().unwrap()).arg("record").arg("-o").arg(capture);
    command.args(flags).arg("--").arg(app()).arg(script);
    command
}

fn build() -> PathBuf {
    let [driver, cupti, app] =
        ["driver", "cupti", "app"].map(|folder| sources(&format!("support/cuda/{folder}"), "cpp"));
    let inputs = [&sources("support/cuda", "h"), &driver, &cupti, &app].map(Vec::as_slice).concat();
    build_once("cuda", &inputs, |folder| {
        let (shared, link) = ("-shared", "driver/libcuda.so.1");
        compile(folder, link, &driver, &[shared, "-Wl,-soname,libcuda.so.1"]);
        std::thread::scope(|scope| {
            scope.spawn(|| compile(folder, "app", &app, &[link]));
            compile(folder, "cupti/libcupti.so.13", &cupti, &[shared, link]);
            compile(folder, "old-cupti/libcupti.so.12", &cupti, &[shared, link, "-DOLD_CUPTI"]);
        });
    })
}
