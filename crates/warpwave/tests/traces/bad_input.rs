//! Files that are cut off, damaged, too large, or no trace at all.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};
use tempfile::tempdir;

use crate::kineto::{kernel, trace};
use crate::real_files::totals;
use crate::support::{Outcome, Run, query, report_json, shared_data, warpwave};
use crate::{database, gzipped, real_trace, save};

const LEGACY_HEADER: &str = "Index,KernelName,gpu-id,BeginNs,EndNs\n";

#[test]
fn a_trace_that_is_cut_off_gives_what_it_holds_and_says_so() {
    let Some(traces) = shared_data("traces") else { return };
    let folder = tempdir().unwrap();
    let sql = "select name, start_ns, end_ns from kernels";
    // How much of the file to keep, so that it ends among the kernels.
    for (name, percent) in [
        ("kineto/inference/vllm_decode_graph_execution.json.gz", 90),
        ("rocprofv3-llm-trimmed/prefill_kernel_trace.csv.gz", 60),
        ("rocprof-legacy/results.csv.gz", 60),
        ("rocprof-legacy/results.db.gz", 60),
    ] {
        let whole = query(traces.join(name), sql);
        let content = real_trace(name).unwrap();
        for content in [gzipped(&content), content] {
            let path = save(folder.path(), "cut", &content[..content.len() * percent / 100]);
            let kept = query(&path, sql);
            assert!((1..whole.len()).contains(&kept.len()), "{name}: {}", kept.len());
            assert!(kept.iter().all(|kernel| whole.contains(kernel)), "{name}");
            assert_eq!(report_json(&path)["complete"], false, "{name}");
            warpwave().arg("report").arg(path).run().succeeds().prints("Incomplete");
        }
    }
}

#[test]
fn a_cut_file_of_any_other_format_is_incomplete() {
    let folder = tempdir().unwrap();
    for name in [
        "nsys/h100_2gpu_1s.sqlite.gz",
        "rpd/matmul_result.rpd",
        "rocpd/rocprofsys_bit_extract_mi350x.db.gz",
        "rocprofv3-pcsampling-gfx942/ps_file_results.json.gz",
    ] {
        let Some(content) = real_trace(name) else { return };
        let path = save(folder.path(), "cut", &content[..content.len() * 995 / 1000]);
        let sql = "select distinct cause from losses where cause = 'cut-file'";
        assert_eq!(query(&path, sql), ["cut-file"], "{name}");
        assert!(!totals(&path).is_empty(), "{name}");
    }
}

#[test]
fn a_kineto_trace_cut_at_any_byte_keeps_its_whole_events() {
    let folder = tempdir().unwrap();
    let text = trace(&[kernel("a", "10.5"), kernel("b", "20.5")]);
    for length in text.find('[').unwrap()..text.trim_end().len() {
        let path = save(folder.path(), "cut.json", &text[..length]);
        let capture = formats::open(&path, &Default::default()).unwrap();
        let whole_events = text[..length].matches("}}").count();
        assert_eq!(capture.processes[0].tables.kernels.len(), whole_events, "{length}");
        assert!(!capture.is_complete(), "{length}");
    }
}

#[test]
fn a_file_of_no_known_format_is_named() {
    let folder = tempdir().unwrap();
    for (name, content, words) in [
        ("notes.txt", &b"hello\n"[..], "no known format"),
        ("config.json", b"{\"layers\": 12}", "no known format"),
        ("empty.json", b"", "it is empty"),
        ("run.nsys-rep", b"NVIDIA Tegra Profiler Report 2025", "nsys export --type sqlite"),
        ("utf16.csv", b"\xff\xfeI\0n\0", "Save it as UTF-8"),
        ("trace.json", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ] {
        let path = save(folder.path(), name, content);
        warpwave().arg("report").arg(path).run().exits_with(1).says(name).says(words);
    }
    std::fs::remove_file(folder.path().join("run.nsys-rep")).unwrap();
    warpwave().arg("report").arg(folder.path()).run().exits_with(1).says("no file of a known");
    warpwave().args(["report", "nowhere.json"]).run().exits_with(1).says("nowhere.json");
}

#[test]
fn another_profilers_file_is_named_with_the_way_forward() {
    let folder = tempdir().unwrap();
    let mut archive = vec![b'a'; 257];
    archive.extend(format!("ustar\0\n{LEGACY_HEADER}0,k,0,1,2\n").bytes());
    let own = save(folder.path(), "own.json", trace(&[kernel("k", "1")]));
    let timeline = folder.path().join("own.pftrace");
    warpwave()
        .arg("export")
        .arg(own)
        .args(["--to", "pftrace", "-o"])
        .arg(&timeline)
        .run()
        .succeeds();
    let analysed = database(folder.path(), "analysed.db", "create table compute_workload (name)");
    for (content, words) in [
        (&b"NVR\0\x02"[..], "record --counters"),
        (br#""ID","Process Name","Kernel Name","Block Size""#, "Nsight Compute"),
        (br#"[{"children": [], "frame": {}, "metrics": {}}]"#, "proton-viewer"),
        (
            br#"[{"name": "mul", "ph": "X", "ts": 1, "dur": 2, "pid": "CPU functions"}]"#,
            "before Kineto",
        ),
        (b"\x80\x04\x95}(\x8c\x08segments]\x8c\x0atotal_size", "memory_viz"),
        (b"\x80\x02}(X\x09pg_config}", "flight recorder"),
        (br#"{"entries": [{"profiling_name": "nccl:all_reduce"}]}"#, "flight recorder"),
        (b"\x0a\x20\x08\x01\x12\x0d/device:GPU:0", ".trace.json.gz"),
        (&std::fs::read(timeline).unwrap(), "ui.perfetto.dev"),
        (&std::fs::read(analysed).unwrap(), "workload folder"),
        (&gzipped(&archive), "tar xf"),
        (&[0; 4096], "filled with zeros"),
    ] {
        let path = save(folder.path(), "profile", content);
        warpwave().arg("report").arg(path).run().exits_with(1).says(words);
    }
    let only = tempdir().unwrap();
    save(only.path(), "run.ncu-rep", b"NVR\0");
    warpwave()
        .arg("report")
        .arg(only.path())
        .run()
        .exits_with(1)
        .says("run.ncu-rep: it is an Nsight");
}

#[test]
fn a_legacy_result_that_went_through_a_spreadsheet_reads_the_same() {
    let folder = tempdir().unwrap();
    let clean = format!("{LEGACY_HEADER}0,\"f(int, int)\",1,100,250\n1,g,1,300,310\n");
    let saved = "\u{feff}Run of Monday;;;;\r\n;;;;\r\nINDEX;KERNELNAME;GPU-ID;BEGINNS;ENDNS;Remarks\r\n\
                 0;f(int, int);1;100;250;\r\n;;;;\r\n1; g ;1;300;310;too slow\r\n";
    for content in [&clean, saved] {
        let path = save(folder.path(), "results.csv", content);
        assert_eq!(
            query(path, "select name, duration_ns from kernels"),
            ["f(int, int)|150", "g|10"]
        );
    }
    let path = save(folder.path(), "rounded.csv", clean.replace("300", "1.23457E+14"));
    warpwave().arg("report").arg(path).run().exits_with(1).says("line 3").says("spreadsheet");
}

fn report_within_one_gibibyte(path: &Path) -> Outcome {
    let limit = libc::rlimit { rlim_cur: 1 << 30, rlim_max: 1 << 30 };
    let mut command = warpwave();
    // SAFETY: `setrlimit` is a bare system call, which is safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::setrlimit(libc::RLIMIT_DATA, &limit);
            Ok(())
        })
    };
    command.arg("report").arg(path).run()
}

#[test]
fn input_past_a_limit_is_refused() {
    let folder = tempdir().unwrap();
    let refused = |path: &Path, words| {
        report_within_one_gibibyte(path).exits_with(1).says(path.to_str().unwrap()).says(words);
    };
    let padded = |name, start: &str, bytes| {
        let path = save(folder.path(), name, start);
        File::options().write(true).open(&path).unwrap().set_len(bytes).unwrap();
        path
    };
    let open_name = r#"{"traceEvents": [{"name": ""#;
    refused(&padded("huge.json", open_name, 513 << 30), "limit of 512 GiB");
    refused(&padded("long.json", open_name, 4 << 30), "limit of 16 MiB");
    refused(&padded("long.csv", &format!("{LEGACY_HEADER}0,\""), 4 << 30), "limit of 16 MiB");

    let zeros = gzipped(&vec![0; 4 << 20]).repeat(1000);
    let packed = [gzipped(b"SQLite format 3\0StringIds"), zeros].concat();
    refused(&save(folder.path(), "packed.db.gz", packed), "limit of 500 times its size");
    let nested = format!(r#"{{"traceEvents": [], "deviceProperties": {}"#, "[".repeat(100_000));
    refused(&save(folder.path(), "nested.json", nested), "recursion limit");

    let empty = format!(
        r#"{{"rocprofiler-sdk-tool": [{{"buffer_records": {{"memory_copy": [{}"#,
        "{},".repeat(9 << 20)
    );
    refused(&save(folder.path(), "empty.json", empty), "its records are empty");
    let ranks: Vec<_> =
        (0..70_000).map(|n| format!(r#"{{"ph": "M", "args": {{"rank": {n}}}}}"#)).collect();
    refused(&save(folder.path(), "ranks.json", trace(&ranks)), "limit of 65536 processes");

    let path = folder.path().join("long.sqlite");
    let sql = "create table StringIds as select 1 as id, hex(zeroblob(9000000)) as value";
    rusqlite::Connection::open(&path).unwrap().execute(sql, []).unwrap();
    refused(&path, "limit of 16 MiB");
}

#[test]
fn a_column_name_that_is_not_utf8_is_refused_even_in_a_schema_that_is_cut_off() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("whole.sqlite");
    let first = "pragma page_size = 512; create table StringIds (id, value, qqqq);".to_owned();
    let sql = (0..100).fold(first, |sql, n| sql + &format!("create table t{n} (a);"));
    rusqlite::Connection::open(&path).unwrap().execute_batch(&sql).unwrap();
    let mut bytes = std::fs::read(path).unwrap();
    for at in 0..bytes.len() {
        if bytes[at..].starts_with(b"qqqq") {
            bytes[at] = 0xff;
        }
    }
    for length in [bytes.len(), bytes.len() / 2] {
        let path = save(folder.path(), "damaged.sqlite", &bytes[..length]);
        warpwave().arg("report").arg(path).run().exits_with(1).says("are not UTF-8");
    }
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn this into a long fuzzing run.
#[test]
fn damaged_files_never_cause_a_panic() {
    let Some(traces) = shared_data("traces") else { return };
    let folder = tempdir().unwrap();
    let small_nsys =
        save(folder.path(), "nsys", real_trace("nsys/h100_2gpu_1s.sqlite.gz").unwrap());
    let cut = ["NVTX_EVENTS", "CUPTI_ACTIVITY_KIND_RUNTIME", "CUPTI_ACTIVITY_KIND_KERNEL"]
        .map(|table| format!("delete from {table} where rowid % 50 > 0;"));
    rusqlite::Connection::open(&small_nsys)
        .unwrap()
        .execute_batch(&(cut.concat() + "vacuum"))
        .unwrap();
    let pieces = ["\"", "-", ",", "}", "[", "\n", "\0", "\u{7f}", "9", "9999999", "e99", "null"];
    let edit = (any::<Index>(), select(pieces.to_vec()), any::<bool>());
    for name in [
        "kineto/a100/event_sync_multi_stream.json.gz",
        "kineto/mi250/minitoy_rocm62.json.gz",
        "rocprof-legacy/results.csv.gz",
        "rocprof-legacy/results.db.gz",
        "rpd/matmul_result.rpd",
        small_nsys.to_str().unwrap(),
    ] {
        let original = real_trace(traces.join(name).to_str().unwrap()).unwrap();
        let mut config = Config { failure_persistence: None, ..Config::default() };
        if std::env::var_os("PROPTEST_CASES").is_none() {
            (config.cases, config.rng_seed) = (40, RngSeed::Fixed(1));
        }
        let edits = prop::collection::vec(edit.clone(), 1..40);
        let outcome = TestRunner::new(config).run(&edits, |edits| {
            let mut content = original.clone();
            for (at, piece, inserts) in edits {
                let at = at.index(content.len() - piece.len());
                let grows = inserts && !original.starts_with(b"SQLite");
                content.splice(at..if grows { at } else { at + piece.len() }, piece.bytes());
            }
            let path = save(folder.path(), "damaged", content);
            match formats::open(&path, &Default::default()) {
                Ok(capture) => drop(analysis::summary::Summary::new(&capture, &Default::default())),
                Err(error) => prop_assert_eq!(error.path, path),
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{name}: {failure}"));
    }
}
