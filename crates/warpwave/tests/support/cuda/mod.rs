//! Test doubles of the CUDA driver and CUPTI, and a program for them that follows a script (see
//! `app.h`). They are compiled against NVIDIA's headers; the collector that they load is the real one.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use super::{Run, repository, tools, warpwave};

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

fn sources(folder: &str, extension: &str) -> Vec<PathBuf> {
    let folder = repository().join("crates/warpwave/tests/support/cuda").join(folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

/// Once for each state of the sources, since every suite wants them.
fn build() -> PathBuf {
    let [driver, cupti, app] = ["driver", "cupti", "app"].map(|folder| sources(folder, "cpp"));
    let mut hasher = DefaultHasher::new();
    for path in [&sources("", "h"), &driver, &cupti, &app].into_iter().flatten() {
        fs::read(path).unwrap().hash(&mut hasher);
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cuda-{:x}", hasher.finish()));
    if folder.exists() {
        return folder;
    }
    let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let compile = |output: &str, sources: &[PathBuf], flags: &[&str]| {
        let output = draft.path().join(output);
        fs::create_dir_all(output.parent().unwrap()).unwrap();
        let mut compiler = Command::new("g++");
        compiler.current_dir(draft.path()).args(["-std=c++20", "-pthread", "-fPIC", "-isystem"]);
        compiler.arg(tools().join("cuda-13.0/nvidia/cu13/include"));
        compiler.args(sources).args(flags).arg("-o").arg(output).run().succeeds();
    };
    let (shared, link) = ("-shared", "driver/libcuda.so.1");
    compile(link, &driver, &[shared, "-Wl,-soname,libcuda.so.1"]);
    std::thread::scope(|scope| {
        scope.spawn(|| compile("app", &app, &[link]));
        compile("cupti/libcupti.so.13", &cupti, &[shared, link]);
        compile("old-cupti/libcupti.so.12", &cupti, &[shared, link, "-DOLD_CUPTI"]);
    });
    // If this fails, another suite was first.
    let _ = fs::rename(draft.path(), &folder);
    folder
}
