//! Collection on NVIDIA, through CUPTI.

mod attribution;
mod buffers;
mod calls;
mod code;
mod counter_sampling;
mod counting;
mod detaching;
mod late;
pub mod listener;
mod owner;
mod pc_sampling;
mod profiler_api;
mod requests;
mod right_of_way;
mod rival;
mod running;
mod shortcomings;
mod streams;
mod tracing;
mod translate;
mod updated_nodes;

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use journal::rows::{Api, Cause, Severity};
use journal::settings::Settings;
use rustc_hash::FxBuildHasher;
use vendor::cuda::{Driver, Version};
use vendor::cupti::Cupti;
use vendor::cupti::profiler::counts_instructions;
use vendor::cupti::records::Record;

use self::buffers::Buffers;
use self::calls::Calls;
use self::detaching::Detachment;
pub use self::late::{is_in_use, start_late};
use self::listener::{Listener, Listeners};
use self::owner::{Driving, Owner};
use self::right_of_way::{Launches, RightOfWay};
use self::shortcomings::Shortcomings;
use self::translate::Translator;
use self::updated_nodes::UpdatedNodes;
use crate::guard::{guarded, lock};
use crate::recorder::{Backend, Recorder};
use crate::running::Running;
use crate::sync::{Alone, Turns};
use crate::windows::SWITCH_PATIENCE;

/// How long the end of a recording waits for running kernels. Some never end.
const PATIENCE: Duration = Duration::from_secs(1);

/// That of the latest recording. CUDA does not survive a fork, so a child must ignore its parent's.
static CUDA: AtomicPtr<Cuda> = AtomicPtr::new(null_mut());

pub struct Cuda {
    pub recorder: &'static Recorder,
    pub driver: Driver,
    pub cupti: Cupti,
    driver_version: Version,
    calls: Calls,
    buffers: Buffers,
    translator: Mutex<Translator>,
    running: Running,
    listeners: OnceLock<Listeners>,
    owner: Owner,
    right_of_way: RightOfWay,
    detachment: Detachment,
    updated_nodes: UpdatedNodes,
    keeps_times: AtomicBool,
}

/// The driver calls this from the program's first CUDA call. CUDA must not be used here.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    guarded(|| {
        let Some(recorder) = Recorder::get() else { return };
        if let Err((cause, message)) = Cuda::start(recorder) {
            let message = format!("Nothing on the GPU was recorded: {message}");
            recorder.loss(cause, Severity::Lost, None, &message);
        }
        // From here on, even a crash leaves word that this process started the GPU.
        recorder.disk.save();
    });
    // Anything else would make the program's call fail.
    1
}

/// What goes on beside tracing.
fn listeners(cuda: &'static Cuda) -> Vec<Box<dyn Listener>> {
    let mut listeners: Vec<Box<dyn Listener>> = Vec::new();
    let Settings { pc_sampling, counters, counter_sampling, .. } = &cuda.recorder.settings;
    // It comes first, so that a launch waits before it holds anything.
    if pc_sampling.is_some() || counters.is_some() || counter_sampling.is_some() {
        listeners.push(Box::new(Launches(cuda)));
    }
    if cuda.recorder.settings.windows.started_by_program {
        listeners.push(Box::new(profiler_api::ProfilerApi(cuda.recorder)));
    }
    if crate::operators::start(cuda.recorder) {
        listeners.push(Box::new(attribution::Attributor::new(cuda)));
    }
    if cuda.recorder.settings.memory {
        listeners.push(Box::new(requests::Requests::new(cuda)));
    }
    let groups = counters.iter().flat_map(|counters| &counters.plans).flat_map(|plan| &plan.groups);
    if pc_sampling.is_some() || groups.into_iter().any(|group| counts_instructions(group)) {
        listeners.push(Box::new(code::Modules(cuda)));
    }
    if let Some(settings) = *pc_sampling {
        listeners.push(Box::new(pc_sampling::PcSampler::new(cuda, settings)));
    }
    if let Some(settings) = counters {
        listeners.push(Box::new(counting::Counting::new(cuda, settings)));
    }
    if let Some(settings) = counter_sampling {
        listeners.push(Box::new(counter_sampling::Sampling::new(cuda, settings)));
    }
    listeners
}

impl Cuda {
    fn get() -> Option<&'static Self> {
        let recorder = Recorder::started()?;
        // SAFETY: the pointer is null or comes from a leaked box.
        unsafe { CUDA.load(Ordering::Acquire).as_ref() }
            .filter(|cuda| std::ptr::eq(cuda.recorder, recorder))
    }

    /// Fails with the cause of a loss and its message.
    fn start(recorder: &'static Recorder) -> Result<(), (Cause, String)> {
        // The driver can call twice, and our own subscription would then pass for another tool's.
        if Self::get().is_some() {
            return Ok(());
        }
        let missing = |error: vendor::Error| (Cause::NoCupti, format!("{error}."));
        let driver = Driver::open().map_err(missing)?;
        let driver_version = driver.version().map_err(missing)?;
        let Settings { cupti: named, cupti_folders, .. } = &recorder.settings;
        let cupti = Cupti::loaded().or_else(|| named.as_deref().map(Cupti::open));
        let cupti =
            cupti.unwrap_or_else(|| Cupti::find(driver_version, cupti_folders)).map_err(missing)?;
        rival::check_absent(&cupti)?;
        let new = Self {
            calls: Calls::new(&cupti, &recorder.settings.domains),
            buffers: Buffers::default(),
            translator: Mutex::new(Translator::new(Shortcomings::new(&cupti, &recorder.settings))),
            running: Running::default(),
            listeners: OnceLock::new(),
            owner: Owner::default(),
            right_of_way: RightOfWay::default(),
            detachment: Detachment::default(),
            updated_nodes: UpdatedNodes::default(),
            keeps_times: AtomicBool::new(false),
            recorder,
            driver,
            driver_version,
            cupti,
        };
        let cuda: &'static Self = Box::leak(Box::new(new));
        CUDA.store(std::ptr::from_ref(cuda).cast_mut(), Ordering::Release);
        cuda.configure().map_err(|error| (Cause::CuptiFailed, cuda.explain(&error)))?;
        recorder.attach(cuda);
        Ok(())
    }

    fn configure(&'static self) -> vendor::Result<()> {
        self.owner.drive().map_or(Ok(()), |driving| self.set_up_tracing(&driving))?;
        self.listeners.get_or_init(|| Listeners::new(listeners(self))).subscribe(&self.cupti)?;
        self.recorder.write(|batch| {
            let key = batch.text("cupti");
            let value = batch.text(self.cupti.describe(self.driver_version));
            batch.push(&journal::rows::Property { device: None, key, value });
            if self.keeps_times.load(Ordering::Relaxed) {
                let (key, value) = (batch.text("times_outlast_faults"), batch.text("yes"));
                batch.push(&journal::rows::Property { device: None, key, value });
            }
        });
        Ok(())
    }

    /// All that CUPTI forgets when it is detached.
    fn set_up_tracing(&self, driving: &Driving) -> vendor::Result<()> {
        self.cupti.use_system_thread_ids()?;
        rival::lend_clock(true);
        self.cupti.use_clock(rival::clock)?;
        // It adds 0.3 us to each kernel's time, which rates from counters must not have.
        // Confidential computing refuses it.
        let keeps_times = !self.is_counting() && self.cupti.keep_times_on_host().is_ok();
        self.keeps_times.store(keeps_times, Ordering::Relaxed);
        self.buffers.register(&self.cupti)?;
        if self.is_late() {
            // A call that was under way as an earlier recording ended found no buffer.
            let _ = self.cupti.dropped_records(0, 0);
        }
        if self.is_counting() {
            self.cupti.set_flushing_by_itself(false)?;
        }
        self.set_resources_traced(driving, true)?;
        if self.is_late() { self.list_resources(driving) } else { Ok(()) }
    }

    /// The error with the library's and the driver's versions, and a next step.
    pub fn explain(&self, error: &vendor::Error) -> String {
        self.cupti.explain(error, self.driver_version)
    }

    fn note_failure(&self, result: vendor::Result<()>) {
        if let Err(error) = result {
            let message = format!("Records are missing: {}", self.explain(&error));
            self.recorder.loss(Cause::CuptiFailed, Severity::Lost, None, &message);
        }
    }

    /// CUPTI can deadlock if it gathers records, whether asked to or by itself, while it sets counters
    /// up, patches a kernel or replays one.
    fn is_counting(&self) -> bool {
        self.recorder.settings.counters.is_some()
    }

    fn replays_kernels(&self) -> bool {
        self.recorder.settings.counters.as_ref().is_some_and(|counters| counters.replay_kernels)
    }

    /// For ending a measurement at exit. If a launch lasts too long, its `values` are left unread.
    fn between_last_launches(&self, values: &str) -> Option<Alone<'_>> {
        let alone = self.owner.launches.alone_within(SWITCH_PATIENCE);
        if alone.is_none() {
            let message = format!(
                "The last {values} may be missing: a launch or copy was still under way when the \
                 program ended. Join its threads before it exits."
            );
            self.recorder.loss(Cause::RunningAtExit, Severity::Doubtful, None, &message);
        }
        alone
    }

    fn has_seen_device(&self) -> bool {
        lock(&self.translator).has_seen_device()
    }

    fn each_listener(&self, visit: impl Fn(&dyn Listener)) {
        self.listeners.get().into_iter().flat_map(Listeners::iter).for_each(visit);
    }

    fn is_own_call(&self, record: &Record) -> bool {
        let Record::DriverCall(call) = record else { return false };
        let function = self.calls.function(Api::Driver, call.id);
        function.is_some_and(|it| counting::records::is_own_call(call.correlation, it.name))
    }

    /// # Safety
    /// `buffer` must be one that CUPTI has just returned, with `filled` bytes of records.
    unsafe fn take_records(&self, buffer: *mut u8, filled: usize) {
        let mut translator = lock(&self.translator);
        let result = self.recorder.write(|batch| {
            // SAFETY: the caller vouches for the buffer.
            unsafe {
                let first_id = translator.first_correlation;
                self.cupti.for_each_record(buffer, filled, first_id, |record| {
                    if let Record::Kernel(kernel) = record {
                        self.stay_for_peers(kernel);
                    }
                    self.recorder.gate.count_record(|| match record {
                        Record::Kernel(kernel) => {
                            Some((FxBuildHasher.hash_one(kernel.name.bytes()), kernel.end))
                        }
                        _ => None,
                    });
                    let mut add = |record: &Record, batch: &mut journal::Batch| match *record {
                        Record::Kernel(&(mut kernel)) if kernel.graph != 0 => {
                            kernel.graph_node =
                                self.updated_nodes.id_in(kernel.graph_node, kernel.correlation);
                            translator.add(&Record::Kernel(&kernel), &self.calls, batch)
                        }
                        _ => translator.add(record, &self.calls, batch),
                    };
                    match self.is_counting() {
                        true if self.is_own_call(&record) => {}
                        true => counting::records::correct(&record, batch, add),
                        false => add(&record, batch),
                    }
                })
            }
        });
        self.note_failure(result);
    }
}

impl Backend for Cuda {
    fn launches(&self) -> Option<&Turns> {
        Some(&self.owner.launches)
    }

    fn wake(&self) {
        self.owner.drive().inspect(|driving| self.attach_again(driving));
    }

    fn set_collecting(&self, on: bool) {
        if let Some(driving) = self.owner.drive()
            && (on || !self.detach(&driving))
        {
            self.set_tracing(&driving, on);
        }
        self.each_listener(|listener| listener.set_collecting(on));
    }

    fn flush(&self) -> bool {
        self.each_listener(|listener| listener.flush());
        let Some(driving) = self.owner.drive().filter(|_| !self.is_detached()) else { return true };
        if self.buffers.requests_since_flush() == 0 {
            let is_idle = !self.recorder.gate.is_collecting() && self.buffers.all_returned();
            if is_idle || rival::is_cupti_gone(self, &driving) {
                return true;
            }
        }
        let is_done = self.flush_finished_work(&driving);
        self.name_running_kernels();
        is_done
    }

    fn finish(&self) {
        self.each_listener(|listener| listener.finish());
        if let Some(driving) = self.owner.drive()
            && !self.is_detached()
            && !rival::is_cupti_gone(self, &driving)
        {
            self.drain(&driving);
        }
    }

    fn salvage(&self) {
        if let Some(driving) = self.owner.drive()
            && !self.is_detached()
            && !rival::is_cupti_gone(self, &driving)
        {
            self.flush_unfinished_work(&driving);
        }
    }

    fn leave(&self) {
        self.leave_idle();
    }
}
