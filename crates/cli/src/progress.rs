//! A progress bar for long work, on a terminal only.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Work that ends sooner shows no bar.
const PATIENCE: Duration = Duration::from_millis(400);

/// It clears itself when dropped, so drop it before printing.
pub struct Bar {
    started: Instant,
    stage: Mutex<String>,
    total: AtomicU64,
    done: AtomicU64,
    shown: OnceLock<ProgressBar>,
}

impl Default for Bar {
    fn default() -> Self {
        let (stage, total, done, shown) = Default::default();
        Self { started: Instant::now(), stage, total, done, shown }
    }
}

impl capture::Progress for Bar {
    fn begin(&self, stage: &str, total: u64) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = stage.into();
        self.total.store(total, Relaxed);
        self.done.store(0, Relaxed);
    }

    fn advance(&self, steps: u64) {
        let done = self.done.fetch_add(steps, Relaxed) + steps;
        if self.started.elapsed() < PATIENCE {
            return;
        }
        let bar = self.shown.get_or_init(new_bar);
        let stage = self.stage.lock().unwrap_or_else(PoisonError::into_inner);
        if bar.message() != *stage {
            bar.set_message(stage.clone());
            bar.set_length(self.total.load(Relaxed));
        }
        bar.set_position(done);
    }
}

/// indicatif draws nothing unless standard error is a terminal.
fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("[{bar:24}] {percent:>3}% {wide_msg}")
        .expect("the template is valid")
        .progress_chars("=> ");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

/// Shows on standard error what a recording has to tell.
pub struct Terminal;

impl recording::Observer for Terminal {
    fn note(&self, message: &str) {
        crate::output::say(message);
    }

    fn progress(&self) -> Box<dyn capture::Progress> {
        Box::new(Bar::default())
    }
}
