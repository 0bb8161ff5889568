//! Reduces the inputs of a parallel job one by one, here or on Spark, and merges the results.

pub mod spark;
pub mod timeline;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use analysis::ranks::{Merge, Reduction};
use capture::{Capture, Progress};
use formats::{ErrorKind, Jobs, Part};

use crate::input::Window;
use crate::progress::Bar;

/// One input that can be read on its own, by any machine that sees the same files.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Task {
    part: Part,
    window: Window,
}

impl Task {
    pub fn all(paths: &[PathBuf], window: Window) -> anyhow::Result<Vec<Self>> {
        window.check()?;
        crate::input::tell_attempts(paths);
        let paths = paths.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        Ok(formats::job_parts(&paths)?.into_iter().map(|part| Self { part, window }).collect())
    }

    fn read(&self) -> anyhow::Result<Capture> {
        self.window.open_part(&self.part)
    }

    /// An input that cannot be read is named, and the job goes on without it.
    fn reduce(&self, see: impl FnOnce(&Capture)) -> Reduction {
        let is_empty = |error: &formats::Error| error.kind == ErrorKind::NoRecords;
        let capture = self.window.open_part_streamed(&self.part).inspect(see);
        match capture.and_then(|capture| Ok(Reduction::of(&capture)?)) {
            Ok(reduction) => reduction,
            Err(error) if error.downcast_ref().is_some_and(is_empty) => Reduction::default(),
            Err(error) => Reduction::failed(error),
        }
    }

    fn source(&self) -> String {
        self.part.path().display().to_string()
    }
}

/// Of unrelated jobs, only the one with the most inputs stays in `tasks`.
pub fn reduce_one_job(tasks: &mut Vec<Task>) -> Merge {
    let (merge, jobs) = reduce_here(tasks);
    let strangers = jobs.strangers();
    if strangers.is_empty() {
        return merge;
    }
    tasks.retain(|task| !strangers.iter().any(|path| path == task.part.path()));
    let (mut merge, _) = reduce_here(tasks);
    for path in strangers {
        let cause =
            format!("{} is of an unrelated job. Give it alone to see its ranks.", path.display());
        merge.add(tasks.len(), "", Reduction::failed(cause));
    }
    merge
}

/// Plain threads, since a pool's worker would take up more inputs whenever a reader waits, and
/// then the memory has no bound.
fn reduce_here(tasks: &[Task]) -> (Merge, Jobs) {
    let jobs = Mutex::new(Jobs::default());
    let (merge, next, bar) = (Mutex::new(Merge::default()), AtomicUsize::new(0), Bar::default());
    bar.begin("Reading the ranks", tasks.len() as u64);
    let work = || {
        loop {
            let position = next.fetch_add(1, Relaxed);
            let Some(task) = tasks.get(position) else { return };
            let reduction = task.reduce(|capture| {
                jobs.lock().unwrap_or_else(PoisonError::into_inner).add(task.part.path(), capture);
            });
            let mut merge = merge.lock().unwrap_or_else(PoisonError::into_inner);
            merge.add(position, &task.source(), reduction);
            bar.advance(1);
        }
    };
    std::thread::scope(|scope| {
        (0..rayon::current_num_threads()).for_each(|_| _ = scope.spawn(work))
    });
    let merge = merge.into_inner().unwrap_or_else(PoisonError::into_inner);
    (merge, jobs.into_inner().unwrap_or_else(PoisonError::into_inner))
}
