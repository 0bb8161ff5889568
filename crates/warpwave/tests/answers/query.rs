use capture::{CounterValue, Memory};

use crate::program::{MS, Program, US, save};
use crate::support::{Run, query, warpwave};

#[test]
fn tables_have_the_promised_columns() {
    let mut program = Program::new();
    program.launch("gemm", MS).upload(Memory::Pinned, 4096, US).process.info.rank = Some(3);
    let name = program.process.strings.intern("waves");
    program.process.tables.counters.push(CounterValue {
        dispatch_id: 1,
        name,
        value: 0.1,
        ..Default::default()
    });
    let capture = program.save();
    let rows = |sql| query(capture.path(), sql);
    assert_eq!(
        rows(
            "select name, start_ns, end_ns, duration_ns, rank, pid, device, stream, dispatch_id, correlation_id, host, registers from kernels"
        ),
        ["gemm|1005000|2005000|1000000|3|7|0|1|1|1|node|"]
    );
    assert_eq!(
        rows("select direction, bytes, duration_ns, pid, device, stream from copies"),
        ["host_to_device|4096|1000|7|0|1"]
    );
    assert_eq!(
        rows("select pid, dispatch_id, kernel, name, value, imputed from counters"),
        ["7|1|gemm|waves|0.1|0"]
    );
    assert_eq!(rows("select command ->> 1, complete from processes"), ["my train.py|1"]);
    let listing = warpwave().arg("query").arg(capture.path()).args(["--format", "csv"]).run().csv();
    for table in "api_calls markers allocations pc_samples counter_samples operators devices processes losses".split(' ') {
        assert!(listing.iter().any(|row| row["table"] == table && row["columns"].contains("pid")), "{table}");
    }
}

/// Scanning one table for each row of the other would take hours.
#[test]
fn joins_on_equality_and_on_time_are_not_quadratic() {
    let first = Program::repeating(30_000, |p| {
        p.range("step", |p| p.launch("a", US).host_work(9 * US)).host_work(US)
    });
    let mut second = Program::repeating(5, |p| p.launch("b", US));
    second.process.info.pid = 8;
    let capture = save(&[&first, &second]);
    let rows = |sql| query(capture.path(), sql);
    assert_eq!(
        rows("select count(*) from kernels join api_calls using (pid, correlation_id)"),
        ["30005"]
    );
    assert_eq!(
        rows(
            "select count(*) from markers m join kernels k on k.pid = m.pid and k.start_ns between m.start_ns and m.end_ns"
        ),
        ["30000"]
    );
}

#[test]
fn an_index_finds_what_a_scan_finds() {
    let capture =
        Program::repeating(6, |p| p.launch("a", US).launch("A", 2 * US).launch("3", 3 * US)).save();
    let probes = "with probe(v) as (values (1), (3), (3.0), (2.5), ('3'), ('a'), (null), (x'33'), (-0.0), (1005000))";
    for condition in [
        "dispatch_id = v",
        "name = v",
        "name = v collate nocase",
        "dispatch_id > v",
        "device >= v",
        "dispatch_id <= v and stream = 1",
        "start_ns between v and v + 9000",
        "registers is v",
        "dispatch_id in (v, 4)",
    ] {
        let count = |condition: &str| {
            query(
                capture.path(),
                &format!(
                    "{probes} select (select count(*) from kernels where {condition}) from probe"
                ),
            )
        };
        assert_eq!(count(condition), count(&format!("({condition}) + 0")), "{condition}");
    }
}

#[test]
fn json_keeps_every_digit_and_column() {
    let capture = Program::new().save();
    let sql = "select 9007199254740993 as n, 1e-9 as n, null as none";
    let outcome = warpwave().arg("query").arg(capture.path()).args([sql, "--format", "json"]).run();
    assert_eq!(
        outcome.json(),
        serde_json::json!([{"n": 9007199254740993_u64, "n:1": 1e-9, "none": null}])
    );
}

#[test]
fn a_query_writes_nothing_and_explains_its_failure() {
    let capture = Program::new().save();
    let run = |sql: &str| {
        warpwave()
            .arg("query")
            .arg(capture.path())
            .arg(sql)
            .current_dir(capture.path())
            .run()
            .exits_with(1)
    };
    run("select nme from kernels").says("no such column: nme").says("lists the tables");
    for sql in [
        "vacuum into 'copy.db'",
        "attach 'copy.db' as copy",
        "delete from processes",
        "select 1; select 2",
        "",
    ] {
        run(sql).says("only one statement that reads rows");
    }
    assert!(!capture.path().join("copy.db").exists());
}

#[test]
fn a_join_pairs_rows_across_row_groups_and_processes() {
    let first = Program::repeating(50, |p| p.launch("a", US).launch("b", 3 * US));
    let mut second = Program::repeating(5, |p| p.launch("b", 7 * US));
    second.process.info.pid = 8;
    let (whole, folder) = (save(&[&first, &second]), tempfile::tempdir().unwrap());
    let capture = folder.path().join("small-groups");
    let mut export = warpwave();
    export.env("WARPWAVE_BATCH_ROWS", "7").arg("export").arg(whole.path());
    export.args(["--to", "capture", "-o"]).arg(&capture).run().succeeds();
    let sql = "select k.name, count(*), sum(k.duration_ns), median(k.duration_ns)
        from kernels k join api_calls using (pid, correlation_id) group by 1";
    assert_eq!(query(&capture, sql), ["a|50|50000|1000.0", "b|55|185000|3000.0"]);
    let some = "from kernels where pid = 7 and dispatch_id between 14 and 15";
    assert_eq!(query(&capture, &format!("select name {some}")), ["b", "a"]);
    assert_eq!(query(&capture, &format!("select sum(duration_ns) {some}")), ["4000"]);
}
