//! Whatever is exported reads back as the same records.

use capture::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::scene::Scene;
use crate::support::Run;

#[derive(Clone, Debug)]
struct Record {
    kind: u8,
    name: String,
    start_ns: u64,
    duration_ns: u64,
    device: u32,
    stream: u64,
    value: f64,
}

fn name() -> impl Strategy<Value = String> {
    prop_oneof![
        6 => "[a-c\"',;=+@ \\\\\n\r\t\\x00-\\x02\\x1b\\x7fé😀]{1,12}",
        1 => "[a\",\n]{5000}",
        1 => prop::collection::vec(any::<u8>(), 1..12).prop_map(|bytes| String::from_utf8_lossy(&bytes).into()),
    ]
}

fn record() -> impl Strategy<Value = Record> {
    // Beyond 2^53, where a float would round them.
    let start_ns = prop_oneof![1..10_000_u64, 1_u64 << 60..(1 << 60) + 10_000];
    let value = prop_oneof![Just(0.0), 0.0..1.0, 0.0..1e18, -1e3..0.0];
    (0..6_u8, name(), start_ns, 0..5000_u64, 0..3_u32, 0..4_u64, value).prop_map(
        |(kind, name, start_ns, duration_ns, device, stream, value)| Record {
            kind,
            name,
            start_ns,
            duration_ns,
            device,
            stream,
            value,
        },
    )
}

fn process_of(pid: u32, records: &[Record]) -> Process {
    let mut process = Process::new(ProcessInfo { pid, ..ProcessInfo::default() });
    process.tables.devices =
        (0..3).map(|id| Device { id, vendor: Vendor::Nvidia, ..Device::default() }).collect();
    for (record, id) in records.iter().zip(1..) {
        let &Record { start_ns, device, value, .. } = record;
        let (name, end_ns) = (process.strings.intern(&record.name), start_ns + record.duration_ns);
        let (stream, correlation_id, thread_id, bytes) =
            (Some(record.stream), u64::from(id), pid + device, Some(end_ns));
        let mut launch =
            Launch { name, device, stream, thread_id: Some(thread_id), ..Launch::default() };
        launch.set_shape_in_blocks([id, 2, 3], [32, device + 1, 1]);
        let (counter, device) = (process.strings.intern("SQ_WAVES"), Some(device));
        match record.kind {
            0 => {
                let launch_id = process.intern_launch(launch);
                process.tables.kernels.push(Kernel {
                    start_ns,
                    end_ns,
                    correlation_id,
                    dispatch_id: id,
                    launch_id,
                });
                process.tables.counters.push(CounterValue {
                    dispatch_id: id,
                    name: counter,
                    value,
                    ..Default::default()
                });
            }
            1 => process.tables.api_calls.push(ApiCall {
                name,
                start_ns,
                end_ns,
                thread_id,
                correlation_id,
                ..Default::default()
            }),
            2 => process.tables.markers.push(Marker {
                name,
                start_ns,
                end_ns,
                thread_id,
                correlation_id,
                ..Default::default()
            }),
            3 => {
                let direction =
                    if value > 1.0 { Direction::HostToDevice } else { Direction::DeviceToHost };
                process.tables.copies.push(MemoryCopy {
                    direction,
                    bytes,
                    start_ns,
                    end_ns,
                    device,
                    stream,
                    correlation_id,
                    ..Default::default()
                });
            }
            4 => process.tables.memsets.push(Memset {
                bytes,
                start_ns,
                end_ns,
                device,
                stream,
                correlation_id,
                ..Default::default()
            }),
            _ => process.tables.allocations.push(Allocation {
                bytes,
                address: Some(!start_ns),
                start_ns,
                end_ns,
                device,
                correlation_id,
                ..Default::default()
            }),
        }
    }
    process
}

/// Each process as sorted lines. rocprofv3's CSV has no column for the size of a copy.
fn described(capture: &Capture, with_copy_sizes: bool) -> Vec<Vec<String>> {
    let lines = |process: &Process| {
        let (tables, mut lines) = (&process.tables, Vec::new());
        macro_rules! describe {
            ($table:ident, |$row:ident| $facts:expr) => {
                lines.extend(tables.$table.iter().map(|$row| {
                    format!(
                        "{:?}",
                        (
                            stringify!($table),
                            $row.start_ns,
                            $row.end_ns,
                            $row.correlation_id,
                            $facts
                        )
                    )
                }))
            };
        }
        let shape = |launch: &Launch| {
            (launch.device, launch.stream, launch.thread_id, launch.grid_threads(), launch.block())
        };
        describe!(kernels, |row| (
            process.kernel_name(row),
            row.dispatch_id,
            shape(process.launch(row))
        ));
        describe!(api_calls, |row| (&process.strings[row.name], row.api, row.thread_id));
        describe!(markers, |row| (&process.strings[row.name], row.thread_id));
        describe!(copies, |row| (
            row.direction,
            row.device,
            row.stream,
            row.bytes.filter(|_| with_copy_sizes)
        ));
        describe!(memsets, |row| (row.device, row.stream, row.bytes));
        describe!(allocations, |row| (row.action, row.device, row.bytes, row.address));
        lines.extend(
            tables.counters.iter().map(|row| {
                format!("{:?}", (row.dispatch_id, &process.strings[row.name], row.value))
            }),
        );
        lines.sort();
        lines
    };
    let mut processes: Vec<_> = capture.processes.iter().map(lines).collect();
    processes.sort();
    processes
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(3), max_shrink_iters: 40, failure_persistence: None, ..Config::default() })]

    #[test]
    fn an_export_reads_back_as_the_same_records(
        processes in prop::collection::vec((5..7_u32, prop::collection::vec(record(), 1..40)), 1..3),
    ) {
        let scene = Scene::new();
        let original = Capture { processes: processes.iter().map(|(pid, records)| process_of(*pid, records)).collect() };
        std::fs::create_dir(scene.path("original")).unwrap();
        storage::write(&original, &scene.path("original"), &NoProgress).unwrap();
        for format in ["csv", "json", "rocpd", "capture"] {
            scene.warpwave(&format!("export original --to {format} -o {format}")).run().succeeds();
            let read = formats::open(&scene.path(format), &Default::default()).unwrap();
            prop_assert!(read.is_complete(), "{format}");
            let (expected, found) = (described(&original, format != "csv"), described(&read, format != "csv"));
            prop_assert_eq!(expected.len(), found.len());
            for (expected, found) in expected.iter().zip(&found) {
                let differing = expected.iter().zip(found).find(|(a, b)| a != b);
                prop_assert_eq!((expected.len(), differing), (found.len(), None), "{}", format);
            }
        }
    }
}
