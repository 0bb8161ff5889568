use std::collections::BTreeMap;
use std::path::Path;

use capture::{Cause, Severity};
use tempfile::TempDir;

use crate::program::{MS, Program, US};
use crate::support::{CsvRow, Outcome, Run, shared_data, warpwave};

fn diff(a: impl AsRef<Path>, b: impl AsRef<Path>, arguments: &[&str]) -> Outcome {
    warpwave().arg("diff").args([a.as_ref(), b.as_ref()]).args(arguments).run()
}

fn verdicts(a: &TempDir, b: &TempDir) -> BTreeMap<String, String> {
    let rows = diff(a, b, &["--format", "csv"]).succeeds().csv();
    rows.iter().map(|row| (row["name"].clone(), row["verdict"].clone())).collect()
}

fn launches(kernels: &[(&str, &[u64])]) -> TempDir {
    let mut program = Program::new();
    for (name, microseconds) in kernels {
        microseconds.iter().fold(&mut program, |program, us| program.launch(name, us * US));
    }
    program.save()
}

#[test]
fn change_is_told_from_noise() {
    let mut with_outlier = [110; 20];
    with_outlier[0] = 900;
    let a = launches(&[
        ("noisy", &[60, 140, 90, 110]),
        ("steady", &[100; 4]),
        ("mixed", &[10, 1000, 10, 1000, 10, 1000, 10, 1000, 10, 1000]),
        ("spiky", &[100; 20]),
        ("hiccup", &[100; 20]),
        ("better", &[100; 4]),
        ("old", &[1]),
    ]);
    let mut hiccup = [100; 20];
    hiccup[3] = 900;
    let b = launches(&[
        ("noisy", &[150, 70, 130, 90]),
        ("steady", &[110; 4]),
        ("mixed", &[11, 1100, 11, 1100, 11, 1100, 11, 1100, 11, 1100]),
        ("spiky", &with_outlier),
        ("hiccup", &hiccup),
        ("better", &[50; 4]),
        ("new", &[1]),
    ]);
    let verdicts = verdicts(&a, &b);
    let found = ["noisy", "hiccup", "steady", "mixed", "spiky", "better", "old", "new"]
        .map(|name| &verdicts[name]);
    assert_eq!(found, ["same", "same", "slower", "slower", "slower", "faster", "removed", "added"]);
}

#[test]
fn a_small_row_may_move_a_little_between_runs() {
    let run =
        |small_us, large_us| launches(&[("small", &[small_us; 9]), ("large", &[large_us; 9])]);
    let verdict = |small_us, large_us, row: &str| {
        verdicts(&run(100, 4000), &run(small_us, large_us))[row].clone()
    };
    let found =
        [verdict(106, 4000, "small"), verdict(110, 4000, "small"), verdict(100, 4240, "large")];
    assert_eq!(found, ["same", "slower", "slower"]);
}

#[test]
fn the_gate_fails_on_a_sizeable_row_or_an_incomplete_run() {
    let a = launches(&[("large", &[1000; 9]), ("part", &[100; 9]), ("speck", &[2; 9])]);
    let b = launches(&[("large", &[1000; 9]), ("part", &[110; 9]), ("speck", &[4; 9])]);
    diff(&a, &b, &[]).succeeds();
    diff(&a, &b, &["--fail-if-slower", "5"]).exits_with(1).says("+10.0% part").prints("slower");
    diff(&a, &b, &["--fail-if-slower", "15%"]).succeeds();
    diff(&a, &b, &["--fail-if-slower", "lots"]).exits_with(2);

    let mut cut_short = Program::repeating(1, |p| p.launch("large", MS));
    cut_short.process.add_loss(Cause::UncleanEnd, Severity::Lost, None, "It was killed.");
    diff(&a, cut_short.save(), &["--fail-if-slower", "5"]).exits_with(1).says("is incomplete");
    diff(&a, launches(&[("large", &[0; 9])]), &["--fail-if-slower", "5"])
        .exits_with(1)
        .says("needs the times");
    diff(&a, Program::new().save(), &[]).exits_with(1).says("no kernels to compare");
}

#[test]
fn vendors_match_by_the_operator_that_the_program_called() {
    let run = |inner, kernel, ns| {
        let mut program = Program::new();
        program.launch(kernel, ns).by(&["aten::conv2d", inner], "[[8, 3], [], [16]]");
        program.launch(kernel, MS).by(&["aten::conv2d", inner], "[[8, 64], [], [16]]").save()
    };
    let verdicts = verdicts(
        &run("aten::cudnn_convolution", "sm90_fprop", MS),
        &run("aten::miopen_convolution", "igemm_fwd", 2 * MS),
    );
    let expected = [("aten::conv2d 8x3, 16", "slower"), ("aten::conv2d 8x64, 16", "same")];
    assert_eq!(
        verdicts,
        expected.map(|(name, verdict)| (name.to_owned(), verdict.to_owned())).into()
    );
}

#[test]
fn h100_and_mi300x_traces_of_one_model_match() {
    let Some(traces) = shared_data("traces/kineto") else { return };
    for model in
        ["gaunernst_bert-small-uncased__1016001.json.gz", "Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz"]
    {
        let outcome = diff(
            traces.join("h100").join(model),
            traces.join("mi300").join(model),
            &["--format", "csv", "--whole-run"],
        )
        .succeeds();
        let share = "30.1% of A and 30.9% of B have none";
        assert_eq!(outcome.stderr.contains(share), model.starts_with("Qwen"), "{}", outcome.stderr);
        let rows = outcome.csv();
        let (unknown, known): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| row["name"] == "(no launch record)");
        assert_eq!(unknown.len(), usize::from(model.starts_with("Qwen")));
        for side in ["a_ns", "b_ns"] {
            let time = |row: &&CsvRow| row[side].parse().unwrap_or(0.0);
            let matched: f64 =
                known.iter().filter(|row| !row["change_pct"].is_empty()).map(time).sum();
            assert!(matched >= 0.95 * known.iter().map(time).sum::<f64>(), "{model} {side}");
        }
    }
}

#[test]
fn a_change_too_small_to_show_has_no_sign() {
    let [a, b] = [10_000, 9_999].map(|us| launches(&[("k", &[us])]));
    diff(&a, &b, &[]).succeeds().prints(" 0.0%  same");
}
