//! Agents: rocprofv3's one list of CPUs and GPUs, and its three ways to number them.
//!
//! A capture keeps an agent's facts as properties, under the lower-case column names of
//! `agent_info.csv`. Those of a GPU belong to its device; those of a CPU belong to the process and
//! start with `cpu<node>.`.

use std::collections::{BTreeMap, BTreeSet};

use capture::{Allocation, Device, MemoryCopy, Memset, Process, Vendor};

/// CDNA has four SIMDs in a compute unit, and NVIDIA four partitions in a multiprocessor.
const SIMDS_PER_UNIT: u32 = 4;
/// A higher device id is not a position in a machine.
const MAX_GPUS: u32 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AgentIndex {
    /// The node id.
    Absolute,
    /// The position among all agents.
    #[default]
    Relative,
    /// The position among the CPUs, or among the GPUs.
    TypeRelative,
}

#[derive(Clone, Debug, Default)]
pub struct Agent {
    /// Missing for a CPU.
    pub device: Option<Device>,
    pub node_id: u32,
    pub logical_node_id: u32,
    pub type_index: u32,
    facts: BTreeMap<String, String>,
}

impl Agent {
    pub fn is_gpu(&self) -> bool {
        self.device.is_some()
    }

    /// `CPU` or `GPU`.
    pub fn type_name(&self) -> &'static str {
        if self.is_gpu() { "GPU" } else { "CPU" }
    }

    pub fn number(&self, index: AgentIndex) -> u32 {
        match index {
            AgentIndex::Absolute => self.node_id,
            AgentIndex::Relative => self.logical_node_id,
            AgentIndex::TypeRelative => self.type_index,
        }
    }

    /// `Agent 2`, or `GPU 0` when type-relative.
    pub fn label(&self, index: AgentIndex) -> String {
        let word = if index == AgentIndex::TypeRelative { self.type_name() } else { "Agent" };
        format!("{word} {}", self.number(index))
    }

    /// Never 0, which stands for no agent.
    pub fn handle(&self) -> u64 {
        u64::from(self.node_id) + 1
    }

    /// The value of a column of `agent_info.csv`, named in lower case; empty if unknown.
    pub fn fact(&self, key: &str) -> &str {
        self.facts.get(key).map_or("", String::as_str)
    }

    /// These formats have 0 for a number that is unknown.
    pub fn count(&self, key: &str) -> u64 {
        match key {
            "node_id" => self.node_id.into(),
            "logical_node_id" => self.logical_node_id.into(),
            _ => self.fact(key).parse().unwrap_or(0),
        }
    }

    fn assume(&mut self, key: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.facts.entry(key.to_owned()).or_insert_with(|| value.to_string());
        }
    }

    /// Fills in what the vendor-neutral columns say.
    fn describe(&mut self, device: &Device, process: &Process) {
        let vendor = match device.vendor {
            Vendor::Amd => "AMD",
            Vendor::Nvidia => "NVIDIA",
            Vendor::Unknown => "",
        };
        self.assume("vendor_name", Some(vendor));
        self.assume("name", Some(&process.strings[device.architecture]));
        self.assume("product_name", Some(&process.strings[device.name]));
        self.assume("uuid", Some(&process.strings[device.uuid]));
        self.assume("memory_bytes", device.memory_bytes);
        self.assume("l2_size_in_kb", device.l2_bytes.map(|bytes| bytes / 1024));
        self.assume("cu_count", device.compute_units);
        self.assume("simd_per_cu", device.compute_units.and(Some(SIMDS_PER_UNIT)));
        self.assume("simd_count", device.compute_units.and_then(|n| n.checked_mul(SIMDS_PER_UNIT)));
        self.assume("wave_front_size", device.wave_size);
        self.assume("max_waves_per_cu", device.max_waves_per_unit);
        self.assume("max_waves_per_simd", device.max_waves_per_unit.map(|n| n / SIMDS_PER_UNIT));
        self.assume("lds_size_in_kb", device.shared_bytes_per_unit.map(|bytes| bytes / 1024));
        self.assume("max_engine_clk_fcompute", device.clock_khz.map(|khz| khz / 1000));
    }
}

/// The agents of a process, by node id. There is a CPU, and a GPU for each device that a row names.
#[derive(Clone, Debug)]
pub struct Agents {
    agents: Vec<Agent>,
    host: usize,
    gpus: BTreeMap<u32, usize>,
}

impl Agents {
    pub fn of(process: &Process) -> Result<Self, capture::Error> {
        let mut agents = place_on_nodes(cpus(process), gpus(process)?);
        let mut counts = [0, 0];
        for (agent, position) in agents.iter_mut().zip(0..) {
            let count = &mut counts[usize::from(agent.is_gpu())];
            agent.type_index = std::mem::replace(count, *count + 1);
            // Without the whole list of agents, the node id is the only number known to be right.
            let known = agent.device.and_then(|device| device.node_id);
            agent.logical_node_id =
                agent.fact("logical_node_id").parse().ok().or(known).unwrap_or(position);
        }
        let host = agents.iter().position(|agent| !agent.is_gpu()).unwrap_or_default();
        let positions = agents.iter().enumerate();
        let gpus = positions.filter_map(|(at, agent)| Some((agent.device?.id, at))).collect();
        Ok(Self { agents, host, gpus })
    }

    /// The GPU with this device id; the first CPU for `None`.
    pub fn of_device(&self, device: Option<u32>) -> &Agent {
        &self.agents[*device.and_then(|id| self.gpus.get(&id)).unwrap_or(&self.host)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Agent> {
        self.agents.iter()
    }
}

fn cpus(process: &Process) -> BTreeMap<u32, Agent> {
    let mut cpus = BTreeMap::<u32, Agent>::new();
    for property in process.tables.properties.iter().filter(|property| property.device.is_none()) {
        let key = process.strings[property.key].strip_prefix("cpu");
        if let Some((node, key)) = key.and_then(|key| key.split_once('.'))
            && let Ok(node) = node.parse()
        {
            let value = process.strings[property.value].to_owned();
            cpus.entry(node).or_default().facts.insert(key.to_owned(), value);
        }
    }
    cpus
}

fn gpus(process: &Process) -> Result<Vec<Agent>, capture::Error> {
    let tables = &process.tables;
    let mut ids: BTreeSet<u32> = tables.devices.iter().map(|device| device.id).collect();
    ids.extend(tables.launches.iter().map(|launch| launch.device));
    let mut named = process.distinct::<Memset>("device")?;
    named.extend(process.distinct::<Allocation>("device")?);
    for column in ["device", "source_device", "destination_device"] {
        named.extend(process.distinct::<MemoryCopy>(column)?);
    }
    ids.extend(named.into_iter().map(|id| id as u32));
    // Readers number GPUs by position, so those before the last must be listed too.
    let last = ids.range(..MAX_GPUS).next_back().copied();
    ids.extend(0..last.unwrap_or(0));

    let agent = |id| {
        let device = process.device(id).copied().unwrap_or(Device { id, ..Device::default() });
        let properties = tables.properties.iter().filter(|property| property.device == Some(id));
        let facts = properties
            .map(|fact| (process.strings[fact.key].into(), process.strings[fact.value].into()))
            .collect();
        let mut agent = Agent { device: Some(device), facts, ..Agent::default() };
        agent.describe(&device, process);
        agent
    };
    Ok(ids.into_iter().map(agent).collect())
}

/// An agent without a node of its own, such as any on NVIDIA, takes the first free one.
fn place_on_nodes(mut nodes: BTreeMap<u32, Agent>, gpus: Vec<Agent>) -> Vec<Agent> {
    let mut unplaced = if nodes.is_empty() { vec![Agent::default()] } else { Vec::new() };
    for gpu in gpus {
        match gpu.device.and_then(|device| device.node_id) {
            Some(node) if !nodes.contains_key(&node) => drop(nodes.insert(node, gpu)),
            _ => unplaced.push(gpu),
        }
    }
    let free: Vec<u32> =
        (0..).filter(|node| !nodes.contains_key(node)).take(unplaced.len()).collect();
    nodes.extend(free.into_iter().zip(unplaced));
    nodes.into_iter().map(|(node_id, agent)| Agent { node_id, ..agent }).collect()
}
