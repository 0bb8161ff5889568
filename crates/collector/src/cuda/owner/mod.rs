//! The one owner of CUPTI's tracing: it says who may change it, and when. The order of its locks is
//! in [`crate::sync`]. It knows nothing of CUPTI itself, so that the models run this very code.

#[cfg(test)]
mod models;

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::sync::{Alone, AtomicBool, Shared, Turns};

#[derive(Default)]
pub struct Owner {
    /// Starting or stopping a sampler in the middle of a launch hangs: the two take a lock of the
    /// driver's and one of CUPTI's in opposite orders.
    pub launches: Turns,
    /// Measured kernels are traced in another way, which holds for the whole process.
    tracing_kind: Turns,
    driving: Turns,
    /// Another tool has CUPTI, or it has shut down. That is final.
    has_let_go: AtomicBool,
}

/// The right to change or flush tracing, so that nothing else comes in halfway.
pub struct Driving<'a> {
    _alone: Alone<'a>,
}

/// Keeps the way in which kernels are traced as it is, from a launch's entry to its exit.
pub enum Traced<'a, T: Tracer> {
    Usual { _shared: Shared<'a> },
    Measured { owner: &'a Owner, tracer: &'a T, _alone: Alone<'a> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tracing {
    Usual,
    Measured,
}

pub trait Tracer {
    fn trace_kernels(&self, driving: &Driving, way: Tracing);
}

impl Owner {
    /// `None` once CUPTI is no longer ours.
    pub fn drive(&self) -> Option<Driving<'_>> {
        Some(Driving { _alone: self.driving.alone() }).filter(|_| self.is_ours())
    }

    pub fn is_ours(&self) -> bool {
        !self.has_let_go.load(SeqCst)
    }

    /// Takes no lock, since CUPTI may tell of its end from inside any call. Returns false if that
    /// was known.
    pub fn let_go(&self) -> bool {
        !self.has_let_go.swap(true, SeqCst)
    }

    /// A launch that `wants` to be measured is not, if usual ones stay under way for `patience`.
    pub fn trace_launch<'a, T: Tracer>(
        &'a self,
        wants: Tracing,
        patience: Duration,
        tracer: &'a T,
    ) -> Traced<'a, T> {
        let alone = (wants == Tracing::Measured).then(|| self.tracing_kind.alone_within(patience));
        let Some(_alone) = alone.flatten() else {
            return Traced::Usual { _shared: self.tracing_kind.share() };
        };
        self.drive().inspect(|driving| tracer.trace_kernels(driving, Tracing::Measured));
        Traced::Measured { owner: self, tracer, _alone }
    }
}

impl<T: Tracer> Traced<'_, T> {
    pub fn is_measured(&self) -> bool {
        matches!(self, Self::Measured { .. })
    }
}

impl<T: Tracer> Drop for Traced<'_, T> {
    fn drop(&mut self) {
        if let Self::Measured { owner, tracer, .. } = self {
            owner.drive().inspect(|driving| tracer.trace_kernels(driving, Tracing::Usual));
        }
    }
}
