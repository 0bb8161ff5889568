//! Commands that run beside a test.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::{Outcome, Run, warpwave};

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60 * slowness()), "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// A command in a process group of its own, which is killed if the test fails.
pub struct Background(Option<Child>);

impl Background {
    pub fn start(command: &mut Command) -> Self {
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

    pub fn pid(&self) -> i32 {
        self.0.as_ref().unwrap().id() as i32
    }

    pub fn finish(mut self) -> Outcome {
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

pub fn signal(pid: i32, signal: i32) {
    // SAFETY: it takes no pointer.
    unsafe { libc::kill(pid, signal) };
}

/// Runs `record`, whose program waits for the file `saved` beside the capture, which is made once
/// `sql` gives 1.
#[track_caller]
pub fn run_until_saved(record: &mut Command, capture: &Path, sql: &str) -> Outcome {
    let running = Background::start(record);
    let mut ask = warpwave();
    ask.arg("query").arg(capture).args([sql, "--format", "csv"]);
    eventually(|| ask.run().stdout.lines().nth(1) == Some("1"));
    std::fs::write(capture.with_file_name("saved"), "").unwrap();
    running.finish()
}

/// How many times slower than usual the machine is, as under emulation.
pub fn slowness() -> u64 {
    std::env::var("WARPWAVE_TEST_SLOWNESS").map_or(1, |times| times.parse().unwrap())
}
