//! Steps and findings in recordings of real programs, against values from their raw tables.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Outcome, Run, report_json, shared_data, warpwave};

fn capture(name: &str) -> Option<PathBuf> {
    shared_data("captures").map(|folder| folder.join(name))
}

fn run(verb: &str, inputs: &[&PathBuf], flags: &[&str]) -> Outcome {
    warpwave().arg(verb).args(inputs).args(flags).env("COLUMNS", "300").run()
}

#[track_caller]
fn assert_near(found_ns: &Value, expected_ms: f64) {
    let found_ms = found_ns.as_f64().unwrap() / 1e6;
    assert!((found_ms / expected_ms - 1.0).abs() < 0.03, "{found_ms} ms, not {expected_ms}");
}

fn rules(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|one| one["rule"].as_str().unwrap()).collect()
}

#[test]
fn step_times_are_those_between_a_kernel_that_runs_once_a_step() {
    let known = [
        ("resnet-planted", "mean_ns", 153.0),
        ("resnet-fp32-gpubound", "mean_ns", 78.0),
        ("resnet-all-fixed", "mean_ns", 41.0),
        ("llama-eager", "median_ns", 12.7),
        ("llama-eager-operators", "median_ns", 16.4),
        ("llama-compiled-operators", "median_ns", 2.85),
        ("llama-graph-counters", "median_ns", 2.6),
        ("llama-graph-sampled", "median_ns", 2.66),
        ("ddp-gloo-rank1-slow", "median_ns", 40.7),
    ];
    for (name, figure, expected_ms) in known {
        let Some(capture) = capture(name) else { return };
        let report = report_json(capture);
        assert_near(&report["steps"][figure], expected_ms);
        assert!(!rules(&report).contains(&"allocation-churn"), "{name}");
    }
}

#[test]
fn a_request_has_its_first_token() {
    for (name, request_ms, first_ms) in
        [("llama-eager-operators", 533.0, 19.9), ("llama-compiled-operators", 130.0, 24.2)]
    {
        let Some(capture) = capture(name) else { return };
        let steps = &run("report", &[&capture], &["--range", "request", "--format", "json"]).json()
            ["steps"];
        assert_near(&steps["range"]["mean_ns"], request_ms);
        assert_near(&steps["first_token"]["mean_ns"], first_ms);
    }
}

#[test]
fn a_step_has_its_flop_rate() {
    let planted = crate::support::repository().join("tests/gpu/planted/captures");
    let own = std::fs::read(planted.join("resnet-fp32-planted.json")).unwrap();
    let own: Value = serde_json::from_slice(&own).unwrap();
    let flops: f64 = own["flops"].as_object().unwrap().values().filter_map(Value::as_f64).sum();
    let steps = &report_json(planted.join("resnet-fp32-planted"))["steps"];
    let [tflops, mean_ns, mfu_pct] =
        ["tflops", "mean_ns", "mfu_pct"].map(|key| steps[key].as_f64().unwrap());
    assert!((tflops * mean_ns * 1e3 / flops - 1.0).abs() < 0.01, "{steps:#}");
    // An H200's published peak without tensor cores is 67 TFLOP/s.
    assert!((mfu_pct - tflops / 0.67).abs() < 0.5, "{steps:#}");
}

#[test]
fn planning_in_the_first_request_is_start_up() {
    let Some(capture) = capture("llama-eager-operators") else { return };
    let text = run("report", &[&capture], &[]).prints("with 32 warm-up steps");
    let text =
        text.prints("in `aten::_cudnn_attention_forward` (32 times)").prints("1. launch-bound");
    assert!(!text.stdout.contains("2. "), "{}", text.stdout);
}

#[test]
fn a_second_compilation_comes_first_and_its_tuning_is_no_kernel_of_the_step() {
    let Some(capture) = capture("jax-recompile") else { return };
    let report = report_json(capture);
    assert_eq!(rules(&report), ["recompilation"]);
    assert!(report["findings"][0]["evidence"].to_string().contains("2 times in all, for 9.98 s"));
    assert!(!report["step_kernels"].to_string().contains("Redzone"));
}

#[test]
fn imported_traces_name_the_loader_and_the_blocked_copy() {
    let Some(traces) = shared_data("more-traces") else { return };
    let report = report_json(traces.join("resnet50_no_loader_workers.json.gz"));
    assert_eq!(rules(&report)[0], "data-loading");
    assert!(report["findings"][0]["next_step"].to_string().contains("num_workers"));

    let report = report_json(traces.join("sglang_decode.json.gz"));
    assert_eq!(
        [&report["steps"]["phase"], &report["findings"][0]["source"]],
        ["decode", "cuda_graph_runner.py:276"]
    );
    assert_near(&report["findings"][0]["saving_ns"], 463.0);
}

#[test]
fn the_gate_follows_the_step() {
    let gate = |a, b| Some(run("diff", &[&capture(a)?, &capture(b)?], &["--fail-if-slower", "5"]));
    let Some(doubled) = gate("resnet-fp32-gpubound", "resnet-planted-operators") else { return };
    doubled.exits_with(1).prints("a step against 77.9 ms");
    gate("llama-eager-operators", "llama-graph-sampled")
        .unwrap()
        .succeeds()
        .prints("6.1 times faster");
    gate("llama-eager-operators", "llama-compiled-operators").unwrap().succeeds();
}

#[test]
fn eager_and_compiled_products_match() {
    let Some(eager) = capture("llama-eager-operators") else { return };
    let compiled = capture("llama-compiled-operators").unwrap();
    let rows = run("diff", &[&eager, &compiled], &["--format", "csv"]).succeeds().csv();
    let products: Vec<_> =
        rows.iter().filter(|row| row["name"].starts_with("matmul 2048x")).collect();
    assert_eq!(products.len(), 4, "{products:?}");
    assert!(
        products.iter().all(|row| row["change_pct"].parse::<f64>().unwrap().abs() < 10.0),
        "{products:?}"
    );
}

#[test]
fn the_time_between_a_profilers_windows_is_not_idle() {
    let Some(data) = shared_data("") else { return };
    let report = report_json(data.with_file_name("cases").join("findings/several-windows-busy/in"));
    assert!(report["gpus"][0]["busy_pct"].as_f64().unwrap() > 99.8, "{:#}", report["gpus"]);
}
