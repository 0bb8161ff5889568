//! The ways to number agents, as a flag's values.

use formats::rocprofv3::AgentIndex;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum AgentNumbers {
    /// The node id
    Absolute,
    /// The position among all CPUs and GPUs
    #[default]
    Relative,
    /// The position among the CPUs, or among the GPUs
    TypeRelative,
}

impl From<AgentNumbers> for AgentIndex {
    fn from(numbers: AgentNumbers) -> Self {
        match numbers {
            AgentNumbers::Absolute => Self::Absolute,
            AgentNumbers::Relative => Self::Relative,
            AgentNumbers::TypeRelative => Self::TypeRelative,
        }
    }
}
