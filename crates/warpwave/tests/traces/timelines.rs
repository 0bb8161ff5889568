//! Perfetto and OTF2 exports, read back by other people's readers.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use capture::{ApiCall, Capture, Kernel, Launch, Marker, MemoryCopy, NoProgress, Process};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use tempfile::tempdir;

use crate::script;
use crate::support::{Run, query, shared_data, warpwave};

const KINDS: [&str; 2] = ["pftrace", "otf2"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub struct Slice {
    /// Empty for OTF2.
    pub process: String,
    pub category: String,
    pub name: String,
    pub start_ns: u64,
    pub end_ns: u64,
}

pub fn read_back(files: &[PathBuf]) -> Vec<Vec<Slice>> {
    serde_json::from_value(script("slices.py").args(files).run().succeeds().json()).unwrap()
}

fn export(input: &Path, kind: &str, stem: &Path, more: &[&str]) -> PathBuf {
    let output = stem.with_extension(kind);
    warpwave()
        .arg("export")
        .arg(input)
        .args(["--to", kind, "-o"])
        .arg(&output)
        .args(more)
        .run()
        .succeeds();
    output
}

pub fn store(processes: Vec<Process>, folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    capture::storage::write(&Capture { processes }, folder, &NoProgress).unwrap();
}

/// Which table, the name, the thread or stream, the start and the duration.
type Record = (u8, Vec<u8>, u32, u64, u64);

/// Returns the slice that should stand for it.
fn add(process: &mut Process, (table, name, lane, start_ns, length): Record) -> Slice {
    let (name, end_ns, thread_id) = (process.strings.intern_bytes(&name), start_ns + length, lane);
    let stream = Some(lane.into());
    let launch_id = process.intern_launch(Launch { name, stream, ..Default::default() });
    let (tables, name_text) = (&mut process.tables, &process.strings[name]);
    let (category, name) = match table {
        0 => {
            tables.kernels.push(Kernel { start_ns, end_ns, launch_id, ..Default::default() });
            ("kernel_dispatch", name_text)
        }
        1 => {
            tables.api_calls.push(ApiCall {
                name,
                start_ns,
                end_ns,
                thread_id,
                ..Default::default()
            });
            ("hip_api", name_text)
        }
        2 => {
            tables.markers.push(Marker { name, start_ns, end_ns, thread_id, ..Default::default() });
            ("marker_api", name_text)
        }
        _ => {
            let (direction, device) = (capture::Direction::HostToDevice, Some(0));
            let copy =
                MemoryCopy { direction, start_ns, end_ns, stream, device, ..Default::default() };
            tables.copies.push(copy);
            ("memory_copy", "MEMORY_COPY_HOST_TO_DEVICE")
        }
    };
    Slice { process: String::new(), category: category.into(), name: name.into(), start_ns, end_ns }
}

fn sorted(slices: impl IntoIterator<Item = Slice>) -> Vec<Slice> {
    let anonymous = |slice| Slice { process: String::new(), ..slice };
    let mut slices: Vec<_> = slices.into_iter().map(anonymous).collect();
    slices.sort();
    slices
}

/// The periods overlap, nest, touch and coincide, and both processes have the same pid.
#[test]
fn any_records_come_back_with_their_names_and_exact_times() {
    let name = prop_oneof![
        prop::collection::vec(any::<u8>(), 1..20),
        Just(b"f<\"a\", 'b'>(int, \\)\r\n\t\x1b\0".to_vec()),
        Just("é".repeat(5000).into_bytes()),
    ];
    let record = (0..4_u8, name, 1..3_u32, (1_u64 << 60)..(1 << 60) + 40, 0..20_u64);
    let run = prop::collection::vec(prop::collection::vec(record, 1..60), 1..3);
    let (folder, mut runner) = (tempdir().unwrap(), TestRunner::deterministic());
    let (mut files, mut expected) = (Vec::new(), Vec::new());
    for case in 0..12 {
        let (input, mut slices) = (folder.path().join(format!("in{case}")), Vec::new());
        let processes = run.new_tree(&mut runner).unwrap().current().into_iter().map(|records| {
            let mut process = Process::new(capture::ProcessInfo { pid: 1, ..Default::default() });
            slices.extend(records.into_iter().map(|record| add(&mut process, record)));
            process.number_dispatches();
            process
        });
        store(processes.collect(), &input);
        files.extend(
            KINDS.map(|kind| export(&input, kind, &folder.path().join(format!("out{case}")), &[])),
        );
        // OTF2's strings end at a NUL.
        let without_nul =
            |slice: Slice| Slice { name: slice.name.replace('\0', "\u{fffd}"), ..slice };
        expected.extend([sorted(slices.clone()), sorted(slices.into_iter().map(without_nul))]);
    }
    for ((found, expected), file) in read_back(&files).into_iter().zip(expected).zip(files) {
        assert_eq!(sorted(found), expected, "{file:?}");
    }
}

#[test]
fn real_traces_export_in_one_step_with_every_kernel() {
    let Some(traces) = shared_data("traces") else { return };
    let folder = tempdir().unwrap();
    let inputs = [
        "kineto/h100/gaunernst_bert-small-uncased__1016001.json.gz",
        "kineto/multirank/amd_merged_nccl_only.json.gz",
        "kineto/a100/cupti_range_profiler.json.gz",
        "rocpd/rocprofsys_bit_extract_mi350x.db.gz",
        "rpd/matmul_result.rpd",
        "rocprof-legacy",
    ];
    let files = inputs.iter().enumerate().flat_map(|(number, input)| {
        let stem = folder.path().join(number.to_string());
        KINDS.map(|kind| export(&traces.join(input), kind, &stem, &[]))
    });
    for (input, timelines) in inputs.iter().zip(read_back(&files.collect::<Vec<_>>()).chunks(2)) {
        let mut expected = query(traces.join(input), "select name, start_ns, end_ns from kernels");
        expected.sort();
        for slices in timelines {
            let kernels = slices.iter().filter(|slice| slice.category == "kernel_dispatch");
            let mut found: Vec<_> = kernels
                .map(|slice| format!("{}|{}|{}", slice.name, slice.start_ns, slice.end_ns))
                .collect();
            found.sort();
            assert_eq!(found, expected, "{input}");
        }
    }
}

#[test]
fn a_window_near_the_end_of_a_long_recording_exports_only_its_events() {
    const MS: u64 = 1_000_000;
    let (folder, mut process) = (tempdir().unwrap(), Process::default());
    let kernel = |step: u64| (0, b"step".to_vec(), 1, (1 << 40) + step * 10 * MS, MS);
    let slices: Vec<_> = (0..100_000).map(|step| add(&mut process, kernel(step))).collect();
    process.number_dispatches();
    let input = folder.path().join("capture");
    store(vec![process], &input);
    let window = ["--start", "999.005s", "--end", "999.105s"];
    let files = KINDS.map(|kind| export(&input, kind, &folder.path().join("out"), &window));
    assert!(files[0].metadata().unwrap().len() < 4000);
    for found in read_back(&files) {
        assert_eq!(sorted(found), slices[99_901..=99_910]);
    }
}

#[test]
fn a_full_export_of_a_long_recording_warns_of_its_size_before_it_writes() {
    let (folder, mut process) = (tempdir().unwrap(), Process::default());
    add(&mut process, (0, b"step".to_vec(), 1, 1000, 10));
    let kernel = process.tables.kernels[0];
    process.tables.kernels.resize(1_000_000, kernel);
    store(vec![process], &folder.path().join("capture"));
    let mut command = warpwave();
    command.current_dir(&folder).args(["export", "capture", "--to", "pftrace", "-o", "out"]);
    let mut export = command.stderr(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(export.stderr.take().unwrap()).lines().next();
    export.kill().unwrap();
    export.wait().unwrap();
    let first = first.unwrap().unwrap();
    assert!(first.contains("this export is large") && first.contains("--start"), "{first}");
}
