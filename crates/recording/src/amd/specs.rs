//! The facts about a GPU and its host that metrics need, by the names of `sysinfo.csv`'s columns.

use std::collections::BTreeSet;
use std::fs;

use capture::{Cause, Process, Severity, Vendor};
use vendor::amd_smi::{AmdSmi, Gpu, clock, pci_address};
use vendor::rocm::{SDK, Search};

use super::models::{self, LDS_BANKS};

const UNKNOWN: &str = "unknown";

#[derive(Default)]
pub struct Specs {
    pub values: Vec<(&'static str, String)>,
    /// Why some are unknown.
    pub failures: BTreeSet<String>,
}

/// Makes them properties of the AMD GPUs that ran kernels.
pub fn add(processes: &mut [Process], search: &Search) {
    let smi = std::cell::LazyCell::new(|| AmdSmi::open(search));
    for process in processes.iter_mut().filter(|process| process.vendor() == Vendor::Amd) {
        let used: BTreeSet<u32> =
            process.tables.launches.iter().map(|launch| launch.device).collect();
        for device in used {
            let text = |key: &str| process.property(Some(device), key).unwrap_or_default();
            let fact = |key: &str| text(key).parse().unwrap_or_default();
            let specs = Specs::gather(text("name"), &fact, &smi, search);
            specs.state(process, device);
        }
    }
}

impl Specs {
    /// `fact` gives what the driver states, or 0.
    pub fn gather(
        architecture: &str,
        fact: &dyn Fn(&str) -> u64,
        smi: &vendor::Result<AmdSmi>,
        search: &Search,
    ) -> Self {
        let (mut specs, architecture) = (Self::default(), capture::base_architecture(architecture));
        let address = pci_address(fact("domain"), fact("location_id"));
        specs.add_host(search);
        specs.add_managed(
            &smi.as_ref().map_err(Clone::clone).and_then(|smi| smi.gpu(address)),
            fact,
        );
        specs.add_stated(architecture, fact);
        specs.add_derived(architecture, fact);
        specs
    }

    pub fn state(&self, process: &mut Process, device: u32) {
        for (key, value) in &self.values {
            process.add_property(Some(device), key, value);
        }
        for cause in &self.failures {
            let message = format!("Some of the GPU's specifications are unknown: {cause}.");
            process.add_loss(Cause::UnknownSpecs, Severity::Note, None, &message);
        }
    }

    pub fn get(&self, key: &str) -> &str {
        self.values.iter().find(|value| value.0 == key).map_or(UNKNOWN, |value| &value.1)
    }

    fn set(&mut self, key: &'static str, value: Option<impl ToString>) {
        let value =
            value.map(|value| value.to_string()).filter(|text| !["", "0"].contains(&&**text));
        self.values.push((key, value.unwrap_or_else(|| UNKNOWN.to_owned())));
    }

    fn add_host(&mut self, search: &Search) {
        let read = |path: &str| Some(fs::read_to_string(path).ok()?.trim().to_owned());
        let field = |path: &str, name: &str| {
            let text = read(path)?;
            let value = text.lines().find_map(|line| line.strip_prefix(name))?;
            Some(value.trim_matches([' ', '\t', ':', '=', '"']).trim_end_matches(" kB").to_owned())
        };
        let bios =
            read("/sys/class/dmi/id/bios_vendor").zip(read("/sys/class/dmi/id/bios_version"));
        let installation =
            search.find(SDK).ok().and_then(|sdk| Some(sdk.parent()?.parent()?.to_owned()));
        let rocm = installation.and_then(|root| read(root.join(".info/version").to_str()?));
        self.set("cpu_model", field("/proc/cpuinfo", "model name"));
        self.set("sbios", bios.map(|(vendor, version)| format!("{vendor} {version}")));
        self.set("linux_distro", field("/etc/os-release", "PRETTY_NAME"));
        self.set("linux_kernel_version", read("/proc/sys/kernel/osrelease"));
        self.set("cpu_memory", field("/proc/meminfo", "MemTotal"));
        self.set("rocm_version", rocm);
    }

    fn add_managed(&mut self, gpu: &vendor::Result<Gpu>, fact: &dyn Fn(&str) -> u64) {
        let mut ask = |key, query: &dyn Fn(&Gpu) -> vendor::Result<String>| {
            let answer = gpu.as_ref().map_err(Clone::clone).and_then(query);
            let answer = answer.map_err(|error| self.failures.insert(error.to_string())).ok();
            self.set(key, answer);
        };
        ask("market_name", &|gpu| gpu.market_name());
        ask("amd_gpu_kernel_version", &|gpu| gpu.driver_version());
        ask("vbios", &|gpu| gpu.vbios());
        ask("max_mclk", &|gpu| Ok(gpu.highest_clock_mhz(clock::MEM)?.to_string()));
        ask("power_level", &|gpu| {
            Ok(if gpu.power_level_is_automatic()? { "auto" } else { "fixed" }.to_owned())
        });
        // Only MI300 and later have partitions.
        if (90_400..100_000).contains(&fact("gfx_target_version")) {
            ask("compute_partition", &|gpu| gpu.compute_partition());
            ask("memory_partition", &|gpu| gpu.memory_partition());
        }
        self.set("cur_mclk", Some(self.get("max_mclk").to_owned()));
    }

    fn add_stated(&mut self, architecture: &str, fact: &dyn Fn(&str) -> u64) {
        self.set("gpu_arch", Some(architecture));
        self.set("gpu_model", models::model(architecture, fact("device_id")));
        self.set("gpu_memory", Some(fact("memory_bytes") >> 10));
        let renamed = [
            ("gpu_chip_id", "device_id"),
            ("gpu_l1", "l1_size_in_kb"),
            ("gpu_l2", "l2_size_in_kb"),
            ("cu_per_gpu", "cu_count"),
            ("se_per_gpu", "num_shader_banks"),
            ("sa_per_se", "simd_arrays_per_engine"),
            ("wave_size", "wave_front_size"),
            ("max_sclk", "max_engine_clk_fcompute"),
            ("cur_sclk", "max_engine_clk_fcompute"),
            ("num_xcd", "num_xcc"),
        ];
        renamed.into_iter().for_each(|(key, stated)| self.set(key, Some(fact(stated))));
    }

    fn add_derived(&mut self, architecture: &str, fact: &dyn Fn(&str) -> u64) {
        let Some(design) = models::design(architecture) else { return };
        let engines = fact("num_shader_banks").max(1);
        let l2_channels = design.l2_banks * fact("num_xcc").max(1);
        let memory_channels = match (design.is_rdna, self.get("memory_partition")) {
            (true, _) => fact("memory_bus_bits") / 32,
            (_, "NPS4") => 32,
            (_, "NPS8") => 16,
            _ if design.l2_banks == 16 => 128,
            _ => l2_channels,
        };
        self.set("gpu_series", Some(design.series));
        self.set("l2_banks", Some(design.l2_banks));
        self.set("total_l2_chan", Some(l2_channels));
        self.set("lds_banks_per_cu", Some(LDS_BANKS));
        self.set("pipes_per_gpu", Some(design.pipes));
        // Two compute units share a scalar cache.
        self.set("sqc_per_gpu", Some(fact("cu_count").div_ceil(2 * engines) * engines));
        self.set("num_memory_channels", Some(memory_channels));
        if design.is_rdna {
            self.set("num_gl1c", Some(engines * fact("simd_arrays_per_engine")));
        }
    }
}
