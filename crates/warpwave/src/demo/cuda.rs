//! A small solver with two common faults: it uploads from pageable memory in every step, and its
//! reduction runs in a single block.

use std::ffi::CString;

use vendor::cuda::{Context, Driver, LaunchShape};

const THREADS: u32 = 256;
const BLOCKS: u32 = 16_384;
const STEPS: usize = 40;
const SWEEPS_PER_STEP: usize = 10;

pub(super) fn run() -> anyhow::Result<()> {
    let driver = Driver::open()?;
    let context = Context::new(&driver, 0)?;
    let ptx = CString::new(include_str!("kernels.ptx"))?;
    let [smooth, residual] = context.load(&ptx, [c"smooth", c"residual"])?;

    let bytes = (BLOCKS * THREADS + 2) as usize * size_of::<f32>();
    let fields = [context.allocate(bytes)?, context.allocate(bytes)?];
    let boundary = vec![0x3f; bytes / 4];
    fields.iter().try_for_each(|field| field.fill(0))?;
    let shape = |blocks| LaunchShape { blocks, threads: THREADS };
    for _ in 0..STEPS {
        fields[0].upload(&boundary)?;
        for sweep in 0..SWEEPS_PER_STEP {
            let [from, to] = [sweep, sweep + 1].map(|turn| fields[turn % 2].address);
            // SAFETY: the kernel takes these two parameters.
            unsafe { context.launch(smooth, shape(BLOCKS), &[from, to]) }?;
        }
        // SAFETY: as above.
        unsafe { context.launch(residual, shape(1), &[fields[1].address, BLOCKS.into()]) }?;
    }
    Ok(context.synchronise()?)
}
