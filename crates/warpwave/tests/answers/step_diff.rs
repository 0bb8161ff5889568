//! `diff` and its gate on runs with steps.

use capture::Exit;

use crate::program::{MS, Program, US};
use crate::steps::request;
use crate::support::{Outcome, Run, warpwave};

const GATE: [&str; 2] = ["--fail-if-slower", "5"];

fn diff(a: &Program, b: &Program, arguments: &[&str]) -> Outcome {
    let (a, b) = (a.save(), b.save());
    warpwave().arg("diff").args([a.path(), b.path()]).args(arguments).run()
}

fn training(steps: usize, stall_ns: u64) -> Program {
    let mut program = Program::new();
    for step in 0..steps {
        program.host_work(if step % 10 == 7 { stall_ns } else { 0 });
        program.launch("gemm", 3 * MS).launch("add_kernel", MS).synchronize();
    }
    program
}

#[test]
fn the_number_of_steps_does_not_matter() {
    let rows = diff(&training(20, 0), &training(55, 0), &[GATE[0], GATE[1], "--format", "csv"])
        .succeeds()
        .csv();
    let cells = ["name", "a_ns", "b_ns", "verdict", "b_count"].map(|key| &rows[1][key]);
    assert_eq!(cells, ["gemm", "3000000", "3000000", "same", "1"]);
}

#[test]
fn a_stall_in_every_tenth_step_fails_the_gate_and_is_put_on_the_host() {
    let (a, b) = (training(30, 0), training(40, 8 * MS));
    diff(&a, &b, &GATE).exits_with(1).says("+20.0% step").prints("4.81 ms a step against 4.01 ms");
    diff(&b, &a, &GATE).succeeds();
    let parts = diff(&a, &b, &["--view", "step", "--format", "csv"]).succeeds().csv();
    assert_eq!(
        [&parts[0]["name"], &parts[1]["name"], &parts[1]["verdict"]],
        ["step", "host", "slower"]
    );
}

#[test]
fn a_slower_start_up_passes_unless_the_whole_run_is_asked_for() {
    let run = |tuning_ns| {
        let mut program = Program::new();
        (0..20).fold(program.launch("tune", tuning_ns), |p, _| p.launch("a", MS).launch("b", MS));
        program
    };
    diff(&run(5 * MS), &run(25 * MS), &GATE).succeeds();
    diff(&run(5 * MS), &run(25 * MS), &[GATE[0], GATE[1], "--whole-run"]).exits_with(1);
}

#[test]
fn a_faster_step_passes_though_one_kernel_is_slower() {
    let eager =
        Program::repeating(20, |p| p.launch("gemm", MS).launch("add", MS).host_work(9 * MS));
    let fused = Program::repeating(20, |p| p.launch("gemm", 1500 * US).launch("add", 100 * US));
    diff(&eager, &fused, &GATE).succeeds().prints("5.6 times faster");
}

#[test]
fn kernels_that_start_early_and_wait_are_not_slower() {
    let plain = Program::repeating(20, |p| p.launch("gemm", 400 * US).launch("norm", 30 * US));
    let mut early = Program::repeating(20, |p| p.launch("gemm", 400 * US).launch("norm", 20 * US));
    early
        .process
        .tables
        .kernels
        .iter_mut()
        .skip(1)
        .step_by(2)
        .for_each(|norm| norm.start_ns -= 380 * US);
    let rows = diff(&plain, &early, &[GATE[0], GATE[1], "--format", "csv"]).succeeds().csv();
    assert_eq!([&rows[0]["name"], &rows[0]["b_ns"]], ["norm", "20000"]);
}

#[test]
fn a_slower_first_token_fails_only_if_requests_are_slower() {
    let run = |extra_ns: u64| {
        let mut program = Program::repeating(3, |p| request(p, 40).synchronize());
        let process = &mut program.process;
        let mut delay_ns = 0;
        for position in 0..process.tables.kernels.len() {
            let is_prefill = process.launch(&process.tables.kernels[position]).grid_blocks()
                == Some([4000, 1, 1]);
            let kernel = &mut process.tables.kernels[position];
            kernel.start_ns += delay_ns;
            delay_ns += if is_prefill { extra_ns / 10 } else { 0 };
            kernel.end_ns += delay_ns;
        }
        program
    };
    diff(&run(0), &run(3 * MS), &GATE).succeeds();
    diff(&run(0), &run(20 * MS), &GATE).exits_with(1).says("+20.0% request");
}

#[test]
fn a_run_that_failed_cannot_pass() {
    for (exit, words) in [(Exit::Code(3), "exited with status 3"), (Exit::Signal(6), "SIGABRT")] {
        let mut failed = training(9, 0);
        failed.process.info.exit = Some(exit);
        diff(&training(20, 0), &failed, &GATE).exits_with(1).says(words);
    }
}

#[test]
fn an_operator_with_several_kernels_is_judged_after_one_call() {
    let run = |ns| {
        let mut program = Program::new();
        program
            .launch("transpose", 3 * US)
            .by(&["aten::conv1d"], "")
            .launch("conv", ns)
            .by(&["aten::conv1d"], "");
        program
    };
    diff(&run(200 * US), &run(330 * US), &GATE).exits_with(1).says("aten::conv1d");
}

#[test]
fn a_timestamp_that_cuts_only_one_run_is_refused() {
    let mut later = Program::new();
    (0..20).fold(later.host_work(9_000 * MS), |p, _| p.launch("gemm", 3 * MS));
    diff(&training(20, 0), &later, &["--start", "30000000"])
        .exits_with(2)
        .says("only one of the runs");
}
