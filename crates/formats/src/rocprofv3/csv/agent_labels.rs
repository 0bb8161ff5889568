//! From `Agent 2`, `GPU 0` or a bare node id to a device.

use capture::{Cause, Severity};
use rustc_hash::FxHashMap;

use crate::rocprofv3::agent_facts::{Facts, number};
use crate::rocprofv3::import::Import;

/// More than any machine has. It keeps a file of nonsense from making a device of every row.
const MAX_UNLISTED: usize = 1024;

#[derive(Default)]
pub struct AgentLabels {
    listed: Vec<(Facts, Option<u32>)>,
    gpus: FxHashMap<Box<str>, u32>,
}

impl AgentLabels {
    pub fn new(agents: &[Facts], import: &mut Import) -> Self {
        let devices = import.add_agents(agents);
        Self { listed: agents.iter().cloned().zip(devices).collect(), ..Self::default() }
    }

    /// For an agent that must be a GPU; `None` once there are too many.
    pub fn gpu(&mut self, label: &str, import: &mut Import) -> Option<u32> {
        if let Some(&device) = self.gpus.get(label) {
            return Some(device);
        }
        let device = self.listed_gpu(label).unwrap_or_else(|| unlisted_gpu(label, import));
        self.gpus.insert(label.into(), device);
        (self.gpus.len() <= MAX_UNLISTED).then_some(device)
    }

    /// For an agent that may be a CPU. With no list, only one that has done GPU work is a GPU.
    pub fn device(&mut self, label: &str, import: &mut Import) -> Option<u32> {
        let by_type = parse(label).is_some_and(|(word, _)| word == "gpu");
        if by_type || self.gpus.contains_key(label) {
            return self.gpu(label, import);
        }
        self.listed_gpu(label)
    }

    fn listed_gpu(&self, label: &str) -> Option<u32> {
        let (word, index) = parse(label)?;
        let mut gpus = self.listed.iter().filter_map(|(facts, device)| Some((facts, (*device)?)));
        let by = |key| gpus.clone().find(|(facts, _)| number(facts, key) == Some(index));
        let found = match word.as_str() {
            "cpu" => None,
            "gpu" => gpus.find(|&(_, device)| device == index),
            _ => by("node_id").or_else(|| by("logical_node_id")),
        };
        found.map(|(_, device)| device)
    }
}

fn parse(label: &str) -> Option<(String, u32)> {
    let word = label.trim_end_matches(|character: char| character.is_ascii_digit());
    let index = label[word.len()..].parse().ok()?;
    let word = word.trim_end_matches([' ', '-']).to_ascii_lowercase();
    ["agent", "gpu", "cpu", ""].contains(&word.as_str()).then_some((word, index))
}

fn unlisted_gpu(label: &str, import: &mut Import) -> u32 {
    let parsed = parse(label);
    let device = import.add_unlisted_gpu(parsed.as_ref().map(|&(_, index)| index));
    if parsed.is_none() && !label.is_empty() {
        let message =
            format!("The agent {label:.80?} is not a number; it is shown as a GPU of its own.");
        import.process.add_loss(Cause::UnknownAgent, Severity::Note, None, &message);
        import.process.add_property(Some(device), "agent_id", label);
    }
    device
}
