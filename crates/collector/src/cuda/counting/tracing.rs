//! Changes how kernels are traced for as long as a measured one is being launched.
//!
//! The usual tracing patches code into kernels. The hardware would count that code, a few percent
//! of a short kernel, and counters that patch kernels themselves would stay zero. The record of a
//! replayed kernel would never be complete, and a kill would lose it. The kind of tracing that runs
//! kernels one at a time patches nothing, but must never meet a collective. The kind holds for the
//! whole process, so launches of the two sorts keep apart, even on two GPUs.

use std::sync::{Condvar, Mutex, PoisonError};

use vendor::cupti::activity::kind;

use crate::cuda::{Cuda, PATIENCE};
use crate::guard::lock;

static UNDER_WAY: Mutex<UnderWay> = Mutex::new(UnderWay { measured: 0, others: 0, waiting: 0 });
static ENDED: Condvar = Condvar::new();

struct UnderWay {
    measured: u32,
    others: u32,
    waiting: u32,
}

/// One launch, from its entry to its exit.
pub struct Traced {
    cuda: &'static Cuda,
    pub is_measured: bool,
}

impl Traced {
    /// A launch is not measured after all if one of the other sort takes too long.
    pub fn begin(cuda: &'static Cuda, to_measure: bool) -> Self {
        let is_barred = |all: &mut UnderWay| 0 < if to_measure { all.others } else { all.measured };
        let mut all = lock(&UNDER_WAY);
        all.waiting += 1;
        let waited = ENDED.wait_timeout_while(all, PATIENCE, is_barred);
        let (mut all, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        all.waiting -= 1;
        let is_measured = to_measure && !wait.timed_out();
        all.measured += u32::from(is_measured);
        all.others += u32::from(!is_measured);
        if is_measured && all.measured == 1 {
            swap(cuda, kind::CONCURRENT_KERNEL, kind::KERNEL);
        }
        Self { cuda, is_measured }
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        let mut all = lock(&UNDER_WAY);
        all.measured -= u32::from(self.is_measured);
        all.others -= u32::from(!self.is_measured);
        if self.is_measured && all.measured == 0 {
            swap(self.cuda, kind::KERNEL, kind::CONCURRENT_KERNEL);
        }
        if all.waiting > 0 {
            ENDED.notify_all();
        }
    }
}

fn swap(cuda: &Cuda, from: u32, to: u32) {
    if let Some(_using) = cuda.use_cupti() {
        cuda.note_failure(cuda.cupti.set_kind(from, false));
        if cuda.recorder.gate.is_collecting() {
            cuda.note_failure(cuda.cupti.set_kind(to, true));
        }
    }
}
