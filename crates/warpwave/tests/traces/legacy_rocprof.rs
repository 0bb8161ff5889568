//! The traces of `rocprof`.

use serde_json::json;
use tempfile::tempdir;

use crate::support::{Run, query, report_json, warpwave};
use crate::{database, save};

const WORK: &str = "select name, start_ns, duration_ns from kernels union all \
    select direction, start_ns, duration_ns from copies union all \
    select name, start_ns, duration_ns from api_calls union all \
    select name, start_ns, duration_ns from markers order by 2";

/// A table, its section of the timeline, a name, the start and end, and the correlation id.
const ROWS: [(&str, u32, &str, u32, u32, u32); 6] = [
    ("rocTX", 0, "solve", 50, 990, 0),
    ("HIP", 2, "hipMemcpyAsync", 100, 150, 1),
    ("COPY", 1, "CopyDeviceToHost", 160, 260, 1),
    ("HIP", 2, "hipLaunchKernel", 300, 340, 2),
    ("OPS", 10, "_Z5scalePf", 400, 700, 2),
    ("OPS", 522, "\"<barrier packet>\"", 700, 710, 3),
];
const EXPECTED: [&str; 5] = [
    "solve|50|940",
    "hipMemcpyAsync|100|50",
    "device_to_host|160|100",
    "hipLaunchKernel|300|40",
    "scale(float*)|400|300",
];

#[test]
fn a_traced_run_reads_the_same_from_its_database_its_json_and_its_folder() {
    let folder = tempdir().unwrap();
    let columns = r#"BeginNs, EndNs, Name, "Index", __section, pid, tid, "dev-id", args"#;
    let sql = ROWS.map(|(table, section, name, begin, end, id)| {
        format!(
            "create table if not exists {table} ({columns}); insert into {table} values \
             ({begin}, {end}, '{name}', {id}, {section}, 31, 32, 4, '( dst(0x1) sizeBytes(512))');"
        )
    });
    let events = ROWS.map(|(_, section, name, begin, end, _)| {
        let args = json!({"BeginNs": begin.to_string(), "EndNs": end.to_string(), "pid": "31", "dev-id": "4"});
        json!({"ph": "X", "name": name, "pid": section, "ts": "0", "dur": "1", "args": args})
    });
    let stored = database(folder.path(), "results.db", &sql.concat());
    let text = save(folder.path(), "results.json", json!({"traceEvents": events}).to_string());
    save(
        folder.path(),
        "results.hip_stats.csv",
        "Name,Calls,TotalDurationNs,AverageNs,Percentage\n",
    );
    for input in [&stored, &text, folder.path()] {
        assert_eq!(query(input, WORK), EXPECTED, "{input:?}");
    }
    let sql = "select k.correlation_id, k.device, c.bytes from kernels k, copies c";
    assert_eq!(query(folder.path(), sql), ["2|0|512"]);
    let mut by_symbol = warpwave();
    by_symbol
        .arg("report")
        .arg(&stored)
        .args(["-k", "_Z5scalePf.kd"])
        .run()
        .succeeds()
        .prints("scale");
}

#[test]
fn a_kernel_that_begins_before_its_dispatch_is_flagged() {
    let folder = tempdir().unwrap();
    let text = "Index,KernelName,gpu-id,DispatchNs,BeginNs,EndNs\n0,a,0,7000000000,7000000900,7000001000\n\
                1,b,0,7000002000,40,140\n2,c,0,7000003000,7000002990,7000004000\n";
    let path = save(folder.path(), "results.csv", text);
    assert_eq!(query(&path, "select name from kernels where doubtful_times"), ["b"]);
    assert_eq!(query(&path, "select cause, count from losses"), ["doubtful-times|1"]);
    assert_eq!(report_json(&path)["kernel_count"], 3);
    for (start, names) in [("0s", "name\na\nb\nc\n"), ("1us", "name\nc\n")] {
        let mut command = warpwave();
        command.arg("query").arg(&path).args(["select name from kernels", "--format", "csv"]);
        assert_eq!(command.args(["--start", start]).run().succeeds().stdout, names);
    }
}
