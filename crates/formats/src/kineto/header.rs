//! The keys beside `traceEvents`, which may come before or after it.

use capture::{Cause, Device, Process, Severity, Vendor};
use serde_json::{Map, Value};

use crate::import::{add_bare_devices, renumber_devices};

#[rustfmt::skip]
pub const KEYS: [&str; 11] = [
    "baseTimeNanoseconds", "deviceProperties", "distributedInfo", "host_name", "INFO",
    "cuda_runtime_version", "cuda_driver_version", "cupti_version",
    "hip_runtime_version", "hip_driver_version", "roctracer_version",
];
const STOPPED_EARLY: &str = "stopped early? = 1";

#[derive(Default)]
pub struct Header(Map<String, Value>);

impl Header {
    /// The log may be the very text that is malformed.
    pub fn see_malformed(&mut self, text: &[u8]) {
        if memchr::memmem::find(text, STOPPED_EARLY.as_bytes()).is_some() {
            self.set("INFO".into(), STOPPED_EARLY.into());
        }
    }

    pub fn set(&mut self, key: String, value: Value) {
        self.0.insert(key, value);
    }

    /// What the events' times count from.
    pub fn base_ns(&self) -> u64 {
        number(self.get("baseTimeNanoseconds")).unwrap_or(0)
    }

    pub fn describe(&self, process: &mut Process, calls_hip: bool) {
        let job = self.get("distributedInfo");
        process.info.rank = number(&job["rank"]);
        process.info.world_size = number(&job["world_size"]);
        process.info.host = self.get("host_name").as_str().unwrap_or_default().into();
        process.info.source = super::SOURCE.into();
        for (key, version) in self.0.iter().filter(|(key, _)| key.ends_with("_version")) {
            process.add_property(None, key, &version.to_string());
        }
        if self.get("INFO").to_string().contains(STOPPED_EARLY) {
            let message = "Kineto's buffers filled up, so the end of the trace is missing. Profile \
                           fewer steps.";
            process.add_loss(Cause::DroppedRecords, Severity::Lost, None, message);
        }
        self.describe_devices(process, calls_hip);
    }

    fn describe_devices(&self, process: &mut Process, calls_hip: bool) {
        let listed = self.get("deviceProperties").as_array().map_or(&[][..], Vec::as_slice);
        let first = listed.first().unwrap_or(&Value::Null);
        let vendor = match first["name"].as_str() {
            _ if calls_hip || first["warpSize"] == 64 => Vendor::Amd,
            Some(name) if name.contains("AMD") => Vendor::Amd,
            None if process.tables.api_calls.is_empty() => Vendor::Unknown,
            _ => Vendor::Nvidia,
        };
        add_bare_devices(process, vendor);
        // ROCm's events number the CPUs too, while the list has only GPUs.
        if vendor == Vendor::Amd && process.tables.devices.len() == listed.len() {
            renumber_devices(process);
        }
        let alike = listed.iter().all(|other| other["name"] == first["name"]);
        for at in 0..process.tables.devices.len() {
            let bare = process.tables.devices[at];
            let own = listed.iter().find(|facts| facts["id"] == bare.id);
            if let Some(facts) = own.or(listed.first().filter(|_| alike)) {
                process.tables.devices[at] = described(bare, facts, process);
            }
        }
    }

    fn get(&self, key: &str) -> &Value {
        self.0.get(key).unwrap_or(&Value::Null)
    }
}

fn described(bare: Device, facts: &Value, process: &mut Process) -> Device {
    // An AMD architecture needs a third digit, which the trace lacks.
    let architecture = match (bare.vendor, &facts["computeMajor"], &facts["computeMinor"]) {
        (Vendor::Nvidia, Value::Number(major), Value::Number(minor)) => {
            format!("sm_{major}{minor}")
        }
        _ => String::new(),
    };
    let wave_size: Option<u32> = number(&facts["warpSize"]);
    let threads: Option<u32> = number(&facts["maxThreadsPerMultiprocessor"]);
    Device {
        name: process.strings.intern(facts["name"].as_str().unwrap_or_default()),
        architecture: process.strings.intern(&architecture),
        compute_units: number(&facts["numSms"]),
        wave_size,
        max_waves_per_unit: threads.zip(wave_size).and_then(|(all, each)| all.checked_div(each)),
        registers_per_unit: number(&facts["regsPerMultiprocessor"]),
        shared_bytes_per_unit: number(&facts["sharedMemPerMultiprocessor"])
            .or(number(&facts["maxSharedMemoryPerMultiProcessor"])),
        memory_bytes: number(&facts["totalGlobalMem"]),
        ..bare
    }
}

fn number<T: TryFrom<u64>>(value: &Value) -> Option<T> {
    value.as_u64()?.try_into().ok()
}
