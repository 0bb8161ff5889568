//! A file with too many records to hold gives the same capture as one that is read whole.

use std::path::Path;

use tempfile::tempdir;

use crate::database;
use crate::support::{Run, query, warpwave};

/// 900 launches, of which every 200th lost its kernel, with one kernel that cannot be and a wait.
const RUN: &str = "
    create table StringIds (id, value);
    insert into StringIds values (1, 'cudaLaunchKernel'), (2, 'step'), (3, 'cudaEventRecord');
    create table n as with recursive c(i) as (values (1) union all select i + 1 from c where i < 900) select i from c;
    create table CUPTI_ACTIVITY_KIND_RUNTIME as
        select i * 1000 as start, i * 1000 + 50 as end, i as correlationId, 1 as nameId from n
        union all select 950000, 950020, 901, 3;
    create table CUPTI_ACTIVITY_KIND_KERNEL as
        select i * 1000 + 90 as start, i * 1000 + iif(i = 448, 70000, 400) as end, i as correlationId,
        7 as streamId, 2 as demangledName from n where i % 200 != 0 order by i % 3;
    create table CUPTI_ACTIVITY_KIND_CUDA_EVENT as select 901 as correlationId, 5 as eventId;
    create table CUPTI_ACTIVITY_KIND_MEMCPY as select 10 as start, 30 as end, 64 as bytes;";

fn export(input: &Path, format: &str, output: &Path, batch_rows: &str) {
    let mut command = warpwave();
    command.env("WARPWAVE_BATCH_ROWS", batch_rows).arg("export").arg(input);
    command.args(["--to", format, "-o"]).arg(output).run().succeeds();
}

#[test]
fn batches_change_no_row_in_any_format_that_has_them() {
    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let nsys = database(folder.path(), "nsys", RUN);
    for format in ["csv", "rocpd"] {
        export(&nsys, format, &path(format), "65536");
    }
    for name in ["nsys", "csv", "rocpd"] {
        let batched = path(&format!("{name}-capture"));
        export(&path(name), "capture", &batched, "5");
        assert_eq!(
            query(&batched, "select cause, count from losses order by 1"),
            ["impossible-durations|1", "lost-kernels|4"]
        );
        for sql in [
            "select dispatch_id, correlation_id, name, start_ns, end_ns, doubtful_times from kernels order by 1",
            "select correlation_id, name, start_ns, end_ns from api_calls order by 1",
            "select start_ns, end_ns from waits union all select start_ns, end_ns from copies union all select start_ns, end_ns from markers order by 1",
        ] {
            assert_eq!(query(&batched, sql), query(path(name), sql), "{name}: {sql}");
        }
    }
}

#[test]
fn a_temporary_folder_that_is_missing_is_named() {
    let folder = tempdir().unwrap();
    let mut command = warpwave();
    command.env("WARPWAVE_BATCH_ROWS", "5").env("TMPDIR", folder.path().join("gone"));
    command
        .arg("report")
        .arg(database(folder.path(), "nsys", RUN))
        .run()
        .exits_with(1)
        .says("gone");
}
