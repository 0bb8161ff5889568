//! What a process ran on.

use crate::{Text, field::labels, row::row};

labels! {
    Vendor {
        Unknown = "unknown",
        Nvidia = "nvidia",
        Amd = "amd",
    }
}

/// Without the features or the variant that follow the name in `gfx942:sramecc+` and `gfx1250-strict`.
pub fn base_architecture(name: &str) -> &str {
    name.split([':', '-']).next().unwrap_or_default()
}

row! {
    /// A GPU.
    Device {
        /// What other tables call `device`: the GPU's position among the GPUs, from 0.
        id: u32,
        vendor: Vendor,
        name: Text,
        /// `sm_90` or `gfx942`.
        architecture: Text,
        uuid: Text,
        /// AMD's number for the agent, which also counts CPUs.
        node_id: Option<u32>,
        /// Streaming multiprocessors or compute units.
        compute_units: Option<u32>,
        wave_size: Option<u32>,
        max_waves_per_unit: Option<u32>,
        max_blocks_per_unit: Option<u32>,
        registers_per_unit: Option<u32>,
        shared_bytes_per_unit: Option<u32>,
        clock_khz: Option<u32>,
        memory_bytes: Option<u64>,
        memory_bytes_per_second: Option<u64>,
        l2_bytes: Option<u64>,
    }
}

row! {
    /// A named fact that has no column: about a device, or else about the process.
    Property {
        device: Option<u32>,
        key: Text,
        value: Text,
    }
}

row! {
    Thread {
        id: u32,
        name: Text,
    }
}
