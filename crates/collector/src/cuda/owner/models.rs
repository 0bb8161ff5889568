//! The threads of a recording against a CUPTI of plain cells. `loom` fails a model if two threads
//! can reach a cell at once while one changes it, or if all of them can be left waiting.

use std::sync::Arc;
use std::time::Duration;

use loom::cell::Cell;
use loom::thread;

use super::{Driving, Owner, Tracer, Tracing};
use crate::sync::check_model;

/// A model never times out, so each runs with a wait that does so at once, and with one that lasts.
const PATIENCES: [Duration; 2] = [Duration::ZERO, Duration::from_secs(3600)];

struct Process {
    owner: Owner,
    patience: Duration,
    is_sampling: Cell<bool>,
    tracing: Cell<Tracing>,
    /// Changed by every call that changes or flushes tracing.
    calls: Cell<u32>,
    is_rivals: Cell<bool>,
}

impl Tracer for Process {
    fn trace_kernels(&self, _: &Driving, way: Tracing) {
        self.call();
        self.tracing.set(way);
    }
}

impl Process {
    fn call(&self) {
        assert!(!self.is_rivals.get());
        self.calls.set(self.calls.get() + 1);
    }

    fn launch(&self, wants: Tracing) {
        let _launching = self.owner.launches.share();
        let is_sampling = self.is_sampling.get();
        let traced = self.owner.trace_launch(wants, self.patience, self);
        if self.owner.is_ours() {
            assert_eq!(self.tracing.get() == Tracing::Measured, traced.is_measured());
        }
        assert!(traced.is_measured() == (wants == Tracing::Measured) || self.patience.is_zero());
        drop(traced);
        assert_eq!(self.is_sampling.get(), is_sampling);
    }

    fn usual_launch(&self) {
        self.launch(Tracing::Usual);
    }

    fn measured_launch(&self) {
        self.launch(Tracing::Measured);
    }

    fn switch_window(&self) {
        let Some(_alone) = self.owner.launches.alone_within(self.patience) else {
            return assert!(self.patience.is_zero());
        };
        self.flush();
        self.is_sampling.set(!self.is_sampling.get());
    }

    fn flush(&self) {
        if let Some(_driving) = self.owner.drive() {
            self.call();
        }
    }

    fn give_way(&self) {
        if let Some(_driving) = self.owner.drive() {
            self.call();
            self.owner.let_go();
        }
        self.is_rivals.set(true);
    }
}

fn check(threads: [fn(&Process); 3]) {
    for patience in PATIENCES {
        check_model(move || {
            #[expect(clippy::arc_with_non_send_sync, reason = "loom checks each use of a cell")]
            let process = Arc::new(Process {
                owner: Owner::default(),
                patience,
                is_sampling: Cell::new(false),
                tracing: Cell::new(Tracing::Usual),
                calls: Cell::new(0),
                is_rivals: Cell::new(false),
            });
            let [own, others @ ..] = threads;
            let others = others.map(|steps| {
                let process = process.clone();
                thread::spawn(move || steps(&process))
            });
            own(&process);
            others.into_iter().for_each(|thread| thread.join().unwrap());
            assert!(process.tracing.get() == Tracing::Usual || !process.owner.is_ours());
        });
    }
}

#[test]
fn a_window_never_switches_during_a_launch() {
    check([Process::switch_window, Process::usual_launch, Process::usual_launch]);
    check([Process::switch_window, Process::switch_window, Process::measured_launch]);
}

#[test]
fn measured_and_usual_launches_keep_apart() {
    check([Process::usual_launch, Process::measured_launch, Process::measured_launch]);
    check([Process::usual_launch, Process::measured_launch, Process::flush]);
}

#[test]
fn cupti_is_left_alone_once_another_tool_has_it() {
    check([Process::give_way, Process::measured_launch, Process::flush]);
}
