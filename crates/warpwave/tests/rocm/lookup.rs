use std::fs;
use std::path::{Path, PathBuf};

use crate::machine::*;
use crate::support::{Outcome, Run};

fn install(version: u32, path: PathBuf) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::copy(installation(version).join("lib").join(SDK), &path).unwrap();
    path
}

/// Runs a program whose runtime is in the folder `wheel`, with no SDK on the loader's path.
fn record(machine: &Machine, variables: &[(&str, &Path)]) -> Outcome {
    let runtime = machine.path("wheel/libamdhip64.so");
    fs::create_dir_all(machine.path("wheel")).unwrap();
    fs::copy(bare_runtime(), &runtime).unwrap();
    let mut command =
        machine.warpwave(&["record", "--force", "-o", "capture", "--", "echo", "done"]);
    command
        .env_remove("WARPWAVE_ROCM")
        .env_remove("LD_LIBRARY_PATH")
        .env("ROCPROF_PRELOAD", runtime);
    command.envs(variables.to_vec()).run().succeeds().prints("done")
}

fn version_in_use(machine: &Machine) -> String {
    assert_eq!(machine.kernel_count(), 1);
    let sdk = machine.query("select value from properties where key = 'rocprofiler_sdk'").concat();
    sdk.split(' ').next().unwrap().to_owned()
}

#[test]
fn a_wheel_s_own_sdk_beats_the_system_s() {
    let machine = Machine::new(LATEST);
    record(&machine, &[("ROCM_PATH", &installation(LATEST))]);
    assert_eq!(version_in_use(&machine), "1.3.2");
    install(ROCM_6_4, machine.path("wheel").join(SDK));
    record(&machine, &[("ROCM_PATH", &installation(LATEST))]);
    assert_eq!(version_in_use(&machine), "0.6.0");
}

#[test]
fn of_versions_side_by_side_an_exact_path_wins_and_else_the_highest_number() {
    let machine = Machine::new(LATEST);
    let older = install(ROCM_7_0, machine.path(format!("rocm/lib/{SDK}.1.9")));
    install(ROCM_7_2, machine.path(format!("rocm/lib/{SDK}.1.10")));
    record(&machine, &[("ROCM_PATH", &machine.path("rocm"))]);
    assert_eq!(version_in_use(&machine), "1.1.0");
    record(&machine, &[("WARPWAVE_ROCM", &older)]);
    assert_eq!(version_in_use(&machine), "1.0.0");
}

#[test]
fn the_newest_release_within_an_installation_is_found() {
    let machine = Machine::new(LATEST);
    install(LATEST, machine.path(format!("rocm/core-7.14/lib/{SDK}.1")));
    install(ROCM_10_2, machine.path(format!("rocm/core-10.2/lib/{SDK}.1")));
    for variable in ["ROCM_PATH", "WARPWAVE_ROCM"] {
        record(&machine, &[(variable, &machine.path("rocm"))]);
        assert_eq!(version_in_use(&machine), "1.4.2");
    }
}

#[test]
fn without_any_sdk_the_program_runs_on_and_the_fix_is_named() {
    let machine = Machine::new(LATEST);
    record(&machine, &[("WARPWAVE_ROCM", &machine.path("nowhere"))]).says("Install ROCm");
    assert_eq!(machine.losses(), ["no-rocprofiler-sdk"]);
}

#[test]
fn two_copies_in_one_program_are_both_named() {
    let machine = Machine::new(LATEST);
    let second = install(LATEST, machine.path("other").join(SDK));
    machine.record(&[], &format!("load {}; launch 1", second.display()));
    assert_eq!(machine.kernel_count(), 1);
    let message = machine.query("select message from losses where cause = 'two-sdks'").concat();
    let first = installation(LATEST).join("lib").join(SDK);
    assert!(
        [&first, &second].iter().all(|path| message.contains(path.to_str().unwrap())),
        "{message}"
    );
}
