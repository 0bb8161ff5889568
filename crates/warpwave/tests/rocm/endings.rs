use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::{fs, thread};

use rayon::prelude::*;

use crate::machine::*;
use crate::support::background::eventually;
use crate::support::{Run, report_json};

/// The pid that the script's `touch ready` wrote.
fn wait_until_ready(machine: &Machine) -> i32 {
    let pid = || fs::read_to_string(machine.path("ready")).ok()?.parse().ok();
    eventually(|| pid().is_some());
    pid().unwrap()
}

fn start(machine: &Machine, flags: &[&str], script: &str) -> Child {
    machine.recording(flags, script).process_group(0).stderr(Stdio::null()).spawn().unwrap()
}

fn send(signal: i32, pid: i32) {
    // SAFETY: it takes no pointer.
    assert_eq!(unsafe { libc::kill(pid, signal) }, 0);
}

#[test]
fn a_worker_that_ignores_sigterm_and_is_killed_loses_nothing() {
    let machine = Machine::new(LATEST);
    let mut warpwave =
        start(&machine, &[], "ignore 15; launch 100000; flushed; touch ready; until never; end");
    let pid = wait_until_ready(&machine);
    send(libc::SIGTERM, pid);
    send(libc::SIGKILL, pid);
    assert_eq!(warpwave.wait().unwrap().signal(), Some(libc::SIGKILL));
    assert_eq!(machine.kernel_count(), 100_000);
    machine.warpwave(&["report", "capture"]).run().succeeds().prints("SIGKILL");
}

#[test]
fn every_way_to_end_keeps_the_kernels_and_the_status() {
    let endings = [
        ("catch-interrupt; raise 2; await-interrupt", Some(0), None),
        ("flushed; raise 15", None, Some(libc::SIGTERM)),
        ("flushed; abort", None, Some(libc::SIGABRT)),
        ("_exit 3", Some(3), None),
        ("exit 4", Some(4), None),
        ("flushed; exec; exit 5; end", Some(5), None),
    ];
    thread::scope(|scope| {
        for (ending, code, signal) in endings {
            scope.spawn(move || {
                let machine = Machine::new(ROCM_7_0);
                let outcome = machine.recording(&[], &format!("launch 1000; {ending}")).run();
                assert_eq!(
                    (outcome.status.code(), outcome.status.signal()),
                    (code, signal),
                    "{outcome:?}"
                );
                assert_eq!(machine.kernel_count(), 1000, "{ending}");
                assert_eq!(outcome.stdout, if code == Some(0) { "interrupts=1\n" } else { "" });
            });
        }
    });
}

#[test]
fn a_sudden_end_just_after_gpu_work_is_told_of_any_process() {
    let machine = Machine::new(LATEST);
    for script in [
        "launch 1; call hipDeviceSynchronize; abort",
        "upload; raise 9",
        "launch 1; exec; launch 1; end",
        "launch 1; fork; launch 1; raise 9; end; wait",
        "launch 1; spawn; allocate 64; abort; end; wait",
    ] {
        let said = machine.recording(&[], script).run().stderr;
        assert!(!said.contains("did not use"), "{said}");
        assert_eq!(machine.losses(), ["unclean-end"], "{script}");
    }
}

#[test]
fn an_idle_worker_that_is_killed_is_no_loss() {
    let machine = Machine::new(LATEST);
    machine.record(&[], "launch 1; spawn; raise 15; end; wait");
    assert_eq!(machine.losses(), [""; 0]);
}

#[test]
fn the_gpu_is_called_unused_only_if_the_runtime_reported_and_ended_cleanly() {
    let reason = |machine: &Machine| {
        machine.query("select message from losses where cause = 'no-gpu-work'").concat()
    };
    let machine = Machine::new(LATEST);
    machine.record(&[], "print idle");
    assert!(reason(&machine).contains("did not use the GPU"), "{}", reason(&machine));

    machine.warpwave(&["record", "--force", "-o", "capture", "--", "true"]).run().succeeds();
    assert!(reason(&machine).contains("without rocprofiler-register"), "{}", reason(&machine));

    for script in ["launch 1", "spawn; launch 1; end; wait"] {
        let machine = Machine::new(LATEST).with("DOUBLE_FAIL", "aqlprofile");
        machine.recording(&[], script).run();
        assert!(reason(&machine).contains("it is not known"), "{}", reason(&machine));
        assert_eq!(machine.losses(), ["unclean-end"]);
    }
}

#[test]
fn killing_the_program_and_warpwave_together_leaves_a_journal_that_opens_at_any_length() {
    let machine = Machine::new(LATEST);
    let mut warpwave = start(
        &machine,
        &[],
        "launch 500 early; repeat 4; launch 200; flushed; end; touch ready; until never; launch 5; end",
    );
    wait_until_ready(&machine);
    send(libc::SIGKILL, -(warpwave.id() as i32));
    warpwave.wait().unwrap();
    assert_eq!(machine.query("select count(*) from kernels where name = 'early'"), ["500"]);
    let whole = machine.kernel_count();

    let mut folders =
        machine.path("capture").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let journal = fs::read(folders.find(|path| path.is_dir()).unwrap().join("journal")).unwrap();
    (1..=20).into_par_iter().for_each(|part| {
        let cut = machine.path(format!("cut-{part}/process"));
        fs::create_dir_all(&cut).unwrap();
        fs::write(cut.join("journal"), &journal[..journal.len() * part / 20 - part % 3]).unwrap();
        let report = report_json(cut.parent().unwrap());
        assert!(report["complete"] == false && report["kernel_count"].as_u64().unwrap() <= whole);
    });
}

#[test]
fn the_timer_never_flushes_after_the_sdk_has_finalised() {
    let machine = Machine::new(ROCM_6_2).with("DOUBLE_EXIT_MS", 500);
    machine.record(&[], "launch 3");
    assert_eq!((machine.kernel_count(), machine.losses()), (3, vec![]));
}

#[test]
fn work_that_outlasts_the_program_is_named() {
    let machine = Machine::new(LATEST).with("DOUBLE_LATE_MS", 60_000);
    machine.recording(&["--no-roof", "--counters", "SQ_WAVES"], "launch 1; _exit 0").run();
    assert!(machine.losses().contains(&"running-at-exit".into()));
}

#[test]
fn children_record_their_own_work_and_none_of_their_parent_s() {
    let machine = Machine::new(LATEST);
    let script =
        "launch 7; fork; launch 10; end; spawn; launch 20; end; repeat 4; fork; end; end; wait";
    machine.record(&[], script);
    assert_eq!(
        machine.query("select count(*) from kernels group by pid order by 1"),
        ["7", "10", "20"]
    );
    assert_eq!(machine.query("select count(*) from api_calls"), ["37"]);
    assert_eq!(machine.query("select count(*) from processes"), ["3"]);
    assert_eq!(machine.losses(), [""; 0]);
}

#[test]
fn a_server_gives_one_whole_capture_for_each_request() {
    let machine = Machine::new(LATEST);
    let mut warpwave =
        start(&machine, &["--paused"], "launch 1; touch ready; until done; launch 1; end");
    wait_until_ready(&machine);
    for name in ["first", "second"] {
        let before = machine.kernel_count();
        machine.warpwave(&["start", "capture"]).run().succeeds();
        eventually(|| machine.kernel_count() > before);
        machine.warpwave(&["stop", "capture", "-o", name]).run().succeeds();
        let report = report_json(machine.path(name));
        assert!(
            report["complete"] == true && report["kernel_count"].as_u64() > Some(0),
            "{report}"
        );
    }
    fs::write(machine.path("done"), "").unwrap();
    assert!(warpwave.wait().unwrap().success());
}
