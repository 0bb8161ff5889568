//! Recording that can stay on.

use crate::support::background::{run_until_saved, slowness};
use crate::support::{Run, report_json, warpwave};
use crate::{Scene, unwrapped};

/// It waits for a kernel of `length`, so a step takes at least that long.
fn step(length: &str) -> String {
    format!("upload 4096; launch 100 layer 1000; launch 1 update {length}; sync")
}

#[test]
fn a_budget_records_whole_steps_now_and_then_and_the_report_says_so() {
    let scene = Scene::new();
    let script = format!("until saved; {}; end", step("2000000"));
    // A slow machine makes so few records that a window could stay open.
    let budget = format!("{}%", 10.0 / slowness() as f64);
    let mut record = scene.record(&["--budget", &budget], &script);
    let recorded =
        run_until_saved(&mut record, &scene.capture, "select count(*) >= 4 from windows");
    assert!(
        unwrapped(&recorded.succeeds().stderr)
            .contains(&format!("rests on a sample. Under a budget of {budget}"))
    );

    let report = report_json(&scene.capture);
    assert_eq!(report["complete"], true);
    let trend = report["step_trend"].as_array().unwrap();
    let counts = trend.iter().map(|stretch| stretch["steps"].as_u64().unwrap());
    assert!(trend.len() >= 3, "{trend:?}");
    assert_eq!(counts.sum::<u64>(), report["steps"]["count"]);
    let steps = warpwave().arg("steps").arg(&scene.capture).args(["--format", "csv"]).run().csv();
    assert!(steps[1..].iter().all(|step| step["kernel_count"] == "101"), "{steps:?}");
    let shared = "select count(*) - count(distinct correlation_id) from kernels";
    assert_eq!(scene.query(shared), ["0"]);
}

#[test]
fn a_step_that_a_window_cuts_short_is_none_wherever_the_next_window_starts() {
    let whole = "repeat 20; launch 1 embed 1000; launch 100 layer 1000; sync; end";
    for (before, after) in [(1, 0), (60, 70), (60, 10), (100, 30)] {
        let cut = format!(
            "launch 1 embed 1000; launch {before} layer 1000; sync; profiler-stop; sleep 5; \
             profiler-start; launch {after} layer 1000; sync"
        );
        let script = format!("profiler-start; {whole}; {cut}; {whole}");
        let scene = Scene::recorded(&["--profiler-api"], &script);
        let steps =
            warpwave().arg("steps").arg(&scene.capture).args(["--format", "csv"]).run().csv();
        let counts = Vec::from_iter(steps.iter().map(|step| step["kernel_count"].as_str()));
        assert!(counts.len() >= 38 && counts.iter().all(|&count| count == "101"), "{counts:?}");
    }
}

#[test]
fn a_budget_is_a_percentage() {
    for wrong in ["1", "0%", "101%", "nan%"] {
        Scene::new().record(&["--budget", wrong], "launch 1").run().exits_with(2).says("as 1%");
    }
}
