//! The trace JSON of JAX's profiler.

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::support::{Run, query, warpwave};
use crate::{gzipped, save};

fn trace(gpu: &str, kernel_details: &str) -> String {
    let named = |what, pid, tid, name| json!({"ph": "M", "pid": pid, "tid": tid, "name": what, "args": {"name": name}});
    let span = |pid, tid, name, ts, dur, args: Value| json!({"ph": "X", "pid": pid, "tid": tid, "name": name, "ts": ts, "dur": dur, "args": args});
    let kernel = json!({"correlation_id": "4", "kernel_details": kernel_details, "name": "jit(step)/mlp/dot_general"});
    let copy = json!({"memcpy_details": "kind_src:pinned kind_dst:device size:64 dest:0 async:1"});
    let events = [
        named("process_name", 3, 0, gpu),
        named("thread_name", 3, 14, "Stream #14(Compute)"),
        named("thread_name", 3, 99, "XLA Ops"),
        named("process_name", 701, 0, "/host:CPU"),
        span(701, 5, "PjitFunction(step)", 1.0, 30.0, json!({})),
        span(701, 5, "$train.py:3 step", 0.5, 40.0, json!({})),
        span(701, 5, "gemm_fusion", 2.0, 4.0, json!({"correlation_id": "4"})),
        span(3, 14, "gemm_fusion", 8.25, 70.5, kernel),
        span(3, 99, "dot.7", 8.25, 70.5, json!({})),
        span(3, 15, "MemcpyH2D", 90.0, 2.0, copy),
        span(
            3,
            14,
            "Memset",
            95.0,
            1.0,
            json!({"memset_details": "kind:device num_bytes:16 async:1"}),
        ),
        json!({}),
    ];
    json!({"displayTimeUnit": "ns", "traceEvents": events}).to_string()
}

#[test]
fn kernels_copies_calls_and_operators_are_read_on_both_vendors() {
    for (details, vendor) in [
        ("regs:40 static_shared:8 dynamic_shared:24 grid:6,2,1 block:64,1,1 occ_pct:50", "nvidia"),
        (" grid:6,2,1 block:64,1,1 private_mem:0 group_mem:32 occ_pct:0", "amd"),
    ] {
        let folder = tempdir().unwrap();
        save(
            folder.path(),
            "host.trace.json.gz",
            gzipped(trace("/device:GPU:2", details).as_bytes()),
        );
        save(folder.path(), "host.xplane.pb", b"\x0a\x0b\x12\x09/host:CPU\x01");
        let ask = |sql| query(folder.path(), sql);
        let sql =
            "select name, start_ns, duration_ns, device, grid_threads_x, shared_bytes from kernels";
        assert_eq!(ask(sql), ["gemm_fusion|8250|70500|2|384|32"]);
        assert_eq!(ask("select vendor from devices"), [vendor]);
        let sql = "select direction, source_memory, c.bytes, s.bytes from copies c, memsets s";
        assert_eq!(ask(sql), ["host_to_device|pinned|64|16"]);
        assert_eq!(
            ask("select correlation_id, m.name from api_calls, (select name from markers) m"),
            ["4|PjitFunction(step)"]
        );
        warpwave().arg("operators").arg(folder.path()).run().succeeds().prints("dot_general");
    }
}

#[test]
fn a_trace_of_another_device_says_so() {
    let folder = tempdir().unwrap();
    let path = save(folder.path(), "tpu.json", trace("/device:TPU:0", ""));
    warpwave().arg("report").arg(path).run().exits_with(1).says("JAX (XLA) trace with no GPU");
}
