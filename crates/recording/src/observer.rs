//! Whoever is told of notes and progress while the work goes on.

use std::sync::OnceLock;

use capture::{NoProgress, Progress};

pub trait Observer: Sync {
    /// Such as how many passes the counters need. What bears on a result is in its capture too.
    fn note(&self, message: &str);

    /// For one piece of work, after which it is dropped.
    fn progress(&self) -> Box<dyn Progress>;
}

static OBSERVER: OnceLock<&dyn Observer> = OnceLock::new();

/// For the whole process. Only the first call counts; without any, nobody is told.
pub fn observe(observer: &'static dyn Observer) {
    OBSERVER.get_or_init(|| observer);
}

pub(crate) fn say(message: &str) {
    OBSERVER.get().inspect(|observer| observer.note(message));
}

/// The observer's display of progress.
pub(crate) struct Bar(Box<dyn Progress>);

impl Default for Bar {
    fn default() -> Self {
        Self(OBSERVER.get().map_or(Box::new(NoProgress), |observer| observer.progress()))
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &str, total: u64) {
        self.0.begin(stage, total);
    }

    fn advance(&self, steps: u64) {
        self.0.advance(steps);
    }
}
