//! Collecting for part of a run.

use crate::support::background::eventually;
use crate::support::{Run, report_json, warpwave};
use crate::{Background, Scene, kernel_count};

const COUNTS: &str = "select name, count(*) from kernels group by name";

#[test]
fn a_range_selects_the_same_kernels_with_either_library() {
    for library in ["nvtx", "roctx"] {
        let script = format!(
            "launch 4 outside; {library} solve; {library} inner; launch 3 inside; end; end; \
             {library} other; launch 3 outside; end; sync"
        );
        assert_eq!(Scene::recorded(&["--range", "solve"], &script).query(COUNTS), ["inside|3"]);
    }
}

#[test]
fn the_program_can_start_and_stop_collection() {
    for (start, stop) in [("profiler-start", "profiler-stop"), ("roctx-resume", "roctx-pause")] {
        let script = format!(
            "repeat 2; launch 4 outside; {start}; launch 3 inside; {stop}; end; launch 1 outside; sync"
        );
        assert_eq!(Scene::recorded(&["--profiler-api"], &script).query(COUNTS), ["inside|6"]);
    }
}

#[test]
fn delay_and_duration_cut_a_window_and_the_program_runs_on() {
    let scene = Scene::new();
    let script = "launch 1 early; await-tracing on; launch 2 inside; await-tracing off; \
                  launch 1 late; sync; print done";
    scene.record(&["--delay", "2s", "--duration", "3s"], script).run().succeeds().prints("done");
    assert_eq!(scene.query(COUNTS), ["inside|2"]);
    // The program starts a little after the clock does, and a busy machine switches late.
    let edges = "select (w.start_ns - p.start_ns) / 1e9 between 0.5 and 4, \
                 (w.end_ns - w.start_ns) / 1e9 between 1.5 and 4.5 from windows w, processes p";
    assert_eq!(scene.query(edges), ["1|1"]);
}

/// What is traced before the first of some windows, and then in and after each.
fn traced_around(windows: u32, work: &str) -> (Scene, Vec<u32>) {
    let scene = Scene::new();
    let script = format!(
        "launch 1 outside; print-traced; repeat {windows}; nvtx solve; {work}; graph 2 inside; \
         print-traced; end; graph 1 outside; print-traced; end; sync"
    );
    let printed = scene.record(&["--range", "solve"], &script).run().succeeds().stdout;
    (scene, printed.lines().map(|line| line.parse().unwrap()).collect())
}

#[test]
fn cupti_is_detached_between_windows_and_ids_stay_apart() {
    let (scene, traced) = traced_around(2, "launch 3 inside");
    let (before, during) = (traced[0], traced[1]);
    assert!(0 < before && before < during, "{traced:?}");
    assert!(traced[3] >= during && [traced[2], traced[4]] == [0, 0], "{traced:?}");
    assert_eq!(scene.query(COUNTS), ["inside|14"]);
    let joined = "select count(*) from kernels join api_calls using (correlation_id)";
    assert_eq!(scene.query(joined), ["14"]);
    assert_eq!(scene.losses(), [""; 0]);
}

#[test]
fn cupti_stays_attached_once_a_kernel_has_outlasted_its_window_or_waited_for_peers() {
    for kernel in ["inside 1000000000", "ncclDevKernel_SendRecv"] {
        let (scene, traced) = traced_around(2, &format!("launch 1 {kernel}"));
        let (before, during) = (traced[0], traced[1]);
        assert_eq!(traced, [before, during, before, during, before]);
        assert_eq!(scene.kernel_count(), 10);
    }
}

#[test]
fn cupti_stays_attached_where_another_thread_could_call_it_while_it_comes_back() {
    let (_, traced) = traced_around(2, "threads 1; launch 1 inside; sync; end");
    assert!(traced.iter().all(|&count| count > 0), "{traced:?}");

    let scene = Scene::new();
    let script = "launch 1; sync; await-tracing off; print-traced";
    let mut command = crate::support::cuda::warpwave_with_gpu();
    command
        .args(["rocprofv3", "--kernel-trace", "-P", "0:2:1", "3600:1:1", "-d"])
        .arg(scene.path("out"));
    let printed =
        command.arg("--").arg(crate::support::cuda::app()).arg(script).run().succeeds().stdout;
    assert_ne!(printed, "0\n");
}

#[test]
fn cupti_stays_attached_once_windows_have_come_in_quick_succession() {
    let (scene, traced) = traced_around(20, "launch 1 inside");
    assert!(traced.last() > Some(&0), "{traced:?}");
    assert_eq!(scene.query(COUNTS), ["inside|100"]);
}

#[test]
fn kernels_with_skewed_times_are_kept_and_flagged() {
    let script = "get-device; nvtx solve; launch 45; skew 5000000000; launch 5; end; sync";
    let scene = Scene::recorded(&["--range", "solve"], script);
    assert_eq!(scene.query("select count(*), sum(doubtful_times) from kernels"), ["50|5"]);
    assert_eq!(scene.query("select cause, count from losses"), ["doubtful-times|5"]);
}

#[test]
fn a_paused_server_gives_whole_captures_and_keeps_running() {
    let scene = Scene::new();
    let script =
        "launch 1 start-up; touch ready; until done; launch 2 request; sync; end; print clean";
    let server = Background::start(&mut scene.record(&["--paused"], script));
    let pid = scene.await_touch("ready");
    let control = |arguments: &[&str]| warpwave().current_dir(&scene.folder).args(arguments).run();

    control(&["stop", "capture"]).exits_with(1).says("warpwave start");
    control(&["start", "capture", "--duration", "500ms"]).succeeds().says("capture-window-1");
    let first = scene.kernel_count();
    control(&["start", &pid.to_string()]).succeeds();
    eventually(|| scene.kernel_count() > first);
    control(&["stop", "capture", "-o", "second"]).succeeds();
    let windows = ["capture-window-1", "second"].map(|name| scene.path(name));
    for window in &windows {
        assert_eq!(report_json(window)["complete"], true);
        assert!(kernel_count(window) > 0);
    }

    scene.touch("done");
    server.finish().succeeds().prints("clean");
    assert_eq!(scene.query("select distinct name from kernels"), ["request"]);
    assert_eq!(
        scene.kernel_count(),
        windows.iter().map(|window| kernel_count(window)).sum::<u64>()
    );
}

#[test]
fn a_process_that_is_not_ours_cannot_be_started() {
    let other = Background::start(std::process::Command::new("sleep").arg("60"));
    warpwave()
        .args(["start", &other.pid().to_string()])
        .run()
        .exits_with(1)
        .says("record --attach");
}
