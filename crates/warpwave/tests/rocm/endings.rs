use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rayon::prelude::*;

use crate::machine::*;
use crate::support::{Run, report_json};

/// The pid that the script's `touch ready` wrote.
fn wait_until_ready(machine: &Machine) -> i32 {
    let start = Instant::now();
    loop {
        if let Some(pid) =
            fs::read_to_string(machine.path("ready")).ok().and_then(|pid| pid.parse().ok())
        {
            return pid;
        }
        assert!(start.elapsed() < Duration::from_secs(120));
        thread::sleep(Duration::from_millis(10));
    }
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
    let mut warpwave = start(&machine, &[], "ignore 15; launch 100000; touch ready; sleep 100000");
    let pid = wait_until_ready(&machine);
    send(libc::SIGTERM, pid);
    thread::sleep(Duration::from_secs(2));
    send(libc::SIGKILL, pid);
    assert_eq!(warpwave.wait().unwrap().signal(), Some(libc::SIGKILL));
    assert_eq!(machine.kernel_count(), 100_000);
    machine.warpwave(&["report", "capture"]).run().succeeds().prints("SIGKILL");
}

#[test]
fn every_way_to_end_keeps_the_kernels_and_the_status() {
    let endings = [
        ("catch-interrupt; raise 2; await-interrupt", Some(0), None),
        ("sleep 1500; raise 15", None, Some(libc::SIGTERM)),
        ("sleep 1500; abort", None, Some(libc::SIGABRT)),
        ("_exit 3", Some(3), None),
        ("exit 4", Some(4), None),
        ("sleep 1500; exec; exit 5; end", Some(5), None),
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
fn killing_the_program_and_warpwave_together_leaves_a_journal_that_opens_at_any_length() {
    let machine = Machine::new(LATEST);
    let mut warpwave = start(
        &machine,
        &[],
        "launch 500 early; repeat 150; launch 5; sleep 10; end; touch ready; until never; launch 5; end",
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
        machine.warpwave(&["start", "capture"]).run().succeeds();
        thread::sleep(Duration::from_millis(200));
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
