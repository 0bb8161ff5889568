//! Counters of single kernels on NVIDIA.
//!
//! CUPTI measures whatever is launched while it is switched on, so a GPU's state stays locked from
//! a launch's entry to its exit, and a launch on another thread cannot be taken for this one.

mod captures;
mod gpu;
mod graphs;
mod head_start;
mod instructions;
mod launch_facts;
mod meter;
mod peers;
mod rare;
pub mod records;

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard};

use journal::CounterSettings;
use journal::rows::{Cause, Severity};
use rustc_hash::FxHashMap;
use vendor::cuda::Handle;
use vendor::cupti::callbacks::{GRAPH_LAUNCH, ResourceData, domain, is_launch, resource};
use vendor::cupti::graphs::changes_executable;
use vendor::cupti::memory_calls::MemoryCall;

use self::captures::Captures;
use self::gpu::Gpu;
use self::graphs::{Graphs, Known};
use self::head_start::HeadStart;
use self::rare::Keeper;
use super::Cuda;
use super::listener::{Call, Listener, unheard};
use super::owner::Driving;
use crate::guard::lock;
use crate::rotation::Turn;

const RESET: &str = "cuDevicePrimaryCtxReset";
const RELEASE: &str = "cuDevicePrimaryCtxRelease";
const DESTRUCTION: &str = "cuCtxDestroy";

type SharedGpu = &'static Mutex<Gpu>;
/// By ordinal; `None` for one that has no counters.
type Gpus = FxHashMap<u32, Option<SharedGpu>>;

/// What a thread holds from a launch's entry to its exit.
struct Launching {
    gpu: MutexGuard<'static, Gpu>,
    driving: Option<Driving<'static>>,
    /// The graph that a stand-in is running for.
    apart: Option<Known>,
}

thread_local! {
    static LAUNCHING: RefCell<Option<Launching>> = const { RefCell::new(None) };
}

pub struct Counting {
    cuda: &'static Cuda,
    settings: &'static CounterSettings,
    gpus: Mutex<Gpus>,
    head_start: HeadStart,
    captures: Captures,
    graphs: Graphs,
    keeper: Option<&'static Keeper>,
}

impl Counting {
    pub fn new(cuda: &'static Cuda, settings: &'static CounterSettings) -> &'static Self {
        let keeper = settings.replay_rare_kernels.then(|| &*Box::leak(Box::new(Keeper::new(cuda))));
        let ((gpus, head_start, captures), graphs) = (Default::default(), Graphs::new(cuda));
        Box::leak(Box::new(Self { cuda, settings, gpus, head_start, captures, graphs, keeper }))
    }

    fn gpu_of(&self, launch: &Call, may_begin: bool) -> Option<SharedGpu> {
        let (device, mut gpus) = (self.cuda.driver.current_device().ok()?, lock(&self.gpus));
        if !may_begin {
            return *gpus.get(&device)?;
        }
        // SAFETY: a launch's context is the current one.
        unsafe { self.ready(&mut gpus, device, launch.data.context) }
    }

    /// # Safety
    /// `context` must be current, and belong to `device`.
    unsafe fn ready(&self, gpus: &mut Gpus, device: u32, context: Handle) -> Option<SharedGpu> {
        *gpus.entry(device).or_insert_with(|| {
            // SAFETY: the caller vouches for the context.
            let gpu =
                unsafe { Gpu::new(self.cuda, (self.settings, self.keeper), (device, context)) };
            let gpu = gpu.unwrap_or_else(|cause| {
                report_failure(self.cuda, device, &cause);
                None
            });
            gpu.map(|gpu| &*Box::leak(Box::new(Mutex::new(gpu))))
        })
    }

    fn after_allocation(&'static self, call: &Call) {
        let (Cuda { driver, recorder, owner, .. }, context) =
            (self.cuda, call.data.context as usize);
        // SAFETY: the null stream is always there.
        let is_green = || unsafe { driver.is_in_green_context(std::ptr::null_mut()) };
        if recorder.gate.is_collecting()
            && owner.is_ours()
            && !self.captures.are_under_way()
            && !is_green()
        {
            self.head_start.take(move |has_lock| {
                let (mut gpus, context) = (lock(&self.gpus), context as Handle);
                has_lock();
                // SAFETY: the calls that end a context wait for the lock first.
                let _ = unsafe {
                    driver.in_context(context, || {
                        driver.current_device().map(|device| self.ready(&mut gpus, device, context))
                    })
                };
            });
        }
    }

    fn all_gpus(&self) -> Vec<SharedGpu> {
        lock(&self.gpus).values().flatten().copied().collect()
    }

    fn before_launch(&self, call: &Call) -> Option<Launching> {
        // SAFETY: the stream is that of a launch that is under way.
        let is_green = call
            .launch_stream()
            .is_some_and(|stream| unsafe { self.cuda.driver.is_in_green_context(stream) });
        if is_green {
            let message = "Kernels in green contexts are timed but not measured, since CUPTI would \
                           set their counts against the whole GPU.";
            self.cuda.recorder.loss(Cause::CountersSkipped, Severity::Note, Some(1), message);
        }
        let mut gpu = lock(self.gpu_of(call, !is_green)?);
        let (mut driving, mut apart) = (None, None);
        if self.captures.are_under_way() {
            return None;
        } else if is_green {
            // Such kernels are often meant to run beside others, and to wait for them.
            gpu.let_pass(Turn::Excluded);
        } else if call.name == GRAPH_LAUNCH {
            // SAFETY: a graph's launch has the graph first.
            let graph = self
                .graphs
                .get(unsafe { call.data.first_argument().as_ref() }.map_or(0, |&graph| graph));
            apart = gpu.before_graph(call, &graph).then_some(graph);
        } else {
            driving = gpu.before_launch(call);
        }
        Some(Launching { gpu, driving, apart })
    }

    fn on_launch(&self, call: &Call) {
        let Cuda { recorder, owner, .. } = self.cuda;
        let _ = LAUNCHING.try_with(|launching| {
            if let Some(Launching { mut gpu, driving, apart }) =
                launching.take().filter(|_| !call.is_entry())
            {
                drop(driving);
                match apart {
                    Some(graph) => gpu.run_apart(call, &graph),
                    None => gpu.after_launch(call),
                }
            } else if call.is_entry()
                && recorder.gate.is_collecting()
                && !recorder.is_finished()
                && owner.is_ours()
            {
                launching.replace(self.before_launch(call));
            }
        });
    }

    fn before_context_ends(&self, call: &Call) {
        let gpus = self.all_gpus();
        // SAFETY: one call takes a device's ordinal, and the other a context.
        let context = unsafe {
            let argument = call.data.first_argument();
            match call.name {
                RESET if self.cuda.driver.current_device().ok() != Some(*argument.cast()) => return,
                RESET => call.data.context,
                _ => *argument as Handle,
            }
        };
        let is_wanted = gpus.into_iter().any(|gpu| lock(gpu).has_rare_launches(Some(context)));
        if let Some(_between_launches) =
            is_wanted.then(|| self.cuda.between_last_launches("counters")).flatten()
        {
            self.replay_rare_launches(Some(context));
        }
    }

    /// Launches must be held back.
    fn replay_rare_launches(&self, context: Option<Handle>) {
        let Cuda { recorder, owner, .. } = self.cuda;
        records::set_call(None);
        for mut gpu in self.all_gpus().into_iter().map(lock) {
            if self.captures.are_under_way() || !gpu.has_rare_launches(context) {
                continue;
            }
            // What the program did is safe first, and its records say how long the kernels take.
            gpu.save();
            let Some(driving) = owner.drive() else { return };
            self.cuda.flush_finished_work(&driving);
            self.cuda.set_tracing(&driving, false);
            recorder.disk.save();
            gpu.replay_rare_launches(context);
            if recorder.gate.is_collecting() && context.is_some() {
                self.cuda.set_tracing(&driving, true);
            }
        }
    }
}

impl Listener for &'static Counting {
    fn wants_call(&self, in_domain: u32, name: &str) -> bool {
        let is_wanted = is_launch(name)
            || Captures::wants_call(name)
            || changes_executable(name)
            || (self.keeper.is_some()
                && ([RESET, DESTRUCTION, RELEASE].contains(&name) || Keeper::wants_call(name)));
        in_domain == domain::DRIVER_API && is_wanted
    }

    fn wanted_resource_events(&self) -> &[u32] {
        use resource::{
            CONTEXT_CREATED, CONTEXT_DESTROY_STARTING, GRAPHNODE_CLONED, MODULE_LOADED,
        };
        &[CONTEXT_CREATED, CONTEXT_DESTROY_STARTING, GRAPHNODE_CLONED, MODULE_LOADED]
    }

    fn on_call(&self, call: &Call) {
        records::set_call(
            self.cuda.recorder.gate.is_collecting().then_some(call.data.correlation_id),
        );
        if call.is_entry() {
            records::note_call(call.data.correlation_id, call.name);
        }
        match call.name {
            name if is_launch(name) => self.on_launch(call),
            // Each capture takes the locks, so that none begins under a measured launch.
            name if Captures::wants_call(name) => self.captures.on_call(call, |is_first| {
                for mut gpu in self.all_gpus().into_iter().map(lock) {
                    if is_first {
                        gpu.try_release();
                    }
                }
            }),
            name if changes_executable(name) => self.graphs.on_call(call),
            RESET | DESTRUCTION if call.is_entry() => self.before_context_ends(call),
            // It may end the context, which the profiler may still be readying itself in.
            RELEASE | RESET | DESTRUCTION => drop(self.all_gpus()),
            name => {
                self.keeper.inspect(|keeper| keeper.on_call(call, self.captures.are_under_way()));
                let takes_memory =
                    matches!(MemoryCall::named(name), Some(MemoryCall::Allocate | MemoryCall::Map));
                if takes_memory && !call.is_entry() && call.has_succeeded() {
                    self.after_allocation(call);
                }
            }
        }
    }

    fn on_resource(&self, event: u32, data: &ResourceData) {
        match event {
            // SAFETY: this is the callback for a cloned node.
            resource::GRAPHNODE_CLONED => unsafe { self.graphs.note_clone(data) },
            resource::CONTEXT_DESTROY_STARTING => {
                self.all_gpus().into_iter().for_each(|gpu| lock(gpu).forget_context(data.context));
            }
            _ => {}
        }
        self.keeper.inspect(|keeper| keeper.on_resource(event, data));
    }

    fn flush(&self) {
        // A launch may block for as long as the GPU is busy, and the trace must not wait for it.
        let idle = self.all_gpus().into_iter().filter_map(|gpu| gpu.try_lock().ok());
        idle.filter(|_| !self.captures.are_under_way()).for_each(|mut gpu| gpu.rest());
    }

    fn finish(&self) {
        // Launches are held back, or one into a full queue would always have its GPU locked.
        let Some(_between_launches) = self.cuda.between_last_launches("counters") else { return };
        if crate::exit::has_program_ended() {
            unheard(|| self.replay_rare_launches(None));
        }
        self.all_gpus().into_iter().for_each(|gpu| lock(gpu).end());
    }
}

fn report_failure(cuda: &Cuda, device: u32, cause: &str) {
    let message = format!("Counters of GPU {device} are missing: {cause}");
    cuda.recorder.loss(Cause::CountersFailed, Severity::Lost, None, &message);
}
