//! The source and the launch of each benchmark, sized to a GPU.

use vendor::rocprofiler::Agent;

use super::arithmetic::{self, Arithmetic, Work};

pub const THREADS: u32 = 256;

const KERNELS: &str = include_str!("kernels.hip");
/// A whole number of times what a compute unit can hold at once.
const BLOCKS_PER_UNIT: u64 = 8;
const LOADS_PER_ROUND: u64 = 8;
/// What a block reads with one load in each thread.
const PAGE_BYTES: u64 = 16 * THREADS as u64;
/// Fits the first cache of every GPU.
const NEAREST_BYTES: u64 = 8 << 10;
/// RDNA's driver calls both of its first two caches level 1. Only the second is this large.
const SHARED_L1_BYTES: u64 = 128 << 10;
const LARGEST_SET_BYTES: u64 = 4 << 30;
const ARITHMETIC_BYTES: u64 = 8 << 20;

pub struct Benchmark {
    /// Of `roofline.csv`.
    pub column: &'static str,
    pub source: String,
    pub bytes: u64,
    pub blocks: u32,
    /// Those after the data and the number of rounds.
    pub arguments: Vec<u64>,
    /// `None` for as many as take long enough to time.
    pub rounds: Option<u32>,
    /// Bytes or operations in one round.
    pub work_per_block: f64,
}

pub fn for_gpu(gpu: &Agent) -> Vec<Benchmark> {
    let blocks = gpu.fact("cu_count").max(1) * BLOCKS_PER_UNIT;
    let half_of = |level| gpu.cache_bytes(level).map(|bytes| bytes / 2);
    let is_rdna = gpu.fact("wave_front_size") == 32;
    let shared_l1 = half_of(1).filter(|bytes| 2 * bytes >= SHARED_L1_BYTES);
    let memory = gpu.memory.map(|memory| (memory.bytes / 4).min(LARGEST_SET_BYTES));
    let reads = [
        memory.map(|bytes| read_once("HBMBw", bytes, blocks)),
        half_of(3).map(|bytes| read_in_step("MALLBw", bytes, blocks)),
        half_of(2).map(|bytes| read_apart("L2Bw", bytes, blocks)),
        if is_rdna { shared_l1 } else { Some(NEAREST_BYTES) }
            .map(|bytes| read_apart("L1Bw", bytes, blocks)),
        is_rdna.then(|| read_apart("L0Bw", NEAREST_BYTES, blocks)),
        Some(read("LDSBw", "READ_LDS", PAGE_BYTES, blocks)),
    ];
    let waves = u64::from(THREADS) / gpu.fact("wave_front_size").max(1);
    let computations = arithmetic::for_architecture(&gpu.name).into_iter();
    reads
        .into_iter()
        .flatten()
        .chain(computations.map(|entry| compute(entry, blocks, waves)))
        .collect()
}

fn source(macros: &[(&str, &str)], per_round: u64) -> String {
    let lines = macros.iter().map(|(name, value)| format!("#define {name} {value}\n"));
    let lines: String = lines.collect();
    format!("#define THREADS {THREADS}\n#define PER_ROUND {per_round}\n{lines}{KERNELS}")
}

fn read(column: &'static str, kind: &str, bytes: u64, blocks: u64) -> Benchmark {
    Benchmark {
        column,
        source: source(&[(kind, "1")], LOADS_PER_ROUND),
        bytes,
        blocks: blocks as u32,
        arguments: Vec::new(),
        rounds: None,
        work_per_block: (LOADS_PER_ROUND * PAGE_BYTES) as f64,
    }
}

fn whole_pages(bytes: u64) -> u64 {
    1 << (bytes / PAGE_BYTES).max(1).ilog2()
}

/// The blocks start spread over a set that each of them reads whole, as a cache near them holds it.
fn read_apart(column: &'static str, bytes: u64, blocks: u64) -> Benchmark {
    let pages = whole_pages(bytes);
    let arguments = vec![pages - 1, 1, (pages << 8) / blocks];
    Benchmark { arguments, ..read(column, "READ_MEMORY", pages * PAGE_BYTES, blocks) }
}

/// The blocks sweep the set side by side, so none finds what another has just read in a nearer cache.
fn read_in_step(column: &'static str, bytes: u64, blocks: u64) -> Benchmark {
    let pages = whole_pages(bytes);
    let arguments = vec![pages - 1, blocks, 1 << 8];
    Benchmark { arguments, ..read(column, "READ_MEMORY", pages * PAGE_BYTES, blocks) }
}

/// A launch reads no byte twice.
fn read_once(column: &'static str, bytes: u64, blocks: u64) -> Benchmark {
    let rounds = (whole_pages(bytes) / (blocks * LOADS_PER_ROUND)).max(1);
    Benchmark { rounds: Some(rounds as u32), ..read_in_step(column, bytes, blocks) }
}

fn compute(entry: &Arithmetic, blocks: u64, waves: u64) -> Benchmark {
    let (chains, per_round, work) = match entry.work {
        Work::PerThread(operations) => ("8", 256, u64::from(operations * THREADS)),
        Work::PerWave(operations) => ("4", 16, u64::from(operations) * waves),
    };
    let macros = [
        ("CHAINS", chains),
        ("OPERAND", entry.operand),
        ("ACCUMULATOR", entry.accumulator),
        ("OPERATION(a, b, c)", entry.operation),
    ];
    Benchmark {
        column: entry.column,
        source: source(&macros, per_round),
        bytes: ARITHMETIC_BYTES,
        blocks: blocks as u32,
        arguments: Vec::new(),
        rounds: None,
        work_per_block: (per_round * work) as f64,
    }
}
