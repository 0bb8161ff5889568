//! Writes `sysinfo.csv` and `roofline.csv` from the properties of a GPU.

use std::io;
use std::path::Path;

use capture::{Device, Process, Vendor};
use indexmap::IndexMap;

use super::ROOF_PROPERTY;

#[rustfmt::skip]
const COLUMNS: [&str; 38] = [
    "workload_path", "command", "ip_blocks", "timestamp", "version", "hostname", "cpu_model",
    "sbios", "linux_distro", "linux_kernel_version", "amd_gpu_kernel_version", "cpu_memory",
    "gpu_memory", "rocm_version", "vbios", "gpu_series", "gpu_model", "gpu_arch", "gpu_chip_id",
    "gpu_l1", "gpu_l2", "cu_per_gpu", "simd_per_cu", "se_per_gpu", "sa_per_se", "wave_size",
    "workgroup_max_size", "max_waves_per_cu", "max_sclk", "max_mclk", "cur_sclk", "cur_mclk",
    "l2_banks", "total_l2_chan", "lds_banks_per_cu", "sqc_per_gpu", "pipes_per_gpu",
    "num_memory_channels",
];
const CDNA_COLUMNS: [&str; 3] = ["compute_partition", "memory_partition", "num_xcd"];
const RDNA_COLUMN: &str = "num_gl1c";
const BLOCKS: &str = "SQ|LDS|SQC|TA|TD|TCP|TCC|SPI|CPC|CPF";
/// The first number of the `rocprof-compute` whose layout this is.
const VERSION: &str = "3";

/// A workload describes one GPU: the first that was measured.
pub(super) fn write(processes: &[Process], name: &Path, folder: &Path) -> io::Result<()> {
    let all = processes
        .iter()
        .flat_map(|process| process.tables.devices.iter().map(move |device| (process, device)));
    let is_idle = |(process, device): &(&Process, &Device)| {
        let was_used = process.tables.launches.iter().any(|launch| launch.device == device.id);
        (!was_used, process.tables.counters.is_empty(), roofs(process, device).is_empty())
    };
    let (process, device) = all.min_by_key(is_idle).ok_or(io::Error::other("no GPU was used"))?;
    let roofs = roofs(process, device);

    let mut facts: IndexMap<&str, String> = COLUMNS.map(|column| (column, String::new())).into();
    facts.extend(
        of_any_gpu(process, device).into_iter().filter_map(|(key, value)| Some((key, value?))),
    );
    facts.extend([
        ("workload_path", name.display().to_string()),
        (
            "ip_blocks",
            if roofs.is_empty() { BLOCKS.to_owned() } else { format!("{BLOCKS}|roofline") },
        ),
        ("version", VERSION.to_owned()),
    ]);
    let stated = |key| process.property(Some(device.id), key);
    match device.vendor {
        Vendor::Nvidia => facts.extend(of_nvidia(process, device)),
        _ if stated(RDNA_COLUMN).is_some() => facts.extend([(RDNA_COLUMN, String::new())]),
        _ => facts.extend(CDNA_COLUMNS.map(|column| (column, String::new()))),
    }
    for (key, value) in
        facts.iter_mut().filter(|(key, _)| !["version", "workload_path"].contains(key))
    {
        if let Some(stated) = stated(key).filter(|stated| !["", "unknown"].contains(stated)) {
            *value = stated.to_owned();
        }
    }
    write_row(&folder.join("sysinfo.csv"), &facts)?;
    if roofs.is_empty() {
        return Ok(());
    }
    let row = [("device", device.id.to_string())].into_iter().chain(roofs);
    write_row(&folder.join("roofline.csv"), &row.collect())
}

fn properties<'a>(
    process: &'a Process,
    device: &Device,
) -> impl Iterator<Item = (&'a str, String)> {
    let own =
        process.tables.properties.iter().filter(|property| property.device == Some(device.id));
    own.map(|property| (&process.strings[property.key], process.strings[property.value].to_owned()))
}

fn roofs<'a>(process: &'a Process, device: &Device) -> Vec<(&'a str, String)> {
    let roof = |(key, value): (&'a str, String)| Some((key.strip_prefix(ROOF_PROPERTY)?, value));
    properties(process, device).filter_map(roof).collect()
}

fn text(number: Option<impl ToString>) -> Option<String> {
    number.map(|number| number.to_string())
}

fn of_any_gpu(process: &Process, device: &Device) -> [(&'static str, Option<String>); 10] {
    [
        ("command", Some(process.info.command.join(" "))),
        ("hostname", Some(process.info.host.clone())),
        ("gpu_model", Some(process.strings[device.name].to_owned())),
        ("gpu_arch", Some(process.strings[device.architecture].to_owned())),
        ("gpu_memory", text(device.memory_bytes.map(|bytes| bytes >> 10))),
        ("gpu_l2", text(device.l2_bytes.map(|bytes| bytes >> 10))),
        ("cu_per_gpu", text(device.compute_units)),
        ("wave_size", text(device.wave_size)),
        ("max_waves_per_cu", text(device.max_waves_per_unit)),
        ("max_sclk", text(device.clock_khz.map(|kilohertz| kilohertz / 1000))),
    ]
}

/// What NVIDIA's formulas use and AMD's columns lack. Only warpwave reads such a workload.
fn of_nvidia<'a>(process: &'a Process, device: &Device) -> Vec<(&'a str, String)> {
    let limits = [
        ("max_blocks_per_cu", text(device.max_blocks_per_unit)),
        ("registers_per_cu", text(device.registers_per_unit)),
        ("shared_bytes_per_cu", text(device.shared_bytes_per_unit)),
        ("memory_bytes_per_second", text(device.memory_bytes_per_second)),
        ("l2_bytes", text(device.l2_bytes)),
    ];
    let others = properties(process, device)
        .filter(|(key, value)| !key.starts_with(ROOF_PROPERTY) && value != "unknown");
    limits.into_iter().filter_map(|(key, value)| Some((key, value?))).chain(others).collect()
}

fn write_row(path: &Path, cells: &IndexMap<&str, String>) -> io::Result<()> {
    let mut output = csv::Writer::from_path(path)?;
    output.write_record(cells.keys())?;
    output.write_record(cells.values())?;
    output.flush()
}
