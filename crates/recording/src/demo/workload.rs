//! A small solver with two common faults: it uploads from pageable memory in every step, and its
//! reduction runs in a single block.

use crate::own_kernels::Source;

const THREADS: u32 = 256;
const BLOCKS: u32 = 16_384;
const STEPS: usize = 40;
const SWEEPS_PER_STEP: usize = 10;

const SOURCE: Source<2> = Source {
    ptx: include_str!("kernels.ptx"),
    hip: include_str!("kernels.hip"),
    kernels: [c"smooth", c"residual"],
};
const SMOOTH: usize = 0;
const RESIDUAL: usize = 1;

pub fn run() -> anyhow::Result<()> {
    SOURCE.run(1, |gpu| {
        let bytes = (BLOCKS * THREADS + 2) as usize * size_of::<f32>();
        let fields = [gpu.allocate(bytes)?, gpu.allocate(bytes)?];
        let boundary = vec![0x3f; bytes / 4];
        for _ in 0..STEPS {
            fields[0].upload(&boundary)?;
            for sweep in 0..SWEEPS_PER_STEP {
                let [from, to] = [sweep, sweep + 1].map(|turn| fields[turn % 2].address());
                // SAFETY: the kernel takes these two parameters.
                unsafe { gpu.launch(SMOOTH, BLOCKS, THREADS, &[from, to]) }?;
            }
            // SAFETY: as above.
            unsafe { gpu.launch(RESIDUAL, 1, THREADS, &[fields[1].address(), BLOCKS.into()]) }?;
        }
        gpu.synchronise()
    })
}
