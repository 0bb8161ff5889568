//! What ends up in the tables.

use crate::Scene;
use crate::support::background::slowness;
use crate::support::cuda::{Machine, install};
use crate::support::{Run, report_json};

#[test]
fn every_kind_of_record_is_kept_and_correlated() {
    let scene = Scene::new();
    let script = "malloc 4096; upload 4096; memset 512; launch 3 _Z4axpyPf 7000 10 64; sync; \
                  download 2048; free; sync";
    scene.record(&["--all-calls"], script).run().succeeds().says("axpy").says("warpwave report");

    let kernels = "select distinct k.name, symbol, k.duration_ns, grid_threads_x, block_x, \
                   registers, shared_bytes, c.name from kernels k join api_calls c using (correlation_id)";
    assert_eq!(
        scene.query(kernels),
        ["axpy(float*)|_Z4axpyPf|7000|640|64|32|1024|cudaLaunchKernel"]
    );
    assert_eq!(scene.query("select dispatch_id from kernels"), ["1", "2", "3"]);
    assert_eq!(
        scene.query("select direction, bytes, source_memory from copies order by start_ns"),
        ["host_to_device|4096|pageable", "device_to_host|2048|device"]
    );
    assert_eq!(scene.query("select bytes from memsets"), ["512"]);
    assert_eq!(
        scene.query("select action from allocations order by start_ns"),
        ["allocate", "free"]
    );
    assert_eq!(scene.query("select kind from waits"), ["device", "device"]);
    assert_eq!(scene.query("select architecture, compute_units from devices"), ["sm_90|132"]);

    let report = report_json(&scene.capture);
    assert_eq!((&report["complete"], &report["gpu_busy_ns"]), (&true.into(), &21_000.into()));
}

#[test]
fn calls_that_only_ask_are_traced_on_request() {
    let names = "select distinct name from api_calls where api = 'runtime' order by name";
    for machine in [Machine::Current, Machine::OldCupti] {
        let traced = |flags: &[&str]| {
            let scene = Scene::new();
            install(&mut scene.record(flags, "get-device; launch 1; sync"), machine)
                .run()
                .succeeds();
            scene.query(names).join(" ")
        };
        assert_eq!(traced(&[]), "cudaDeviceSynchronize cudaLaunchKernel");
        assert_eq!(
            traced(&["--all-calls"]),
            "cudaDeviceSynchronize cudaGetDevice cudaLaunchKernel"
        );
    }
}

#[test]
fn created_streams_count_from_one_even_if_unused() {
    let script = "launch 1 null; stream new; launch 1 first; stream new; graph 1 second; \
                  stream new; stream new; launch 1 fourth; stream null; launch 1 null; sync";
    assert_eq!(
        Scene::recorded(&[], script).query("select distinct name, stream from kernels order by 2"),
        ["null|0", "first|1", "second|2", "fourth|4"]
    );
}

#[test]
fn each_thread_has_a_default_stream_of_its_own() {
    let script = "repeat 6; upload 8; end; \
                  threads 6; stream per-thread; upload 8; stream per-thread; download 8; end; sync";
    let counts = "select stream, count(*), count(distinct thread_id) from copies group by stream";
    assert_eq!(
        Scene::recorded(&[], script).query(counts),
        ["0|6|1", "1|2|1", "2|2|1", "3|2|1", "4|2|1", "5|2|1", "6|2|1"]
    );
}

#[test]
fn graph_nodes_that_run_one_kernel_stay_apart() {
    let scene = Scene::recorded(&[], "graph 100; sync");
    let nodes = "select graph_id, count(*) from kernels group by graph_node_id";
    assert_eq!(scene.query(nodes), ["2|100", "2|100"]);
}

#[test]
fn a_graph_runs_after_a_copy_and_a_pause() {
    let scene = Scene::recorded(&[], "upload 64; sync; flushed; graph 1; sync");
    assert_eq!(scene.kernel_count(), 2);
    assert_eq!(scene.query("select bytes from copies"), ["64"]);
}

#[test]
fn marks_and_ranges_come_from_both_vendors_libraries() {
    let script = "nvtx outer; roctx inner; launch 1; end; nvtx-mark one; roctx-mark two; end; \
                  nvtx-domain solver sweep; sync; end";
    assert_eq!(
        Scene::recorded(&[], script)
            .query("select name, kind, domain from markers order by start_ns"),
        [
            "outer|thread_range|",
            "inner|thread_range|",
            "one|mark|",
            "two|mark|",
            "sweep|process_range|solver"
        ]
    );
}

#[test]
fn marks_keep_their_categories_and_payloads() {
    let script = "nvtx-category 2 loading; nvtx-numbered a 2 -7; nvtx-numbered b 3 0.5; nvtx-mark c; launch 1";
    let marks = "select name, category, payload from markers order by start_ns";
    assert_eq!(Scene::recorded(&[], script).query(marks), ["a|loading|-7.0", "b|3|0.5", "c||"]);
}

#[test]
fn threads_lose_nothing() {
    let scene = Scene::recorded(&[], "threads 8; stream new; launch 5000 work 10; end; sync");
    assert_eq!(scene.query("select count(*), count(distinct stream) from kernels"), ["40000|8"]);
}

#[test]
fn forked_and_spawned_children_are_recorded() {
    let script = "fork; launch 10; sync; end; spawn; launch 20; sync; end; wait";
    let scene = Scene::recorded(&[], script);
    assert_eq!(scene.query("select count(*) from kernels group by pid order by 1"), ["10", "20"]);
    assert_eq!(report_json(&scene.capture)["complete"], true);
}

#[test]
fn idle_workers_do_not_repeat_their_parents_records() {
    let script = "launch 50; repeat 4; fork; sleep 300; end; end; wait; launch 50; sync";
    let scene = Scene::recorded(&[], script);
    assert_eq!(
        (scene.kernel_count(), scene.query("select count(*) from processes")),
        (100, vec!["1".into()])
    );
    assert_eq!(scene.losses(), [""; 0]);
}

#[test]
fn a_child_without_the_variables_is_named() {
    let scene = Scene::new();
    let script = "repeat 7; spawn; launch 1; sync; end; end; \
                  spawn CUDA_INJECTION64_PATH LD_PRELOAD WARPWAVE_SETTINGS; launch 1; sleep MS; end; wait";
    let script = script.replace("MS", &(2500 * slowness()).to_string());
    scene.record(&[], &script).run().succeeds().says("One child ran without");
    assert_eq!((scene.kernel_count(), scene.losses()), (7, vec!["untraced-child".into()]));
}

#[test]
fn dropped_records_are_counted() {
    let scene = Scene::new();
    scene.record(&[], "launch 5; sync").env("CUDA_DOUBLE_FAILS", "dropped=12").run().succeeds();
    assert_eq!(scene.query("select cause, count from losses"), ["dropped-records|12"]);
    assert_eq!(report_json(&scene.capture)["complete"], false);
}

#[test]
fn a_kernel_that_never_ends_is_a_loss_and_no_hang() {
    let scene = Scene::recorded(&[], "launch 3; launch 1 endless 900000000000");
    assert_eq!(scene.kernel_count(), 3);
    assert_eq!(scene.query("select cause, count from losses"), ["unfinished-work|1"]);
    let named = "select symbol from unfinished_kernels where state = 'untimed'";
    assert_eq!(scene.query(named), ["endless"]);
}

#[test]
fn names_are_spelled_as_the_vendors_tools_spell_them() {
    let script = "launch 1 _Z5applyILj4EZ4stepIfEvT_EUlfE_EvRKT0_; sync";
    assert_eq!(
        Scene::recorded(&[], script).query("select name from kernels"),
        [
            "void apply<4u, step<float>(float)::{lambda(float)#1}>(step<float>(float)::{lambda(float)#1} const&)"
        ]
    );
}

#[test]
fn a_symbol_that_stands_for_gigabytes_stays_as_it_is() {
    let doubling = (0..34).map(|level| char::from_digit(level, 36).unwrap().to_ascii_uppercase());
    let doubling: String = doubling.map(|last| format!("S_IS{last}_S{last}_E")).collect();
    let symbol = format!("_Z1f1AIiiE{doubling}");
    let scene = Scene::recorded(&[], &format!("launch 1 {symbol}; sync"));
    assert_eq!(scene.query("select name from kernels"), [symbol]);
}
