//! Facts about this machine, which rocprofv3's files state for its node and its CPU.

use std::fs;

use capture::{Process, Vendor};

pub(super) fn describe(processes: &mut [Process]) {
    let kernel =
        |name: &str| fs::read_to_string(format!("/proc/sys/kernel/{name}")).unwrap_or_default();
    let cores = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |key: &'static str| {
        let fields = cores.lines().filter_map(|line| line.split_once(':'));
        fields.filter(move |(name, _)| name.trim() == key).map(|(_, value)| value)
    };
    let model = field("model name").next().unwrap_or_default();
    let facts = [
        ("host.system_name", kernel("ostype")),
        ("host.release", kernel("osrelease")),
        ("host.version", kernel("version")),
        ("host.hardware_name", std::env::consts::ARCH.into()),
        ("cpu0.cpu_cores_count", field("processor").count().to_string()),
        ("cpu0.name", model.into()),
        ("cpu0.product_name", model.into()),
        ("cpu0.vendor_name", "CPU".into()),
    ];
    let host = journal::job::host_name();
    for process in processes.iter_mut().filter(|process| process.info.host == host) {
        // AMD's driver lists the CPUs itself.
        let lists_cpus = process.vendor() == Vendor::Amd;
        for (key, value) in facts.iter().filter(|(key, _)| !(lists_cpus && key.starts_with("cpu")))
        {
            process.add_property(None, key, value.trim());
        }
    }
}
