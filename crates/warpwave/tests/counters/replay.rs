use crate::support::Run;
use crate::{FMA, Folder, TWO_PASSES, WARPS};

#[test]
fn kernel_replay_covers_a_kernel_that_runs_once() {
    let folder = Folder::new();
    let outcome = folder.count_with(&["--replay", "kernel"], &TWO_PASSES, "launch 1 once");
    assert!(!outcome.succeeds().says("is replayed").stderr.contains("too few"));
    assert_eq!([FMA, WARPS].map(|name| folder.dispatches_with(name)), ["1", "1"]);
    assert_eq!(folder.query("select max(imputed) from counters"), ["0"]);
}

#[test]
fn app_replay_gives_every_pass_the_same_arguments() {
    let folder = Folder::new();
    let flags = [&["--replay", "app", "--counters"][..], &TWO_PASSES].concat();
    let mut command = folder.command(&flags, "launch 1 once; print-arguments");
    let outcome =
        command.args(["a b", "'\"", "$HOME", "\n", ""]).run().succeeds().says("runs 2 times");
    assert_eq!(outcome.stdout, "[a b]['\"][$HOME][\n][]".repeat(2));
    let capture = formats::open(&folder.capture(), &formats::Options::default()).unwrap();
    let frame = capture::frame::Frame::from_processes(&capture.processes);
    assert_eq!((frame.dispatches.len(), frame.coverage.matched), (1, 1));
    assert!(TWO_PASSES.iter().all(|name| !frame.has_gaps(frame.counter(name).unwrap())));
}

#[test]
fn a_failing_pass_stops_the_profile_with_the_programs_status() {
    let outcome =
        Folder::new().count_with(&["--replay", "app"], &TWO_PASSES, "launch 1; print ran; exit 7");
    assert_eq!(outcome.exits_with(7).says("failed in pass 1 of 2").stdout, "ran\n");
}

#[test]
fn a_single_rank_never_reruns_the_program() {
    let folder = Folder::new();
    let mut command = folder.command(&["--replay", "app", "--counters", FMA, WARPS], "print ran");
    let outcome = command.envs([("RANK", "1"), ("WORLD_SIZE", "4")]).run();
    assert_eq!(outcome.exits_with(1).says("one rank of a job").stdout, "");
}

#[test]
fn a_collective_is_timed_but_never_measured_or_waited_for() {
    for replay in ["none", "kernel"] {
        let folder = Folder::new();
        let script = "launch 1 gemm; collective; launch 1 send; end; launch 1 after";
        folder.count_with(&["--replay", replay], &[WARPS], script).succeeds().says("not replayed");
        assert_eq!(
            folder.query("select distinct kernel from counters order by 1"),
            ["after", "gemm"]
        );
        assert_eq!(folder.query("select count(*) from kernels where name like 'nccl%'"), ["1"]);
        assert_eq!(
            folder.query("select count from losses where cause = 'counters-skipped'"),
            ["1"]
        );
    }
}

#[test]
fn a_programs_own_waiting_kernel_can_be_excluded() {
    let folder = Folder::new();
    let script = "collective spin; launch 1 signal; end; launch 1 after";
    folder.count_with(&["--exclude-kernel", "spin"], &[WARPS], script).succeeds();
    assert_eq!(folder.query("select distinct kernel from counters"), ["after"]);
}

#[test]
fn graphs_are_captured_and_replayed_undisturbed_and_the_report_says_why() {
    let folder = Folder::new();
    let script = "launch 1 before; stream-capture; sleep 500; end; graph 3 node; launch 1 after";
    folder.count(&[WARPS], script).says("inside CUDA graphs");
    assert_eq!(
        folder.query("select distinct kernel from counters order by 1"),
        ["after", "before"]
    );
    assert_eq!(folder.query("select cause from losses where severity = 'lost'"), [""; 0]);
}

#[test]
fn a_metric_that_needs_several_passes_by_itself_brings_kernel_replay() {
    let (folder, name) = (Folder::new(), "sm__throughput.avg.pct_of_peak_sustained_elapsed");
    folder
        .count(&[name], "launch 1")
        .says("kernels will be replayed")
        .says("1 counter in 8 passes");
    assert_eq!(folder.dispatches_with(name), "1");
}
