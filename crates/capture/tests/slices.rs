//! Slices and scans against the plain answer, for events in any order, in memory and on disk.

use std::cmp::Reverse;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use warpwave_capture::*;

/// Mostly near its position, as in a recording, but some start at 0 or far too early.
fn periods() -> impl Strategy<Value = Vec<(u64, u64, u64)>> {
    let early = prop_oneof![12 => 0..30_u64, 1 => 0..2000_u64];
    prop::collection::vec((early, 0..40_u64, 0..6_u64), 0..150).prop_map(|rows| {
        let row = |((early, length, id), at): ((u64, u64, u64), u64)| {
            let start_ns = (at * 10).saturating_sub(early);
            (start_ns, start_ns + length, if id == 0 { 0 } else { start_ns / 10 + id })
        };
        rows.into_iter().zip(0..).map(row).collect()
    })
}

fn process(tables: [Vec<(u64, u64, u64)>; 4]) -> Process {
    let [kernels, calls, markers, attributions] = tables;
    let mut process = Process::default();
    for ((start_ns, end_ns, correlation_id), dispatch_id) in kernels.into_iter().zip(1..) {
        let graph_node_id = (end_ns % 3 == 0).then_some(end_ns % 7);
        let launch_id = process.intern_launch(Launch { graph_node_id, ..Launch::default() });
        let kernel = Kernel { start_ns, end_ns, correlation_id, dispatch_id, launch_id };
        process.tables.kernels.push(kernel);
    }
    for ((start_ns, end_ns, correlation_id), thread_id) in calls.into_iter().zip(1..) {
        let status = (end_ns % 2 == 0).then_some(thread_id as u16);
        let call =
            ApiCall { start_ns, end_ns, correlation_id, thread_id, status, ..ApiCall::default() };
        process.tables.api_calls.push(call);
    }
    for ((start_ns, end_ns, _), thread_id) in markers.into_iter().zip(1..) {
        process.tables.markers.push(Marker { start_ns, end_ns, thread_id, ..Marker::default() });
    }
    for (position, (start, kind, id)) in attributions.into_iter().enumerate() {
        process.tables.operators.push(Operator::default());
        process.tables.attributions.push(Attribution {
            operator_id: OperatorId::from_index(position),
            correlation_id: (kind % 8 > 1).then_some(id),
            graph_node_id: (kind % 8 == 1).then_some(start % 11),
            dispatch_id: (kind % 8 == 0).then_some(id as u32),
            call_id: Some(start),
        });
    }
    process
}

fn in_order<R: Timed + Copy>(rows: &[R], period: TimeRange) -> Vec<R> {
    let mut rows = rows.to_vec();
    rows.retain(|row| row.time_range().overlaps(period));
    rows.sort_by_key(|row| (row.time_range().start_ns, row.time_range().end_ns));
    rows
}

fn origin(whole: &Process, kernel: &Kernel) -> Origin {
    let (tables, id) = (&whole.tables, Some(kernel.correlation_id).filter(|&id| id != 0));
    let calls = tables.api_calls.iter().filter(|call| Some(call.correlation_id) == id);
    let node = whole.launch(kernel).graph_node_id;
    let last =
        |is_it: &dyn Fn(&Attribution) -> bool| tables.attributions.iter().rfind(|a| is_it(a));
    let attribution = last(&|row| row.dispatch_id == Some(kernel.dispatch_id))
        .or(last(&|row| node.is_some() && row.graph_node_id == node))
        .or(last(&|row| id.is_some() && row.correlation_id == id));
    Origin {
        call: calls.min_by_key(|call| (call.start_ns, Reverse(call.end_ns))).copied(),
        operator: attribution.map(|row| row.operator_id),
        operator_call: attribution.and_then(|row| row.call_id),
    }
}

fn check(process: &Process, whole: &Process, period: TimeRange) {
    let (mut all, mut start_ns) = (Slice::default(), 0);
    for slice in process.slices(&Request { period, parts: Parts::ALL }) {
        let slice = slice.unwrap();
        let Tables { kernels, api_calls, markers, .. } = slice.tables;
        let starts = (kernels.iter().map(|row| row.start_ns))
            .chain(api_calls.iter().map(|row| row.start_ns))
            .chain(markers.iter().map(|row| row.start_ns));
        starts.for_each(|start| assert!((start_ns..slice.end_ns).contains(&start)));
        start_ns = slice.end_ns;
        all.tables.kernels.extend(kernels);
        all.tables.api_calls.extend(api_calls);
        all.tables.markers.extend(markers);
        all.kernel_origins.extend(slice.kernel_origins);
    }
    assert_eq!(start_ns, u64::MAX);
    assert_eq!(all.tables.kernels, in_order(&whole.tables.kernels, period));
    assert_eq!(all.tables.api_calls, in_order(&whole.tables.api_calls, period));
    assert_eq!(all.tables.markers, in_order(&whole.tables.markers, period));
    let origins: Vec<_> = all.tables.kernels.iter().map(|kernel| origin(whole, kernel)).collect();
    assert_eq!(all.kernel_origins, origins);

    let status = process.table("api_calls").columns().iter().position(|it| it.name == "status");
    let batches = process.scan("api_calls", &[status.unwrap()], period).map(Result::unwrap);
    let scanned = batches.flat_map(|batch| batch.columns[0].iter().collect::<Vec<_>>());
    let calls = whole.tables.api_calls.iter().filter(|call| call.time_range().overlaps(period));
    assert!(scanned.eq(calls.map(|call| call.status.map(u64::from))));
    assert_eq!(process.time_range(), whole.tables.time_range());
    assert_eq!(process.row_count(), whole.row_count());
}

#[test]
fn slices_and_scans_give_the_plain_answer_wherever_the_rows_are() {
    // SAFETY: this is the only test of its program, so no other thread reads the environment.
    unsafe { std::env::set_var("WARPWAVE_BATCH_ROWS", "8") };
    let period = || {
        let part = (0..900_u64, 0..900_u64)
            .prop_map(|(start_ns, length)| TimeRange { start_ns, end_ns: start_ns + length });
        prop_oneof![Just(TimeRange::ALL), part]
    };
    let cases = (prop::array::uniform4(periods()), period(), period());
    let config = Config { cases: 60, failure_persistence: None, ..Config::default() };
    let random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let outcome = TestRunner::new_with_rng(config, random).run(&cases, |(rows, window, period)| {
        let (mut whole, folder) =
            (Capture { processes: vec![process(rows)] }, tempfile::tempdir()?);
        storage::write(&whole, folder.path(), &NoProgress)?;
        let mut stored = storage::open(folder.path(), &NoProgress)?;
        whole.crop(window)?;
        stored.crop(window)?;
        check(&whole.processes[0], &whole.processes[0], period);
        check(&stored.processes[0], &whole.processes[0], period);
        assert_eq!(stored.load_events(&NoProgress)?.processes[0].tables, whole.processes[0].tables);
        Ok(())
    });
    outcome.unwrap();
}
