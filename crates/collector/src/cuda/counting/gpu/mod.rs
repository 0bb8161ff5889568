//! Decides what happens around each launch on one GPU.

mod apart;

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use journal::CounterSettings;
use journal::clock::now_ns;
use journal::rows::{Cause, CounterPass, Severity};
use vendor::GpuLock;
use vendor::cuda::Handle;
use vendor::cuda::launch::Launch;

use self::apart::Apart;
use super::launch_facts::Limits;
use super::meter::{Measured, Meter};
use super::peers::Peers;
use super::rare::{Ending, Keeper};
use super::records::{self, Dispatch, Fate, InGraph, Subject};
use super::report_failure;
use crate::cuda::listener::Call;
use crate::cuda::owner::{Driving, Traced, Tracing};
use crate::cuda::{Cuda, PATIENCE};
use crate::rotation::{Rotation, Shape, Turn};

/// After this long without a measured kernel, the counters go back to the machine.
const IDLE: Duration = Duration::from_millis(600);
/// A pass that is younger is not ended just to save its values, since it would be set up again.
const UNSAVED: Duration = Duration::from_millis(200);
/// How long to wait for another process to give them back.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);

static LAST_DISPATCH: AtomicU32 = AtomicU32::new(0);

/// A kernel that is about to be launched, in the current context, by the program or in its place.
struct Target<'a> {
    call: &'a Call<'a>,
    stream: Handle,
    symbol: &'a str,
    shape: Shape,
    place: Option<InGraph>,
    copy: &'a dyn Fn() -> vendor::Result<Launch>,
}

pub struct Gpu {
    cuda: &'static Cuda,
    keeper: Option<&'static Keeper>,
    device: u32,
    uuid: String,
    rotation: Rotation,
    meter: Meter,
    peers: Peers,
    apart: Apart,
    turn: Turn,
    /// Set during a launch.
    traced: Option<Traced<'static, Cuda>>,
    /// Held for as long as the meter has a session.
    lock: Option<GpuLock>,
    lock_patience: Duration,
    last_measured: Instant,
    /// Nothing was measured since the keeper last gave memory back.
    is_tidy: bool,
    has_ended: bool,
}

impl Gpu {
    /// `None` if nothing is to be counted on it.
    ///
    /// # Safety
    /// `context` must be current, and belong to `device`.
    pub unsafe fn new(
        cuda: &'static Cuda,
        (settings, keeper): (&'static CounterSettings, Option<&'static Keeper>),
        (device, context): (u32, Handle),
    ) -> Result<Option<Self>, String> {
        let explain = |error| cuda.explain(&error);
        let groups = settings.groups(device, &cuda.driver.architecture(device).map_err(explain)?);
        if groups.is_empty() {
            return Ok(None);
        }
        // SAFETY: the caller vouches for the context.
        let meter = unsafe { Meter::new(cuda, (device, context), groups, settings.replay_kernels) };
        let meter = meter.map_err(explain)?;
        Ok(Some(Self {
            uuid: cuda.driver.device_uuid(device).map_err(explain)?,
            rotation: Rotation::new(settings, groups)
                .map_err(|error| error.to_string())?
                .holding_passes(),
            apart: Apart::default(),
            is_tidy: true,
            keeper,
            peers: Peers::default(),
            turn: Turn::Skip,
            traced: None,
            lock: None,
            lock_patience: LOCK_PATIENCE,
            last_measured: Instant::now(),
            has_ended: false,
            cuda,
            device,
            meter,
        }))
    }

    /// What it returns keeps flushes out of CUPTI's replay or patching. Drop it just before [`Self::after_launch`].
    #[must_use]
    pub fn before_launch(&mut self, call: &Call) -> Option<Driving<'static>> {
        let (Some(launch), Some(stream)) = (call.kernel_launch(), call.launch_stream()) else {
            self.let_pass(Turn::WaitsOnPeers);
            return None;
        };
        let (asked, driver) = (launch.stated.configuration, &self.cuda.driver);
        self.before_kernel(&Target {
            symbol: &String::from_utf8_lossy(launch.symbol),
            shape: Shape { grid: asked.grid, block: asked.block, shared_bytes: asked.shared_bytes },
            place: None,
            // SAFETY: the program is making this launch.
            copy: &|| unsafe { driver.copy_launch(&launch.stated) },
            call,
            stream,
        })
        .1
    }

    /// For a launch that is not measured.
    pub fn let_pass(&mut self, turn: Turn) {
        self.turn = turn;
        match turn {
            Turn::Excluded | Turn::WaitsOnPeers => self.attempt(Meter::end_pass),
            // While launches wait for room in the queue, the timer never finds the GPU free.
            _ if self.is_idle() => self.try_release(),
            _ => {}
        }
        self.traced = Some(self.cuda.owner.trace_launch(Tracing::Usual, PATIENCE, self.cuda));
    }

    fn before_kernel(&mut self, target: &Target) -> (Turn, Option<Driving<'static>>) {
        let (context, Shape { grid, block, .. }) = (target.call.data.context, target.shape);
        let (turn, is_kept) =
            if self.has_ended { (Turn::Skip, false) } else { self.take_turn(target) };
        let measured = match turn {
            Turn::Measure { pass, site } => self.set_up(context, pass).then(|| {
                let (nodes, call) = (&self.cuda.updated_nodes, target.call.data.correlation_id);
                let row = CounterPass {
                    dispatch_id: LAST_DISPATCH.fetch_add(1, Ordering::Relaxed) + 1,
                    correlation_id: call.into(),
                    graph_node_id: target.place.map(|place| nodes.id_in(place.node, call)),
                    pass: pass as u32,
                    replays: None,
                    site,
                };
                Measured { row, earlier_passes: Vec::new() }
            }),
            _ => {
                self.tidy_if_idle(context);
                self.let_pass(turn);
                None
            }
        };
        let dispatch = measured.as_ref().map(|measured| Dispatch {
            id: measured.row.dispatch_id,
            launched_ns: now_ns(),
            limits: self
                .meter
                .wants_facts
                .then(|| Limits::new(&self.cuda.driver, (target.copy)().ok())),
            is_kept,
        });
        if dispatch.is_some() || target.place.is_some() {
            let subject =
                target.place.map_or(Subject::OnlyKernel, |_| Subject::Kernel { grid, block });
            records::expect(subject, Fate::Shown { place: target.place, dispatch });
        }
        let Some(measured) = measured else { return (turn, None) };
        self.turn = turn;
        if let Some(keeper) = self.keeper.filter(|_| is_kept) {
            keeper.note_measured(context, measured.clone());
        }
        let driving = self.keep_flushes_out();
        self.attempt(|meter| meter.start(measured));
        (turn, driving)
    }

    fn keep_flushes_out(&self) -> Option<Driving<'static>> {
        let is_delicate = self.cuda.replays_kernels() || self.meter.patches_kernel();
        is_delicate.then(|| self.cuda.owner.drive()).flatten()
    }

    /// Also tells whether the launch was kept for a replay.
    fn take_turn(&mut self, target: &Target) -> (Turn, bool) {
        let &Target { call, stream, symbol, shape, copy, .. } = target;
        let new =
            self.keeper.and_then(|keeper| Some((keeper, self.rotation.new_site(symbol, shape)?)));
        let is_kept = new.is_some_and(|(keeper, site)| {
            // SAFETY: a launch's context is current, and the stream is the launch's.
            self.is_free()
                && unsafe {
                    keeper.keep((call.data.context, stream), (site, symbol), copy, &self.rotation)
                }
        });
        let turn = match is_kept {
            true => self.rotation.next_kept(symbol, shape),
            false => self.rotation.next(symbol, shape),
        };
        if turn == Turn::WaitsOnPeers {
            self.forbid_replays();
        }
        (turn, is_kept)
    }

    fn forbid_replays(&self) {
        self.keeper.inspect(|keeper| keeper.forbid("the program has collectives"));
    }

    /// Returns whether the launch can be measured. If not, it is ready to run as usual.
    fn set_up(&mut self, context: Handle, pass: usize) -> bool {
        if self.may_measure() {
            // CUPTI can deadlock if a flush meets the beginning of a session.
            let no_flush = self.cuda.owner.drive();
            // SAFETY: a launch's context is current, and the meter hears when it is destroyed.
            self.attempt(|meter| unsafe { meter.prepare(context, pass) });
            drop(no_flush);
            if !self.has_ended {
                let traced = self.cuda.owner.trace_launch(Tracing::Measured, PATIENCE, self.cuda);
                self.turn = Turn::Skip;
                return self.traced.insert(traced).is_measured();
            }
        }
        self.let_pass(Turn::Skip);
        false
    }

    pub fn after_launch(&mut self, call: &Call) {
        let has_launched = call.has_succeeded();
        if let (Turn::Excluded | Turn::WaitsOnPeers, Some(stream)) =
            (self.turn, call.launch_stream())
            && has_launched
        {
            // SAFETY: the launch has just used both.
            let followed =
                unsafe { self.peers.follow(&self.cuda.driver, call.data.context, stream) };
            self.attempt(|_| followed);
        }
        self.after_kernel(has_launched);
    }

    fn after_kernel(&mut self, has_launched: bool) {
        if !self.cuda.replays_kernels() && !self.meter.instructions.is_running() {
            self.traced = None;
        }
        if let Turn::Measure { .. } = std::mem::replace(&mut self.turn, Turn::Skip) {
            let no_flush = self.keep_flushes_out();
            self.attempt(|meter| meter.stop(has_launched));
            drop(no_flush);
            if self.cuda.replays_kernels() {
                self.attempt(Meter::end_pass);
            }
            (self.last_measured, self.is_tidy) = (Instant::now(), false);
        }
        // CUPTI refuses the usual tracing until a replay or a count of instructions is over.
        self.traced = None;
    }

    /// This is done in a launch, since outside a callback the trace would show our calls.
    fn tidy_if_idle(&mut self, context: Handle) {
        if let Some(keeper) = self.keeper.filter(|_| !self.is_tidy)
            && self.last_measured.elapsed() >= IDLE
            && !self.peers.are_running(&self.cuda.driver)
        {
            // SAFETY: a launch's context is current.
            unsafe { keeper.tidy(context, &self.rotation) };
            self.is_tidy = true;
        }
    }

    /// Whether the keeper has launches here that lack passes.
    pub fn has_rare_launches(&self, context: Option<Handle>) -> bool {
        !self.has_ended
            && self
                .keeper
                .is_some_and(|keeper| keeper.has_gaps((self.device, context), &self.rotation))
    }

    /// Tracing must be off, launches held back, and the program done with the context, or with all.
    pub fn replay_rare_launches(&mut self, context: Option<Handle>) {
        if let Some(keeper) = self.keeper
            && self.may_measure()
        {
            let outcome = keeper.replay((self.device, context), &self.rotation, &mut self.meter);
            match outcome {
                // Ending the session would wait for the kernel.
                Ok(Ending::Stuck) => {
                    self.meter.abandon_session();
                    self.has_ended = true;
                }
                other => self.attempt(|_| other.map(drop)),
            }
        }
    }

    fn is_free(&mut self) -> bool {
        self.peers.have_ended(&self.cuda.driver) && self.take_lock().is_ok()
    }

    fn may_measure(&mut self) -> bool {
        let (cause, message) = if !self.peers.have_ended(&self.cuda.driver) {
            let message = "Kernels were not measured because a collective or a graph was still \
                           running, and waiting for it could have hung the program.";
            (Cause::CountersSkipped, message.to_owned())
        } else if let Err(cause) = self.take_lock() {
            (
                Cause::CountersBusy,
                format!("Kernels on GPU {} were not measured: {cause}", self.device),
            )
        } else {
            return true;
        };
        self.cuda.recorder.loss(cause, Severity::Lost, Some(1), &message);
        false
    }

    fn take_lock(&mut self) -> Result<(), String> {
        if self.lock.is_none() {
            let patience = std::mem::take(&mut self.lock_patience);
            let lock = GpuLock::acquire("counters", &self.uuid, patience);
            let busy = "another process was reading its counters. Give each its own GPU.";
            self.lock = Some(lock.map_err(|error| format!("{error}."))?.ok_or(busy)?);
            self.lock_patience = LOCK_PATIENCE;
        }
        Ok(())
    }

    fn is_idle(&self) -> bool {
        self.lock.is_some() && self.last_measured.elapsed() >= IDLE
    }

    /// Waits for the measured kernels, and puts their counters in the journal.
    pub fn save(&mut self) {
        self.attempt(Meter::end_pass);
    }

    /// Saves what has been measured, so that a kill loses little.
    pub fn rest(&mut self) {
        if self.is_idle() {
            self.try_release();
        } else if !self.cuda.recorder.gate.is_collecting() || self.meter.pass_age() >= UNSAVED {
            self.attempt(Meter::end_pass);
        }
    }

    /// Ending a session waits for all the GPU's work, which may be waiting for the next launch.
    pub fn try_release(&mut self) {
        if self.lock.is_some() && !self.peers.are_running(&self.cuda.driver) {
            self.release();
        }
    }

    fn release(&mut self) {
        self.attempt(Meter::end_pass);
        self.meter.end_session();
        self.lock = None;
    }

    pub fn forget_context(&mut self, context: Handle) {
        self.release();
        self.peers.forget_context(context);
        self.apart.forget_context(context);
        self.keeper
            .inspect(|keeper| keeper.explain_gaps((self.device, Some(context)), &self.rotation));
    }

    pub fn end(&mut self) {
        self.release();
        self.has_ended = true;
        self.keeper.inspect(|keeper| keeper.explain_gaps((self.device, None), &self.rotation));
    }

    /// After one failure, the GPU is left alone.
    fn attempt(&mut self, step: impl FnOnce(&mut Meter) -> vendor::Result<()>) {
        if self.has_ended {
            return;
        }
        if let Err(error) = step(&mut self.meter) {
            report_failure(self.cuda, self.device, &self.cuda.explain(&error));
            self.has_ended = true;
            self.release();
        }
    }
}
