use std::collections::BTreeMap;

use capture::Memory;

use crate::program::{CALL_NS, MS, Program, US};
use crate::support::report_json;

/// Each kernel's time on the path, and the host's.
fn path(program: &Program) -> BTreeMap<String, u64> {
    let report = report_json(program.save().path());
    let kernels = report["kernels"].as_array().unwrap().iter();
    let kernels = kernels.map(|kernel| {
        (kernel["name"].as_str().unwrap().into(), kernel["critical_ns"].as_u64().unwrap())
    });
    kernels.chain([("host".into(), report["critical_path"]["host_ns"].as_u64().unwrap())]).collect()
}

#[test]
fn a_graphs_kernels_before_a_sync_are_on_it() {
    let step = [("a", 3 * MS), ("b", 3 * MS), ("c", 3 * MS)];
    let path = path(&Program::repeating(2, |p| {
        p.launch_graph(&step).synchronize().host_work(MS - 2 * CALL_NS)
    }));
    assert_eq!([path["a"], path["b"], path["c"], path["host"]], [6 * MS, 6 * MS, 6 * MS, MS]);
}

#[test]
fn it_crosses_streams_at_an_event_and_skips_hidden_work() {
    let mut program = Program::new();
    program
        .on(1)
        .launch("long", 5 * MS)
        .on(2)
        .launch("hidden", 2 * MS)
        .wait_for(1)
        .launch("last", MS);
    let path = path(&program);
    assert_eq!([path["long"], path["hidden"], path["last"]], [5 * MS, 0, MS]);
}

#[test]
fn a_sync_leads_to_the_stream_that_it_waited_for() {
    let mut program = Program::new();
    program.on(1).launch("awaited", MS).on(2).launch("bystander", MS - 2 * US);
    program.on(1).synchronize().launch("last", MS);
    let path = path(&program);
    assert_eq!([path["awaited"], path["bystander"], path["last"]], [MS, 0, MS]);
}

#[test]
fn kernels_that_end_before_the_next_launch_are_off_it() {
    let path = path(&Program::repeating(100, |p| p.launch("tiny", 2 * US).host_work(15 * US)));
    assert_eq!([path["tiny"], path["host"]], [2 * US, 99 * 20 * US]);
}

#[test]
fn it_passes_through_a_blocking_copy_to_the_kernel_before() {
    // A call returns during its copy, or if that is small, before its start.
    for early_ns in [10 * US, 85 * US] {
        let mut program = Program::repeating(5, |p| {
            p.launch("slow", MS).upload(Memory::Pageable, 1 << 20, 100 * US).host_work(US)
        });
        let tables = &mut program.process.tables;
        for (call, copy) in tables.api_calls.iter_mut().skip(1).step_by(2).zip(&mut tables.copies) {
            copy.start_ns += 20 * US;
            call.end_ns -= early_ns;
        }
        assert_eq!(path(&program)["slow"], 5 * MS);
    }
}

#[test]
fn it_follows_the_host_from_thread_to_thread() {
    let mut program = Program::new();
    program.thread = 2;
    program.launch("backward", 4 * MS).synchronize().launch("tail", 10 * US).host_work(MS);
    program.thread = 1;
    program.launch("optimizer", MS);
    assert_eq!(path(&program)["backward"], 4 * MS);
}
