//! Folders that hold a run twice, or runs that have nothing in common.

use std::path::Path;

use tempfile::tempdir;

use crate::kineto::{event, kernel, trace};
use crate::save;
use crate::support::{Run, query, shared_data, warpwave};

const COUNT: &str = "select count(*) from kernels";
const DOUBTS: &str = "select cause from losses where severity != 'note'";
const DAY_US: u64 = 86_400_000_000;

/// Seven kernels from `after_us` into a day of 2023.
fn save_run(folder: &Path, name: &str, pid: u32, after_us: u64, header: &str) {
    let at = |n: u64| (19_500 * DAY_US + after_us + n * 10).to_string();
    let mut events: Vec<_> = (1..8).map(|n| kernel("k", &at(n))).collect();
    let operator = event("cpu_op", "aten::mm", &at(0), "200", "");
    events.push(operator.replace(r#""pid": 9"#, &format!(r#""pid": {pid}"#)));
    save(folder, name, trace(&events).replacen('{', &format!("{{{header}"), 1));
}

fn rank(rank: u32, of: u32) -> String {
    format!(r#""distributedInfo": {{"rank": {rank}, "world_size": {of}}}, "#)
}

#[test]
fn a_run_beside_its_exports_copies_and_links_counts_once() {
    let folder = tempdir().unwrap();
    let path = |name| folder.path().join(name);
    save_run(folder.path(), "run.json", 40, 0, "");
    for (format, name, window) in [
        ("capture", "kept", &[][..]),
        ("rocpd", "run.db", &[]),
        ("csv", "sheets", &[]),
        ("json", "part.json", &["--start", "35us"]),
    ] {
        let mut export = warpwave();
        export.arg("export").arg(path("run.json")).args(["--to", format]).args(window);
        export.arg("-o").arg(path(name)).run().succeeds();
    }
    std::fs::copy(path("run.json"), path("run (1).json")).unwrap();
    std::os::unix::fs::symlink("run.json", path("newest.json")).unwrap();
    assert_eq!(query(folder.path(), COUNT), ["7"]);
    assert_eq!(query(folder.path(), "select count(*) from operators"), ["1"]);
    assert!(query(folder.path(), DOUBTS).is_empty());
}

#[test]
fn ranks_and_profiling_windows_are_one_job() {
    let folder = tempdir().unwrap();
    for (number, after_us) in [(0, 0), (1, 0), (0, 3 * DAY_US), (1, 3 * DAY_US)] {
        save_run(
            folder.path(),
            &format!("{number}-{after_us}.json"),
            40 + number,
            after_us,
            &rank(number, 2),
        );
    }
    assert_eq!(query(folder.path(), COUNT), ["28"]);
    assert!(query(folder.path(), DOUBTS).is_empty());
}

#[test]
fn unrelated_jobs_in_a_folder_are_named_and_refused() {
    for (after_us, header) in [(5 * DAY_US, rank(1, 2)), (50, rank(1, 16))] {
        let folder = tempdir().unwrap();
        save_run(folder.path(), "monday.json", 40, 0, &rank(0, 2));
        save_run(folder.path(), "other.json", 77, after_us, &header);
        let refused = warpwave().arg("report").arg(folder.path()).run().exits_with(1);
        refused.says("2 unrelated jobs").says("monday.json").says("other.json");
        let ranks = warpwave().arg("ranks").arg(folder.path()).args(["--format", "csv"]).run();
        assert_eq!(ranks.succeeds().says("is of an unrelated job").csv().len(), 1);
        let mut listed = warpwave();
        listed.current_dir(folder.path()).args(["report", "monday.json", "other.json"]);
        listed.run().succeeds().prints("2 unrelated jobs");
    }
    let Some(real) = shared_data("traces/kineto/multirank") else { return };
    warpwave().arg("report").arg(real).run().exits_with(1).says("2 unrelated jobs");
}

#[test]
fn runs_that_follow_each_other_are_called_out() {
    let folder = tempdir().unwrap();
    save_run(folder.path(), "before.json", 40, 0, "");
    save_run(folder.path(), "after.json", 77, 60_000_000, "");
    assert_eq!(query(folder.path(), DOUBTS), ["several-runs"]);
}

#[test]
fn a_database_of_many_ranks_is_whole() {
    let folder = tempdir().unwrap();
    let of_rank = |rank| event("kernel", "k", "1", "2", &format!(r#""rank": {rank}"#));
    let input = save(folder.path(), "job.json", trace(&(0..40).map(of_rank).collect::<Vec<_>>()));
    let output = folder.path().join("job.db");
    warpwave().arg("export").arg(input).args(["--to", "rocpd", "-o"]).arg(&output).run().succeeds();
    let database = rusqlite::Connection::open(output).unwrap();
    let sql = "select count(distinct guid), (select * from pragma_integrity_check) from kernels";
    let found = database.query_row(sql, [], |row| <(u32, String)>::try_from(row)).unwrap();
    assert_eq!(found, (40, "ok".into()));
}
