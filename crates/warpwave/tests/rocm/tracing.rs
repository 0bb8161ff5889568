use crate::machine::*;
use crate::support::Run;

#[test]
fn every_release_gives_the_same_rows() {
    for version in RELEASES {
        let machine = Machine::new(version);
        machine.record(&[], "create s; launch 2 _Z3addPf 1024 s; device 1; upload; download s; launch 1 other; allocate 512; spill 2");
        let columns = "name, device, stream, dispatch_id, grid_threads_x, block_x, registers, \
                       accumulator_registers, scalar_registers, shared_bytes, static_shared_bytes";
        let kernels = [
            "add(float*)|0|1|1|1024|64|8|4|16|1024|512",
            "add(float*)|0|1|2|1024|64|8|4|16|1024|512",
            "other|1|0|3|1024|64|8|4|16|1024|512",
        ];
        assert_eq!(machine.query(&format!("select {columns} from kernels")), kernels, "{version}");
        let copies = machine.query("select direction, bytes, device, stream from copies");
        assert_eq!(copies, ["host_to_device|4096|1|0", "device_to_host|4096|1|1"]);
        let launchers = "select distinct c.name from kernels k join api_calls c using (correlation_id) \
                         where c.thread_id = k.thread_id and k.start_ns between c.start_ns and c.end_ns";
        assert_eq!(machine.query(launchers), ["hipLaunchKernel"]);
        let allocations =
            machine.query("select action, bytes from allocations where memory != 'scratch'");
        let scratch = "select device, queue, flags, thread_id = pid from allocations where memory = 'scratch'";
        assert_eq!(machine.query(scratch), ["1|6|2|1"], "{version}");
        assert_eq!(
            allocations,
            if version >= ROCM_6_4 { &["allocate|512", "free|"][..] } else { &[] }
        );
        let devices = machine.query(
            "select id, node_id, vendor, architecture, compute_units, l2_bytes from devices",
        );
        assert_eq!(devices, ["0|2|amd|gfx942|304|4194304", "1|3|amd|gfx942|304|4194304"]);
        assert_eq!(machine.losses(), [""; 0]);
    }
}

#[test]
fn an_old_release_says_what_it_cannot_trace() {
    Machine::new(ROCM_6_2).record(&[], "launch 1").says("cannot trace MEMORY_ALLOCATION, RCCL_API");
}

#[test]
fn an_unknown_major_version_is_refused_by_name_and_the_program_runs_on() {
    let machine = Machine::new(FUTURE);
    machine.record(&[], "launch 1; print done").prints("done").says("2.0.0");
    assert_eq!((machine.kernel_count(), machine.losses()), (0, vec!["no-rocprofiler-sdk".into()]));
}

#[test]
fn a_refused_service_is_named_with_the_version_and_a_next_step() {
    let machine =
        Machine::new(ROCM_7_0).with("DOUBLE_FAIL", "rocprofiler_configure_buffer_tracing_service");
    machine.record(&[], "launch 1; print done").prints("done");
    let message = machine.query("select message from losses").concat();
    for words in ["ERROR_OUT_OF_RESOURCES", "rocprofiler-sdk 1.0.0", "warpwave doctor"] {
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn only_calls_that_do_work_are_traced_unless_all_are_asked_for() {
    for version in [ROCM_7_0, ROCM_7_2, LATEST] {
        let (machine, script) = (Machine::new(version), "call hipGetLastError; launch 1");
        machine.record(&[], script);
        assert_eq!(machine.query("select name from api_calls"), ["hipLaunchKernel"]);
        machine.record(&["--all-calls"], script);
        assert_eq!(
            machine.query("select name from api_calls"),
            ["hipGetLastError", "hipLaunchKernel"]
        );
    }
}

#[test]
fn dropped_records_are_counted_once() {
    let machine = Machine::new(LATEST);
    machine.record(&[], "launch 5; drop 3; flushed; launch 5; drop 4; flushed; launch 5");
    assert_eq!(
        machine.query("select cause, severity, count from losses"),
        ["dropped-records|lost|7"]
    );
}

#[test]
fn created_streams_count_from_one_and_a_reused_handle_is_a_new_stream() {
    let machine = Machine::new(LATEST);
    let script = "create a; create b; launch 1 k 64 null; launch 1 k 64 legacy; launch 1 k 64 b; launch 1 k 64 a; \
                  destroy a; create c; name-stream c third; launch 1 k 64 c";
    machine.record(&[], script);
    assert_eq!(machine.query("select stream from kernels"), ["0", "0", "2", "1", "3"]);
    assert_eq!(machine.query("select id from streams where name = 'third'"), ["3"]);
}

#[test]
fn null_means_the_thread_s_stream_in_code_compiled_for_that() {
    let machine = Machine::new(ROCM_7_0);
    let script = "launch-through hipLaunchKernel_spt; launch 1 work 64 own; launch 1; launch-through hipDrvLaunchKernelEx";
    machine.record(&[], script);
    assert_eq!(
        machine.query("select ifnull(stream, 'unknown') from kernels"),
        ["1", "1", "0", "0"]
    );
}

#[test]
fn the_kernel_that_writes_a_stream_s_value_is_on_that_stream() {
    let machine = Machine::new(LATEST);
    machine.record(&[], "create s; launch-through hipStreamWriteValue32 s");
    assert_eq!(machine.query("select stream from kernels"), ["1"]);
}

#[test]
fn each_node_of_a_graph_has_its_own_samples() {
    let machine = Machine::new(LATEST);
    machine.record(
        &[],
        "repeat 100; graph 7 2; end; launch 1; call hipGraphExecDestroy null 7; graph 7 1",
    );
    let nodes = "select name, graph_id, count(*) from kernels group by graph_node_id order by graph_node_id";
    assert_eq!(machine.query(nodes), ["work||1", "node|1|100", "node|1|100", "node|2|1"]);
}

#[test]
fn waits_name_their_stream_and_event() {
    let machine = Machine::new(ROCM_6_4);
    let script = "create a; create b; call hipEventRecord a 9; call hipStreamWaitEvent b 9; \
                  call hipStreamSynchronize b; call hipEventSynchronize null 9; call hipDeviceSynchronize";
    machine.record(&[], script);
    let waits = ["event_record|1|9", "stream_on_event|2|9", "stream|2|", "event||9", "device||"];
    assert_eq!(
        machine.query(
            "select kind, stream, event_id from waits where end_ns >= start_ns and start_ns > 0"
        ),
        waits
    );
}

#[test]
fn a_range_selects_the_kernels_inside_it() {
    let machine = Machine::new(LATEST);
    for range in ["range solve", "sdk-ranges solve other"] {
        machine.record(
            &["--range", "solve"],
            &format!("create s; launch 3 out; {range}; launch 3 in 64 s; end; launch 4 out"),
        );
        assert_eq!(
            machine.query("select name, stream, count(*) from kernels group by 1, 2"),
            ["in|1|3"]
        );
    }
}

#[test]
fn markers_that_reach_the_sdk_are_kept_once() {
    let machine = Machine::new(ROCM_6_2);
    machine.record(&[], "sdk-ranges pushed started; range own; launch 1; end; end");
    let markers = ["pushed|thread_range", "started|process_range", "mark|mark", "own|thread_range"];
    assert_eq!(machine.query("select name, kind from markers"), markers);
}

#[test]
fn pause_and_resume_switch_collection() {
    for way in ["", "sdk-"] {
        let machine = Machine::new(ROCM_7_2);
        let script =
            format!("launch 1 a; {way}pause; {way}pause; launch 2 b; {way}resume; launch 3 c");
        machine.record(&[], &script);
        assert_eq!(machine.query("select name, count(*) from kernels group by 1"), ["a|1", "c|3"]);
        machine.record(&["--profiler-api"], &script);
        assert_eq!(machine.query("select name, count(*) from kernels group by 1"), ["c|3"]);
    }
}

#[test]
fn kokkos_loops_and_regions_become_ranges() {
    let machine = Machine::new(LATEST);
    machine.record(&["--kokkos"], "kokkos; launch 1; end");
    let markers =
        ["section|process_range", "region|thread_range", "loop|thread_range", "event|mark"];
    assert_eq!(machine.query("select name, kind from markers"), markers);
}

#[test]
fn the_program_s_preloads_come_first_and_its_output_and_environment_stay_its_own() {
    let machine = Machine::new(LATEST).with("LD_PRELOAD", "libm.so.6").with("TOKEN", "hunter2");
    let script = format!("printf '%s\\377' \"$LD_PRELOAD\"; exec {} 'launch 1'", app().display());
    let mut command = machine.warpwave(&["record", "-o", "capture", "--", "sh", "-c", &script]);
    let output = command.env("ROCPROF_PRELOAD", "libdl.so.2").output().unwrap();
    assert!(
        output.stdout.starts_with(b"libdl.so.2:libm.so.6:/") && output.stdout.ends_with(b".so\xff")
    );
    assert_eq!(machine.kernel_count(), 1);
    assert!(!String::from_utf8_lossy(&output.stderr).contains("hunter2"));
    std::process::Command::new("grep")
        .args(["-r", "hunter2"])
        .arg(machine.path("capture"))
        .run()
        .exits_with(1);
}

#[test]
fn a_stream_inside_a_launch_s_configuration_is_found() {
    let machine = Machine::new(LATEST);
    let launches = "launch-through hipLaunchKernelExC b; launch-through hipDrvLaunchKernelEx a";
    machine.record(&[], &format!("create a; create b; {launches}"));
    assert_eq!(machine.query("select stream from kernels order by dispatch_id"), ["2", "1"]);
}

#[test]
fn what_is_allocated_on_the_host_is_pinned() {
    let machine = Machine::new(LATEST);
    machine.record(&[], "launch 1; allocate-on-host 4096");
    assert_eq!(machine.query("select memory, bytes from allocations"), ["pinned|4096"]);
}

#[test]
fn a_kernel_under_another_thread_s_call_is_flagged_and_not_taken_for_lost() {
    for call in ["hipLaunchKernel", "hipMemcpyAsync"] {
        let machine = Machine::new(LATEST);
        machine.record(&[], &format!("launch 2; race {call}; launch 2; race {call}; launch 2"));
        let losses = machine.query("select cause, count from losses where severity != 'note'");
        assert_eq!(losses, ["misattributed-kernels|2"], "{call}");
    }
}

#[test]
fn a_profiler_that_joins_late_is_named() {
    let machine = Machine::new(ROCM_10_2);
    machine.record(&[], "launch 1; join-late; launch 1");
    assert_eq!((machine.losses(), machine.kernel_count()), (vec!["late-tool".into()], 2));
}

#[test]
fn a_user_s_choice_of_how_queues_are_followed_is_kept() {
    let mut command = Machine::new(LATEST).warpwave(&["record", "-o"]);
    let folder = tempfile::tempdir().unwrap();
    command.current_dir(&folder).args([
        "capture",
        "--",
        "printenv",
        "ROCPROFILER_QUEUE_INTERPOSITION",
    ]);
    let outcome = command.env("ROCPROFILER_QUEUE_INTERPOSITION", "1").run().succeeds();
    assert_eq!(outcome.stdout, "1\n");
}
