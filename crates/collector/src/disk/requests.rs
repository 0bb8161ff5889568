//! Lets any thread have the journal saved by the one that writes to disk.

use std::time::Duration;

use crate::sync::Monitor;

#[derive(Default)]
pub struct Requests(Monitor<State>);

#[derive(Default)]
struct State {
    asked: u64,
    done: u64,
    is_served: bool,
}

impl Requests {
    /// Waits for a save that begins after this call. Returns false if no thread serves requests.
    /// A new thread cannot run while a library is being loaded, so none is ever waited for.
    #[must_use]
    pub fn await_save(&self) -> bool {
        let mut state = self.0.lock();
        state.asked += 1;
        let request = state.asked;
        self.0.announce();
        self.0.wait_while(state, |state| state.is_served && state.done < request).done >= request
    }

    /// Calls `save` when asked, and else after each `interval`, until it returns false.
    pub fn serve(&self, interval: Duration, mut save: impl FnMut() -> bool) {
        let mut state = self.0.lock();
        state.is_served = true;
        while state.is_served {
            if state.done == state.asked {
                state = self.0.wait_at_most(state, interval);
            }
            let asked = state.asked;
            drop(state);
            let goes_on = save();
            state = self.0.lock();
            (state.done, state.is_served) = (asked, goes_on);
            self.0.announce();
        }
    }
}

#[cfg(test)]
mod models {
    use std::sync::Arc;
    use std::sync::atomic::Ordering::Relaxed;

    use loom::sync::atomic::AtomicU32;
    use loom::thread;

    use super::*;
    use crate::sync::check_model;

    /// Each thread adds a row, which is one bit, and asks for a save.
    #[test]
    fn whoever_has_waited_finds_its_rows_saved() {
        check_model(|| {
            let shared = Arc::new((Requests::default(), AtomicU32::new(0), AtomicU32::new(0)));
            let add = |(requests, added, saved): &(Requests, AtomicU32, AtomicU32), row: u32| {
                added.fetch_or(row, Relaxed);
                assert!(!requests.await_save() || saved.load(Relaxed) & row != 0);
            };
            let [for_disk, for_other] = [shared.clone(), shared.clone()];
            let disk = thread::spawn(move || {
                let (requests, added, saved) = &*for_disk;
                requests.serve(Duration::MAX, || {
                    let rows = added.load(Relaxed);
                    saved.store(rows, Relaxed);
                    rows != 0b11
                });
            });
            let other = thread::spawn(move || add(&for_other, 0b01));
            add(&shared, 0b10);
            other.join().unwrap();
            disk.join().unwrap();
        });
    }
}
