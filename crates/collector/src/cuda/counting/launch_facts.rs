//! What is known of a measured launch without the hardware's help, written as counters.

use std::collections::BTreeMap;
use std::sync::Mutex;

use journal::Batch;
use journal::clock::now_ns;
use journal::rows::CounterValue;
use vendor::cuda::{Driver, limit};
use vendor::cupti::profiler::LAUNCH_FACTS;
use vendor::cupti::records::Kernel;

use crate::guard::lock;

/// CUPTI launches this after each measured kernel, as if the program had.
const PROFILERS_KERNEL: &[u8] = b"WaitNs";

/// The launches whose records are still to come, by correlation id.
static AWAITED: Mutex<BTreeMap<u32, Awaited>> = Mutex::new(BTreeMap::new());

struct Awaited {
    dispatch_id: u32,
    launched_ns: u64,
    /// `None` if the facts are not wanted.
    limits: Option<[Option<f64>; 2]>,
}

/// The launch's context must be current.
pub fn expect(driver: &Driver, correlation: u32, dispatch_id: u32, wants_facts: bool) {
    let limits = [limit::STACK_SIZE, limit::PERSISTING_L2_CACHE_SIZE];
    let limits =
        wants_facts.then(|| limits.map(|limit| driver.limit(limit).ok().map(|bytes| bytes as f64)));
    lock(&AWAITED).insert(correlation, Awaited { dispatch_id, launched_ns: now_ns(), limits });
}

/// The record as it belongs in the trace, if it does.
pub fn take(mut kernel: Kernel, batch: &mut Batch) -> Option<Kernel> {
    if kernel.name.bytes() == PROFILERS_KERNEL {
        return None;
    }
    if let Some(awaited) = lock(&AWAITED).remove(&kernel.correlation) {
        // A replayed kernel has no times. The reader gives it the length that the hardware counted.
        if kernel.end <= kernel.start {
            (kernel.start, kernel.end) = (awaited.launched_ns, awaited.launched_ns);
        }
        awaited.limits.inspect(|&limits| add(&kernel, awaited.dispatch_id, limits, batch));
    }
    Some(kernel)
}

fn add(kernel: &Kernel, dispatch_id: u32, limits: [Option<f64>; 2], batch: &mut Batch) {
    let stated = [
        kernel.static_shared_bytes,
        kernel.dynamic_shared_bytes,
        kernel.configured_shared_bytes,
        (kernel.cache_configurations >> 4).into(),
        kernel.cluster_x * kernel.cluster_y * kernel.cluster_z,
        kernel.cluster_policy,
        kernel.largest_cluster,
        kernel.most_clusters,
    ];
    let values = stated.map(|value| Some(value.into())).into_iter().chain(limits);
    for (name, value) in LAUNCH_FACTS.into_iter().zip(values) {
        let Some(value) = value else { continue };
        let name = batch.text(name);
        batch.push(&CounterValue { dispatch_id, name, value, ..CounterValue::default() });
    }
}
