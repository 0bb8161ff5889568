//! Machines and programs that keep us from recording. The program is never harmed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::support::cuda::{Machine, install, warpwave_with_gpu};
use crate::support::native::compile;
use crate::support::{Outcome, Run, report_json, warpwave};
use crate::{Scene, unwrapped};

fn doctor(machine: Machine, failure: &str) -> Outcome {
    let mut command = warpwave();
    install(&mut command, machine).env("CUDA_DOUBLE_FAILS", failure);
    command.args(["doctor", "--format", "csv"]).run()
}

fn has_real_gpu() -> bool {
    ["/dev/nvidiactl", "/dev/kfd"].iter().any(|device| Path::new(device).exists())
}

#[test]
fn doctor_passes_a_working_machine() {
    doctor(Machine::Current, "").succeeds().prints("Test double (sm_90)").prints("Tracing,ok");
    doctor(Machine::OldCupti, "").succeeds().prints("Tracing,limited");
}

#[test]
fn doctor_names_each_cause_and_its_fix() {
    doctor(Machine::Current, "cuInit=100").exits_with(1).prints("CUDA_VISIBLE_DEVICES");
    doctor(Machine::Current, "cuptiActivityEnable=35")
        .exits_with(1)
        .prints("NVreg_RestrictProfilingToAdminUsers=0");
    doctor(Machine::Current, "cuptiSubscribe=39").exits_with(1).prints("Another profiler");
    if !has_real_gpu() {
        doctor(Machine::NoCupti, "").exits_with(1).prints("pip install");
        warpwave().args(["doctor", "--format", "csv"]).run().exits_with(1).prints("no GPU");
    }
}

#[test]
fn a_refused_permission_is_explained() {
    let scene = Scene::new();
    let mut command = scene.record(&[], "launch 1; print fine");
    let outcome =
        command.env("CUDA_DOUBLE_FAILS", "cuptiActivityEnable=35").run().succeeds().prints("fine");
    for words in [
        "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES",
        "API version 130001",
        "driver for CUDA 13.0",
        "Run as root",
    ] {
        assert!(unwrapped(&outcome.stderr).contains(words), "{}", outcome.stderr);
    }
    assert_eq!(report_json(&scene.capture)["complete"], false);
}

#[test]
fn a_missing_cupti_is_explained() {
    let scene = Scene::new();
    let mut command = scene.record(&[], "launch 1; print fine");
    command
        .env("WARPWAVE_CUPTI", "/nowhere/libcupti.so")
        .run()
        .succeeds()
        .prints("fine")
        .says("/nowhere/libcupti.so");
    assert_eq!(scene.losses(), ["no-cupti"]);
}

#[test]
fn a_program_without_gpu_work_is_told_so() {
    let scene = Scene::new();
    scene.record(&[], "print fine").run().succeeds().says("No GPU work");
    assert_eq!(scene.losses(), ["no-gpu-work"]);
}

#[test]
fn the_programs_own_profiler_gets_its_data_and_the_gap_is_named() {
    for how in ["linked", "opened"] {
        let scene = Scene::new();
        let script = format!("launch 5; sync; flushed; rival {how}; launch 7; sync; end");
        scene.record(&[], &script).run().succeeds().prints("rival saw 7").says("torch.profiler");
        assert_eq!(
            (scene.kernel_count(), scene.losses()),
            (5, vec!["cupti-conflict".into()]),
            "{how}"
        );
    }
}

#[test]
fn a_cupti_that_shuts_down_is_named_with_its_cause_if_it_gives_one() {
    let script = "profiler-start; launch 5; sync; flushed; fatal-error; launch 7; sync; print fine";
    for (flags, words) in [(&[][..], "cuptiFinalize"), (&["--profiler-api"], "ran out of luck")] {
        let scene = Scene::new();
        let outcome = scene.record(flags, script).run().succeeds().prints("fine");
        assert!(unwrapped(&outcome.stderr).contains(words), "{}", outcome.stderr);
        assert_eq!((scene.kernel_count(), scene.losses()), (5, vec!["cupti-shut-down".into()]));
    }
}

#[test]
fn a_flush_that_meets_a_cupti_which_has_shut_down_is_no_other_failure() {
    let scene = Scene::recorded(&[], "launch 5; sync; fatal-error; sleep 500");
    assert_eq!(scene.losses(), ["cupti-shut-down"]);
}

#[test]
fn a_driver_that_starts_the_collector_twice_finds_no_rival() {
    let script = "profiler-start; launch 2; inject-again; launch 3; sync";
    let scene = Scene::recorded(&["--profiler-api"], script);
    assert_eq!((scene.kernel_count(), scene.losses()), (5, vec![]));
}

#[test]
fn markers_alone_do_not_hide_a_hip_that_cannot_report() {
    let scene = Scene::new();
    let runtime = scene.path("libamdhip64.so.5");
    compile(scene.folder.path(), "libamdhip64.so.5", &[], &["-shared", "-xc++", "/dev/null"]);
    scene.record(&[], "roctx-mark step").env("ROCPROF_PRELOAD", runtime).run().succeeds();
    assert_eq!(scene.losses(), ["no-rocprofiler-register"]);
}

#[test]
fn the_collector_avoids_folders_that_others_can_write_to() {
    let scene = Scene::new();
    let open = scene.path("open");
    fs::create_dir(&open).unwrap();
    fs::set_permissions(&open, fs::Permissions::from_mode(0o777)).unwrap();
    let mut command = scene.record(&[], "print ran");
    let refused =
        command.env("WARPWAVE_CACHE", &open).run().exits_with(1).says("other users can write");
    assert_eq!((refused.stdout.as_str(), open.read_dir().unwrap().count()), ("", 0));
    assert!(!scene.capture.exists());
}

#[test]
fn without_a_usable_home_the_collector_goes_to_the_temporary_folder() {
    let scene = Scene::new();
    let mut command = scene.record(&[], "launch 2; sync");
    command.env_remove("WARPWAVE_CACHE").env_remove("XDG_CACHE_HOME");
    command.env("HOME", "/proc/no-home").env("TMPDIR", scene.folder.path()).run().succeeds();
    assert_eq!(scene.kernel_count(), 2);
}

#[test]
fn ranks_can_unpack_the_collector_at_once() {
    let cache = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let scene = Scene::new();
                scene
                    .record(&[], "launch 2; sync")
                    .env("WARPWAVE_CACHE", cache.path())
                    .run()
                    .succeeds();
                assert_eq!(scene.kernel_count(), 2);
            });
        }
    });
    assert_eq!(cache.path().read_dir().unwrap().count(), 1);
}

#[test]
fn demo_records_where_there_is_a_gpu() {
    let scene = Scene::new();
    warpwave_with_gpu().arg("demo").arg("-o").arg(&scene.capture).run().succeeds().prints("smooth");
    assert_eq!(scene.query("select name from devices"), ["Test double"]);
}

#[test]
fn demo_without_a_gpu_says_that_its_capture_is_bundled() {
    let scene = Scene::new();
    let mut command = warpwave_with_gpu();
    command.env("CUDA_DOUBLE_FAILS", "cuInit=100").arg("demo").arg("-o").arg(&scene.capture);
    let outcome = command.run().succeeds().says("recorded earlier").prints("NVIDIA H200");
    outcome.prints("1. data-loading").prints("train.py:14").prints("2. misaligned-shape");
    assert_eq!(report_json(&scene.capture)["complete"], true);
}
