//! How to take PC samples.

use serde::{Deserialize, Serialize};

use crate::rows::SamplingMethod;

/// The default leaves every choice to the vendor's backend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PcSampling {
    /// NVIDIA has one method, whose samples are labelled with this.
    pub method: Option<SamplingMethod>,
    pub interval: Option<SamplingInterval>,
    /// Every sample must name its dispatch. On NVIDIA, kernels then run one at a time.
    pub by_dispatch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SamplingInterval {
    Cycles(u64),
    Microseconds(u64),
    Instructions(u64),
}
