//! `record`, with the real collector in real processes, on test doubles of CUDA and CUPTI.

mod capture_folder;
mod damage;
mod endings;
mod machine;
mod memory;
mod program;
#[path = "../support/mod.rs"]
mod support;
mod tracing;
mod windows;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use support::{Outcome, Run, cuda, query};
use tempfile::TempDir;

/// A place for one capture, and for the files by which a test and its program take turns.
struct Scene {
    folder: TempDir,
    capture: PathBuf,
}

impl Scene {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self { capture: folder.path().join("capture"), folder }
    }

    /// Records a script that must succeed.
    #[track_caller]
    fn recorded(flags: &[&str], script: &str) -> Self {
        let scene = Self::new();
        scene.record(flags, script).run().succeeds();
        scene
    }

    fn record(&self, flags: &[&str], script: &str) -> Command {
        cuda::record(&self.capture, flags, script)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    #[track_caller]
    fn query(&self, sql: &str) -> Vec<String> {
        query(&self.capture, sql)
    }

    fn kernel_count(&self) -> u64 {
        kernel_count(&self.capture)
    }

    fn losses(&self) -> Vec<String> {
        self.query("select cause from losses order by cause")
    }

    fn touch(&self, name: &str) {
        std::fs::write(self.path(name), "").unwrap();
    }

    /// Waits for the program's `touch`, and returns its pid.
    fn await_touch(&self, name: &str) -> i32 {
        let pid = || std::fs::read_to_string(self.path(name)).ok()?.parse().ok();
        eventually(|| pid().is_some());
        pid().unwrap()
    }
}

fn kernel_count(capture: &Path) -> u64 {
    query(capture, "select count(*) from kernels")[0].parse().unwrap()
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A command in a process group of its own, which is killed if the test fails.
struct Background(Option<Child>);

impl Background {
    fn start(command: &mut Command) -> Self {
        use std::os::unix::process::CommandExt;
        command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        // A shell's background job ignores interrupts, and so would the program if we are one.
        // SAFETY: `signal` may be called between fork and exec, and this installs no handler.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        Self(Some(command.spawn().unwrap()))
    }

    fn pid(&self) -> i32 {
        self.0.as_ref().unwrap().id() as i32
    }

    fn finish(mut self) -> Outcome {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            signal(-(child.id() as i32), libc::SIGKILL);
            child.wait().unwrap();
        }
    }
}

fn signal(pid: i32, signal: i32) {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(pid, signal) };
}

/// Messages are wrapped to the terminal's width.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
