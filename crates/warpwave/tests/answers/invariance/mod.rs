//! For every verb: a window over the whole run, another batch size, or an export to a capture
//! changes no answer.

mod random_run;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::support::{Run, repository, warpwave};

/// The input is always `run`, since answers may name it.
const COMMANDS: &[&str] = &[
    "report run --format json",
    "report run --whole-run --html out",
    "steps run --format csv",
    "operators run",
    "operators run --view flops --format csv",
    "diff run run --format json",
    "metrics run --format csv",
    "roofline run --format csv",
    "hotspots run --format csv",
    "ranks run --format json",
    "query run select(select\tcount(*)\tfrom\tattributions),*\tfrom\tkernels --format csv",
    "query run select\tname,count(*),sum(duration_ns)from\tapi_calls\tgroup\tby\t1 --format csv",
    "query run select*from\tlosses --format csv",
    "export run --to pftrace -o out",
    "export run --to json --stats --kernel-rename -o out",
];

#[derive(Clone, Copy, Debug, Default)]
struct Way<'a> {
    flags: &'a [&'a str],
    batch_rows: Option<u32>,
}

#[derive(PartialEq)]
struct Answer {
    code: Option<i32>,
    printed: String,
    written: Option<Vec<u8>>,
}

fn answer(folder: &Path, words: &str, way: Way) -> Answer {
    let (mut command, out) = (warpwave(), folder.join("out"));
    command.current_dir(folder).args(words.split(' ')).args(way.flags);
    command.envs(way.batch_rows.map(|rows| ("WARPWAVE_BATCH_ROWS", rows.to_string())));
    let outcome = command.run();
    assert!(matches!(outcome.status.code(), Some(0 | 1)), "{words}: {}", outcome.stderr);
    let written = fs::read(&out).ok().inspect(|_| fs::remove_file(&out).unwrap());
    // An export names the folders of its processes anew.
    let processes = capture::storage::process_folders(&folder.join("run")).unwrap();
    let printed = processes.iter().rev().fold(outcome.stdout, |printed, process| {
        printed.replace(process.to_str().unwrap(), "PROCESS")
    });
    Answer { code: outcome.status.code(), printed, written }
}

/// Returns the verbs that had an answer.
fn check(input: &Path, batch_rows: u32) -> Vec<&'static str> {
    let [given, exported] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(input, given.path().join("run")).unwrap();
    let mut export = warpwave();
    export
        .arg("export")
        .arg(input)
        .args(["--to", "capture", "-o"])
        .arg(exported.path().join("run"));
    export.env("WARPWAVE_BATCH_ROWS", (batch_rows + 3).to_string()).run().succeeds();

    let batched = Way { batch_rows: Some(batch_rows), ..Way::default() };
    let ways = BTreeMap::from([
        ("a window", (&given, Way { flags: &["--start", "0s", "--end", "9999s"], ..batched })),
        ("another batch size", (&given, batched)),
        ("an export", (&exported, Way::default())),
    ]);
    let has_answer = |words: &&str| {
        let plain = answer(given.path(), words, Way::default());
        for (name, &(folder, way)) in &ways {
            let other = answer(folder.path(), words, way);
            let difference = plain.printed.lines().zip(other.printed.lines()).find(|(a, b)| a != b);
            assert!(plain == other, "{name} changes `{words}` ({way:?}): {difference:?}");
        }
        plain.code == Some(0)
    };
    COMMANDS
        .iter()
        .copied()
        .filter(has_answer)
        .filter_map(|words| words.split(' ').next())
        .collect()
}

fn check_stored(path: &str, batch_rows: u32, verbs: &[&str]) {
    let answered = check(&repository().join(path), batch_rows);
    assert!(verbs.iter().all(|verb| answered.contains(verb)), "only {answered:?}");
}

#[test]
fn on_random_journals() {
    let config =
        Config { cases: 3, failure_persistence: None, max_shrink_iters: 0, ..Config::default() };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&(random_run::strategy(), 1..24_u32), |(run, batch_rows)| {
        let folder = tempfile::tempdir()?;
        run.write(folder.path());
        let answered = check(folder.path(), batch_rows);
        let verbs = ["report", "operators", "diff", "ranks", "query", "export"];
        assert!(verbs.iter().all(|verb| answered.contains(verb)), "only {answered:?}");
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn on_real_training() {
    let verbs = ["report", "steps", "operators", "diff", "query", "export"];
    check_stored("tests/gpu/planted/captures/gpt2-gelu-planted", 100, &verbs);
}

#[test]
fn on_real_counters() {
    check_stored("tests/gpu/faults/captures/kernels", 5, &["report", "metrics", "roofline"]);
}

#[test]
fn on_pc_samples() {
    check_stored("crates/warpwave/tests/project/format-1/sampled", 2, &["report", "hotspots"]);
}
