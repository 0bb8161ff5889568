//! Programs with planted faults and their fixed twins, as `tests/gpu/faults/record.py` recorded
//! them on an H100.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Run, repository, warpwave};

pub fn recorded(name: &str) -> PathBuf {
    repository().join("tests/gpu/faults/captures").join(name)
}

fn findings(capture: &str, flags: &[&str]) -> Vec<Value> {
    let mut report = warpwave();
    report.arg("report").arg(recorded(capture)).args(["--format", "json"]).args(flags);
    report.run().succeeds().json()["findings"].as_array().unwrap().clone()
}

/// What each program took without the profiler.
fn real_ns(list: &str) -> HashMap<String, f64> {
    let text = std::fs::read_to_string(recorded(list)).unwrap();
    let lines = text.lines().map(|line| line.split_once(' ').unwrap());
    lines.map(|(name, ns)| (name.to_owned(), ns.parse().unwrap())).collect()
}

/// With `--nocapture`, this prints the table of docs/benchmarks.md.
#[track_caller]
fn check(
    rule: &str,
    [planted, fixed]: [&[Value]; 2],
    estimated_ns: f64,
    real_ns: f64,
    factor: f64,
) {
    assert_eq!(planted[0]["rule"], rule, "{planted:#?}");
    assert!(fixed.iter().all(|finding| finding["rule"] != rule), "{fixed:#?}");
    println!("| `{rule}` | {:.3} ms | {:.3} ms |", estimated_ns / 1e6, real_ns / 1e6);
    assert!((1.0 / factor..factor).contains(&(estimated_ns / real_ns)), "{rule}");
}

#[test]
fn each_fault_of_the_host_ranks_first_and_its_twin_is_clean() {
    let times = real_ns("host-times.txt");
    for rule in [
        "launch-bound",
        "idle-gap",
        "sync-stall",
        "pageable-copy",
        "allocation-churn",
        "small-grid",
    ] {
        let names = ["planted", "fixed"].map(|variant| format!("{rule}-{variant}"));
        let [planted, fixed] = names.each_ref().map(|name| findings(name, &[]));
        let estimated_ns = planted[0]["saving_ns"].as_f64().unwrap();
        check(rule, [&planted, &fixed], estimated_ns, times[&names[0]] - times[&names[1]], 1.25);
    }
}

#[test]
fn two_runs_are_the_same_and_a_tenth_more_work_is_caught() {
    let diff = |other| {
        let flags = ["--format", "csv", "--fail-if-slower", "5"];
        warpwave().arg("diff").args([recorded("steady-fixed"), recorded(other)]).args(flags).run()
    };
    let verdicts = |rows: Vec<crate::support::CsvRow>| -> Vec<_> {
        rows.iter().map(|row| row["verdict"].clone()).collect()
    };
    assert_eq!(verdicts(diff("steady-again").succeeds().csv()), ["same"; 3]);
    let slower = diff("steady-planted").exits_with(1).says("+9.9% stencil");
    assert_eq!(verdicts(slower.csv()), ["slower", "same", "same"]);
}
