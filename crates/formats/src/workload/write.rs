//! Writes a workload folder as `rocprof-compute profile` 3.8 does, with one long file for each run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use capture::frame::ROTATION_PROPERTY;
use capture::{Capture, CounterValue, Kernel, NoProgress, Process, Text};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use super::operator_trace::{DISPATCHES, MARKERS, PREFIX};
use super::{write_machine, write_operators};
use crate::rocprofv3::prepare;
use crate::{At, Export, OutputFolder, Result};

#[rustfmt::skip]
const COLUMNS: [&str; 17] = [
    "GPU_ID", "GUID", "Correlation_Id", "Dispatch_ID", "Grid_Size", "Workgroup_Size",
    "LDS_Per_Workgroup", "Scratch_Per_Workitem", "Arch_VGPR", "Accum_VGPR", "SGPR", "Kernel_Name",
    "Start_Timestamp", "End_Timestamp", "Kernel_ID", "Counter_Name", "Counter_Value",
];

/// `passes` are the planned counters, and `options` those of `profiling_config.yaml`, such as
/// `filter_blocks`. Decode PC samples first, since the folder keeps no code.
pub fn write(
    capture: &Capture,
    passes: &[Vec<String>],
    options: Map<String, Value>,
    output: OutputFolder,
) -> Result<()> {
    let (folder, staged) = (output.path(), output.staged_path());
    write_machine::write(&capture.processes, folder, staged).at(folder)?;
    write_config(&capture.processes, options, staged).at(folder)?;
    write_passes(passes, &staged.join("perfmon")).at(folder)?;

    let mut runs = BTreeMap::<_, Vec<&Process>>::new();
    for process in capture.processes.iter().filter(|process| !process.tables.counters.is_empty()) {
        runs.entry(process.info.pass).or_default().push(process);
    }
    for (number, mut processes) in runs.into_values().enumerate() {
        processes.sort_by_key(|process| (process.info.rank, process.info.start_ns));
        let path = staged.join(format!("results_pmc_perf_{number}.csv"));
        write_run(&processes, number, &path).at(folder)?;
        if processes.iter().any(|process| !process.tables.attributions.is_empty()) {
            let file = |ending| staged.join(format!("{PREFIX}pmc_perf_{number}{ending}"));
            let named = processes.iter().map(|&process| (process, guid(process, number)));
            write_operators::write_markers(named, &file(MARKERS)).at(folder)?;
            fs::copy(&path, file(DISPATCHES)).at(folder)?;
        }
    }

    let sampled = capture.processes.iter().filter(|process| !process.tables.pc_samples.is_empty());
    let mut sampled: Vec<Process> = sampled.cloned().collect();
    if !sampled.is_empty() {
        sampled.iter_mut().try_for_each(prepare)?;
        Export::new(&NoProgress).json(&sampled, output.file("ps_file_results.json")?)?;
    }
    output.finish().map(drop)
}

/// Only `roofline.csv`, for a workload that is there.
pub fn write_roofs(capture: &Capture, output: OutputFolder) -> Result<()> {
    let (folder, staged) = (output.path(), output.staged_path());
    write_machine::write(&capture.processes, folder, staged).at(folder)?;
    fs::remove_file(staged.join("sysinfo.csv")).at(folder)?;
    output.finish().map(drop)
}

/// A value in JSON is one in YAML too.
fn write_config(
    processes: &[Process],
    options: Map<String, Value>,
    folder: &Path,
) -> io::Result<()> {
    let stated = processes.iter().find_map(|process| process.property(None, ROTATION_PROPERTY));
    let borrows = |process: &Process| process.tables.counters.iter().any(|value| value.imputed);
    let policy = stated.or(processes.iter().any(borrows).then_some("kernel_launch_params"));
    let mut config = BTreeMap::from([
        ("filter_blocks".to_owned(), json!([])),
        (ROTATION_PROPERTY.to_owned(), json!(policy)),
        ("join_type".to_owned(), json!("grid")),
        ("mode".to_owned(), json!("profile")),
    ]);
    config.extend(options);
    // This tells a reader that the files are long.
    config.insert("format_rocprof_output".to_owned(), json!("rocpd"));
    let lines: String = config.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
    fs::write(folder.join("profiling_config.yaml"), lines)
}

fn write_passes(passes: &[Vec<String>], folder: &Path) -> io::Result<()> {
    fs::create_dir(folder)?;
    passes.iter().enumerate().try_for_each(|(number, counters)| {
        let names = counters.iter().map(|name| name.trim_end_matches("[*]"));
        let job = format!("jobs:\n- pmc: {}\n", json!(names.collect::<Vec<_>>()));
        fs::write(folder.join(format!("pmc_perf_{number}.yaml")), job)
    })
}

/// Only what was measured: the readers fill the gaps by the policy in the configuration.
fn write_run(processes: &[&Process], run: usize, path: &Path) -> io::Result<()> {
    let mut output =
        csv::WriterBuilder::new().buffer_capacity(1 << 18).from_writer(File::create(path)?);
    output.write_record(COLUMNS)?;
    let (mut dispatch, mut kernel_ids) = (0, FxHashMap::default());
    for process in processes {
        let guid = guid(process, run);
        let kernels: FxHashMap<u32, &Kernel> =
            process.tables.kernels.iter().map(|kernel| (kernel.dispatch_id, kernel)).collect();
        let values = measured_in_order(process);
        for values in values.chunk_by(|a, b| a.dispatch_id == b.dispatch_id) {
            let Some(kernel) = kernels.get(&values[0].dispatch_id) else { continue };
            let next_id = kernel_ids.len();
            let kernel_id = *kernel_ids.entry(process.kernel_name(kernel)).or_insert(next_id);
            let cells = dispatch_cells(process, kernel, &guid, [dispatch, kernel_id]);
            for instances in values.chunk_by(|a, b| a.name == b.name) {
                for (channel, value) in instances.iter().enumerate() {
                    let name = &process.strings[value.name];
                    cells.iter().try_for_each(|cell| output.write_field(cell))?;
                    let name = if value.instance.is_empty() {
                        name.to_owned()
                    } else {
                        format!("{name}[{channel}]")
                    };
                    output.write_record([name, format!("{:?}", value.value)])?;
                }
            }
            dispatch += 1;
        }
    }
    output.flush()
}

fn guid(process: &Process, run: usize) -> String {
    format!("{}-{}-{run}", process.info.host, process.info.pid)
}

/// The instances of a counter come from the outermost dimension in, which is the order of its channels.
fn measured_in_order(process: &Process) -> Vec<&CounterValue> {
    let mut values: Vec<_> =
        process.tables.counters.iter().filter(|value| !value.imputed).collect();
    let mut places = FxHashMap::<Text, Vec<u32>>::default();
    for value in &values {
        places.entry(value.instance).or_insert_with(|| {
            let parts = process.strings[value.instance].split(',');
            parts.filter_map(|part| part.split_once('=')?.1.parse().ok()).collect()
        });
    }
    values.sort_by_key(|value| (value.dispatch_id, value.name, &places[&value.instance]));
    // A run that repeats a kernel for each pass may count something in several.
    values.dedup_by_key(|value| (value.dispatch_id, value.name, value.instance));
    values
}

/// This layout has no missing values, so what a GPU does not have is 0.
fn dispatch_cells(process: &Process, kernel: &Kernel, guid: &str, ids: [usize; 2]) -> [String; 15] {
    let launch = process.launch(kernel);
    let count = |count: Option<u32>| count.unwrap_or_default().to_string();
    [
        launch.device.to_string(),
        guid.to_owned(),
        // It only leads to the marker, and each kernel of a graph has its own.
        kernel.dispatch_id.to_string(),
        ids[0].to_string(),
        launch
            .grid_threads()
            .map_or(0, |sizes| sizes.into_iter().fold(1, u64::saturating_mul))
            .to_string(),
        count(launch.block().map(|sizes| sizes.into_iter().fold(1, u32::saturating_mul))),
        count(launch.shared_bytes),
        count(launch.scratch_bytes),
        count(launch.registers),
        count(launch.accumulator_registers),
        count(launch.scalar_registers),
        process.kernel_name(kernel).to_owned(),
        kernel.start_ns.to_string(),
        kernel.end_ns.to_string(),
        ids[1].to_string(),
    ]
}
