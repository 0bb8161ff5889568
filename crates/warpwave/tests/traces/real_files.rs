//! Every real trace, against an independent script.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::script;
use crate::support::{Run, query, report_json, shared_data, warpwave};

/// Each table, and the column that is totalled.
const TOTALS: [(&str, &str); 9] = [
    ("allocations", "duration_ns"),
    ("api_calls", "duration_ns"),
    ("copies", "duration_ns"),
    ("counter_samples", "value"),
    ("counters", "value"),
    ("kernels", "duration_ns"),
    ("markers", "duration_ns"),
    ("memsets", "duration_ns"),
    ("pc_samples", "samples"),
];

fn outcomes() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("outcomes.txt").lines().skip(1).map(|line| line.split_once(' ').unwrap())
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

pub fn totals(input: &Path) -> Vec<String> {
    let selects = TOTALS.map(|(table, column)| {
        format!(
            "select '{table}', count(*) as n, cast(round(sum({column})) as integer) from {table} \
             having n > 0"
        )
    });
    query(input, &selects.join(" union all "))
}

#[test]
fn every_file_has_an_expected_outcome() {
    let Some(folder) = shared_data("traces") else { return };
    let mut found = files_under(&folder);
    let mut listed: Vec<_> = outcomes().map(|(name, _)| folder.join(name)).collect();
    found.sort();
    listed.sort();
    assert_eq!(found, listed);
}

#[test]
fn counts_and_totals_equal_those_of_an_independent_script() {
    let Some(folder) = shared_data("traces") else { return };
    let with_records = outcomes().filter(|&(_, outcome)| outcome == "records");
    let paths: Vec<_> = with_records.map(|(name, _)| folder.join(name)).collect();
    let (expected, found) = rayon::join(
        || script("totals.py").args(&paths).run().succeeds().json(),
        || paths.par_iter().map(|path| totals(path)).collect::<Vec<_>>(),
    );
    let expected: Vec<Vec<String>> = serde_json::from_value(expected).unwrap();
    let compared = paths.iter().zip(found).zip(expected);
    let wrong: Vec<_> =
        compared.filter(|((_, found), expected)| found != expected || found.is_empty()).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_file_without_records_says_what_it_holds() {
    let Some(folder) = shared_data("traces") else { return };
    for (name, words) in outcomes().filter(|&(_, outcome)| outcome != "records") {
        let outcome = warpwave().arg("report").arg(folder.join(name)).run().exits_with(1);
        let (_, message) = outcome.stderr.split_once(name).expect("the file is named");
        assert!(message.contains(words), "{name}{message}");
    }
}

#[test]
fn one_run_in_two_formats_counts_once() {
    let Some(folder) = shared_data("traces") else { return };
    for (run, kernels) in [("rocprof-legacy", 56), ("rocprofv3-pcsampling-gfx942", 3)] {
        let report = report_json(folder.join(run));
        assert_eq!((&report["kernel_count"], &report["complete"]), (&kernels.into(), &true.into()));
    }
}

#[test]
fn nsight_systems_keeps_devices_shapes_and_launching_calls() {
    let Some(trace) = shared_data("traces/nsys/h100_2gpu_1s.sqlite.gz") else { return };
    let sql = "select count(distinct k.device), count(*), min(k.block_x > 0 and k.registers > 0), \
               min(c.start_ns < k.start_ns and c.name like 'cu%Launch%') \
               from kernels k join api_calls c using (process, correlation_id)";
    assert_eq!(query(trace, sql), ["2|1632|1|1"]);
}

#[test]
fn an_input_is_never_written_to() {
    let Some(content) = crate::real_trace("rpd/matmul_result.rpd") else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = crate::save(folder.path(), "50% of a #run?.rpd", &content);
    assert_eq!(report_json(&path)["kernel_count"], 29);
    assert_eq!(files_under(folder.path()), std::slice::from_ref(&path));
    assert!(std::fs::read(path).unwrap() == content);
}
