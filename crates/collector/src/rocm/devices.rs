//! The SDK's agents as devices and properties, named as they are when rocprofv3's files are read.

use journal::Batch;
use journal::rows::{Device, Property, Stream, StreamKind, Vendor};
use vendor::rocprofiler::Agent;

use super::tool::Tool;

pub fn describe(tool: &Tool, batch: &mut Batch) {
    let sdk = format!("{} ({})", tool.sdk.version, tool.sdk.path.display());
    add_property(batch, None, "rocprofiler_sdk", &sdk);
    for cpu in &tool.agents.cpus {
        add_facts(batch, None, &format!("cpu{}.", cpu.node), cpu);
    }
    for (gpu, id) in tool.agents.gpus.iter().zip(0..) {
        let device = device(batch, gpu, id);
        batch.push(&device);
        if !device.uuid.is_empty() {
            let key = batch.text("uuid");
            batch.push(&Property { device: Some(id), key, value: device.uuid });
        }
        add_facts(batch, Some(id), "", gpu);
    }
    batch.push(&Stream { kind: StreamKind::Null, ..Stream::default() });
}

fn device(batch: &mut Batch, gpu: &Agent, id: u32) -> Device {
    let count = |name| u32::try_from(gpu.fact(name)).ok().filter(|&count| count > 0);
    Device {
        id,
        vendor: Vendor::Amd,
        name: batch.text(&gpu.product_name),
        architecture: batch.text(&gpu.name),
        uuid: batch.text(gpu.uuid.map(|uuid| format!("GPU-{uuid:016x}")).unwrap_or_default()),
        node_id: Some(gpu.node),
        compute_units: count("cu_count"),
        wave_size: count("wave_front_size"),
        max_waves_per_unit: count("max_waves_per_cu"),
        shared_bytes_per_unit: count("lds_size_in_kb").map(|kibibytes| kibibytes << 10),
        clock_khz: count("max_engine_clk_fcompute").map(|megahertz| megahertz.saturating_mul(1000)),
        memory_bytes: gpu.memory.map(|memory| memory.bytes),
        l2_bytes: gpu.cache_bytes(2),
        ..Device::default()
    }
}

fn add_facts(batch: &mut Batch, device: Option<u32>, prefix: &str, agent: &Agent) {
    let texts = [
        ("agent_type", if device.is_some() { "GPU" } else { "CPU" }),
        ("name", &agent.name),
        ("vendor_name", &agent.vendor_name),
        ("product_name", &agent.product_name),
        ("model_name", &agent.model_name),
    ];
    let numbers = agent.facts.iter().map(|(key, number)| (*key, number.to_string()));
    for (key, value) in numbers.chain(texts.map(|(key, text)| (key, text.to_owned()))) {
        add_property(batch, device, &format!("{prefix}{key}"), &value);
    }
}

fn add_property(batch: &mut Batch, device: Option<u32>, key: &str, value: &str) {
    let (key, value) = (batch.text(key), batch.text(value));
    batch.push(&Property { device, key, value });
}
