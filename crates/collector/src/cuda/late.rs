//! Joining a program that has started CUDA, and leaving it again.

use journal::rows::Cause;
use vendor::cuda::Driver;
use vendor::library::find_loaded;

use super::{Cuda, rival};
use crate::recorder::Recorder;

pub fn is_in_use() -> bool {
    find_loaded("libcuda.so").is_some() && Driver::open().is_ok_and(|driver| driver.is_started())
}

/// CUPTI starts only once the kernels that are running have ended.
pub fn start_late(recorder: &'static Recorder) -> Result<(), String> {
    Cuda::start(recorder).map_err(|(_, message): (Cause, _)| message)
}

impl Cuda {
    /// Where CUPTI could not be detached, it is left with nothing to do, and free for another tool.
    pub(super) fn leave_idle(&self) {
        if let Some(driving) = self.owner.drive().filter(|_| !self.is_detached()) {
            self.listeners.get().inspect(|listeners| listeners.unsubscribe(&self.cupti));
            self.note_failure(self.set_resources_traced(&driving, false));
            self.note_failure(self.cupti.flush_everything());
            if self.is_counting() {
                self.note_failure(self.cupti.set_flushing_by_itself(true));
            }
        }
        self.owner.let_go();
        rival::lend_clock(false);
    }
}
