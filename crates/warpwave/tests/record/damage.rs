//! Captures that were cut, damaged, or could not be written whole.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::{Run, report_json, warpwave};
use crate::{Background, Scene, signal, unwrapped};

fn process_folder(scene: &Scene) -> PathBuf {
    let mut entries = scene.capture.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.find(|path| path.is_dir()).unwrap()
}

/// Leaves a journal of several blocks, as when the profiler is killed.
fn killed_recording() -> (Scene, PathBuf) {
    let scene = Scene::new();
    let script = "repeat 5; launch 40; sleep 250; end; sleep 1000; touch ready; until never; end";
    let running = Background::start(&mut scene.record(&[], script));
    scene.await_touch("ready");
    signal(-running.pid(), libc::SIGKILL);
    running.finish();
    let journal = process_folder(&scene).join("journal");
    (scene, journal)
}

#[test]
fn a_journal_cut_or_damaged_anywhere_opens_as_incomplete() {
    let (scene, journal) = killed_recording();
    let whole = fs::read(&journal).unwrap();
    let kernels = "select start_ns, end_ns, name from kernels";
    let all = scene.query(kernels);
    assert_eq!(all.len(), 200);

    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let offsets = (0..20).map(|_| random.random_range(16..whole.len()));
    let mut kept_part = false;
    for offset in offsets.chain([0, 5, 17, whole.len() - 1]) {
        let mut flipped = whole.clone();
        flipped[offset] ^= 0x55;
        for bytes in [&whole[..offset], &flipped] {
            fs::write(&journal, bytes).unwrap();
            assert_eq!(report_json(&scene.capture)["complete"], false, "at {offset}");
            let kept = scene.query(kernels);
            assert!(all.starts_with(&kept), "at {offset}");
            kept_part |= (1..200).contains(&kept.len());
        }
    }
    assert!(kept_part);
}

#[test]
fn a_full_disk_ends_the_recording_but_not_the_program() {
    let scene = Scene::new();
    let mut command =
        scene.record(&[], "launch 100; sleep 600; launch 150000 work 10; sync; print done");
    let limit = libc::rlimit { rlim_cur: 3 << 20, rlim_max: 3 << 20 };
    // The collector is unpacked first, since it is larger than the limit.
    Scene::recorded(&[], "launch 1");
    // SAFETY: `setrlimit` is one system call, and `limit` lives in the closure.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit);
            Ok(())
        })
    };
    let outcome = command.run().succeeds().prints("done");

    assert!(unwrapped(&outcome.stderr).contains("the journal could not be written"));
    assert_eq!(scene.losses(), ["write-failed"]);
    assert!((100..150_100).contains(&scene.kernel_count()));
}

#[test]
fn a_damaged_table_is_named() {
    let scene = Scene::recorded(&[], "launch 100; sync");
    let table = process_folder(&scene).join("kernels.parquet");
    let mut bytes = fs::read(&table).unwrap();
    bytes[40] ^= 1;
    fs::write(&table, bytes).unwrap();
    warpwave().arg("report").arg(&scene.capture).run().exits_with(1).says("kernels.parquet");
}

#[test]
fn a_capture_from_a_newer_release_says_so() {
    let scene = Scene::recorded(&[], "launch 1; sync");
    fs::write(scene.capture.join("warpwave.json"), r#"{"version": 2, "job": ["new shape"]}"#)
        .unwrap();
    warpwave()
        .arg("report")
        .arg(&scene.capture)
        .run()
        .exits_with(1)
        .says("warpwave.json")
        .says("newer");
}
