//! Disks that are slow or full.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use crate::support::Run;
use crate::support::background::eventually;
use crate::support::cuda::{app, warpwave_with_gpu};
use crate::{Background, Scene, unwrapped};

/// Until the file is dropped, whoever opens the process's journal to write must wait.
fn stall_journal(scene: &Scene) -> File {
    const SET_SIGNAL: i32 = 10;
    let mut entries = scene.capture.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let journal = entries.find(|path| path.is_dir()).unwrap().join(journal::FILE_NAME);
    let journal = File::open(journal).unwrap();
    // SAFETY: neither call takes a pointer. The signal that tells of a writer is ignored by default.
    eventually(|| unsafe {
        libc::fcntl(journal.as_raw_fd(), SET_SIGNAL, libc::SIGURG);
        libc::fcntl(journal.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) == 0
    });
    journal
}

#[test]
fn a_stalled_disk_holds_the_program_back_only_once_its_buffers_are_full() {
    let scene = Scene::new();
    let script = "launch 1; touch ready; until stalled; end; \
                  threads 4; launch 15000 work 10; end; touch buffered; \
                  launch 240000 work 10; touch done; sync";
    let running = Background::start(&mut scene.record(&["-q"], script));
    let pid = scene.await_touch("ready");
    let stalled = stall_journal(&scene);
    scene.touch("stalled");
    scene.await_touch("buffered");

    // Only the wait for the disk keeps the program's thread asleep for this long.
    let is_asleep = || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") S ");
    eventually(|| {
        (0..15).all(|_| {
            thread::sleep(Duration::from_millis(100));
            is_asleep()
        })
    });
    assert!(!scene.path("done").exists());
    drop(stalled);
    running.finish().succeeds();
    assert_eq!((scene.kernel_count(), scene.losses()), (300_001, vec!["slow-disk".into()]));
}

#[test]
fn an_exit_waits_for_a_stalled_disk() {
    for ending in ["exit 0", "_exit 0"] {
        let scene = Scene::new();
        let script = format!(
            "launch 1; touch ready; until stalled; end; launch 99; sync; touch last; {ending}"
        );
        let running = Background::start(&mut scene.record(&["-q"], &script));
        scene.await_touch("ready");
        let stalled = stall_journal(&scene);
        scene.touch("stalled");
        scene.await_touch("last");
        // Time for an exit that would not wait.
        thread::sleep(Duration::from_millis(300));
        drop(stalled);
        running.finish().succeeds();
        assert_eq!((scene.kernel_count(), scene.losses()), (100, vec![]), "{ending}");
    }
}

#[test]
fn a_process_that_cannot_make_its_journal_runs_on_and_is_missed() {
    let no_room = r#"(ulimit -f 0; exec "$0" 'launch 3; sync; print fine')"#;
    for (script, kernels) in [(no_room.into(), 0), (format!(r#"{no_room}; "$0" 'launch 2'"#), 2)] {
        let scene = Scene::new();
        let mut command = warpwave_with_gpu();
        command.args(["record", "-o"]).arg(&scene.capture).args(["--", "sh", "-c", &script]);
        let said = unwrapped(&command.arg(app()).run().succeeds().prints("fine").stderr);
        assert!(said.contains("journal could not be made: File too large"), "{said}");
        assert_eq!((scene.kernel_count(), scene.losses()), (kernels, vec!["write-failed".into()]));
    }
}
