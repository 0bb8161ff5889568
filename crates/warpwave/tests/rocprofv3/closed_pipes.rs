//! A reader such as `head` that has gone changes neither the files nor the exit status.

use std::process::Command;

use crate::scene::{Scene, WORK};
use crate::support::cuda::app;
use crate::support::{Run, query};

fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

/// As with `2>&1 | true`.
fn status_unheard(command: &mut Command) -> Option<i32> {
    command.stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap().code()
}

#[test]
fn a_verb_ends_quietly() {
    let scene = Scene::new();
    scene.warpwave("record -o run --").arg(app()).arg(WORK).run().succeeds();
    for verb in ["report run", "query run", "diff run run", "ranks run", "list gfx942"] {
        for format in ["table", "csv", "json"] {
            let mut command = scene.warpwave(&format!("{verb} --format {format}"));
            let outcome = command.stdout(closed_pipe()).run().succeeds();
            assert!(!outcome.stderr.contains("pipe"), "{verb} {format}: {}", outcome.stderr);
        }
    }
}

#[test]
fn notes_and_errors_that_nobody_reads_leave_the_status_alone() {
    let scene = Scene::new();
    let mut record = scene.warpwave("record -o run --");
    record.arg(app()).arg("launch 3; sync; exit 7").env("CUDA_DOUBLE_FAILS", "dropped=2");
    assert_eq!(status_unheard(&mut record), Some(7));
    assert_eq!(query(scene.path("run"), "select count(*) from kernels"), ["3"]);

    let mut with_notes = scene.warpwave("report run --format csv");
    assert_eq!(with_notes.stderr(closed_pipe()).run().succeeds().csv().len(), 1);
    for (words, status) in [
        ("report run --html page.html", 0),
        ("report absent", 1),
        ("diff run run --fail-if-slower 5", 1),
        ("list gfx942 -b nothing", 2),
    ] {
        assert_eq!(status_unheard(&mut scene.warpwave(words)), Some(status), "{words}");
    }
    assert!(scene.text("page.html").starts_with("<!doctype html>"));
}

#[test]
fn rocprofv3_writes_every_process_and_keeps_the_programs_status() {
    for stream in ["stderr", "stdout"] {
        let scene = Scene::new();
        let flags = format!("--kernel-trace -S --summary-output-file {stream} -d out -f csv");
        let script = "spawn; launch 1; sync; end; wait; launch 2; sync; exit 7";
        assert_eq!(status_unheard(&mut scene.rocprofv3(&flags, script)), Some(7), "{stream}");
        assert_eq!(query(scene.path("out"), "select count(*) from kernels"), ["3"], "{stream}");
    }
}
