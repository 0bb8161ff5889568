//! Sampling on the test double, whose every launch has ten samples.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::disassembly::{cubin, cuda_home};
use crate::fixture::cells;
use crate::support::background::{eventually, run_until_saved};
use crate::support::{Run, cuda, query, report_json, warpwave};

const TOTAL: &str = "select sum(samples) from pc_samples";

fn record(folder: &TempDir, flags: &[&str], script: &str) -> (Command, PathBuf) {
    let capture = folder.path().join("capture");
    (cuda::record(&capture, &[&["--pc-sampling"], flags].concat(), script), capture)
}

#[test]
fn samples_reach_their_source_line_after_the_cubin_has_gone() {
    let folder = TempDir::new().unwrap();
    let cubin = cubin(folder.path());
    let (mut record, capture) = record(&folder, &[], "module nap.cubin; launch 2000 nap; sync");
    record.run().succeeds();
    std::fs::remove_file(cubin).unwrap();
    let mut hotspots = warpwave();
    hotspots.arg("hotspots").arg(&capture).args(["-k", "nap"]).env("CUDA_HOME", cuda_home());
    let rows = cells(&mut hotspots, &["kernel", "file", "line", "samples", "top_stall"]);
    assert_eq!(rows[0], "nap|/src/nap.cu|9|14000|sleeping");
    assert_eq!(query(&capture, TOTAL), ["20000"]);
}

#[test]
fn only_kernels_inside_a_window_are_sampled() {
    let folder = TempDir::new().unwrap();
    let script = "launch 7; nvtx solve; launch 3; sync; end; ".repeat(2) + "launch 7; sync";
    let (mut record, capture) = record(&folder, &["--range", "solve"], &script);
    record.run().succeeds();
    assert_eq!(query(&capture, TOTAL), ["60"]);
    assert_eq!(query(&capture, "select count(*) from kernels"), ["6"]);
}

/// Opens a window from outside once the program has made the file `ready`, and then makes `open`.
fn open_window(folder: &TempDir, script: &str, once_asked: impl FnOnce(&Path)) -> PathBuf {
    let (mut record, capture) = record(folder, &["--paused"], script);
    std::thread::scope(|scope| {
        scope.spawn(|| record.run().succeeds());
        eventually(|| folder.path().join("ready").exists());
        warpwave().arg("start").arg(&capture).run().succeeds();
        once_asked(&capture);
        std::fs::write(folder.path().join("open"), "").unwrap();
    });
    capture
}

fn open_window_during(folder: &TempDir, flood: &str, table: &str) -> PathBuf {
    let script = format!("{flood} 1; touch ready; until open; {flood} 40; end; {flood} 3");
    let capture = open_window(folder, &script, |_| {});
    assert_eq!(query(&capture, &format!("select count(*) >= 3 from {table}")), ["1"]);
    capture
}

#[test]
fn a_window_opens_between_launches_that_wait_for_the_queue() {
    let folder = TempDir::new().unwrap();
    let capture = open_window_during(&folder, "flood", "kernels");
    assert_eq!(query(&capture, "select sum(samples) > 0 from pc_samples"), ["1"]);
}

#[test]
fn a_window_opens_between_fills_that_wait_for_the_queue() {
    open_window_during(&TempDir::new().unwrap(), "flood-with-fills", "memsets");
}

#[test]
fn a_window_waits_out_a_launch_that_does_not_end_and_says_so() {
    let folder = TempDir::new().unwrap();
    let script =
        "stuck-launch; touch ready; until open; end; end; await-tracing on; launch 3; sync";
    let capture = open_window(&folder, script, |capture| {
        eventually(|| query(capture, "select 1 from losses where cause = 'late-window'") == ["1"]);
    });
    assert_eq!(query(&capture, "select cause, severity from losses"), ["late-window|lost"]);
    assert_eq!(query(&capture, TOTAL), ["30"]);
}

#[test]
fn sampling_ends_between_the_launches_of_another_thread() {
    let folder = TempDir::new().unwrap();
    let script =
        "launch 1; detached; flood 10; touch ready; flood 100000; end; until ready; end; _exit 0";
    let (mut record, capture) = record(&folder, &[], script);
    record.run().succeeds();
    assert_eq!(query(&capture, "select sum(samples) > 0 from pc_samples"), ["1"]);
    assert_eq!(query(&capture, "select cause from losses where cause = 'unclean-end'"), [""; 0]);
}

#[test]
fn sampling_is_not_ended_during_a_launch_that_outlasts_the_program() {
    let folder = TempDir::new().unwrap();
    let script = "launch 1; detached; stuck-launch; touch ready; until never; end; end; end; \
                  until ready; end; _exit 0";
    let (mut record, capture) = record(&folder, &[], script);
    record.run().succeeds();
    assert_eq!(query(&capture, "select cause from losses"), ["running-at-exit"]);
}

#[test]
fn samples_survive_a_kill() {
    let folder = TempDir::new().unwrap();
    let (mut record, capture) = record(&folder, &[], "launch 5; sync; until saved; end; raise 9");
    run_until_saved(&mut record, &capture, &format!("select ({TOTAL}) = 50")).says("SIGKILL");
    assert_eq!(query(capture, TOTAL), ["50"]);
}

#[test]
fn a_refusal_names_the_error_and_leaves_the_program_alone() {
    let folder = TempDir::new().unwrap();
    let (mut record, capture) = record(&folder, &[], "launch 5; sync; print unharmed");
    record.env("CUDA_DOUBLE_FAILS", "cuptiPCSamplingEnable=35").run().succeeds().prints("unharmed");
    let [message] = &query(&capture, "select message from losses")[..] else { panic!() };
    for words in ["PC sampling unavailable", "INSUFFICIENT_PRIVILEGES", "13.0", "NVreg"] {
        assert!(message.contains(words), "no {words} in {message}");
    }
    assert_eq!(report_json(&capture)["kernel_count"], 5);
    warpwave().arg("hotspots").arg(capture).run().exits_with(1).says("INSUFFICIENT_PRIVILEGES");
}

#[test]
fn dropped_samples_are_counted() {
    let folder = TempDir::new().unwrap();
    let (mut record, capture) = record(&folder, &[], "launch 1; sync");
    record.env("CUDA_DOUBLE_FAILS", "dropped-samples=12").run().succeeds();
    assert_eq!(query(capture, "select cause, count from losses"), ["dropped-pc-samples|12"]);
}
