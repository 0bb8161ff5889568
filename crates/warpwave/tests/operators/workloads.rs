//! `rocprof-compute`'s operator traces, against what it made of them.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::fixture::cells;
use crate::support::{CsvRow, Run, shared_data, warpwave};

/// The workload, the golden files' stem, and the backend and pattern behind them.
pub const CASES: [(&str, &str, &str, &str); 6] = [
    ("ml_api_trace/MI300A", "list_torch", "torch", "all"),
    ("ml_api_trace/MI300A", "list_triton", "triton", "all"),
    ("torch_trace/MI300X_A1", "list_torch", "torch", "all"),
    ("torch_trace/MI300X_A1", "torch_relu", "torch", "*relu*"),
    ("triton_trace/MI300A", "list_triton", "triton", "all"),
    ("triton_trace/MI300A", "triton_all", "triton", "all"),
];
const MARKERS: &str = "ml_api_trace_pmc_perf_0_marker_api_trace.csv";
const DISPATCHES: &str = "ml_api_trace_pmc_perf_0_counter_collection.csv";

pub fn workload(name: &str) -> Option<PathBuf> {
    shared_data(&format!("amd-counters/workloads/{name}"))
}

pub fn golden(name: &str, file: &str) -> String {
    fs::read_to_string(shared_data(&format!("amd-counters/golden/{name}/{file}")).unwrap()).unwrap()
}

pub fn csv_rows(text: &str) -> Vec<CsvRow> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

/// Upstream rounds timestamps to floats, which moves a duration of 1.5 us by up to 2 ns.
pub fn is_same(found: &str, expected: &str) -> bool {
    match (found.parse::<f64>(), expected.parse::<f64>()) {
        (Ok(found), Ok(expected)) => (found - expected).abs() <= 1.5e-3 * expected.abs(),
        _ => found == expected,
    }
}

fn summary(folder: &Path, arguments: &[&str]) -> Vec<CsvRow> {
    let mut command = warpwave();
    command.arg("operators").arg(folder).args(arguments).args(["--format", "csv"]);
    command.run().succeeds().csv()
}

/// A copy of the files of a workload, with its markers changed.
fn edited(folder: &Path, edit: impl Fn(String) -> String) -> TempDir {
    let copy = TempDir::new().unwrap();
    for name in ["sysinfo.csv", "pmc_perf.csv", DISPATCHES] {
        fs::write(copy.path().join(name), fs::read(folder.join(name)).unwrap()).unwrap();
    }
    let markers = edit(fs::read_to_string(folder.join(MARKERS)).unwrap());
    fs::write(copy.path().join(MARKERS), markers).unwrap();
    copy
}

#[test]
fn summaries_match_the_goldens() {
    for (name, stem, backend, glob) in CASES {
        let Some(folder) = workload(name) else { return };
        let found = summary(&folder, &[glob, "--backend", backend]);
        let expected = csv_rows(&golden(name, &format!("{stem}.operator-summary.csv")));
        assert_eq!(found.len(), expected.len(), "{name} {stem}");
        for (found, expected) in found.iter().zip(&expected) {
            let agrees = expected.iter().all(|(key, value)| is_same(&found[key], value));
            assert!(agrees, "{name} {stem}\n{found:?}\n{expected:?}");
        }
    }
}

#[test]
fn markers_without_a_backend_are_torch_and_without_a_context_have_no_location() {
    let Some(folder) = workload("triton_trace/MI300A") else { return };
    let copy = edited(&folder, |text| {
        let lines = text.lines().map(|line| line.rsplit_once(',').unwrap().0.replace('@', " "));
        lines.collect::<Vec<_>>().join("\n")
    });
    let rows = summary(copy.path(), &["--backend", "torch"]);
    assert!(!rows.is_empty() && rows.iter().all(|row| row["Location"] == "unknown:0"), "{rows:?}");
    assert!(summary(copy.path(), &["--backend", "triton"]).is_empty());
}

#[test]
fn the_first_entry_of_a_context_is_the_location() {
    for (context, location) in [
        (":#10@main.py:60/#10@main.py:21", "main.py:60"),
        ("", "unknown:0"),
        (":#", "unknown:0"),
        (":#10", "unknown:0"),
        (":#10@main.py", "unknown:0"),
        (":#10@main.py:sixty", "unknown:0"),
    ] {
        let folder = TempDir::new().unwrap();
        let dispatches = "Correlation_Id,Dispatch_ID,Kernel_Name,Start_Timestamp,End_Timestamp,\
                          Counter_Name,Counter_Value\n1,0,gemm,100,300,SQ_WAVES,1\n";
        let markers = format!("Function,Correlation_Id\naten/linear/addmm{context},1\n");
        for (name, content) in [
            ("sysinfo.csv", "gpu_arch,wave_size\ngfx942,64\n"),
            ("pmc_perf.csv", dispatches),
            (DISPATCHES, dispatches),
            (MARKERS, &markers),
        ] {
            fs::write(folder.path().join(name), content).unwrap();
        }
        let rows = cells(warpwave().arg("operators").arg(folder.path()), &["Operator", "Location"]);
        let paths = ["aten", "aten/linear", "aten/linear/addmm"];
        assert_eq!(rows, paths.map(|path| format!("{path}|{location}")), "{context}");
    }
}

#[test]
fn markers_read_the_same_as_a_spreadsheet_saves_them_or_in_a_folder_of_their_pass() {
    let Some(folder) = workload("triton_trace/MI300A") else { return };
    let resaved =
        |text: String| format!("\u{feff}{}", text.replace(',', "; ").replace('\n', "\r\n"));
    let copy = edited(&folder, resaved);
    assert_eq!(summary(copy.path(), &[]), summary(&folder, &[]));
    let pass = copy.path().join("pmc_perf_0");
    fs::create_dir(&pass).unwrap();
    for name in [MARKERS, DISPATCHES] {
        fs::rename(copy.path().join(name), pass.join(name)).unwrap();
    }
    assert_eq!(summary(copy.path(), &[]), summary(&folder, &[]));
}

#[test]
fn a_damaged_operator_trace_is_named_and_leaves_the_metrics() {
    let Some(folder) = workload("triton_trace/MI300A") else { return };
    let copy = edited(&folder, |text| text.replace("Function", "Other"));
    warpwave().arg("operators").arg(copy.path()).run().exits_with(1).says(MARKERS);
    warpwave().arg("metrics").arg(copy.path()).run().succeeds();
    let header_only = edited(&folder, |text| text.lines().take(1).collect());
    warpwave().arg("operators").arg(header_only.path()).run().exits_with(1).says("no marker has");
}

#[test]
fn metrics_of_an_operator_leave_out_other_launches_of_its_kernel() {
    let Some(folder) = workload("triton_trace/MI300A") else { return };
    let values = |folder: &Path, filter: &[&str]| {
        let mut metrics = warpwave();
        metrics.arg("metrics").arg(folder).args(["-b", "11"]).args(filter);
        cells(&mut metrics, &["metric_id", "column", "value"])
    };
    let copy = edited(&folder, |text| text.replacen("matmul_kernel", "first_product", 1));
    let sql = "select min(dispatch_id) from kernels where name like 'matmul%'";
    let first = &crate::support::query(&folder, sql)[0];
    let of_operator = values(copy.path(), &["--operator", "*first_product"]);
    assert_eq!(of_operator, values(&folder, &["-d", first]));
    assert_ne!(of_operator, values(&folder, &["-k", "matmul_kernel"]));
    let mut roofline = warpwave();
    roofline.arg("roofline").arg(&folder).args(["--operator", "matmul"]);
    roofline.run().exits_with(2).says("whole path");
}

#[test]
fn kineto_traces_of_both_vendors_account_for_every_kernel() {
    for gpu in ["h100", "mi300"] {
        let name = format!("traces/kineto/{gpu}/gaunernst_bert-small-uncased__1016001.json.gz");
        let Some(trace) = shared_data(&name) else { return };
        let rows = summary(&trace, &["--view", "tree"]);
        let own_ns = |suffix: &str| -> u64 {
            let rows = rows.iter().filter(|row| row["operator"].ends_with(suffix));
            rows.map(|row| row["self_ns"].parse::<u64>().unwrap()).sum()
        };
        let all = crate::support::query(&trace, "select sum(duration_ns) from kernels");
        assert_eq!([own_ns("").to_string()], *all);
        assert!(own_ns("aten::addmm") > 0 && own_ns("(unattributed)") == 0, "{gpu}");
    }
}
