//! From a call to the stream of the work that it issued, which starts later.

use schema::rows::{Kernel, MemoryCopy};

use super::groups::Groups;
use super::lookup::{Lookup, Wanted};
use crate::scan::CORRELATION;
use crate::{Error, Process};

pub(super) struct CallStreams<'a> {
    process: &'a Process,
    kernels: (Lookup<Kernel>, Groups<'a, Kernel>),
    copies: (Lookup<MemoryCopy>, Groups<'a, MemoryCopy>),
}

impl<'a> CallStreams<'a> {
    pub fn new(process: &'a Process) -> Self {
        let (kernels, copies) = (Groups::new(process, |_| {}), Groups::new(process, |_| {}));
        let of_kernel = |kernel: &Kernel| Some(kernel.correlation_id);
        let of_copy = |copy: &MemoryCopy| Some(copy.correlation_id);
        Self {
            process,
            kernels: (Lookup::new(&kernels, (CORRELATION, of_kernel), |_, _| true), kernels),
            copies: (Lookup::new(&copies, (CORRELATION, of_copy), |_, _| true), copies),
        }
    }

    pub fn find(&mut self, calls: &[Wanted], streams: &mut [Option<u64>]) -> Result<(), Error> {
        let Self { process, kernels, copies } = self;
        kernels
            .0
            .find(&mut kernels.1, calls, |at, row| streams[at] = process.launch(row).stream)?;
        copies.0.find(&mut copies.1, calls, |at, copy| streams[at] = copy.stream)
    }
}
