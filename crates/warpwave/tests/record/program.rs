//! The program sees what it would alone.

use std::fs;
use std::process::Command;

use crate::Scene;
use crate::support::cuda::warpwave_with_gpu;
use crate::support::{Run, repository, warpwave};

fn record_shell(scene: &Scene, script: &str) -> Command {
    let mut command = warpwave_with_gpu();
    command.args(["record", "-o"]).arg(&scene.capture).args(["--", "sh", "-c", script]);
    command
}

#[test]
fn arguments_arrive_as_typed_and_are_stored_so() {
    let scene = Scene::new();
    let arguments =
        ["a b", "\"double\" 'single'; drop table", "$HOME", "two\nlines", "", "--force"];
    let outcome = scene.record(&[], "launch 1; print-arguments").args(arguments).run().succeeds();
    assert_eq!(outcome.stdout, arguments.map(|word| format!("[{word}]")).concat());

    let stored: Vec<String> =
        serde_json::from_str(&scene.query("select command from processes")[0]).unwrap();
    assert_eq!(stored[2..], arguments);
}

#[test]
fn input_and_output_pass_through_as_bytes() {
    let scene = Scene::new();
    fs::write(scene.path("input"), b"\xff\xfe").unwrap();
    let mut command = record_shell(&scene, r"cat; printf '\377' >&2; exit 9");
    let output = command.stdin(fs::File::open(scene.path("input")).unwrap()).output().unwrap();
    assert_eq!(
        (output.status.code(), &output.stdout[..], output.stderr[0]),
        (Some(9), &b"\xff\xfe"[..], 0xff)
    );
}

#[test]
fn the_programs_preloads_stay_ahead_of_ours() {
    let scene = Scene::new();
    let mut command = record_shell(&scene, "echo $LD_PRELOAD");
    let outcome = command.env("LD_PRELOAD", "libm.so.6").env("ROCPROF_PRELOAD", "libdl.so.2").run();
    assert!(outcome.stdout.starts_with("libdl.so.2:libm.so.6:/"), "{}", outcome.stdout);
}

#[test]
fn the_environment_is_written_nowhere() {
    let scene = Scene::new();
    let secret = "hunter2-token";
    let script = "launch 1; sync; flushed; raise 9";
    let outcome = scene.record(&[], script).env("SERVICE_TOKEN", secret).run();
    assert!(!outcome.stderr.contains(secret));
    Command::new("grep").args(["-r", secret]).arg(&scene.capture).run().exits_with(1);
    assert!(!scene.query("select value from properties").concat().contains(secret));
}

#[test]
fn the_version_names_a_commit() {
    let version =
        warpwave().arg("--version").run().succeeds().prints(env!("CARGO_PKG_VERSION")).stdout;
    let commit = version.split_once("(commit ").unwrap().1.trim_end().trim_end_matches(')');
    if !repository().join(".git").exists() {
        return assert!(commit == "unknown" || commit.len() == 40, "{version}");
    }
    let shell = |script: &str| {
        Command::new("sh").current_dir(repository()).args(["-c", script]).run().succeeds().stdout
    };
    assert_eq!(shell(&format!("git cat-file -t {commit}")), "commit\n");
    // A build outside a checkout takes the commit from this file of the source archive.
    let archived = shell("git archive HEAD crates/recording/build/commit | tar -xO");
    assert_eq!(archived, shell("git rev-parse HEAD"));
}
