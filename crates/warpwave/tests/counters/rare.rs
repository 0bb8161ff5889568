//! Kernels that run too few times for every pass. A kernel's time tells from which state it ran.

use crate::computing::IN_TWO_PASSES;
use crate::{FMA, Folder, WARPS};

const NOT_COVERED: &str = "kernel-not-covered";

#[test]
fn one_launch_gets_every_pass_from_the_state_that_it_saw() {
    let folder = Folder::new();
    let script = "print-cell-at-exit; set-variable 1; compute first 7000; set-variable 2; \
                  compute second 5000; set-variable 3; print-cell";
    let outcome = folder.compute(&IN_TWO_PASSES, "", script).says("2 kernels ran again");
    assert_eq!(outcome.stdout, "26\n26\n");
    assert_eq!(folder.values_of(FMA), ["first|17000", "second|25007"]);
    assert_eq!(folder.values_of(WARPS), ["first|1024", "second|1024"]);
    assert_eq!(folder.query("select max(imputed) from counters"), ["0"]);
    assert_eq!(folder.query("select dispatch_id, replays from counter_passes"), ["1|1", "2|1"]);
    assert_eq!(folder.query("select message from losses where message not like '%NVML%'"), [""; 0]);
}

#[test]
fn the_whole_catalog_has_each_counter_once() {
    let folder = Folder::new();
    folder.compute(&["--counters", "--no-roof"], "", "compute first; print-cell");
    let measured = folder.query("select name from counters where not imputed");
    let distinct = std::collections::BTreeSet::from_iter(measured.clone());
    assert_eq!(distinct.len(), measured.len());
    let missing = &metrics::Catalog::builtin("sm_90").unwrap().counters() - &distinct;
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn the_trace_shows_only_what_the_program_did() {
    let folder = Folder::new();
    folder.compute(&IN_TWO_PASSES, "", "compute first; free-cell; unload-module; cell");
    assert_eq!(folder.values_of(FMA), ["first|1000"]);
    let counts = "select (select count(*) from kernels), (select count(*) from copies)";
    assert_eq!(folder.query(counts), ["1|0"]);
    let allocations = "select action, bytes from allocations order by start_ns";
    assert_eq!(folder.query(allocations), ["allocate|256", "free|256", "allocate|256"]);
}

#[test]
fn the_calls_that_keep_a_launch_are_not_shown_inside_a_call_to_the_driver() {
    let folder = Folder::new();
    folder.compute(&IN_TWO_PASSES, "", "compute-by-driver first");
    assert_eq!(folder.values_of(FMA), ["first|1000"]);
    assert_eq!(
        folder.query("select name from api_calls where name not like 'cuda%'"),
        ["cuLaunchKernel"]
    );
}

#[test]
fn a_product_of_cublas_is_replayed_though_its_code_is_not_shown() {
    let folder = Folder::new();
    folder.compute(&IN_TWO_PASSES, "", "compute nvjet_sm90_tst");
    assert_eq!(folder.values_of(FMA), ["nvjet_sm90_tst|1000"]);
    assert_eq!(folder.values_of(WARPS), ["nvjet_sm90_tst|1024"]);
}

#[test]
fn what_rotation_finishes_is_not_replayed() {
    let folder = Folder::new();
    folder.compute(&IN_TWO_PASSES, "", "repeat 2; compute first; end; compute second");
    let replayed = "select kernel from counter_passes where replays is not null";
    assert_eq!(folder.query(replayed), ["second"]);
}

#[test]
fn what_could_show_outside_the_gpu_is_not_replayed_and_the_note_says_why() {
    for (script, kernel, reason) in [
        ("compute prints; compute first", "prints", "they print"),
        ("compute first; cell pinned; compute second; print-cell", "second", "pinned or managed"),
        ("compute first; share-memory", "first", "shares memory"),
        ("compute first; collective; end", "first", "has collectives"),
        ("compute unknown", "unknown", "code could not be read"),
    ] {
        let folder = Folder::new();
        folder.compute(&IN_TWO_PASSES, "", script);
        let note = folder.note(NOT_COVERED);
        assert!(note.contains(&format!("metrics: {kernel}. ")) && note.contains(reason), "{note}");
    }
}

#[test]
fn a_replay_that_does_not_end_is_given_up() {
    let folder = Folder::new();
    folder.compute(&IN_TWO_PASSES, "", "compute ends_once; print-cell");
    assert!(folder.note(NOT_COVERED).contains("did not end when it was run again"));
    assert_eq!(folder.query("select count(*) from kernels"), ["1"]);
}

#[test]
fn copies_of_memory_give_way_to_the_program() {
    let folder = Folder::new();
    let gib = |count: u64| count << 30;
    let script = format!(
        "cell {}; compute first; print-free-gib; cell {}; print-free-gib",
        gib(20),
        gib(50)
    );
    assert_eq!(folder.compute(&IN_TWO_PASSES, "", &script).stdout, "60\n10\n");
    assert!(folder.note(NOT_COVERED).contains("no room"));
}

#[test]
fn a_driver_that_frees_all_the_same_ends_the_replays() {
    for step in ["free-cell", "unload-module"] {
        let folder = Folder::new();
        folder.compute(&IN_TWO_PASSES, "ignores-arguments=1", &format!("compute first; {step}"));
        assert!(folder.note(NOT_COVERED).contains("the driver does not let"), "{step}");
    }
}

#[test]
fn replays_can_be_turned_off() {
    let folder = Folder::new();
    folder.compute(&[&["--replay", "none"], &IN_TWO_PASSES[..]].concat(), "", "compute first");
    assert_eq!(folder.query("select count(*) from counter_passes where replays is null"), ["1"]);
    assert!(folder.note(NOT_COVERED).contains("metrics: first. Run more"));
}

#[test]
fn chips_that_refuse_the_older_session_functions_get_the_same_counters() {
    let folder = Folder::new();
    let script = "repeat 3; compute first; end; compute second";
    folder.compute(&IN_TWO_PASSES, "cuptiProfilerBeginSession=38", script);
    assert_eq!(folder.dispatches_with(WARPS), "1 2 3 4");
    assert_eq!(folder.values_of(FMA)[3], "second|1013");
}

#[test]
fn a_gpu_in_confidential_mode_is_refused_before_the_program_starts() {
    let outcome = Folder::new().compute_unchecked(&IN_TWO_PASSES, "confidential=1", "print ran");
    assert_eq!(outcome.exits_with(1).says("confidential computing is on").stdout, "");
}
