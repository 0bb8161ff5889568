//! The program that the self-test records.

use crate::own_kernels::Source;

pub const KERNEL: &str = "known_work";
pub const LAUNCHES: usize = 8;
pub const BLOCK_THREADS: u32 = 256;
pub const THREADS: u32 = 1024 * BLOCK_THREADS;
pub const MULTIPLY_ADDS: u64 = 64 * ROUNDS;
/// Large enough that AMD's runtime gives it to a copy engine.
pub const UPLOAD_BYTES: usize = 16 << 20;

/// A launch takes a few milliseconds, in which every GPU takes samples.
const ROUNDS: u64 = 4096;

const SOURCE: Source<1> = Source {
    ptx: include_str!("known_work.ptx"),
    hip: include_str!("known_work.hip"),
    kernels: [c"known_work"],
};

pub fn run() -> anyhow::Result<()> {
    SOURCE.run(usize::MAX, |gpu| {
        let values = gpu.allocate(UPLOAD_BYTES)?;
        values.upload(&vec![0; UPLOAD_BYTES])?;
        let arguments = [values.address(), ROUNDS];
        for _ in 0..LAUNCHES {
            // SAFETY: the kernel takes these two parameters.
            unsafe { gpu.launch(0, THREADS / BLOCK_THREADS, BLOCK_THREADS, &arguments) }?;
        }
        gpu.synchronise()
    })
}
