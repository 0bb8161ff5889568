//! What the names of measured peaks mean.

use std::fmt;

use metrics::{Profile, ROOF_PROPERTY};

use crate::units;

#[derive(Clone, Debug, PartialEq)]
pub struct Roof {
    /// Its column in `roofline.csv`, such as `MFMABF16Flops`.
    pub key: String,
    /// Such as `HBM`, `FP32 vector` or `BF16 matrix`.
    pub name: String,
    pub kind: RoofKind,
    /// Such as `FP32` or `I8`; empty for a bandwidth.
    pub data_type: String,
    /// In [`Roof::unit`].
    pub peak: f64,
    /// The GPU whose vendor states this peak; `None` if it was measured.
    pub published_for: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoofKind {
    Bandwidth,
    Vector,
    Matrix,
}

impl RoofKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bandwidth => "bandwidth",
            Self::Vector => "vector",
            Self::Matrix => "matrix",
        }
    }
}

impl Roof {
    pub(crate) fn bandwidth(level: &str, peak: f64) -> Self {
        let (key, kind) = (key_of_level(level), RoofKind::Bandwidth);
        Self { key, name: level.into(), kind, data_type: String::new(), peak, published_for: None }
    }

    pub(crate) fn arithmetic(key: &str, peak: f64) -> Option<Self> {
        let operand = key.strip_suffix("Flops").or(key.strip_suffix("Ops"))?;
        let (kind, data_type) = match operand.strip_prefix("MFMA").or(operand.strip_prefix("WMMA"))
        {
            Some(operand) => match operand.strip_prefix('F') {
                Some(bits) => (RoofKind::Matrix, format!("FP{bits}")),
                None => (RoofKind::Matrix, operand.to_owned()),
            },
            None => (RoofKind::Vector, operand.to_owned()),
        };
        let name = format!("{data_type} {}", kind.name());
        Some(Self { key: key.into(), name, kind, data_type, peak, published_for: None })
    }

    /// Its peak, with a unit.
    pub fn rate(&self) -> String {
        match self.unit() {
            "GB/s" => units::bandwidth(1e9 * self.peak),
            "GFLOP/s" => units::flop_rate(1e9 * self.peak),
            _ => units::flop_rate(1e9 * self.peak).replace("FLOP", "OP"),
        }
    }

    pub fn source(&self) -> String {
        self.published_for.map_or("measured".into(), |gpu| format!("published for {gpu}"))
    }

    pub fn unit(&self) -> &'static str {
        match self.kind {
            RoofKind::Bandwidth => "GB/s",
            _ if self.key.ends_with("Flops") => "GFLOP/s",
            _ => "GOP/s",
        }
    }
}

pub(super) fn key_of_level(level: &str) -> String {
    match level {
        "DRAM" => "HBMBw".into(),
        "Shared" => "LDSBw".into(),
        _ => format!("{level}Bw"),
    }
}

pub(super) fn measured(profile: &Profile, levels: &[&str]) -> Vec<Roof> {
    let peak = |key: &str| profile.variables.get(&format!("{key}_empirical_peak")).copied();
    let bandwidths = levels
        .iter()
        .filter_map(|&level| Some(Roof::bandwidth(level, peak(&key_of_level(level))?)));
    let keys = profile.facts.iter().filter_map(|fact| fact.0.strip_prefix(ROOF_PROPERTY));
    bandwidths.chain(keys.filter_map(|key| Roof::arithmetic(key, peak(key)?))).collect()
}

/// As `HBM at 4.80 TB/s (published for H200)`.
impl fmt::Display for Roof {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} at {} ({})", self.name, self.rate(), self.source())
    }
}
