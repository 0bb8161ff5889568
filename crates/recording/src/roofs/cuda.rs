//! Runs the microbenchmarks on an NVIDIA GPU.

use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::Context as _;
use vendor::cuda::{Context, DeviceMemory, Driver, LaunchShape, attribute};
use vendor::nvml::Managed;

use super::ptx::{self, ADA, AMPERE, HOPPER};
use super::{Bench, Trials};

const TRIALS: usize = 5;
/// Long enough that the cost of a launch does not show.
const TRIAL_TIME: Duration = Duration::from_millis(12);
/// A GPU that was idle needs about this long to raise its clocks.
const WARM_UP: Duration = Duration::from_millis(150);
/// The most blocks of ours that an SM holds. Grids are whole multiples of it, and so leave no tail.
const BLOCKS_PER_SM: u32 = 8;
/// Powers of two, far above any L2 and well within any L1.
const DRAM_BYTES: u64 = 1 << 30;
const L1_BYTES: u64 = 16 << 10;

struct Benchmark {
    name: &'static str,
    kernel: ptx::Kernel,
    /// How much of the buffer it walks over.
    bytes: u64,
    rounds: u64,
}

pub fn ordinal(uuid: &str) -> anyhow::Result<u32> {
    let driver = Driver::open()?;
    driver.initialise()?;
    let is_it = |&device: &u32| driver.device_uuid(device).is_ok_and(|own| own == uuid);
    (0..driver.device_count()?).find(is_it).context("warpwave itself cannot see that GPU")
}

pub fn bench(device: u32) -> anyhow::Result<Bench> {
    let driver = Driver::open()?;
    driver.initialise()?;
    super::check_device(device, driver.device_count()?)?;
    let uuid = driver.device_uuid(device)?;
    Ok(Bench {
        identity: uuid.clone(),
        is_shared: Box::new(move || {
            Managed::open(&uuid).and_then(|gpu| gpu.is_in_use()).unwrap_or(false)
        }),
        measure: Box::new(move || {
            let context = Context::new(&driver, device)?;
            let trials = measure(&context, device);
            context.release(device)?;
            trials
        }),
    })
}

fn benchmarks(architecture: &str, l2_bytes: u64) -> Vec<Benchmark> {
    let loads = |name, kernel, bytes, rounds| Benchmark { name, kernel, bytes, rounds };
    let arithmetic = |(name, kernel)| Benchmark { name, kernel, bytes: 1, rounds: 64 };
    // Large GPUs keep a copy in each half of L2.
    let within_l2 = (l2_bytes / 4).next_power_of_two();
    let memory = [
        loads("HBMBw", ptx::global_loads("cg"), DRAM_BYTES, 1),
        loads("L2Bw", ptx::global_loads("cg"), within_l2, 16),
        loads("L1Bw", ptx::global_loads("ca"), L1_BYTES, 256),
        loads("LDSBw", ptx::shared_loads(), 1, 256),
    ];
    let vector = [
        ("FP16Flops", ptx::multiply_add("f16x2", 2)),
        ("FP32Flops", ptx::multiply_add("f32", 1)),
        ("FP64Flops", ptx::multiply_add("f64", 1)),
    ];
    memory
        .into_iter()
        .chain(vector.into_iter().chain(tensor(architecture)).map(arithmetic))
        .collect()
}

fn tensor(architecture: &str) -> Vec<(&'static str, ptx::Kernel)> {
    let (warp, group) = (ptx::warp_product, ptx::warp_group_product);
    let doubles =
        |target, shape| ("MFMAF64Flops", warp(target, shape, "f64.f64.f64.f64", [64, 64]));
    let of_ampere = || {
        vec![
            ("MFMATF32Flops", warp(AMPERE, [16, 8, 8], "f32.tf32.tf32.f32", [32, 32])),
            ("MFMAF16Flops", warp(AMPERE, [16, 8, 16], "f16.f16.f16.f16", [16, 16])),
            ("MFMABF16Flops", warp(AMPERE, [16, 8, 16], "f32.bf16.bf16.f32", [16, 32])),
            ("MFMAI8Ops", warp(AMPERE, [16, 8, 32], "s32.s8.s8.s32", [8, 32])),
            doubles(AMPERE, [8, 8, 4]),
        ]
    };
    match architecture {
        "sm_80" | "sm_86" | "sm_87" => of_ampere(),
        "sm_89" | "sm_120" | "sm_121" => {
            let eights = ("MFMAF8Flops", warp(ADA, [16, 8, 32], "f32.e4m3.e4m3.f32", [8, 32]));
            of_ampere().into_iter().chain([eights]).collect()
        }
        "sm_90" => vec![
            ("MFMATF32Flops", group(8, "f32.tf32.tf32", ", 1, 1")),
            ("MFMAF16Flops", group(16, "f32.f16.f16", ", 1, 1, 0, 0")),
            ("MFMABF16Flops", group(16, "f32.bf16.bf16", ", 1, 1, 0, 0")),
            ("MFMAF8Flops", group(32, "f32.e4m3.e4m3", ", 1, 1")),
            ("MFMAI8Ops", group(32, "s32.s8.s8", "")),
            doubles(HOPPER, [16, 8, 8]),
        ],
        // Their other types reach full rate only through tensor memory, and a roof that is too low
        // is worse than none.
        "sm_100" | "sm_103" => vec![doubles(AMPERE, [8, 8, 4])],
        _ => Vec::new(),
    }
}

fn measure(context: &Context, device: u32) -> anyhow::Result<Trials> {
    let fact =
        |attribute| context.driver.device_attribute(device, attribute).map(|fact| fact as u32);
    let wave = fact(attribute::MULTIPROCESSOR_COUNT)? * BLOCKS_PER_SM;
    let buffer = context.allocate(DRAM_BYTES as usize)?;
    buffer.fill(0)?;
    let all =
        benchmarks(&context.driver.architecture(device)?, fact(attribute::L2_CACHE_SIZE)?.into());
    let started = Instant::now();
    let measure = |benchmark: Benchmark| {
        let rates = benchmark.rates(context, &buffer, wave, started);
        Ok((benchmark.name, rates.with_context(|| format!("the benchmark {}", benchmark.name))?))
    };
    all.into_iter().map(measure).collect()
}

impl Benchmark {
    fn rates(
        &self,
        context: &Context,
        buffer: &DeviceMemory,
        wave: u32,
        started: Instant,
    ) -> anyhow::Result<Vec<f64>> {
        let [kernel] = context.load(&CString::new(&*self.kernel.ptx)?, [ptx::ENTRY])?;
        let time = |blocks: u32| -> vendor::Result<Duration> {
            let (shape, start) =
                (LaunchShape { blocks, threads: ptx::BLOCK_THREADS }, Instant::now());
            // SAFETY: these are the three parameters that every benchmark has.
            unsafe {
                context.launch(kernel, shape, &[buffer.address, self.bytes - 1, self.rounds])
            }?;
            context.synchronise().map(|()| start.elapsed())
        };
        let mut blocks = wave;
        time(blocks)?;
        while time(blocks)? < TRIAL_TIME && blocks < u32::MAX / 4 {
            blocks *= 2;
        }
        while started.elapsed() < WARM_UP {
            time(blocks)?;
        }
        let threads = u64::from(blocks) * u64::from(ptx::BLOCK_THREADS);
        let work = threads as f64 * (self.rounds * self.kernel.work) as f64;
        (0..TRIALS).map(|_| Ok(work / time(blocks)?.as_nanos() as f64)).collect()
    }
}
