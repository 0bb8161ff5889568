//! What some versions of CUPTI get wrong or leave out.

use crate::Scene;
use crate::support::{Run, report_json};

const CAUSES: &str = "select cause, severity from losses order by 1";

fn recorded_with(version: u32, flags: &[&str], script: &str) -> Scene {
    let scene = Scene::new();
    let mut record = scene.record(flags, script);
    record.env("CUDA_DOUBLE_FAILS", format!("version={version}")).run().succeeds();
    scene
}

#[test]
fn names_are_doubted_only_after_an_unload_and_before_the_fix() {
    let causes = |version, script| recorded_with(version, &[], script).query(CAUSES);
    assert_eq!(causes(130_001, "launch 1; unload; launch 2; sync"), ["cupti-fault|note"]);
    assert_eq!(causes(130_001, "launch 1; sync; unload"), [""; 0]);
    assert_eq!(causes(130_401, "launch 1; unload; launch 2; sync"), [""; 0]);
}

#[test]
fn samples_of_an_old_cupti_are_doubted() {
    let scene = recorded_with(24, &["--pc-sampling"], "launch 2; sync");
    assert_eq!(scene.query(CAUSES), ["cupti-fault|doubtful"]);
}

/// The double ends a program that asks such a version for them.
#[test]
fn an_old_cupti_gets_no_buffers_for_single_threads() {
    assert_eq!(recorded_with(22, &[], "launch 5; sync").kernel_count(), 5);
}

#[test]
fn a_graph_that_the_gpu_may_launch_is_named_even_if_uploaded_before_the_window() {
    let script = "graph-upload; profiler-start; launch 1; sync; profiler-stop";
    assert_eq!(
        Scene::recorded(&["--profiler-api"], script).query(CAUSES),
        ["untraced-kernels|note"]
    );
}

#[test]
fn an_incomplete_last_record_is_no_failure() {
    let scene = Scene::new();
    let mut record = scene.record(&[], "launch 5; sync");
    record.env("CUDA_DOUBLE_FAILS", "after-last-record=21").run().succeeds();
    assert_eq!((scene.kernel_count(), scene.query(CAUSES).len()), (5, 0));
}

#[test]
fn calls_that_an_older_driver_lacks_are_no_failure() {
    for flags in [&[][..], &["--memory"]] {
        let scene = Scene::new();
        let mut record = scene.record(flags, "launch 5; sync");
        record.env("CUDA_DOUBLE_FAILS", "driver-calls=400").run().succeeds();
        let failures = scene.query("select cause from losses where severity != 'note'");
        assert_eq!((scene.kernel_count(), failures), (5, Vec::new()));
    }
}

#[test]
fn an_allocation_without_a_stream_makes_none_up() {
    let scene = recorded_with(130_501, &[], "malloc 64; launch 1; sync");
    assert_eq!(scene.query("select count(*), count(stream) from allocations"), ["1|0"]);
    assert_eq!(scene.query("select count(*) from streams where kind = 'implicit'"), ["0"]);
}

#[test]
fn a_grid_that_fills_its_green_context_is_not_small() {
    let is_small = |script: &str| {
        let scene = Scene::recorded(&[], &format!("{script}launch 5 work 10000000 16; sync"));
        report_json(&scene.capture)["findings"].to_string().contains("small-grid")
    };
    assert_eq!([is_small(""), is_small("green 16; ")], [true, false]);
}

#[test]
fn a_batch_counts_as_its_copies() {
    let scene = Scene::recorded(&[], "launch 1; batch 5; sync");
    assert_eq!(scene.query("select bytes, batched from copies"), ["320|5"]);
    assert_eq!(report_json(&scene.capture)["copies"][0]["count"], 5);
}
