//! Counters of single kernels on NVIDIA.
//!
//! CUPTI measures whatever is launched while it is switched on, so a GPU's state stays locked from
//! a launch's entry to its exit, and a launch on another thread cannot be taken for this one.

mod gpu;
pub mod launch_facts;
mod meter;
mod peers;

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use journal::CounterSettings;
use journal::rows::{Cause, Severity};
use rustc_hash::FxHashMap;
use vendor::cupti::callbacks::{ResourceData, domain, is_launch, resource};

use self::gpu::Gpu;
use super::Cuda;
use super::listener::{Call, Listener};
use super::owner::Driving;
use crate::guard::lock;

const CAPTURE_BEGINNINGS: [&str; 2] = ["cuStreamBeginCapture", "cuStreamBeginCaptureToGraph"];
const CAPTURE_END: &str = "cuStreamEndCapture";

type SharedGpu = &'static Mutex<Gpu>;

/// What a thread holds from a launch's entry to its exit.
struct Launching {
    gpu: MutexGuard<'static, Gpu>,
    driving: Option<Driving<'static>>,
}

thread_local! {
    static LAUNCHING: RefCell<Option<Launching>> = const { RefCell::new(None) };
}

pub struct Counting {
    cuda: &'static Cuda,
    settings: &'static CounterSettings,
    /// By ordinal; `None` for one that has no counters.
    gpus: Mutex<FxHashMap<u32, Option<SharedGpu>>>,
    /// Streams that are being captured into graphs. Their launches do not run, and waiting for the
    /// GPU meanwhile would ruin the capture.
    captures: AtomicU32,
}

impl Counting {
    pub fn new(cuda: &'static Cuda, settings: &'static CounterSettings) -> Self {
        Self { cuda, settings, gpus: Mutex::default(), captures: AtomicU32::new(0) }
    }

    fn gpu_of(&self, launch: &Call) -> Option<SharedGpu> {
        let device = self.cuda.driver.current_device().ok()?;
        *lock(&self.gpus).entry(device).or_insert_with(|| {
            // SAFETY: a launch's context is the current one.
            let gpu = unsafe { Gpu::new(self.cuda, self.settings, (device, launch.data.context)) };
            let gpu = gpu.unwrap_or_else(|cause| {
                report_failure(self.cuda, device, &cause);
                None
            });
            gpu.map(|gpu| &*Box::leak(Box::new(Mutex::new(gpu))))
        })
    }

    fn all_gpus(&self) -> Vec<SharedGpu> {
        lock(&self.gpus).values().flatten().copied().collect()
    }

    fn on_launch(&self, call: &Call) {
        if !call.is_entry() {
            if let Some(mut launching) = LAUNCHING.try_with(RefCell::take).ok().flatten() {
                drop(launching.driving);
                launching.gpu.after_launch(call);
            }
        } else if self.cuda.recorder.gate.is_collecting()
            && !self.cuda.recorder.is_finished()
            && self.cuda.owner.is_ours()
            && let Some(gpu) = self.gpu_of(call)
        {
            let mut gpu = lock(gpu);
            if !self.is_capturing() {
                let _ = LAUNCHING.try_with(|launching| {
                    let driving = gpu.before_launch(call);
                    launching.replace(Some(Launching { gpu, driving }))
                });
            }
        }
    }

    fn is_capturing(&self) -> bool {
        self.captures.load(Ordering::SeqCst) > 0
    }

    fn end_capture(&self) {
        let one_less = |captures: u32| captures.checked_sub(1);
        let _ = self.captures.fetch_update(Ordering::SeqCst, Ordering::SeqCst, one_less);
    }
}

impl Listener for Counting {
    fn wants_call(&self, in_domain: u32, name: &str) -> bool {
        in_domain == domain::DRIVER_API
            && (is_launch(name) || CAPTURE_BEGINNINGS.contains(&name) || name == CAPTURE_END)
    }

    fn wanted_resource_events(&self) -> &[u32] {
        &[resource::CONTEXT_DESTROY_STARTING]
    }

    fn on_call(&self, call: &Call) {
        let begins_capture = CAPTURE_BEGINNINGS.contains(&call.name);
        match (call.name, call.is_entry()) {
            (_, true) if begins_capture => {
                let is_first = self.captures.fetch_add(1, Ordering::SeqCst) == 0;
                // Each capture takes the locks, so that none begins under a measured launch.
                for mut gpu in self.all_gpus().into_iter().map(lock) {
                    if is_first {
                        gpu.try_release();
                    }
                }
            }
            (_, false) if begins_capture && !call.has_succeeded() => self.end_capture(),
            (CAPTURE_END, false) => self.end_capture(),
            (name, _) if begins_capture || name == CAPTURE_END => {}
            _ => self.on_launch(call),
        }
    }

    fn on_resource(&self, _: u32, data: &ResourceData) {
        self.all_gpus().into_iter().for_each(|gpu| lock(gpu).forget_context(data.context));
    }

    fn flush(&self) {
        // A launch may block for as long as the GPU is busy, and the trace must not wait for it.
        let idle = self.all_gpus().into_iter().filter_map(|gpu| gpu.try_lock().ok());
        idle.filter(|_| !self.is_capturing()).for_each(|mut gpu| gpu.rest());
    }

    fn finish(&self) {
        // Launches are held back, or one into a full queue would always have its GPU locked.
        let Some(_between_launches) = self.cuda.between_last_launches("counters") else { return };
        self.all_gpus().into_iter().for_each(|gpu| lock(gpu).end());
    }
}

fn report_failure(cuda: &Cuda, device: u32, cause: &str) {
    let message = format!("Counters of GPU {device} are missing: {cause}");
    cuda.recorder.loss(Cause::CountersFailed, Severity::Lost, None, &message);
}
