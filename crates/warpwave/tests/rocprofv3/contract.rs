//! What scripts may rely on. Things may be added to the command line, but these never go away.

use crate::scene::{Scene, WORK};
use crate::support::cuda::app;
use crate::support::{Run, query, report_json, shared_data, warpwave};

#[track_caller]
fn assert_has_all(found: &[String], expected: &str) {
    let missing: Vec<_> =
        expected.split(' ').filter(|word| !found.iter().any(|own| own == word)).collect();
    assert_eq!(missing, [""; 0], "among {found:?}");
}

#[test]
fn every_verb_has_its_flags_and_values() {
    let format = "--format table csv json";
    for (verb, expected) in [
        ("record", "-o --counters --sample-counters --pc-sampling --operators"),
        ("report", &format!("--html {format}")),
        ("metrics", &format!("-b -k -d -n per_kernel per_wave per_cycle per_second {format}")),
        ("roofline", format),
        ("operators", format),
        ("hotspots", format),
        ("diff", format),
        ("ranks", format),
        ("query", format),
        ("export", "-o --to csv json pftrace otf2 rocpd capture"),
        ("doctor", "--help"),
        ("list", "--help"),
        ("demo", "--help"),
        ("rocprofv3", "--kernel-trace --pmc -i -o -d -f"),
        ("rocprofv3-avail", "list info pmc-check"),
        ("rocpd", "convert query summary merge"),
        ("rocprof-compute", "profile analyze"),
    ] {
        let help = warpwave().args([verb, "--help"]).run().succeeds().stdout;
        let words = help.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
        assert_has_all(&words.map(String::from).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_status_is_the_programs_own_or_one_for_failure_and_two_for_usage() {
    let scene = Scene::new();
    scene.warpwave("record -o run --").arg(app()).arg("launch 1; exit 42").run().exits_with(42);
    scene.warpwave("report run").run().exits_with(0);
    scene.warpwave("report absent").run().exits_with(1);
    for wrong in ["", "reprot run", "report", "report run --format xml", "export run -o out"] {
        scene.warpwave(wrong).run().exits_with(2);
    }
}

#[test]
fn tables_have_their_columns() {
    let scene = Scene::new();
    scene.warpwave("record -o run --").arg(app()).arg(WORK).run().succeeds();
    let run = scene.path("run");
    for (table, expected) in [
        (
            "kernels",
            "name start_ns end_ns duration_ns rank pid device stream dispatch_id correlation_id",
        ),
        ("copies", "direction bytes start_ns end_ns duration_ns pid device stream"),
        ("counters", "pid dispatch_id kernel name value imputed"),
    ] {
        assert_has_all(
            &query(&run, &format!("select name from pragma_table_xinfo('{table}')")),
            expected,
        );
    }
    let others = "api_calls markers allocations pc_samples counter_samples operators devices processes losses";
    assert_has_all(&query(&run, "select name from sqlite_schema"), others);
}

#[test]
fn the_reports_json_has_its_keys() {
    let scene = Scene::new();
    scene
        .warpwave("record -o run --")
        .arg(app())
        .arg("launch 20 narrow 5000000 1; sync")
        .run()
        .succeeds();
    let report = report_json(scene.path("run"));
    assert_eq!((&report["complete"], &report["kernel_count"]), (&true.into(), &20.into()));
    assert_eq!(report["gpu_busy_ns"], 100_000_000);
    assert!(report["losses"].is_array());
    let findings = report["findings"].as_array().unwrap();
    assert!(
        findings.iter().any(|finding| finding["rule"].is_string() && finding["kernel"] == "narrow")
    );
}

#[test]
fn csv_outputs_have_their_columns() {
    let Some(data) = shared_data("") else { return };
    let trace = "traces/kineto/a100/alexnet.json.gz";
    let operators = "Operator Location Calls Dispatches Dispatches_Per_Call Total_GPU Pct_Total_GPU \
                     Mean_Per_Call Mean_Per_Dispatch Min_Dispatch Max_Dispatch";
    for (words, expected) in [
        (
            &["metrics", "amd-counters/workloads/vcopy/MI200"][..],
            "metric_id metric column unit value note",
        ),
        (&["operators", trace], operators),
        (&["hotspots", "traces/rocprofv3-pcsampling-gfx942"], "kernel file line samples top_stall"),
        (&["diff", trace, trace], "name a_ns b_ns change_pct verdict"),
        (
            &["ranks", "traces/kineto/multirank"],
            "rank clock_offset_ns compute_ns communication_ns wait_ns straggler",
        ),
    ] {
        let outcome =
            warpwave().current_dir(&data).args(words).args(["--format", "csv"]).run().succeeds();
        assert_has_all(&outcome.csv()[0].keys().cloned().collect::<Vec<_>>(), expected);
    }
}
