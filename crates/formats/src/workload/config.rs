//! `profiling_config.yaml`: the options that the profile was taken with.

use capture::NoProgress;
use capture::frame::{Identity, Policy};
use serde_json::Value;

use super::files::Files;
use crate::{At, Error, Result, Source};

const FIX: &str = "Correct it, or copy it again.";

/// Null for an old workload, which has no such file.
#[derive(Clone, Debug, Default)]
pub struct Config(pub Value);

impl Config {
    pub(super) fn read(files: &Files) -> Result<Self> {
        let Some(path) = files.find("profiling_config.yaml") else { return Ok(Self::default()) };
        let text = crate::yaml::read(Source::open(path)?.stream(&NoProgress)?).at(path)?;
        let config = Self(crate::yaml::parse(&text).map_err(|e| Error::invalid(path, e, FIX))?);
        match config.policy_name().map(str::parse::<Policy>) {
            Some(Err(cause)) => {
                Err(Error::invalid(path, format!("iteration_multiplexing: {cause}"), FIX))
            }
            _ => Ok(config),
        }
    }

    /// The blocks or metrics that were collected; empty for all.
    pub fn blocks(&self) -> Vec<String> {
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        match &self.0["filter_blocks"] {
            Value::Array(blocks) => blocks.iter().map(word).collect(),
            Value::Object(kinds) => {
                let ids = kinds.iter().filter(|(_, kind)| *kind != "hardware_block");
                ids.map(|(id, _)| id.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Dispatches count from 1 in the releases that have this option, which 3.10 introduced.
    pub(super) fn first_dispatch_id(&self) -> u32 {
        self.0.get("kernel_iteration_range").is_some().into()
    }

    fn policy_name(&self) -> Option<&str> {
        self.0["iteration_multiplexing"].as_str()
    }

    pub(super) fn rotation(&self) -> Option<(&str, Policy)> {
        self.policy_name().and_then(|name| Some((name, name.parse().ok()?)))
    }

    pub(super) fn identity(&self) -> Identity {
        if self.0["join_type"] == "kernel" { Identity::Name } else { Identity::NameAndSize }
    }
}
