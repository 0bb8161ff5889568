//! Decides what happens around each launch on one GPU.

use std::time::{Duration, Instant};

use journal::CounterSettings;
use journal::rows::{Cause, Severity};
use vendor::GpuLock;
use vendor::cuda::Handle;

use super::meter::Meter;
use super::peers::Peers;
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

pub struct Gpu {
    cuda: &'static Cuda,
    device: u32,
    uuid: String,
    rotation: Rotation,
    meter: Meter,
    peers: Peers,
    turn: Turn,
    /// Set during a launch.
    traced: Option<Traced<'static, Cuda>>,
    /// Held for as long as the meter has a session.
    lock: Option<GpuLock>,
    lock_patience: Duration,
    last_measured: Instant,
    has_ended: bool,
}

impl Gpu {
    /// `None` if nothing is to be counted on it.
    ///
    /// # Safety
    /// `context` must be current, and belong to `device`.
    pub unsafe fn new(
        cuda: &'static Cuda,
        settings: &'static CounterSettings,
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
            rotation: Rotation::new(settings, groups).map_err(|error| error.to_string())?,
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

    /// What it returns keeps flushes out of a replay. Drop it just before [`Self::after_launch`].
    #[must_use]
    pub fn before_launch(&mut self, call: &Call) -> Option<Driving<'static>> {
        self.turn = match call.kernel_launch() {
            _ if self.has_ended => Turn::Skip,
            Some(launch) => {
                let (grid, block) = (launch.grid, launch.block);
                let shape = Shape { grid, block, shared_bytes: launch.dynamic_shared_bytes };
                self.rotation.next(&String::from_utf8_lossy(launch.symbol), shape)
            }
            // A graph may hold anything.
            None => Turn::WaitsOnPeers,
        };
        if matches!(self.turn, Turn::Measure { .. }) && !self.may_measure() {
            self.turn = Turn::Skip;
        }
        match self.turn {
            // While launches wait for room in the queue, the timer never finds the GPU free.
            Turn::Skip if self.is_idle() => self.try_release(),
            Turn::Skip => {}
            Turn::Excluded | Turn::WaitsOnPeers => self.attempt(Meter::end_pass),
            Turn::Measure { pass, .. } => {
                // SAFETY: a launch's context is current, and the meter hears when it is destroyed.
                self.attempt(|meter| unsafe { meter.prepare(call.data.context, pass) })
            }
        }
        let to_measure = matches!(self.turn, Turn::Measure { .. }) && !self.has_ended;
        let wants = if to_measure { Tracing::Measured } else { Tracing::Usual };
        let traced = self.cuda.owner.trace_launch(wants, PATIENCE, self.cuda);
        let is_measured = self.traced.insert(traced).is_measured();
        let Turn::Measure { site, .. } = self.turn else { return None };
        if !is_measured {
            self.turn = Turn::Skip;
            return None;
        }
        let driving = self.cuda.replays_kernels().then(|| self.cuda.owner.drive()).flatten();
        self.attempt(|meter| meter.start(call.data.correlation_id, site));
        driving
    }

    pub fn after_launch(&mut self, call: &Call) {
        let has_launched = call.has_succeeded();
        if !self.cuda.replays_kernels() {
            self.traced = None;
        }
        match (self.turn, call.launch_stream()) {
            (Turn::Measure { .. }, _) => {
                self.attempt(|meter| meter.stop(has_launched));
                if self.cuda.replays_kernels() {
                    self.attempt(Meter::end_pass);
                }
                self.last_measured = Instant::now();
            }
            (Turn::Excluded | Turn::WaitsOnPeers, Some(stream)) if has_launched => {
                // SAFETY: the launch has just used both.
                let followed =
                    unsafe { self.peers.follow(&self.cuda.driver, call.data.context, stream) };
                self.attempt(|_| followed);
            }
            _ => {}
        }
        // CUPTI refuses the usual tracing until a replay is over.
        self.traced = None;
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
    }

    pub fn end(&mut self) {
        self.release();
        self.has_ended = true;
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
