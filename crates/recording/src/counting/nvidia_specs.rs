//! What the management library says of an NVIDIA GPU, by the names of a workload's `sysinfo.csv`.

use vendor::nvml::{Managed, clock};

use crate::amd::specs::Specs;

pub fn specs(uuid: &str) -> Specs {
    let gpu = Managed::open(uuid);
    let ask = |query: &dyn Fn(&Managed) -> vendor::Result<String>| {
        query(gpu.as_ref().map_err(Clone::clone)?)
    };
    let partition = |is_split| if is_split { "MIG" } else { "whole" }.to_owned();
    let answers = [
        ("gpu_model", ask(&Managed::name)),
        ("vbios", ask(&Managed::vbios)),
        ("driver_version", ask(&Managed::driver_version)),
        ("max_sclk", ask(&|gpu| Ok(gpu.max_clock_mhz(clock::SM)?.to_string()))),
        ("max_mclk", ask(&|gpu| Ok(gpu.max_clock_mhz(clock::MEM)?.to_string()))),
        ("cur_sclk", ask(&|gpu| Ok(gpu.clock_mhz(clock::SM)?.to_string()))),
        // MIG splits both together.
        ("compute_partition", ask(&|gpu| gpu.is_partitioned().map(partition))),
        ("memory_partition", ask(&|gpu| gpu.is_partitioned().map(partition))),
    ];
    Specs {
        failures: answers
            .iter()
            .filter_map(|answer| Some(answer.1.as_ref().err()?.to_string()))
            .collect(),
        values: answers
            .map(|(key, value)| (key, value.unwrap_or_else(|_| "unknown".to_owned())))
            .into(),
    }
}
