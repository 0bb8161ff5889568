//! Writes the journal of a made-up training run of any length, for `benchmarks/scale.py`:
//! `training_journal FOLDER KERNELS`.
//!
//! Each step copies a batch in, goes forward through the layers on one thread and backward on
//! another, and waits for the GPU. As in a recording, calls and kernels come late, in buffers.

use std::error::Error;
use std::path::Path;

use journal::{Header, Writer};
use warpwave_capture::storage::Manifest;
use warpwave_capture::*;

const LAYERS: usize = 32;
/// The operator, the one inside it if any, and its kernel with the usual time in nanoseconds.
const LAYER: [(&str, Option<&str>, &str, u64); 8] = [
    ("aten::rms_norm", Some("aten::_fused_rms_norm"), "vectorized_layer_norm_kernel", 9_000),
    ("aten::linear", Some("aten::mm"), "nvjet_tst_128x256_64x4_2x1_v_bz_coopA_TNN", 88_000),
    (
        "aten::scaled_dot_product_attention",
        Some("aten::_flash_attention_forward"),
        "flash_fwd_kernel",
        71_000,
    ),
    ("aten::linear", Some("aten::mm"), "nvjet_tst_256x128_64x4_1x2_h_bz_coopA_TNT", 43_000),
    ("aten::add", None, "vectorized_elementwise_kernel<8, CUDAFunctor_add<BFloat16>>", 5_000),
    ("aten::silu", None, "vectorized_elementwise_kernel<8, silu_kernel>", 7_000),
    ("aten::mul", None, "vectorized_elementwise_kernel<8, MulFunctor<float>>", 6_000),
    (
        "aten::to",
        Some("aten::copy_"),
        "unrolled_elementwise_kernel<direct_copy_kernel_cuda>",
        3_000,
    ),
];
const THREADS: [u32; 2] = [4242, 4250];
const STREAM: u64 = 7;
const BUFFERED_KERNELS: usize = 5_000;

struct Site {
    /// Outermost first.
    operators: Vec<OperatorId>,
    launch_id: LaunchId,
    duration_ns: u64,
}

struct Run {
    writer: Writer,
    host_ns: u64,
    gpu_ns: u64,
    correlation_id: u64,
    call_id: u64,
    operator_count: usize,
    random: u64,
    buffered: Tables,
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [folder, kernels] = &arguments[..] else {
        Err("give a new folder and a number of kernels")?
    };
    let (folder, kernels) = (Path::new(folder), kernels.parse::<usize>()?);
    std::fs::create_dir(folder)?;
    Manifest::new(None).create(folder)?;
    let path =
        journal::create_process_folder(folder, "made-up", THREADS[0])?.join(journal::FILE_NAME);
    let process = ProcessInfo {
        pid: THREADS[0],
        host: "made-up".into(),
        command: vec!["made-up-training".into()],
        source: journal::SOURCE.into(),
        ..ProcessInfo::default()
    };
    let mut run = Run {
        writer: Writer::create(&path, &Header { process, ..Header::default() })?,
        host_ns: 1_000_000_000_000,
        gpu_ns: 0,
        correlation_id: 0,
        call_id: 0,
        operator_count: 0,
        random: 1,
        buffered: Tables::default(),
    };
    run.describe_machine();
    let passes = [run.define_pass("forward"), run.define_pass("backward")];
    for _ in 0..kernels.div_ceil(2 * LAYERS * LAYER.len()) {
        run.step(&passes);
    }
    run.flush();
    run.writer.batch().end(run.host_ns);
    run.writer.commit();
    Ok(())
}

impl Run {
    fn text(&self, string: &str) -> Text {
        self.writer.batch().text(string)
    }

    fn push(&self, row: &impl Record) {
        self.writer.batch().push(row);
    }

    fn describe_machine(&self) {
        let (name, architecture) = (self.text("Made-up GPU"), self.text("sm_90"));
        let (vendor, compute_units) = (Vendor::Nvidia, Some(132));
        self.push(&Device { vendor, name, architecture, compute_units, ..Device::default() });
        self.push(&Stream { vendor_id: STREAM, kind: StreamKind::Null, ..Stream::default() });
    }

    fn define(
        &mut self,
        parent_id: Option<OperatorId>,
        kind: OperatorKind,
        name: &str,
    ) -> OperatorId {
        let (name, file) = (self.text(name), self.text("model.py"));
        let (shapes, types) =
            (self.text("[[2048, 4096], [4096, 4096]]"), self.text("bfloat16, bfloat16"));
        let line = 10 + self.operator_count as u32 % 40;
        self.push(&Operator {
            parent_id,
            name,
            kind,
            file,
            line,
            shapes,
            types,
            ..Operator::default()
        });
        self.operator_count += 1;
        OperatorId::from_index(self.operator_count - 1)
    }

    /// Each layer's module, with its sites.
    fn define_pass(&mut self, pass: &str) -> Vec<(OperatorId, Vec<Site>)> {
        let layer = |number| {
            let module =
                self.define(None, OperatorKind::Module, &format!("{pass}.layers.{number}"));
            let sites = LAYER.map(|(outer, inner, kernel, duration_ns)| {
                let mut operators = vec![self.define(Some(module), OperatorKind::Operator, outer)];
                let parent = Some(operators[0]);
                operators
                    .extend(inner.map(|name| self.define(parent, OperatorKind::Operator, name)));
                let symbol = self.text(&format!("void at::native::{kernel}({pass}::Parameters)"));
                let mut launch = Launch { symbol, stream: Some(STREAM), ..Launch::default() };
                launch.set_shape_in_blocks([1056, 1, 1], [256, 1, 1]);
                Site { operators, launch_id: self.writer.batch().launch(&launch), duration_ns }
            });
            (module, sites.into())
        };
        (0..LAYERS).map(layer).collect()
    }

    /// From `usual_ns` to an eighth more.
    fn about(&mut self, usual_ns: u64) -> u64 {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        usual_ns + (self.random >> 33) % (usual_ns / 8 + 1)
    }

    fn work_on_host(&mut self, usual_ns: u64) -> u64 {
        self.host_ns += self.about(usual_ns);
        self.host_ns
    }

    fn call(&mut self, name: &str, thread_id: u32, usual_ns: u64) -> ApiCall {
        self.correlation_id += 3 + self.about(64) % 8;
        let (name, start_ns, end_ns) = (self.text(name), self.host_ns, self.work_on_host(usual_ns));
        let (correlation_id, status) = (self.correlation_id, Some(0));
        let call = ApiCall {
            name,
            api: Api::Runtime,
            start_ns,
            end_ns,
            thread_id,
            correlation_id,
            status,
        };
        self.buffered.api_calls.push(call);
        call
    }

    fn work_on_gpu(&mut self, usual_ns: u64) -> (u64, u64) {
        let start_ns = (self.gpu_ns + self.about(1_000)).max(self.host_ns + 4_000);
        self.gpu_ns = start_ns + self.about(usual_ns);
        (start_ns, self.gpu_ns)
    }

    fn step(&mut self, passes: &[Vec<(OperatorId, Vec<Site>)>; 2]) {
        let (thread_id, step_start_ns) = (THREADS[0], self.work_on_host(400_000));
        let correlation_id = self.call("cudaMemcpyAsync", thread_id, 8_000).correlation_id;
        let (start_ns, end_ns) = self.work_on_gpu(150_000);
        let (device, stream) = (Some(0), Some(STREAM));
        self.buffered.copies.push(MemoryCopy {
            direction: Direction::HostToDevice,
            bytes: Some(4 << 20),
            start_ns,
            end_ns,
            device,
            stream,
            correlation_id,
            source_memory: Memory::Pinned,
            destination_memory: Memory::Device,
            ..MemoryCopy::default()
        });
        for (layers, thread_id) in passes.iter().zip(THREADS) {
            for (module, sites) in layers {
                self.inside(&[*module], thread_id, None, &mut |run, _, parent| {
                    sites.iter().for_each(|site| run.launch(site, thread_id, parent));
                });
            }
        }
        let waiting_ns = self.gpu_ns.saturating_sub(self.host_ns) + 5_000;
        let ApiCall { start_ns, end_ns, correlation_id, .. } =
            self.call("cudaStreamSynchronize", thread_id, waiting_ns);
        let kind = WaitKind::Stream;
        let wait = Wait { kind, start_ns, end_ns, correlation_id, device, stream, event_id: None };
        self.buffered.waits.push(wait);
        let (name, start_ns) = (self.text("step"), step_start_ns);
        self.push(&Marker { name, start_ns, end_ns, thread_id, ..Marker::default() });
        if self.buffered.kernels.len() >= BUFFERED_KERNELS {
            self.flush();
        }
    }

    /// Runs `body`, which gets the innermost operator and its call, in calls of `operators`.
    fn inside(
        &mut self,
        operators: &[OperatorId],
        thread_id: u32,
        parent_call_id: Option<u64>,
        body: &mut dyn FnMut(&mut Self, OperatorId, Option<u64>),
    ) {
        self.call_id += 1;
        let (operator_id, id, start_ns) = (operators[0], self.call_id, self.work_on_host(1_500));
        self.work_on_host(2_000);
        match &operators[1..] {
            [] => body(self, operator_id, Some(id)),
            inner => self.inside(inner, thread_id, Some(id), body),
        }
        let end_ns = self.work_on_host(700);
        self.push(&OperatorCall { operator_id, thread_id, start_ns, end_ns, id, parent_call_id });
    }

    fn launch(&mut self, site: &Site, thread_id: u32, parent: Option<u64>) {
        self.inside(&site.operators, thread_id, parent, &mut |run, operator_id, call_id| {
            let correlation_id = run.call("cudaLaunchKernel", thread_id, 4_000).correlation_id;
            let ((start_ns, end_ns), launch_id) =
                (run.work_on_gpu(site.duration_ns), site.launch_id);
            let kernel = Kernel { start_ns, end_ns, correlation_id, dispatch_id: 0, launch_id };
            run.buffered.kernels.push(kernel);
            let correlation_id = Some(correlation_id);
            run.push(&Attribution {
                operator_id,
                correlation_id,
                call_id,
                ..Attribution::default()
            });
        });
    }

    fn flush(&mut self) {
        let mut buffered = std::mem::take(&mut self.buffered);
        buffered.api_calls.sort_by_key(|call| call.thread_id);
        buffered.api_calls.iter().for_each(|row| self.push(row));
        buffered.kernels.iter().for_each(|row| self.push(row));
        buffered.copies.iter().for_each(|row| self.push(row));
        buffered.waits.iter().for_each(|row| self.push(row));
        self.writer.commit();
    }
}
