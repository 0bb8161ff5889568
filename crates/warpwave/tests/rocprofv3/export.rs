//! `export`: where it writes, and other people's readers on what it wrote.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;

use crate::scene::{Scene, WORK};
use crate::support::cuda::app;
use crate::support::{Run, python, query, report_json, shared_data};

const READABLE: [&str; 4] = ["csv", "json", "rocpd", "capture"];

fn recorded(script: impl AsRef<OsStr>) -> Scene {
    let scene = Scene::new();
    scene.warpwave("record -q -o run --").arg(app()).arg(script).run();
    scene
}

#[test]
fn pyarrow_reads_an_exported_capture() {
    let scene = recorded(WORK);
    scene.warpwave("export run --to json -o run.json").run().succeeds();
    scene.warpwave("export run.json --to capture -o again").run().succeeds();
    let script = "import glob, sys, pyarrow.parquet as parquet
[file] = glob.glob(sys.argv[1] + '/*/kernels.parquet')
print([row['end_ns'] - row['start_ns'] for row in parquet.read_table(file).to_pylist()])";
    python()
        .args(["-c", script])
        .arg(scene.path("again"))
        .run()
        .succeeds()
        .prints("[1000, 1000, 4000]");
}

#[test]
fn invalid_utf8_in_a_name_becomes_the_replacement_character_everywhere() {
    let scene = recorded(OsStr::from_bytes(b"nvtx r\xff\"; launch 1 k\xc3,\x01; end; sync"));
    for format in READABLE {
        scene.warpwave(&format!("export run --to {format} -o {format}")).run().succeeds();
        let names = query(
            scene.path(format),
            "select name from kernels union all select name from markers",
        );
        assert_eq!(names, ["k\u{fffd},\x01", "r\u{fffd}\""], "{format}");
    }
}

#[test]
fn an_incomplete_recording_stays_incomplete() {
    let scene = recorded("launch 2; sync; flushed; raise 9");
    for format in READABLE {
        scene
            .warpwave(&format!("export run --to {format} -o {format}"))
            .run()
            .succeeds()
            .says("Incomplete");
        assert_eq!(report_json(scene.path(format))["complete"], false, "{format}");
    }
}

#[test]
fn a_window_selects_the_records() {
    let scene = recorded("launch 1 early; sync; sleep 5; launch 1 late; sync");
    let start = &query(scene.path("run"), "select max(start_ns) from kernels")[0];
    for format in READABLE {
        scene
            .warpwave(&format!("export run --to {format} -o {format} --start {start}"))
            .run()
            .succeeds();
        assert_eq!(query(scene.path(format), "select name from kernels"), ["late"], "{format}");
    }
}

#[test]
fn only_force_replaces_an_output_and_nothing_replaces_the_input() {
    let scene = recorded(WORK);
    for format in READABLE {
        let export = format!("export run --to {format} -o {format}");
        scene.warpwave(&export).run().succeeds();
        scene.warpwave(&export).run().exits_with(1).says("--force");
        scene.warpwave(&export).arg("--force").run().succeeds();
        scene
            .warpwave(&format!("export {format} --to {format} -o ./{format} --force"))
            .run()
            .exits_with(1)
            .says("the input");
        assert_eq!(report_json(scene.path(format))["kernel_count"], 3);
    }
    scene.warpwave("export run --to json -o run/inside.json").run().exits_with(1).says("the input");
    scene
        .warpwave("export run --to otf2 -o run.otf2 --force")
        .run()
        .exits_with(1)
        .says("the input");
    scene
        .warpwave("export run --to otf2 -o csv.otf2 --force")
        .run()
        .exits_with(1)
        .says("already exists");
    scene
        .warpwave("export run --to capture -o csv --force")
        .run()
        .exits_with(1)
        .says("not part of the capture");
    assert_eq!(scene.files("."), ["capture", "csv", "json", "rocpd", "run"]);
}

#[test]
fn a_full_disk_leaves_no_file_behind() {
    let scene = recorded("launch 2000; sync");
    for format in READABLE.into_iter().chain(["pftrace", "otf2"]) {
        let mut limited = std::process::Command::new("sh");
        limited.args([
            "-c",
            "trap '' XFSZ; ulimit -f 2; exec \"$@\"",
            "sh",
            crate::support::BINARY,
        ]);
        limited
            .current_dir(scene.path("."))
            .args(["export", "run", "--to", format, "-o", "out/it"]);
        limited.run().exits_with(1);
        assert_eq!(scene.files("out/it"), [""; 0], "{format}");
        let _ = std::fs::remove_dir(scene.path("out/it"));
        assert_eq!(scene.files("out"), [""; 0], "{format}");
    }
}

#[test]
fn an_export_that_is_killed_halfway_leaves_nothing_under_the_final_name() {
    let scene = recorded("launch 2000; sync");
    for format in READABLE.into_iter().chain(["pftrace", "otf2"]) {
        let (output, mut limited) = (format!("{format}/it"), std::process::Command::new("sh"));
        let export = ["export", "run", "--to", format, "-o", &output];
        // The signal ends it in the middle of a write, with no chance to clean up.
        limited.args(["-c", "ulimit -c 0; ulimit -f 2; exec \"$@\"", "sh", crate::support::BINARY]);
        let killed = limited.current_dir(scene.path(".")).args(export).run();
        assert_eq!(killed.status.signal(), Some(libc::SIGXFSZ), "{format}");
        let visible = scene.files(&output).into_iter().filter(|name| !name.starts_with('.'));
        assert!(!scene.path(&output).is_file() && visible.count() == 0, "{format}");

        scene.warpwave(&export.join(" ")).run().succeeds();
        if READABLE.contains(&format) {
            assert_eq!(report_json(scene.path(&output))["kernel_count"], 2000, "{format}");
        }
    }
}

#[test]
fn real_counters_and_samples_survive_every_format_that_holds_them() {
    let counters = "select dispatch_id, kernel, name, sum(value) from counters group by 1, 2, 3";
    let samples = "select dispatch_id, timestamp_ns, stall_reason, execution_mask, text, file, line
        from pc_samples left join instructions on instructions.id = instruction_id order by 2, 1, 3, 5";
    let kernels =
        "select name, device, start_ns, end_ns, block_x, registers from kernels order by 3";
    for (input, sql, formats) in [
        ("rocprofv3-counters/hit_rate_counter_collection.csv", counters, &READABLE[..]),
        ("rocprofv3-pcsampling-gfx942", samples, &["csv", "json", "capture"]),
        ("rocpd", kernels, &READABLE),
    ] {
        let Some(input) = shared_data(&format!("traces/{input}")) else { return };
        let (scene, expected) = (Scene::new(), query(&input, sql));
        assert!(!expected.is_empty());
        for format in formats {
            scene
                .warpwave(&format!("export --to {format} -o {format}"))
                .arg(&input)
                .run()
                .succeeds();
            assert_eq!(query(scene.path(format), sql), expected, "{} as {format}", input.display());
        }
    }
}

#[test]
fn a_request_that_cannot_be_met_is_named() {
    let scene = recorded(WORK);
    let export = |words: &str| scene.warpwave(&format!("export run {words}")).run();
    export("--to json -o -").exits_with(2).says("standard output");
    export("--to json -o run.json.gz").exits_with(2).says("gzip");
    export("--to pftrace -o a --stats").succeeds().says("--stats has no effect");
    export("--to capture -o b --truncate-kernels").succeeds().says("names as they are");
    export("--to pftrace -o c --start 100s").succeeds().says("Check --start and --end");
    assert_eq!(export("--to pftrace -o d").succeeds().stderr, "warpwave: wrote d\n");
}
