//! Steps in programs with known times, most of them with no marks.

use capture::{Memory, Window};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use crate::program::{MS, Program, US};
use crate::support::{CsvRow, Run, report_json, warpwave};

pub const ADAM: &str = "multi_tensor_apply_kernel<FusedAdamMathFunctor>";

pub fn layers(program: &mut Program, count: usize, ns: u64) -> &mut Program {
    (0..count).fold(program, |p, _| p.launch("gemm", ns).launch("layer_norm_kernel", ns))
}

/// Its kernels take `4 * depth + 3` times `ns`.
fn forward_and_backward(program: &mut Program, depth: usize, ns: u64) -> &mut Program {
    layers(program.launch("gather_kernel", ns), depth, ns).launch("nll_loss_forward", ns);
    (0..depth)
        .fold(program, |p, _| p.launch("gemm_nt", ns).launch("norm_backward", ns))
        .launch("scatter_add", ns)
}

/// A prefill of 20 ms, and tokens of 2 ms.
pub fn request(program: &mut Program, tokens: usize) -> &mut Program {
    for token in 0..=tokens {
        program.blocks = if token == 0 { 4000 } else { 200 };
        let ns = if token == 0 { 2 * MS } else { 200 * US };
        layers(program.launch("gather_kernel", ns), 4, ns).launch("reduce_kernel<ArgMaxOps>", ns);
    }
    program
}

fn rows(program: &Program) -> Vec<CsvRow> {
    let capture = program.save();
    warpwave().arg("steps").arg(capture.path()).args(["--format", "csv"]).run().succeeds().csv()
}

fn figures(program: &Program) -> Value {
    report_json(program.save().path())["steps"].clone()
}

#[test]
fn a_host_that_runs_ahead_does_not_shorten_the_steps_that_it_marks() {
    let program = Program::repeating(12, |p| p.range("iteration 7", |p| layers(p, 3, MS)));
    let steps = figures(&program);
    assert_eq!([&steps["count"], &steps["median_ns"]], [12, 6 * MS]);
    let row = &rows(&program)[5];
    let cells =
        ["step", "phase", "duration_ns", "gpu_busy_ns", "kernel_count"].map(|key| &row[key]);
    assert_eq!(cells, ["5", "steady", "6000000", "6000000", "6"]);
    assert_eq!(row["start_ns"], (MS + 5 * US + 30 * MS).to_string());
}

#[test]
fn the_optimizer_ends_a_step_of_several_micro_batches() {
    let program = Program::repeating(9, |p| {
        (0..4)
            .fold(p, |p, _| {
                forward_and_backward(p.upload(Memory::Pinned, 1 << 20, 100 * US), 3, 100 * US)
            })
            .launch(ADAM, 300 * US)
            .launch(ADAM, 300 * US)
    });
    let steps = figures(&program);
    assert_eq!([&steps["count"], &steps["median_ns"]], [9, 7 * MS]);
}

#[test]
fn an_evaluation_now_and_then_is_a_slow_step() {
    let mut program = Program::new();
    for step in 0..30 {
        if step % 10 == 5 {
            (0..6).fold(&mut program, |p, _| {
                layers(p.launch("gather_kernel", 100 * US), 3, 100 * US)
                    .launch("nll_loss_forward", 100 * US)
            });
        }
        forward_and_backward(&mut program, 3, 100 * US).launch(ADAM, 500 * US);
    }
    let report = report_json(program.save().path());
    let steps = &report["steps"];
    assert_eq!([&steps["count"], &steps["median_ns"], &steps["slow_count"]], [30, 2 * MS, 3]);
    assert_eq!(steps["mean_ns"], 2.48e6);
    assert_eq!(report["slow_steps"][0]["step"], 5);
    assert_eq!(
        report["slow_steps"][0]["difference"],
        "4.80 ms more of kernels, in 48 more launches"
    );
}

#[test]
fn layers_are_not_steps_and_one_pass_is_no_loop() {
    let pass = |p: &mut Program| {
        _ = layers(p.launch("embedding_kernel", MS), 12, 250 * US).launch("head", MS)
    };
    let mut program = Program::new();
    pass(&mut program);
    assert_eq!(figures(&program), Value::Null);
    let capture = program.save();
    warpwave().arg("report").arg(capture.path()).run().prints("No loop of steps was found");
    assert_eq!(rows(&program).len(), 0);

    (0..5).for_each(|_| pass(&mut program));
    assert_eq!(figures(&program)["median_ns"], 8 * MS);
}

#[test]
fn shapes_that_change_every_few_steps_make_no_longer_loop() {
    let mut program = Program::new();
    for step in 0..27 {
        let gemm = ["gemm_64", "gemm_128", "gemm_256"][step / 3 % 3];
        program.blocks = 500 + step as u32 / 3 % 3 * 100;
        for name in ["gather", "add", gemm, "softmax", gemm, "gelu", "norm", "tanh", "mean"] {
            program.launch(name, MS);
        }
    }
    assert_eq!(figures(&program)["median_ns"], 9 * MS);
}

#[test]
fn kernels_in_no_order_are_no_loop() {
    let (mut program, mut state) = (Program::new(), 1_u64);
    for _ in 0..600 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        program.launch(["a", "b", "c", "d", "e", "f", "g"][(state >> 33) as usize % 7], 50 * US);
    }
    assert_eq!(figures(&program), Value::Null);
}

#[test]
fn a_solver_that_writes_now_and_then_keeps_its_iteration_as_the_step() {
    let mut program = Program::new();
    for step in 1..=200 {
        program.launch("flux", 300 * US).launch("update", 200 * US);
        if step % 20 == 0 {
            program.launch("pack", 100 * US).synchronize().host_work(2 * MS);
        }
    }
    assert_eq!(figures(&program)["median_ns"], 500 * US);
}

#[test]
fn a_graph_launch_is_a_step() {
    let nodes = [("a", MS), ("b", MS), ("a", MS), ("b", MS)];
    let mut program = Program::repeating(8, |p| p.launch_graph(&nodes));
    let mut process = std::mem::take(&mut program.process);
    for position in 0..process.tables.kernels.len() {
        let launch = *process.launch(&process.tables.kernels[position]);
        let node = capture::Launch { graph_node_id: Some(position as u64 % 4), ..launch };
        process.tables.kernels[position].launch_id = process.intern_launch(node);
    }
    program.process = process;
    let steps = figures(&program);
    assert_eq!(
        (&steps["median_ns"], &steps["found_from"]),
        (&(4 * MS).into(), &"graph launches".into())
    );
}

#[test]
fn generation_has_a_first_token_and_the_rest() {
    let program = Program::repeating(3, |p| request(p, 12).synchronize().host_work(50 * MS));
    let steps = figures(&program);
    assert_eq!([&steps["count"], &steps["median_ns"]], [36, 2 * MS]);
    assert_eq!([&steps["first_token"]["count"], &steps["first_token"]["median_ns"]], [3, 20 * MS]);
    let phases: Vec<_> = rows(&program).iter().map(|row| row["phase"].clone()).collect();
    assert_eq!(phases[12..15], ["decode", "prefill", "decode"]);

    let capture = program.save();
    let prefill = warpwave()
        .arg("report")
        .arg(capture.path())
        .args(["--phase", "prefill", "--format", "json"])
        .run();
    assert_eq!(prefill.succeeds().json()["step_parts"][0]["step_ns"], 8e6);
}

#[test]
fn the_ranges_of_inference_servers_state_the_phase() {
    let vllm = ["execute_context_2(900)_generation_0(0)", "execute_context_0(0)_generation_2(2)"];
    for [prefill, decode] in [vllm, ["step[EXTEND bs=2 toks=900]", "step[DECODE bs=2]"]] {
        let mut program = Program::new();
        program.range(prefill, |p| p.launch("x", 9 * MS).synchronize());
        (0..8).fold(&mut program, |p, _| p.range(decode, |p| p.launch("y", 3 * MS).synchronize()));
        let steps = figures(&program);
        assert_eq!(
            [&steps["first_token"]["median_ns"], &steps["per_token"]["median_ns"]],
            [9_010 * US, 3_010 * US]
        );
    }
}

#[test]
fn a_pause_in_recording_is_no_step() {
    let mut program = Program::repeating(10, |p| p.launch("a", MS).launch("b", MS));
    let paused_ns = program.synchronize().now;
    let resumed_ns = program.host_work(5_000 * MS).now;
    let end_ns =
        (0..10).fold(&mut program, |p, _| p.launch("a", MS).launch("b", MS)).synchronize().now;
    program.process.tables.windows =
        vec![Window { start_ns: 0, end_ns: paused_ns }, Window { start_ns: resumed_ns, end_ns }];
    let steps = figures(&program);
    assert_eq!((&steps["count"], &steps["mean_ns"]), (&19.into(), &2e6.into()));
}

#[test]
fn one_step_or_one_range_can_be_reported_alone() {
    let program = Program::repeating(6, |p| {
        p.range("encode", |p| p.launch("a", MS)).range("decode_all", |p| p.launch("b", 3 * MS))
    });
    let capture = program.save();
    let report = |flags: &[&str]| warpwave().arg("report").arg(capture.path()).args(flags).run();
    let step = report(&["--step", "4", "--format", "json"]).succeeds().json();
    assert_eq!([&step["kernel_count"], &step["kernel_ns"]], [2, 4 * MS]);
    let range = report(&["--range", "decode_all", "--format", "json"]).succeeds().json();
    assert_eq!([&range["kernel_ns"], &range["steps"]["range"]["median_ns"]], [18 * MS, 3 * MS]);

    report(&["--step", "6"]).exits_with(1).says("there is no step 6");
    report(&["--range", "enc"]).exits_with(1).says("no range is named `enc`");
    report(&["--phase", "decode"]).exits_with(1).says("there is no decode step");
    report(&["--step", "1", "--whole-run"]).exits_with(2);
}

#[test]
fn a_long_run_has_the_same_answer_across_stretches() {
    let program = Program::repeating(6_000, |p| {
        layers(p.launch("gather_kernel", 20 * US), 5, 20 * US)
            .launch(ADAM, 80 * US)
            .synchronize()
            .host_work(90 * US)
    });
    let report = report_json(program.save().path());
    assert_eq!([&report["kernel_count"], &report["steps"]["count"]], [72_000, 5_999]);
    assert_eq!(
        [&report["steps"]["p95_ns"], &report["findings"][0]["saving_per_step_ns"]],
        [400 * US, 100 * US]
    );
    assert_eq!(report["critical_path"]["kernels_ns"], 6_000 * 300 * US);
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_step_survives_what_training_loops_do(
        (depth, micro_batches, steps, warm_up) in (1..9_usize, 1..5_u64, 14..40_usize, 0..4_usize),
        (has_init, changes_shapes, has_side_stream, saves) in any::<(bool, bool, bool, bool)>(),
    ) {
        let mut program = Program::new();
        (0..if has_init { 60 } else { 0 }).fold(&mut program, |p, _| p.launch("normal_fill", 10 * US));
        for step in 0..steps {
            program.blocks = if changes_shapes { 500 + step as u32 * 7 % 5 * 100 } else { 500 };
            if step < warm_up {
                program.synchronize().host_work(300 * MS);
            }
            if has_side_stream {
                program.on(2).wait_for(1).upload(Memory::Pinned, 1 << 22, 150 * US).on(1);
            }
            (0..micro_batches).fold(&mut program, |p, _| forward_and_backward(p, depth, 100 * US)).launch(ADAM, 200 * US);
            if saves && step % 9 == 8 {
                program.synchronize().host_work(40 * MS);
            }
        }
        let (found, step_ns) = (figures(&program), (micro_batches * (4 * depth as u64 + 3) + 2) * 100 * US);
        prop_assert_eq!(&found["median_ns"], step_ns);
        // With nothing before it, the first step's wait lies before the run.
        let warm_up = if has_init { warm_up.max(1) } else { warm_up * usize::from(warm_up > 1) };
        prop_assert_eq!(&found["count"], steps - warm_up);
    }
}
