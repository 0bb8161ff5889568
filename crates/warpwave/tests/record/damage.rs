//! Captures that were cut, damaged, or could not be written whole.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::Command;

use capture::NoProgress;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::support::cuda::{Machine, app, install};
use crate::support::{BINARY, Run, report_json, warpwave};
use crate::{Background, Scene, signal, unwrapped};

fn process_folder(scene: &Scene) -> PathBuf {
    let mut entries = scene.capture.read_dir().unwrap().map(|entry| entry.unwrap().path());
    entries.find(|path| path.is_dir()).unwrap()
}

/// Leaves a journal of several blocks, as when the profiler is killed.
fn killed_recording() -> (Scene, PathBuf) {
    let scene = Scene::new();
    let script = "repeat 5; launch 40; sync; flushed; end; touch ready; until never; end";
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
fn no_byte_of_a_journal_can_be_lost_or_changed_into_other_records() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(journal::FILE_NAME);
    let writer = journal::Writer::create(&path, &Default::default()).unwrap();
    let names = ["load", "solve", "store"];
    for name in names {
        let name = writer.batch().text(name);
        let marker = capture::Marker { name, start_ns: 5, end_ns: 9, ..Default::default() };
        writer.batch().push(&marker);
        writer.commit();
    }
    let whole = fs::read(&path).unwrap();
    let kept = |bytes: &[u8]| {
        fs::write(&path, bytes).unwrap();
        let process =
            capture::read_journal(folder.path(), Default::default(), folder.path(), &NoProgress)?;
        let markers = &process.tables.markers;
        for (marker, name) in markers.iter().zip(names) {
            assert_eq!(
                (&process.strings[marker.name], marker.start_ns, marker.end_ns),
                (name, 5, 9)
            );
        }
        Ok::<_, capture::Error>(markers.len())
    };
    assert_eq!(kept(&whole).unwrap(), 3);
    let mut counts = BTreeSet::new();
    for offset in 0..whole.len() {
        let (mut flipped, before) = (whole.clone(), kept(&whole[..offset]).unwrap());
        flipped[offset] ^= 0x55;
        counts.insert(before);
        // The preamble has no checksum, and a higher version there is taken at its word.
        match (offset, kept(&flipped)) {
            (8..12, outcome) => assert!(outcome.unwrap_err().to_string().contains("newer")),
            (..16, outcome) => assert_eq!(outcome.unwrap(), 3, "at {offset}"),
            (_, outcome) => assert_eq!(outcome.unwrap(), before, "at {offset}"),
        }
    }
    assert_eq!(counts, BTreeSet::from([0, 1, 2]));
}

#[test]
fn a_conversion_that_is_killed_halfway_leaves_the_journal_and_no_half_table() {
    // The collector is unpacked first, since it is larger than the limit.
    Scene::recorded(&[], "launch 1");
    let (scene, mut command) = (Scene::new(), Command::new("sh"));
    // Only warpwave has the limit, and the signal ends it in the middle of a large table.
    let limited = r#"ulimit -c 0; ulimit -S -f 16; exec "$0" record -o capture -- "$@""#;
    let free = r#"ulimit -S -f unlimited; exec "$0" 'launch 30000 work 10; sync'"#;
    install(&mut command, Machine::Current).current_dir(&scene.folder);
    command.args(["-c", limited, BINARY, "sh", "-c", free]).arg(app());
    assert_eq!(command.run().status.signal(), Some(libc::SIGXFSZ));

    let folder = process_folder(&scene);
    assert!(folder.join("journal").exists() && !folder.join("process.json").exists());
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for table in files.filter(|path| path.extension().is_some_and(|ending| ending == "parquet")) {
        assert!(fs::read(&table).unwrap().ends_with(b"PAR1"), "{table:?}");
    }
    assert_eq!(scene.kernel_count(), 30_000);
}

#[test]
fn an_oversized_description_is_refused_unread() {
    let scene = Scene::recorded(&[], "launch 1; sync");
    let file = fs::File::options().write(true).open(process_folder(&scene).join("process.json"));
    file.unwrap().set_len(1 << 40).unwrap();
    let report = warpwave().arg("report").arg(scene.path("capture")).run();
    report.exits_with(1).says("process.json").says("limit of 64 MiB");
}

#[test]
fn a_full_disk_ends_the_recording_but_not_the_program() {
    let scene = Scene::new();
    let mut command =
        scene.record(&[], "launch 100; sync; flushed; launch 150000 work 10; sync; print done");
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
fn a_large_table_is_checked_in_the_parts_that_are_read() {
    let mut process = capture::Process::default();
    let launch_id = process.intern_launch(capture::Launch::default());
    // Ids and lengths that do not compress take the file past the size that is checked whole.
    process.tables.kernels.extend((1..=250_000_u64).map(|number| {
        let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(number);
        let (start_ns, dispatch_id) = ((number << 30) + (noise >> 35), noise as u32);
        let end_ns = start_ns + (noise >> 7) % (1 << 29);
        capture::Kernel { start_ns, end_ns, correlation_id: noise, dispatch_id, launch_id }
    }));
    let folder = tempfile::tempdir().unwrap();
    let whole = capture::Capture { processes: vec![process] };
    capture::storage::write(&whole, folder.path(), &NoProgress).unwrap();
    let table =
        capture::storage::process_folders(folder.path()).unwrap()[0].join("kernels.parquet");
    let sound = fs::read(&table).unwrap();
    let flipped = |offset: usize, window: [&str; 2]| {
        let mut bytes = sound.clone();
        bytes[offset] ^= 1;
        fs::write(&table, bytes).unwrap();
        let sql = "select count(*), max(end_ns) from kernels";
        warpwave().arg("query").arg(folder.path()).arg(sql).args(window).run()
    };
    let (in_last_group, in_footer) = (sound.len() - 100_000, sound.len() - 100);
    flipped(in_last_group, ["--end", "10s"]).succeeds();
    flipped(in_last_group, ["--start", "10s"]).exits_with(1).says("kernels.parquet");
    flipped(in_footer, ["--end", "10s"]).exits_with(1).says("kernels.parquet");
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
