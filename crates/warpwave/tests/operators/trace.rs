use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::warpwave;

/// A `torch.profiler` trace that a test builds call by call.
pub struct Trace {
    gpu: Value,
    events: Vec<Value>,
    clock_us: u64,
    /// The host runs ahead of it.
    gpu_clock_us: u64,
    file: NamedTempFile,
}

impl Trace {
    pub fn on(gpu: &str, compute_units: u32, gigabytes: u64) -> Self {
        let bytes = gigabytes * 1_000_000_000;
        let gpu = json!({ "id": 0, "name": gpu, "numSms": compute_units, "totalGlobalMem": bytes });
        let file = NamedTempFile::with_suffix(".json").unwrap();
        Self { gpu, events: Vec::new(), clock_us: 1000, gpu_clock_us: 0, file }
    }

    pub fn on_h100() -> Self {
        Self::on("NVIDIA H100 80GB HBM3", 132, 85)
    }

    /// Each of `operators` runs inside the one before, and is a name, a type and its inputs:
    /// `aten::sum float 8x4 [1] False`, with `-` for `None`. The last launches `kernels`.
    pub fn call(&mut self, operators: &[&str], kernels: &[(&str, u64)]) -> &mut Self {
        let (start_us, depth) = (self.clock_us, operators.len() as u64);
        self.clock_us += depth;
        for &(kernel, duration_us) in kernels {
            let args = json!({ "correlation": self.events.len() + 1, "device": 0, "stream": 7 });
            self.add("cuda_runtime", "cudaLaunchKernel", [self.clock_us, 1], args.clone());
            self.clock_us += 2;
            let start_us = self.gpu_clock_us.max(self.clock_us);
            self.add("kernel", kernel, [start_us, duration_us], args);
            self.gpu_clock_us = start_us + duration_us;
        }
        self.clock_us += depth;
        for (operator, level) in operators.iter().zip(0..) {
            let period = [start_us + level, self.clock_us - start_us - 2 * level];
            match operator.strip_prefix("module ") {
                Some(it) => {
                    self.add("python_function", &format!("nn.Module: {it}"), period, json!({}))
                }
                None => self.add_operator(operator, period),
            }
        }
        self
    }

    fn add_operator(&mut self, operator: &str, period: [u64; 2]) {
        let mut words = operator.split(' ');
        let (name, element) = (words.next().unwrap(), words.next().unwrap_or_default());
        let (mut shapes, mut types, mut scalars) = (Vec::new(), Vec::new(), Vec::new());
        for word in words {
            let sizes = word.split('x').filter(|size| !size.is_empty()).map(str::parse::<u64>);
            let sizes = sizes.collect::<Result<Vec<_>, _>>().ok().filter(|_| word.contains('x'));
            types.push(if sizes.is_some() { element } else { "Scalar" });
            scalars.push(if sizes.is_some() || word == "-" { "" } else { word });
            shapes.push(sizes.unwrap_or_default());
        }
        let args = json!({ "Input Dims": shapes, "Input type": types, "Concrete Inputs": scalars });
        self.add("cpu_op", name, period, args);
    }

    fn add(&mut self, category: &str, name: &str, [start, duration]: [u64; 2], args: Value) {
        let (pid, tid) = if category == "kernel" { (0, 7) } else { (99, 1) };
        self.events.push(json!({ "ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid,
            "ts": start, "dur": duration, "args": args }));
    }

    pub fn verb(&self, verb: &str, arguments: &[&str]) -> Command {
        let trace = json!({ "schemaVersion": 1, "deviceProperties": [self.gpu], "traceEvents": self.events });
        std::fs::write(self.file.path(), trace.to_string()).unwrap();
        let mut command = warpwave();
        command.arg(verb).arg(self.file.path()).args(arguments).env("COLUMNS", "80");
        command
    }
}
