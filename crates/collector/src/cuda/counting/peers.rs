//! Work that may be waiting for another GPU or process.
//!
//! A measured kernel starts only when all before it have ended, and holds up the program until
//! then. If one of those waits for something that the program has yet to launch, that is for ever.

use std::thread;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use vendor::cuda::{Driver, Event, Handle};

/// Enough for the slower ranks of a job to reach a collective, even while they are measured.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_micros(100);
/// A collective that outlasts our patience this often is part of how the program works, and
/// waiting for it again would only stall the program.
const MOST_STALLS: u32 = 5;

#[derive(Default)]
pub struct Peers {
    /// The last such work of each context and stream.
    last: FxHashMap<(usize, usize), Followed>,
    stalls: u32,
}

struct Followed {
    event: Event,
    /// Set once it has ended, or has outlasted our patience.
    was_awaited: bool,
}

impl Peers {
    /// # Safety
    /// `context` must be current, and `stream` one of its streams.
    pub unsafe fn follow(
        &mut self,
        driver: &Driver,
        context: Handle,
        stream: Handle,
    ) -> vendor::Result<()> {
        let key = (context as usize, stream as usize);
        let event = match self.last.remove(&key) {
            Some(followed) => followed.event,
            None => driver.create_event()?,
        };
        // SAFETY: the caller vouches for both.
        unsafe { driver.record_event(&event, stream) }?;
        self.last.insert(key, Followed { event, was_awaited: false });
        Ok(())
    }

    /// Whether all of it has ended, or does so soon.
    pub fn have_ended(&mut self, driver: &Driver) -> bool {
        let started = Instant::now();
        self.last.values_mut().all(|Followed { event, was_awaited }| {
            // SAFETY: the events of a context are forgotten before it is destroyed.
            let is_pending = || unsafe { driver.is_pending(event) };
            if !std::mem::replace(was_awaited, true) && self.stalls < MOST_STALLS {
                while is_pending() && started.elapsed() < PATIENCE {
                    thread::sleep(POLL);
                }
                self.stalls += u32::from(is_pending());
            }
            !is_pending()
        })
    }

    /// Does not wait, and may be asked on any thread.
    pub fn are_running(&self, driver: &Driver) -> bool {
        self.last.iter().any(|(&(context, _), Followed { event, .. })| {
            // SAFETY: the events of a context are forgotten before it is destroyed.
            unsafe { driver.in_context(context as Handle, || driver.is_pending(event)) }
                .unwrap_or_default()
        })
    }

    pub fn forget_context(&mut self, context: Handle) {
        self.last.retain(|key, _| key.0 != context as usize);
    }
}
