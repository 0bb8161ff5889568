//! An agent's description as `agent_info.csv` has it, and as the JSON and rocpd do.

use std::collections::BTreeMap;

use capture::{Device, Process, Vendor};
use serde_json::{Map, Value, json};

use super::Agent;

/// By the lower-case names of the CSV columns.
pub type Facts = BTreeMap<String, String>;

/// The columns of `agent_info.csv`. The third and the last four are text.
#[rustfmt::skip]
pub const COLUMNS: [&str; 53] = [
    "Node_Id", "Logical_Node_Id", "Agent_Type", "Cpu_Cores_Count", "Simd_Count", "Cpu_Core_Id_Base",
    "Simd_Id_Base", "Max_Waves_Per_Simd", "Lds_Size_In_Kb", "Gds_Size_In_Kb", "Num_Gws",
    "Wave_Front_Size", "Num_Xcc", "Cu_Count", "Array_Count", "Num_Shader_Banks",
    "Simd_Arrays_Per_Engine", "Cu_Per_Simd_Array", "Simd_Per_Cu", "Max_Slots_Scratch_Cu",
    "Gfx_Target_Version", "Vendor_Id", "Device_Id", "Location_Id", "Domain", "Drm_Render_Minor",
    "Num_Sdma_Engines", "Num_Sdma_Xgmi_Engines", "Num_Sdma_Queues_Per_Engine", "Num_Cp_Queues",
    "Max_Engine_Clk_Ccompute", "Max_Engine_Clk_Fcompute", "Sdma_Fw_Version", "Fw_Version",
    "Capability", "Cu_Per_Engine", "Max_Waves_Per_Cu", "Family_Id", "Workgroup_Max_Size",
    "Grid_Max_Size", "Local_Mem_Size", "Hive_Id", "Gpu_Id", "Workgroup_Max_Dim_X",
    "Workgroup_Max_Dim_Y", "Workgroup_Max_Dim_Z", "Grid_Max_Dim_X", "Grid_Max_Dim_Y",
    "Grid_Max_Dim_Z", "Name", "Vendor_Name", "Product_Name", "Model_Name",
];

/// Of the SDK's struct. Every record of the JSON starts with such a size.
const STRUCT_BYTES: u32 = 312;
const CPU_TYPE: u64 = 1;
const GPU_TYPE: u64 = 2;
const L2: u64 = 2;

/// The JSON spells out the bit fields of `capability`; the CSV has their word.
#[rustfmt::skip]
const CAPABILITY_BITS: [(&str, u32); 25] = [
    ("HotPluggable", 1), ("HSAMMUPresent", 1), ("SharedWithGraphics", 1),
    ("QueueSizePowerOfTwo", 1), ("QueueSize32bit", 1), ("QueueIdleEvent", 1), ("VALimit", 1),
    ("WatchPointsSupported", 1), ("WatchPointsTotalBits", 4), ("DoorbellType", 2),
    ("AQLQueueDoubleMap", 1), ("DebugTrapSupported", 1), ("WaveLaunchTrapOverrideSupported", 1),
    ("WaveLaunchModeSupported", 1), ("PreciseMemoryOperationsSupported", 1),
    ("DEPRECATED_SRAM_EDCSupport", 1), ("Mem_EDCSupport", 1), ("RASEventNotify", 1),
    ("ASICRevision", 4), ("SRAM_EDCSupport", 1), ("SVMAPISupported", 1), ("CoherentHostAccess", 1),
    ("DebugSupportedFirmware", 1), ("PreciseALUOperationsSupported", 1),
    ("PerQueueResetSupported", 1),
];

/// Each field's name, lowest bit and mask.
fn capability_fields() -> impl Iterator<Item = (&'static str, u32, u64)> {
    CAPABILITY_BITS.into_iter().scan(0, |bit, (name, width)| {
        Some((name, std::mem::replace(bit, *bit + width), (1 << width) - 1))
    })
}

pub fn from_json(agent: &Value) -> Facts {
    let mut facts = Facts::new();
    let mut set = |key: &str, value: &Value| match value {
        Value::String(text) => drop(facts.insert(key.into(), text.clone())),
        Value::Number(number) => drop(facts.insert(key.into(), number.to_string())),
        _ => {}
    };
    for (key, value) in agent.as_object().into_iter().flatten() {
        match key.as_str() {
            "size" | "id" | "gpu_index" | "logical_node_type_id" => {}
            "mem_banks_count" | "caches_count" | "io_links_count" => {}
            "type" => set("agent_type", &if *value == CPU_TYPE { "CPU" } else { "GPU" }.into()),
            "fw_version" => set(key, &value["uCode"]),
            "sdma_fw_version" => set(key, &value["uCodeSDMA"]),
            "capability" => set(key, &capability_word(value).into()),
            "uuid" => set(key, &uuid_text(&value["bytes"]).into()),
            "workgroup_max_dim" | "grid_max_dim" => {
                ["x", "y", "z"].iter().for_each(|axis| set(&format!("{key}_{axis}"), &value[axis]));
            }
            "mem_banks" => set("memory_bytes", &value[0]["size_in_bytes"]),
            "caches" => {
                let l2 = value.as_array().into_iter().flatten().find(|cache| cache["level"] == L2);
                set("l2_size_in_kb", l2.map_or(&Value::Null, |cache| &cache["size"]));
            }
            _ => set(key, value),
        }
    }
    facts
}

/// The value of a column, as a number or a string.
pub fn cell(agent: &Agent, column: &str) -> Value {
    match column.to_ascii_lowercase().as_str() {
        "agent_type" => agent.type_name().into(),
        key if key.ends_with("name") => agent.fact(key).into(),
        key => agent.count(key).into(),
    }
}

pub fn to_json(agent: &Agent) -> Value {
    let capability = agent.count("capability");
    let fields = capability_fields().map(|(name, bit, mask)| (name, capability >> bit & mask));
    let (memory, l2) = (agent.count("memory_bytes"), agent.count("l2_size_in_kb"));
    let bank = json!({
        "heap_type": 1, "flags": {"HotPluggable": 0, "NonVolatile": 0}, "width": 0,
        "mem_clk_max": 0, "size_in_bytes": memory,
    });
    let cache = json!({
        "processor_id_low": 0, "size": l2, "level": L2, "cache_line_size": 0,
        "cache_lines_per_tag": 0, "association": 0, "latency": 0,
        "type": {"Data": 1, "Instruction": 0, "CPU": 0, "HSACU": 1},
    });
    let mut object = json!({
        "size": STRUCT_BYTES,
        "id": {"handle": agent.handle()},
        "type": if agent.is_gpu() { GPU_TYPE } else { CPU_TYPE },
        "logical_node_type_id": agent.type_index,
        "gpu_index": agent.device.map_or(-1, |_| i64::from(agent.type_index)),
        "sdma_fw_version": {"uCodeSDMA": agent.count("sdma_fw_version"), "uCodeRes": 0},
        "fw_version": {"uCode": agent.count("fw_version"), "Major": 0, "Minor": 0, "Stepping": 0},
        "capability": Value::from_iter(fields),
        "runtime_visibility": {"hsa": 1, "hip": 1, "rccl": 1, "rocdecode": 1},
        "uuid": {"bytes": uuid_bytes(agent.fact("uuid"))},
        "mem_banks_count": u8::from(memory > 0),
        "mem_banks": Vec::from_iter((memory > 0).then_some(bank)),
        "caches_count": u8::from(l2 > 0),
        "caches": Vec::from_iter((l2 > 0).then_some(cache)),
        "io_links_count": 0,
        "io_links": [],
    });
    for column in COLUMNS.iter().filter(|&&column| column != "Agent_Type") {
        let key = column.to_ascii_lowercase();
        match key.rsplit_once('_') {
            Some((key, axis @ ("x" | "y" | "z"))) => object[key][axis] = cell(agent, column),
            _ if object[&key].is_null() => object[&key] = cell(agent, column),
            _ => {}
        }
    }
    object
}

fn uuid_bytes(text: &str) -> Map<String, Value> {
    let digits = text.trim_start_matches("GPU-").replace('-', "");
    let bits = u128::from_str_radix(&digits, 16).unwrap_or(0);
    let bytes = if digits.len() > 16 { bits.to_be_bytes() } else { bits.to_le_bytes() };
    bytes.iter().enumerate().map(|(at, &byte)| (format!("value{at}"), byte.into())).collect()
}

fn capability_word(fields: &Value) -> u64 {
    let field =
        |(name, bit, mask): (&str, u32, u64)| (fields[name].as_u64().unwrap_or(0) & mask) << bit;
    capability_fields().map(field).sum()
}

/// As the vendor's tools print it: AMD's has eight bytes, and NVIDIA's sixteen.
fn uuid_text(bytes: &Value) -> String {
    let bytes: [u8; 16] =
        std::array::from_fn(|at| bytes[format!("value{at}")].as_u64().unwrap_or(0) as u8);
    match u128::from_le_bytes(bytes) {
        0 => String::new(),
        short if short >> 64 == 0 => format!("GPU-{short:016x}"),
        _ => format!("GPU-{}", super::provenance::dashed(u128::from_be_bytes(bytes))),
    }
}

pub fn number<T: std::str::FromStr>(facts: &Facts, key: &str) -> Option<T> {
    facts.get(key)?.parse().ok()
}

pub fn is_gpu(facts: &Facts) -> bool {
    facts.get("agent_type").is_none_or(|kind| !kind.eq_ignore_ascii_case("CPU"))
}

/// These formats write 0 for what they do not know.
pub fn device(facts: &Facts, id: u32, process: &mut Process) -> Device {
    let fact = |key| facts.get(key).map_or("", String::as_str);
    let count = |key| number::<u32>(facts, key).filter(|&count| count > 0);
    Device {
        id,
        vendor: Vendor::from_label(&fact("vendor_name").to_ascii_lowercase()).unwrap_or_default(),
        name: process.strings.intern(fact("product_name")),
        architecture: process.strings.intern(fact("name")),
        uuid: process.strings.intern(fact("uuid")),
        node_id: number(facts, "node_id"),
        compute_units: count("cu_count"),
        wave_size: count("wave_front_size"),
        max_waves_per_unit: count("max_waves_per_cu"),
        shared_bytes_per_unit: count("lds_size_in_kb").and_then(|kb| kb.checked_mul(1024)),
        clock_khz: count("max_engine_clk_fcompute").and_then(|mhz| mhz.checked_mul(1000)),
        memory_bytes: number(facts, "memory_bytes").filter(|&bytes| bytes > 0),
        l2_bytes: count("l2_size_in_kb").map(|kb| u64::from(kb) * 1024),
        ..Device::default()
    }
}
