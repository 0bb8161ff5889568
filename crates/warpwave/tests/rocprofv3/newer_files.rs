//! What ROCm 10's rocprofv3 and rocprof-compute write, and workloads with gaps or contradictions.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{CsvRow, Outcome, Run, present_or_skip, query, repository, warpwave};

fn case(name: &str) -> Option<PathBuf> {
    present_or_skip(repository().with_file_name("shared").join("cases/amd").join(name))
}

fn run(verb: &str, input: &Path, flags: &str) -> Outcome {
    warpwave().args(verb.split(' ')).arg(input).args(flags.split_whitespace()).run()
}

/// A copy that may be changed.
fn copy(original: &Path, folder: &Path) -> PathBuf {
    let path = folder.join(original.file_name().unwrap());
    if original.is_dir() {
        fs::create_dir(&path).unwrap();
        fs::read_dir(original).unwrap().for_each(|file| _ = copy(&file.unwrap().path(), &path));
    } else {
        fs::write(&path, fs::read(original).unwrap()).unwrap();
    }
    path
}

fn edit(path: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(from), "{from}");
    fs::write(path, text.replace(from, to)).unwrap();
}

/// In `sql`, `@` stands for the ending of the tables' names.
fn changed_database(name: &str, folder: &Path, sql: &str) -> Option<PathBuf> {
    let path = copy(&case("newer-rocpd")?.join(name), folder);
    let sql = sql.replace('@', "_0000aaaa_bbbb_7ccc_8ddd_eeeeeeeeeeee");
    std::process::Command::new("sqlite3").arg(&path).arg(sql).run().succeeds();
    Some(path)
}

fn metric(input: &Path, id: &str, name: &str) -> CsvRow {
    let rows = run("metrics", input, &format!("-b {id} --format csv")).succeeds().csv();
    rows.into_iter().find(|row| row["metric"] == name).unwrap()
}

#[test]
fn a_graph_s_kernels_have_their_graph_and_node_and_events_are_waits() {
    let Some(folder) = case("newer-rocpd") else { return };
    let sql = "select graph_id, count(distinct graph_node_id) from kernels group by 1";
    assert_eq!(query(folder.join("graph.db"), sql), ["5|4"]);
    assert_eq!(query(folder.join("replay.db"), "select count(graph_id) from kernels"), ["0"]);
    let waits = "select count(*), event_id from waits where kind like 'stream%event'";
    assert_eq!(query(folder.join("graph.db"), waits), ["4|9"]);
}

#[test]
fn streamed_counters_are_samples_in_time_wherever_the_schema_has_their_place() {
    let folder = tempfile::tempdir().unwrap();
    let moved = "ALTER TABLE rocpd_info_pmc@ ADD xcc; UPDATE rocpd_info_pmc@ SET xcc = id - 2, name = 'TCC_MISS';
        UPDATE rocpd_pmc_event@ SET pmc_id = 2 + xcc, xcc = NULL;
        UPDATE rocpd_metadata@ SET value = '3.0.5' WHERE tag = 'schema_version'";
    let Some(later) = changed_database("spm.db", folder.path(), moved) else { return };
    for database in [case("newer-rocpd/spm.db").unwrap(), later] {
        let sql = "select name, count(distinct start_ns) from counter_samples group by 1";
        let expected =
            [0, 1].map(|xcc| format!("TCC_MISS[xcc={xcc},shader_engine=0,instance=0]|400"));
        assert_eq!(query(&database, sql), expected);
        assert_eq!(
            query(&database, "select (select count(*) from counters), count(*) from losses"),
            ["0|0"]
        );
    }
}

#[test]
fn a_replayed_counter_is_the_mean_of_its_passes_and_still_the_sum_of_its_instances() {
    let folder = tempfile::tempdir().unwrap();
    let rows = "(2, 1, 10), (2, 1, 20), (2, 2, 5), (2, 1, 30), (2, 1, 40), (2, 3, 7)";
    let sql = format!(
        "DELETE FROM rocpd_pmc_event@; INSERT INTO rocpd_pmc_event@ (event_id, pmc_id, value) VALUES {rows}"
    );
    let Some(database) = changed_database("replay.db", folder.path(), &sql) else { return };
    let totals = "select name, sum(value) from counters where dispatch_id = 1 group by 1";
    assert_eq!(query(database, totals), ["GRBM_COUNT|5.0", "SQ_WAVES|50.0", "TCC_MISS|7.0"]);
    assert_eq!(query(case("newer-rocpd/replay.db").unwrap(), totals)[1], "SQ_WAVES|16384.0");
    let sheet = case("replayed-counter-summed/replay_counter_collection.csv").unwrap();
    let expected =
        ["GRBM_COUNT|9000.0", "SQ_INSTS_SALU|9000.0", "SQ_INSTS_VALU|9000.0", "SQ_WAVES|512.0"];
    assert_eq!(query(sheet, totals), expected);
}

#[test]
fn the_driver_and_each_library_have_a_summary_of_their_own_in_every_format() {
    let Some(database) = case("newer-rocpd/kfd.db") else { return };
    let folder = tempfile::tempdir().unwrap();
    let json = folder.path().join("out.json");
    run("export", &database, &format!("--to json -o {}", json.display())).succeeds();
    for input in [database, json] {
        let summary = run("rocpd summary -i", &input, "").succeeds().stdout;
        let table = |name: &str| {
            summary
                .split(&format!("{name}_SUMMARY"))
                .nth(1)
                .unwrap()
                .split("_SUMMARY")
                .next()
                .unwrap()
        };
        assert!(table("KFD").contains("PAGE_MIGRATE") && table("OMPT").contains("omp_target_emi"));
        assert!(
            table("ROCSHMEM").contains("rocshmem_putmem") && !table("HIP").contains("omp_"),
            "{summary}"
        );
    }
}

#[test]
fn a_newer_schema_is_read_with_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let sql = "UPDATE rocpd_metadata@ SET value = '3.0.10' WHERE tag = 'schema_version'";
    let Some(database) = changed_database("graph.db", folder.path(), sql) else { return };
    run("report", &database, "").succeeds().prints("schema 3.0.10");
    let mut command = warpwave();
    command.args(["rocpd", "query", "--query", "select count(*) from kernels", "-i"]).arg(database);
    command.run().succeeds().says("schema 3.0.10");
}

#[test]
fn dispatches_count_from_one_where_the_release_does() {
    let Some(workload) = case("dispatch-ids-from-one/in") else { return };
    let analyze = |flags| run("rocprof-compute analyze -p", &workload, flags);
    analyze("-b 0 -d 1").succeeds().prints("20430.77");
    analyze("-b 0 -d 3").succeeds();
    assert!(analyze("-b 0 -d 0").stderr.contains("from 1 to 3"));
}

#[test]
fn the_samples_of_every_process_are_read() {
    let Some(original) = case("samples-file-per-process/in") else { return };
    let samples = |workload: &Path| -> u64 {
        run("hotspots", workload, "--view kernels --format csv").succeeds().csv()[0]["samples"]
            .parse()
            .unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let two = copy(&original, folder.path());
    fs::copy(two.join("698961_ps_file_results.json"), two.join("7_ps_file_results.json")).unwrap();
    assert_eq!(samples(&two), 2 * samples(&original));
    run("rocprof-compute analyze -p", &two, "-b 21").succeeds().prints("s_waitcnt");
}

#[test]
fn flat_markers_nest_by_thread_and_time() {
    let Some(workload) = case("flat-operator-markers/in") else { return };
    let sql = "select o.name, p.name, g.name, g.file, g.line from operators o join operators p on p.id = o.parent_id \
               join operators g on g.id = p.parent_id where o.name = 'aten::addmm' order by 5";
    let expected = [35, 37].map(|line| {
        format!("aten::addmm|aten::linear|nn.Module.Linear.forward|simple_net.py|{line}")
    });
    assert_eq!(query(&workload, sql), expected);
    let garbled = "select count(*) from operators where name like '%|%' or name like '%:n' or file like 'a%.%d'";
    assert_eq!(query(&workload, garbled), ["0"]);
    run("operators", &workload, "").succeeds().prints("aten::linear");
}

#[test]
fn a_missing_counter_costs_the_total_only_where_its_instructions_ran() {
    let Some(original) = case("gfx942-workload-no-roofline/in") else { return };
    let row = metric(&original, "4.2", "Performance (GFLOPs)");
    assert_eq!((row["value"].parse::<f64>().unwrap().round(), &*row["note"]), (756_874.0, ""));
    assert_eq!(metric(&original, "4.1", "MFMA FLOPs (F8)")["value"], "");
    run("report", &original, "").succeeds().prints("num_memory_channels");

    let folder = tempfile::tempdir().unwrap();
    let workload = copy(&original, folder.path());
    let sheet = workload.join("pmc_perf.csv");
    edit(&sheet, "SQ_INSTS_VALU_MFMA_BF16", "UNKNOWN");
    let row = metric(&workload, "4.2", "Performance (GFLOPs)");
    assert!(
        !row["value"].is_empty() && row["note"].contains("without SQ_INSTS_VALU_MFMA_MOPS_F8"),
        "{row:?}"
    );
    // Now none of the kernel's matrix instructions is of a type that was counted.
    edit(&sheet, "SQ_INSTS_VALU_ADD_F64", "SQ_INSTS_VALU_MFMA_BF16");
    edit(&sheet, "SQ_INSTS_GDS", "SQ_INSTS_VALU_ADD_F64");
    let row = metric(&workload, "4.2", "Performance (GFLOPs)");
    assert!(
        row["value"].is_empty() && row["note"].contains("MOPS_F8 was not collected"),
        "{row:?}"
    );
}

#[test]
fn a_description_that_contradicts_itself_is_corrected_and_one_that_contradicts_the_counters_is_named()
 {
    let Some(workload) = case("num-xcd-1/in") else { return };
    let utilization: f64 = metric(&workload, "2", "MFMA Utilization")["value"].parse().unwrap();
    assert!((60.0..80.0).contains(&utilization), "{utilization}");
    let words = |flags| run("metrics", &workload, flags).succeeds();
    let all = |outcome: Outcome| (outcome.stdout + &outcome.stderr).replace('\n', " ");
    let corrected = all(words("-b 2"));
    assert!(
        corrected.contains("says num_xcd 1") && !corrected.contains("contradicts"),
        "{corrected}"
    );
    assert!(all(words("-b 2 --set num_xcd=2")).contains("description contradicts its counters"));
}

#[test]
fn the_newer_flags_of_analyze_are_taken() {
    warpwave().args(["rocprof-compute", "analyze", "--verify-deps"]).run().succeeds();
    let Some(workload) = case("num-xcd-1/in") else { return };
    let analyze = |flags| run("rocprof-compute analyze -p", &workload, flags).succeeds().stdout;
    assert_eq!(analyze("-b 3 --debug --debug-table-view"), analyze("-b 3 --view table"));
    assert_eq!(analyze("-b 2.1.0 --debug --debug-single-metric"), analyze("-b 2.1.0 -g"));
}
