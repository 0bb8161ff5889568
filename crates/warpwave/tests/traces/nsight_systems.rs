//! Rows of an Nsight Systems export that are no events.

use tempfile::tempdir;

use crate::database;
use crate::support::{Run, query, warpwave};

const STRINGS: &str =
    "create table StringIds (id, value); insert into StringIds values (1, 'cudaMalloc_v3020');";
const CALLS: &str =
    "create table CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, correlationId, nameId);
    insert into CUPTI_ACTIVITY_KIND_RUNTIME values (100, 170, 0, 5, 1), (95, 175, 67, 5, 1);";
const DIAGNOSTICS: &str = "create table DIAGNOSTIC_EVENT (severity, text);
    insert into DIAGNOSTIC_EVENT values (1, 'Profiling has started.'), (2, 'No NVTX events collected.'),
    (3, 'CUDA injection failed');";

#[test]
fn a_backtrace_is_no_second_call() {
    let folder = tempdir().unwrap();
    let path = database(folder.path(), "run.sqlite", &[STRINGS, CALLS].concat());
    assert_eq!(query(path, "select name, duration_ns from api_calls"), ["cudaMalloc|70"]);
}

#[test]
fn the_errors_that_it_recorded_are_passed_on() {
    let folder = tempdir().unwrap();
    let said = r#"Nsight Systems reported "CUDA injection failed"."#;
    let empty = database(folder.path(), "empty.sqlite", &[STRINGS, DIAGNOSTICS].concat());
    warpwave().arg("report").arg(empty).run().exits_with(1).says(said);
    let partial =
        database(folder.path(), "partial.sqlite", &[STRINGS, CALLS, DIAGNOSTICS].concat());
    assert_eq!(
        query(partial, "select cause, message from losses"),
        [format!("profiler-errors|{said}")]
    );
}
