//! A lock that many can share or one can have alone, and from which nobody is shut out. Those who
//! want it alone are served in order, and between two of them all who wait to share it get in.

use std::time::{Duration, Instant};

use super::{Monitor, MutexGuard};

#[derive(Default)]
pub struct Turns(Monitor<State>);

#[derive(Default)]
struct State {
    sharing: u32,
    /// They share it as soon as the present turn ends.
    waiting_to_share: u32,
    asked: u64,
    ended: u64,
}

#[must_use]
pub struct Shared<'a>(&'a Turns);

#[must_use]
pub struct Alone<'a>(&'a Turns);

impl Turns {
    pub fn share(&self) -> Shared<'_> {
        self.share_and_tell().0
    }

    /// Also tells whether someone's turn came first.
    pub fn share_and_tell(&self) -> (Shared<'_>, bool) {
        let mut state = self.0.lock();
        let (turn, must_wait) = (state.ended, state.asked > state.ended);
        if must_wait {
            state.waiting_to_share += 1;
            drop(self.0.wait_while(state, |state| state.ended == turn));
        } else {
            state.sharing += 1;
        }
        (Shared(self), must_wait)
    }

    pub fn alone(&self) -> Alone<'_> {
        drop(self.0.wait_while(self.await_turn(), |state| state.sharing > 0));
        Alone(self)
    }

    /// Gives up if those who share it keep it for `patience`: they may be waiting for someone whom
    /// this wait holds back.
    pub fn alone_within(&self, patience: Duration) -> Option<Alone<'_>> {
        let mut state = self.await_turn();
        let started = Instant::now();
        while state.sharing > 0 {
            let left = patience.saturating_sub(started.elapsed());
            if left.is_zero() {
                self.end_turn(state);
                return None;
            }
            state = self.0.wait_at_most(state, left);
        }
        Some(Alone(self))
    }

    fn await_turn(&self) -> MutexGuard<'_, State> {
        let mut state = self.0.lock();
        let turn = state.asked;
        state.asked += 1;
        self.0.wait_while(state, |state| state.ended < turn)
    }

    fn end_turn(&self, mut state: MutexGuard<'_, State>) {
        let admitted = std::mem::take(&mut state.waiting_to_share);
        state.sharing += admitted;
        state.ended += 1;
        if admitted > 0 || state.asked > state.ended {
            self.0.announce();
        }
    }
}

impl Drop for Shared<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.sharing -= 1;
        if state.sharing == 0 && state.asked > state.ended {
            self.0.0.announce();
        }
    }
}

impl Drop for Alone<'_> {
    fn drop(&mut self) {
        self.0.end_turn(self.0.0.lock());
    }
}
