//! The program that the self-test records.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::own_kernels::{Gpu, Memory, Source};

pub const KERNEL: &str = "known_work";
pub const LAUNCHES: usize = 8;
pub const BLOCK_THREADS: u32 = 256;
/// Large enough that AMD's runtime gives it to a copy engine.
pub const UPLOAD_BYTES: usize = 16 << 20;

/// At this step a launch takes a few milliseconds, in which every GPU takes samples.
const FULL_STEP: u32 = 10;
/// The work grows no further than this, so that a slow device such as an emulator gets through.
const LONGEST_LAUNCH: Duration = Duration::from_millis(400);

/// Each step is four times the work of the last: first in more blocks, then in more rounds.
#[derive(Clone, Copy)]
pub struct Size(pub u32);

impl Size {
    fn blocks(self) -> u32 {
        4u32.pow(self.0.min(5))
    }

    fn rounds(self) -> u64 {
        4u64.pow(self.0.clamp(5, FULL_STEP) - 4)
    }

    pub fn threads(self) -> u32 {
        self.blocks() * BLOCK_THREADS
    }

    pub fn multiply_adds(self) -> u64 {
        64 * self.rounds()
    }
}

const SOURCE: Source<1> = Source {
    ptx: include_str!("known_work.ptx"),
    hip: include_str!("known_work.hip"),
    kernels: [c"known_work"],
};

fn launch(gpu: &dyn Gpu, values: &dyn Memory, size: Size) -> vendor::Result<()> {
    // SAFETY: the kernel takes these two parameters.
    unsafe { gpu.launch(0, size.blocks(), BLOCK_THREADS, &[values.address(), size.rounds()]) }
}

pub fn run(size: Size) -> anyhow::Result<()> {
    SOURCE.run(usize::MAX, |gpu| {
        let values = gpu.allocate(UPLOAD_BYTES)?;
        values.upload(&vec![0; UPLOAD_BYTES])?;
        (0..LAUNCHES).try_for_each(|_| launch(gpu, &*values, size))?;
        gpu.synchronise()
    })
}

/// The largest size that the first GPU runs quickly.
pub fn fitting_size() -> anyhow::Result<Size> {
    let largest = Cell::new(Size(0));
    SOURCE.run(1, |gpu| {
        let values = gpu.allocate(4 * Size(FULL_STEP).threads() as usize)?;
        let is_quick = |size| {
            let start = Instant::now();
            launch(gpu, &*values, size)?;
            gpu.synchronise().map(|()| start.elapsed() < LONGEST_LAUNCH)
        };
        // A second try, since the first may have loaded code or waited for a busy host.
        for size in (1..=FULL_STEP).map(Size) {
            if !is_quick(size)? && !is_quick(size)? {
                break;
            }
            largest.set(size);
        }
        Ok(())
    })?;
    Ok(largest.get())
}
