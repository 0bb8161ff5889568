//! Completes the counters of kernels that run too few times to take every pass.
//!
//! Nobody knows at a kernel's first launch whether more will follow. So that launch is kept, with a
//! copy of the GPU's memory, and let go if rotation covers its site. What is left is run again when
//! the program has ended, where it can no longer change a result.

mod again;
mod calls;
mod modules;
mod reach;
mod snapshot;
mod store;

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use journal::rows::{Cause, Severity};
use rustc_hash::FxHashMap;
use vendor::cuda::Handle;
use vendor::cuda::launch::Launch;

pub use self::again::Ending;
use self::modules::Modules;
use self::snapshot::Snapshot;
use self::store::{Kept, NO_ROOM, Reason, Store};
use super::meter::{Measured, Meter};
use super::records;
use crate::cuda::Cuda;
use crate::guard::lock;
use crate::rotation::{Rotation, SITES_OF_STEPS, Site};

/// Copies may take this long, and this share of the time since the first.
const ALLOWANCE: (Duration, f64) = (Duration::from_millis(100), 0.05);
/// What ran once in a program of steps was its set-up, unless it took this share of the GPU's time.
const SHARE_THAT_MATTERS: f64 = 0.01;

/// A GPU, and one of its contexts or all.
pub type Scope = (u32, Option<Handle>);

pub struct Keeper {
    cuda: &'static Cuda,
    /// Of the contexts that were made while we looked on, so that all their memory is known.
    stores: Mutex<FxHashMap<usize, Store>>,
    modules: Mutex<Modules>,
    /// Why nothing in this process may be run again.
    bar: OnceLock<&'static str>,
    /// When the first copy was made, and how long all took.
    spent: Mutex<Option<(Instant, Duration)>>,
}

impl Keeper {
    pub fn new(cuda: &'static Cuda) -> Self {
        let (stores, modules, bar, spent) = Default::default();
        Self { cuda, stores, modules, bar, spent }
    }

    pub fn forbid(&self, reason: &'static str) {
        if self.bar.set(reason).is_ok() {
            lock(&self.stores).values_mut().for_each(|store| store.spoil(reason, |_| true));
        }
    }

    /// Returns whether it was kept. It waits for the GPU.
    ///
    /// # Safety
    /// `context` must be current, and `stream` one of its streams.
    pub unsafe fn keep(
        &self,
        (context, stream): (Handle, Handle),
        (site, symbol): (Site, &str),
        launch: impl FnOnce() -> vendor::Result<Launch>,
        rotation: &Rotation,
    ) -> bool {
        // Both come before the lock: one loads modules, and the other may wait for a thread that
        // allocates.
        let launch = self.may_keep().and_then(|()| {
            let ready = records::synchronise_unseen(self.cuda).and_then(|()| launch());
            ready.map_err(|error| error.to_string().into())
        });
        let mut stores = lock(&self.stores);
        let Some(store) = stores.get_mut(&(context as usize)) else { return false };
        store.device = self.cuda.driver.current_device().ok();
        let started = Instant::now();
        let kept = launch.and_then(|launch| {
            // SAFETY: the caller vouches for the context and the stream.
            let snapshot = unsafe { self.copy_memory(store, stream, (symbol, &launch), rotation) }?;
            Ok(Kept { site, launch, snapshot, measured: None, spoilt_by: self.bar.get().copied() })
        });
        lock(&self.spent).get_or_insert((started, Duration::ZERO)).1 += started.elapsed();
        match kept {
            Ok(kept) => store.kept.push_back(kept),
            Err(reason) => {
                store.declined.push((site, reason));
                return false;
            }
        }
        // What the program has loaded by now must outlast the replays.
        crate::exit::finish_before_profiler_ends();
        true
    }

    /// Tells how the program's own run of the launch that was just kept is measured.
    pub fn note_measured(&self, context: Handle, measured: Measured) {
        let mut stores = lock(&self.stores);
        if let Some(kept) = stores.get_mut(&(context as usize)).and_then(|one| one.kept.back_mut())
        {
            kept.measured = Some(measured);
        }
    }

    /// Gives back the memory of launches that need no replay. It waits for the GPU.
    ///
    /// # Safety
    /// `context` must be current.
    pub unsafe fn tidy(&self, context: Handle, rotation: &Rotation) {
        if let Some(store) = lock(&self.stores).get_mut(&(context as usize)) {
            self.tidy_store(store, rotation);
        }
    }

    pub fn has_gaps(&self, scope: Scope, rotation: &Rotation) -> bool {
        let is_open = |kept: &Kept| kept.spoilt_by.is_none() && kept.has_gaps(rotation);
        within(scope, &mut lock(&self.stores)).any(|(_, store)| store.kept.iter().any(is_open))
    }

    /// The program must be done with the contexts, with its launches held back and tracing off.
    pub fn replay(
        &self,
        scope: Scope,
        rotation: &Rotation,
        meter: &mut Meter,
    ) -> vendor::Result<Ending> {
        for (context, store) in within(scope, &mut lock(&self.stores)) {
            spoil_set_up(store, rotation);
            if store.kept.iter().all(|kept| kept.spoilt_by.is_some() || !kept.has_gaps(rotation)) {
                continue;
            }
            // SAFETY: a context's store goes when the context does.
            let ending = unsafe {
                self.cuda
                    .driver
                    .in_context(context, || again::run(self.cuda, context, store, rotation, meter))
            };
            if ending?? == Ending::Stuck {
                return Ok(Ending::Stuck);
            }
        }
        Ok(Ending::Done)
    }

    /// Says why launches that lack passes were not run again.
    pub fn explain_gaps(&self, scope: Scope, rotation: &Rotation) {
        for (_, store) in within(scope, &mut lock(&self.stores)) {
            let left = store.kept.iter().filter(|kept| kept.measured.is_some());
            let left = left.map(|kept| {
                (
                    kept.site,
                    kept.spoilt_by.unwrap_or("the program did not end in good order").into(),
                )
            });
            let all = store.declined.drain(..).chain(left);
            for (_, reason) in all.filter(|(site, _)| !rotation.gaps(*site).1.is_empty()) {
                let message = format!("Some were not run again, since {reason}.");
                self.cuda.recorder.loss(Cause::KernelNotCovered, Severity::Note, Some(1), &message);
            }
        }
    }

    fn tidy_store(&self, store: &mut Store, rotation: &Rotation) {
        spoil_set_up(store, rotation);
        store.tidy(self.cuda, rotation);
    }

    fn may_keep(&self) -> Result<(), Reason> {
        let is_spent = |(first, spent): (Instant, Duration)| {
            spent > ALLOWANCE.0 + first.elapsed().mul_f64(ALLOWANCE.1)
        };
        match self.bar.get() {
            Some(&reason) => Err(reason.into()),
            None if lock(&self.spent).is_some_and(is_spent) => {
                Err("copying the GPU's memory for each would have slowed the program".into())
            }
            None => Ok(()),
        }
    }

    /// # Safety
    /// The store's context must be current and idle, and `stream` one of its streams.
    unsafe fn copy_memory(
        &self,
        store: &mut Store,
        stream: Handle,
        (symbol, launch): (&str, &Launch),
        rotation: &Rotation,
    ) -> Result<Snapshot, Reason> {
        let failed = |error: vendor::Error| Reason::from(error.to_string());
        let parts = reach::of(self.cuda, store, lock(&self.modules).reach(symbol), launch)?;
        // The other half is for the program's next allocations, and for other programs.
        let room = (self.cuda.driver.free_bytes().map_err(failed)? + store.bytes()) / 2;
        let for_others = room.checked_sub(parts.bytes()).ok_or(NO_ROOM)?;
        if store.bytes() > for_others {
            self.tidy_store(store, rotation);
            store.shrink_to(self.cuda, for_others);
        }
        // SAFETY: the program frees memory only under the lock on the store.
        unsafe { Snapshot::take(self.cuda, parts, stream) }.map_err(failed)
    }
}

fn within(
    (device, only): Scope,
    stores: &mut FxHashMap<usize, Store>,
) -> impl Iterator<Item = (Handle, &mut Store)> {
    let stores = stores.iter_mut().map(|(&context, store)| (context as Handle, store));
    stores.filter(move |(context, store)| {
        store.device == Some(device) && only.is_none_or(|only| only == *context)
    })
}

fn spoil_set_up(store: &mut Store, rotation: &Rotation) {
    if store.kept.is_empty() || (rotation.covered_sites() as u64) < SITES_OF_STEPS {
        return;
    }
    let least_ns = SHARE_THAT_MATTERS * records::all_kernels_ns() as f64;
    store.spoil("they took under 1% of the GPU's time in a program of steps", |kept| {
        let (launches, _) = rotation.gaps(kept.site);
        kept.duration_ns().is_some_and(|ns| ((ns * launches) as f64) < least_ns)
    });
}
