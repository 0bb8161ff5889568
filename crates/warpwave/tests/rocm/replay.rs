//! Real records go through the double and the collector, and must come out as the readers give
//! them. The files are parsed here, with none of the readers' code.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::machine::*;
use crate::support::{CsvRow, Run, query, read_csv, shared_data};

const KERNELS: &str = "name, device, stream, queue, thread_id, start_ns, end_ns, dispatch_id, \
    correlation_id, grid_threads_x, block_x, registers, accumulator_registers, scalar_registers, \
    shared_bytes, scratch_bytes, kernel_id";
const WHOLE_KERNELS: &str =
    "symbol, grid_threads_y, grid_threads_z, block_y, block_z, static_shared_bytes, code_object_id";
const CALLS: &str =
    "select name, api, start_ns, end_ns, thread_id, correlation_id from api_calls order by 3, 6";
const EVERY_KIND: [&str; 4] = ["rocprofv3", "--sys-trace", "--output-format", "rocpd"];

#[derive(Deserialize)]
struct Document {
    #[serde(rename = "rocprofiler-sdk-tool")]
    processes: Vec<Recorded>,
}

#[derive(Deserialize)]
struct Recorded {
    agents: Vec<Value>,
    code_objects: Vec<Value>,
    kernel_symbols: Vec<Value>,
    buffer_records: BTreeMap<String, Vec<Value>>,
}

/// A line for the double.
fn line(cells: Value) -> String {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let cells = cells
        .as_object()
        .unwrap()
        .iter()
        .filter(|(_, value)| value.is_number() || value.is_string());
    cells.map(|(key, value)| format!("{key}={}", text(value))).collect::<Vec<_>>().join("\t") + "\n"
}

fn unpack(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn replay(version: u32, agents: &str, events: &str, flags: &[&str]) -> Machine {
    let machine =
        Machine::new(version).with_file("DOUBLE_AGENTS", agents).with_file("EVENTS", events);
    machine.record(flags, "replay EVENTS");
    machine
}

#[track_caller]
fn assert_same(recorded: &Path, original: &Path, sql: &str) {
    let (ours, theirs) = (query(recorded, sql), query(original, sql));
    assert!(!theirs.is_empty(), "{sql}");
    assert_eq!(ours.len(), theirs.len(), "{sql}");
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{sql}"));
}

fn place_word(id: &Value) -> u64 {
    #[rustfmt::skip]
    let fields = [
        ("chiplet", 0), ("wave_id", 6), ("simd_id", 13), ("pipe_id", 15), ("cu_or_wgp_id", 19),
        ("shader_array_id", 23), ("shader_engine_id", 24), ("workgroup_id ", 29), ("vm_id", 36),
        ("queue_id", 42), ("microengine_id", 46),
    ];
    fields.iter().map(|(name, bit)| id[name].as_u64().unwrap() << bit).sum()
}

fn instruction_type(name: &str) -> usize {
    let names = "NONE VALU MATRIX SCALAR TEX LDS LDS_DIRECT FLAT EXPORT MESSAGE BARRIER BRANCH_NOT_TAKEN \
                 BRANCH_TAKEN JUMP OTHER NO_INST DUAL_VALU";
    names.split(' ').position(|known| name.ends_with(&format!("TYPE_{known}"))).unwrap()
}

fn stall_reason(name: &str) -> usize {
    let names = "NONE NO_INSTRUCTION_AVAILABLE ALU_DEPENDENCY WAITCNT INTERNAL_INSTRUCTION BARRIER_WAIT \
                 ARBITER_NOT_WIN ARBITER_WIN_EX_STALL OTHER_WAIT SLEEP_WAIT";
    names.split(' ').position(|known| name.ends_with(&format!("REASON_{known}"))).unwrap()
}

fn replay_json(path: &Path, flags: &[&str]) -> Machine {
    let Document { processes } = serde_json::from_slice(&unpack(path)).unwrap();
    let Recorded { agents, code_objects, kernel_symbols, buffer_records } = &processes[0];
    let node = |id: &Value| &agents.iter().find(|agent| agent["id"] == *id).unwrap()["node_id"];
    let mut events = String::new();
    for o in code_objects.iter().filter(|object| object["code_object_id"] != 0) {
        events += &line(
            json!({"event": "object", "id": o["code_object_id"], "node": node(&o["agent_id"]),
            "uri": o["uri"], "base": o["load_base"], "size": o["load_size"]}),
        );
    }
    for s in kernel_symbols.iter().filter(|symbol| symbol["kernel_id"] != 0) {
        events += &line(
            json!({"event": "symbol", "id": s["kernel_id"], "object": s["code_object_id"],
            "name": s["kernel_name"], "lds": s["group_segment_size"], "scratch": s["private_segment_size"],
            "sgpr": s["sgpr_count"], "vgpr": s["arch_vgpr_count"], "agpr": s["accum_vgpr_count"]}),
        );
    }
    for k in &buffer_records["kernel_dispatch"] {
        let info = &k["dispatch_info"];
        let (block, grid) = (&info["workgroup_size"], &info["grid_size"]);
        events += &line(
            json!({"event": "kernel", "thread": k["thread_id"], "stream": k["stream_id"]["handle"],
            "correlation": k["correlation_id"]["internal"], "start": k["start_timestamp"], "end": k["end_timestamp"],
            "node": node(&info["agent_id"]), "queue": info["queue_id"]["handle"], "kernel": info["kernel_id"],
            "id": info["dispatch_id"], "scratch": info["private_segment_size"], "lds": info["group_segment_size"],
            "block_x": block["x"], "block_y": block["y"], "block_z": block["z"],
            "grid_x": grid["x"], "grid_y": grid["y"], "grid_z": grid["z"]}),
        );
    }
    for s in buffer_records["pc_sample_stochastic"].iter().map(|sample| &sample["record"]) {
        let object = &s["pc"]["code_object_id"];
        events += &line(
            json!({"event": "sample", "object": object, "offset": s["pc"]["code_object_offset"],
            "node": node(&code_objects[object.as_u64().unwrap() as usize]["agent_id"]), "mask": s["exec_mask"],
            "time": s["timestamp"], "dispatch": s["dispatch_id"], "correlation": s["corr_id"]["internal"],
            "issued": s["wave_issued"], "type": instruction_type(s["inst_type"].as_str().unwrap()),
            "stall": stall_reason(s["snapshot"]["stall_reason"].as_str().unwrap()), "waves": s["wave_cnt"],
            "place": place_word(&s["hw_id"]), "workgroup": s["wrkgrp_id"]["x"], "wave": s["wave_in_grp"]}),
        );
    }
    let machine =
        replay(LATEST, &agents.iter().cloned().map(line).collect::<String>(), &events, flags);
    let devices = "select id, vendor, name, architecture, node_id, compute_units, wave_size, \
                   max_waves_per_unit, shared_bytes_per_unit, clock_khz from devices";
    assert_same(&machine.path("capture"), path, devices);
    assert_same(
        &machine.path("capture"),
        path,
        &format!("select {KERNELS}, {WHOLE_KERNELS} from kernels order by dispatch_id"),
    );
    machine
}

#[test]
fn a_training_run_of_43915_kernels() {
    let Some(path) = shared_data("traces/rocprofv3-json/908_results.json.gz") else { return };
    assert_eq!(replay_json(&path, &[]).kernel_count(), 43_915);
}

#[test]
fn a_sampled_run_with_its_code_objects() {
    let Some(path) = shared_data("traces/rocprofv3-pcsampling-gfx942/ps_file_results.json.gz")
    else {
        return;
    };
    let machine = replay_json(&path, &["--pc-sampling"]);
    let samples = "select code_object_id, offset, samples, method, dispatch_id, correlation_id, s.device, timestamp_ns, \
        issued, stall_reason, instruction_type, execution_mask, wave_count, workgroup_x, wave_in_workgroup, chiplet, \
        wave_slot, simd, pipe, compute_unit, shader_array, shader_engine, workgroup_slot, virtual_machine, hardware_queue, \
        microengine, dual_issue, arbiter_issued, arbiter_stalled from pc_samples s join instructions i on i.id = instruction_id";
    assert_same(&machine.path("capture"), &path, samples);
    assert_same(
        &machine.path("capture"),
        &path,
        "select id, device, uri, load_base, load_bytes from code_objects",
    );
}

fn node_of(label: &str) -> Option<&str> {
    label.strip_prefix("Agent ")
}

fn event_of(row: &CsvRow) -> Value {
    let cell = |name: &str| row.get(name).map(String::as_str);
    let operation = |names: &str, column: &str| {
        let name = cell(column).unwrap();
        1 + names.split(' ').position(|known| name.ends_with(known)).unwrap()
    };
    let node = cell("Agent_Id").and_then(node_of);
    let mut event = match cell("Kind").or(cell("Domain")).unwrap() {
        "MEMORY_COPY" => json!({"event": "copy", "stream": cell("Stream_Id"),
            "operation": operation("HOST_TO_HOST HOST_TO_DEVICE DEVICE_TO_HOST DEVICE_TO_DEVICE", "Direction"),
            "source": node_of(&row["Source_Agent_Id"]), "destination": node_of(&row["Destination_Agent_Id"])}),
        "MEMORY_ALLOCATION" => {
            json!({"event": "allocation", "node": node, "address": cell("Address"),
            "operation": operation("N_ALLOCATE VMEM_ALLOCATE N_FREE VMEM_FREE", "Operation"), "bytes": cell("Allocation_Size")})
        }
        "SCRATCH_MEMORY" => json!({"event": "scratch", "node": node, "queue": cell("Queue_Id"),
            "operation": operation("ALLOC FREE RECLAIM", "Operation"), "flags": cell("Alloc_Flags")}),
        kind => {
            json!({"event": "call", "kind": kind.strip_suffix("_EXT").unwrap_or(kind), "name": cell("Function")})
        }
    };
    for (key, column) in [
        ("thread", "Thread_Id"),
        ("correlation", "Correlation_Id"),
        ("start", "Start_Timestamp"),
        ("end", "End_Timestamp"),
    ] {
        event[key] = json!(cell(column));
    }
    event
}

#[test]
fn the_manual_s_traces_of_every_library_and_kind_of_memory() {
    let Some(folder) = shared_data("traces/rocprofv3-docs") else { return };
    let memory = "select action, bytes, address, start_ns, end_ns, queue, flags from allocations order by start_ns";
    let traces = [
        (
            "memory_copy_trace",
            "select direction, stream, device, start_ns, end_ns, correlation_id from copies order by 4",
        ),
        ("memory_allocation_trace", memory),
        ("scratch_memory_trace", memory),
        ("hip_trace", CALLS),
        ("hip_compile_trace", CALLS),
        ("hsa_api_trace", CALLS),
        ("rccl_trace", CALLS),
        ("rocdecode_api_trace", CALLS),
        ("rocjpeg_api_trace", CALLS),
    ];
    for (name, sql) in traces {
        let path = folder.join(name).with_extension("csv");
        let events: String = read_csv(&path).iter().map(event_of).map(line).collect();
        let agents = "node_id=0\ttype=1\nnode_id=4\ttype=2\tname=gfx90a\tvendor_name=AMD\n";
        let machine =
            Machine::new(ROCM_7_0).with_file("DOUBLE_AGENTS", agents).with_file("EVENTS", &events);
        machine
            .profile(&[&EVERY_KIND[..], &["-o", "out"]].concat(), "replay EVENTS")
            .run()
            .succeeds();
        assert_same(&machine.path("out_results.db"), &path, sql);
    }
}

#[test]
fn a_counter_run_with_its_agents() {
    let Some(folder) = shared_data("traces/rocprofv3-counters") else { return };
    let agent = |row: CsvRow| {
        let mut cells: BTreeMap<_, _> =
            row.into_iter().map(|(key, value)| (key.to_lowercase(), value)).collect();
        cells.insert("type".into(), if cells["agent_type"] == "GPU" { "2" } else { "1" }.into());
        line(json!(cells))
    };
    let agents: String =
        read_csv(&folder.join("hit_rate_agent_info.csv")).into_iter().map(agent).collect();
    let path = folder.join("hit_rate_counter_collection.csv");
    let (values, mut events) =
        (read_csv(&path), line(json!({"event": "object", "id": 1, "node": 2})));
    for values in values.chunk_by(|a, b| a["Dispatch_Id"] == b["Dispatch_Id"]) {
        let r = &values[0];
        events += &line(
            json!({"event": "symbol", "id": r["Kernel_Id"], "object": 1, "name": r["Kernel_Name"],
            "lds": r["LDS_Block_Size"],
            "sgpr": r["SGPR_Count"], "vgpr": r["VGPR_Count"], "agpr": r["Accum_VGPR_Count"]}),
        );
        let mut kernel = json!({"event": "kernel", "thread": r["Thread_Id"], "correlation": r["Correlation_Id"],
            "start": r["Start_Timestamp"], "end": r["End_Timestamp"], "node": node_of(&r["Agent_Id"]),
            "queue": r["Queue_Id"], "kernel": r["Kernel_Id"], "id": r["Dispatch_Id"], "scratch": r["Scratch_Size"],
            "lds": r["LDS_Block_Size"], "block_x": r["Workgroup_Size"], "block_y": 1, "block_z": 1,
            "grid_x": r["Grid_Size"], "grid_y": 1, "grid_z": 1});
        values.iter().for_each(|row| kernel[&row["Counter_Name"]] = json!(row["Counter_Value"]));
        events += &line(kernel);
    }
    let names: BTreeSet<&str> = values.iter().map(|row| &*row["Counter_Name"]).collect();
    let names = Vec::from_iter(names);
    let machine =
        Machine::new(ROCM_7_0).with_file("DOUBLE_AGENTS", &agents).with_file("EVENTS", &events);
    let machine = machine.with_file("DOUBLE_COUNTERS", &names.join("\n"));
    machine
        .profile(
            &[&["rocprofv3", "-f", "csv", "-o", "out", "--pmc"], &names[..]].concat(),
            "replay EVENTS",
        )
        .run()
        .succeeds();
    let recorded = machine.path("out_counter_collection.csv");
    assert_same(
        &recorded,
        &path,
        "select dispatch_id, kernel, name, value from counters order by 1, 3",
    );
    assert_same(&recorded, &path, &format!("select {KERNELS} from kernels order by dispatch_id"));
    assert_eq!(
        read_csv(&machine.path("out_agent_info.csv")),
        read_csv(&folder.join("hit_rate_agent_info.csv"))
    );
}
