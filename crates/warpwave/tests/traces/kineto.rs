//! PyTorch traces with known answers, as Kineto writes them and as people save them again.

use serde_json::Value;
use tempfile::tempdir;

use crate::real_files::totals;
use crate::support::{Run, query, report_json, warpwave};
use crate::{gzipped, real_trace, save};

pub fn event(category: &str, name: &str, ts: &str, dur: &str, arguments: &str) -> String {
    format!(
        r#"{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": 9, "tid": 9,
             "ts": {ts}, "dur": {dur}, "args": {{{arguments}}}}}"#
    )
}

pub fn kernel(name: &str, ts: &str) -> String {
    event("kernel", name, ts, "2", r#""device": 0, "stream": 7"#)
}

pub fn trace(events: &[String]) -> String {
    format!("{{\"schemaVersion\": 1, \"traceEvents\": [\n{}\n]}}\n", events.join(",\n"))
}

#[test]
fn nanoseconds_stay_exact() {
    let folder = tempdir().unwrap();
    let sql = "select start_ns, duration_ns from kernels";
    let since_1970 = trace(&[event("kernel", "k", "1712867402348261.001", "0.017", "")]);
    assert_eq!(query(save(folder.path(), "a.json", since_1970), sql), ["1712867402348261001|17"]);
    let based = trace(&[event("kernel", "k", "4458676522690.655", "1.5e1", "")])
        .replace("]}", r#"], "baseTimeNanoseconds": 1711964646000000001}"#);
    assert_eq!(query(save(folder.path(), "b.json", based), sql), ["1716423322522690656|15000"]);
}

#[test]
fn the_same_run_through_cuda_and_through_hip_gives_the_same_answers() {
    let folder = tempdir().unwrap();
    let (shape, bytes) = (r#", "grid": [4, 2, 1], "block": [64, 1, 1]"#, r#", "bytes": 4096"#);
    let answers = [("cuda", [shape, bytes], ["", ""]), ("hip", ["", ""], [shape, bytes])].map(
        |(api, on_work, on_call)| {
            let id = |id, more| format!(r#""correlation": {id}, "device": 0, "stream": 1{more}"#);
            let run = trace(&[
                event("cpu_op", "aten::mm", "100", "50", ""),
                event(
                    "cuda_runtime",
                    &format!("{api}LaunchKernel"),
                    "110",
                    "5",
                    &id(1, on_call[0]),
                ),
                event("kernel", "gemm", "120", "300", &id(1, on_work[0])),
                event("cuda_runtime", &format!("{api}MemcpyAsync"), "160", "5", &id(2, on_call[1])),
                event(
                    "gpu_memcpy",
                    "Memcpy DtoH (Device -> Pinned)",
                    "420",
                    "9",
                    &id(2, on_work[1]),
                ),
            ]);
            let path = save(folder.path(), api, run);
            let sql = "select k.name, k.duration_ns, grid_threads_x, grid_threads_y, direction, \
                       c.bytes, o.name from kernels k, copies c, operators o";
            (query(&path, sql), report_json(&path)["gpu_busy_ns"].clone())
        },
    );
    assert_eq!(answers[0].0, ["gemm|300000|256|2|device_to_host|4096|aten::mm"]);
    assert_eq!(answers[0], answers[1]);
}

#[test]
fn a_spoiled_event_is_counted_and_the_others_are_kept() {
    let folder = tempdir().unwrap();
    let events =
        [kernel("a", "1"), kernel(r#"say "hi""#, "5"), kernel("b", "-3"), kernel("c", "9")];
    let path = save(folder.path(), "trace.json", trace(&events));
    assert_eq!(query(&path, "select name from kernels"), ["a", "c"]);
    assert_eq!(query(&path, "select cause, count from losses"), ["unparsed-records|2"]);
}

#[test]
fn infinite_rates_and_numbers_with_a_point_spoil_nothing() {
    let folder = tempdir().unwrap();
    let arguments = r#""blocks per SM": inf, "stream": 7.0, "grid": [2.0, "1", 1], "block": [3, 1, 1],
                       "warps per SM":-nan, "registers per thread": NaN "#;
    let events = [event("kernel", "a: inf", "1", "2", arguments), kernel("b", "5")];
    let path = save(folder.path(), "trace.json", trace(&events));
    let sql = "select name, stream, grid_threads_x, registers from kernels";
    assert_eq!(query(&path, sql), ["a: inf|7|6|", "b|7||"]);
    assert_eq!(report_json(&path)["complete"], true);
}

#[test]
fn events_survive_the_ends_of_the_read_buffer() {
    let folder = tempdir().unwrap();
    let name = |n: usize| format!("{{k, {}", "x".repeat(if n == 700 { 3 << 20 } else { n % 977 }));
    let events: Vec<_> = (0..5000).map(|n| kernel(&name(n), &format!("{n}.001"))).collect();
    let path = save(folder.path(), "trace.json", trace(&events));
    let letters: usize = (0..5000).map(|n| name(n).len()).sum();
    assert_eq!(
        query(path, "select count(*), sum(start_ns), sum(length(name)) from kernels"),
        [format!("5000|12497505000|{letters}")]
    );
}

#[test]
fn a_trace_that_was_saved_again_reads_the_same() {
    let Some(content) = real_trace("kineto/a100/event_sync_multi_stream.json.gz") else { return };
    let folder = tempdir().unwrap();
    let expected = totals(&save(folder.path(), "clean.json", &content));
    let mut parsed: Value = serde_json::from_slice(&content).unwrap();
    parsed.sort_all_objects();
    let (front, back) = content.split_at(content.len() / 2);
    let variants = [
        ("windows.JSON", format!("\u{feff}{parsed:#}").replace('\n', "\r\n").into_bytes()),
        ("one line", parsed.to_string().into_bytes()),
        ("events.txt", parsed["traceEvents"].to_string().into_bytes()),
        ("packed.json", gzipped(&content)),
        ("in-two-members.gz", [gzipped(front), gzipped(back)].concat()),
        ("unpacked.json.gz", content),
    ];
    for (name, variant) in variants {
        let path = save(folder.path(), name, variant);
        assert_eq!(totals(&path), expected, "{name}");
        assert_eq!(report_json(&path)["complete"], true, "{name}");
    }
}

#[test]
fn traces_joined_into_one_file_are_refused() {
    let folder = tempdir().unwrap();
    let path = save(folder.path(), "all.json", trace(&[kernel("k", "1")]).repeat(2));
    warpwave().arg("report").arg(path).run().exits_with(1).says("more than one trace");
}

#[test]
fn a_chrome_trace_of_something_else_says_so() {
    let folder = tempdir().unwrap();
    let path = save(folder.path(), "web.json", trace(&[event("v8", "parse", "1", "2", "")]));
    warpwave().arg("report").arg(path).run().exits_with(1).says("no PyTorch operators");
}
