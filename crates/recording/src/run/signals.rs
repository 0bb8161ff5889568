//! Passes signals on so that the program gets each exactly once.
//!
//! The program shares our process group, so a signal to the group, as from Ctrl-C or a scheduler,
//! reaches it without us. Only one that was sent to us alone must be passed on. To tell the two
//! apart, an idle third process in the group keeps its signals blocked: what is pending there went
//! to everyone.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, io, thread};

use libc::{SIGABRT, SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

const RELAYED: [c_int; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGALRM, SIGTERM];

/// Schedulers signal a job's processes one after another.
const GRACE: Duration = Duration::from_millis(20);

static RECEIVED: AtomicU64 = AtomicU64::new(0);

/// As in `/proc/PID/status`.
fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// Catches the signals until it is dropped.
pub(super) struct Relay {
    /// Each with its earlier handler.
    caught: Vec<(c_int, libc::sighandler_t)>,
    witness: Witness,
}

impl Relay {
    pub fn new() -> io::Result<Self> {
        extern "C" fn note(signal: c_int) {
            RECEIVED.fetch_or(bit(signal), Ordering::Relaxed);
        }
        let witness = Witness::new()?;
        let caught =
            RELAYED.into_iter().filter_map(|signal| Some((signal, catch(signal, note)?))).collect();
        Ok(Self { caught, witness })
    }

    /// `program` must not have been waited for yet.
    pub fn pass_on(&mut self, program: u32) {
        if RECEIVED.load(Ordering::Relaxed) == 0 {
            return;
        }
        thread::sleep(GRACE);
        let (received, to_everyone) = (RECEIVED.swap(0, Ordering::Relaxed), self.witness.pending());
        for &(signal, _) in
            self.caught.iter().filter(|&&(signal, _)| received & !to_everyone & bit(signal) != 0)
        {
            // SAFETY: it takes no pointer.
            unsafe { libc::kill(program as libc::pid_t, signal) };
        }
        if to_everyone != 0
            && let Ok(fresh) = Witness::new()
        {
            self.witness = fresh;
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for &(signal, earlier) in &self.caught {
            // SAFETY: that handler was installed before.
            unsafe { libc::signal(signal, earlier) };
        }
    }
}

/// Returns the earlier handler. `handler` may only do what is safe in a signal handler. An ignored
/// signal, as under nohup, stays ignored, also for the program to inherit that.
pub(super) fn catch(signal: c_int, handler: extern "C" fn(c_int)) -> Option<libc::sighandler_t> {
    // SAFETY: our handlers only change atomics and write to a pipe.
    (!is_ignored(signal)).then(|| unsafe { libc::signal(signal, handler as libc::sighandler_t) })
}

fn is_ignored(signal: c_int) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: all zeros is a valid `sigaction`, and the call only fills it in.
    unsafe {
        libc::sigaction(signal, null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

/// Lives until it is dropped, or until the pipe tells it that we were killed.
struct Witness {
    pid: libc::pid_t,
    _lifeline: io::PipeWriter,
}

impl Witness {
    fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let mut blocked = MaybeUninit::uninit();
        // SAFETY: the child makes only async-signal-safe calls, on its own stack, and never returns.
        unsafe {
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => {
                    libc::sigfillset(blocked.as_mut_ptr());
                    libc::sigprocmask(libc::SIG_SETMASK, blocked.as_ptr(), null_mut());
                    libc::close(writer.as_raw_fd());
                    libc::read(reader.as_raw_fd(), blocked.as_mut_ptr().cast(), 1);
                    libc::_exit(0)
                }
                pid => Ok(Self { pid, _lifeline: writer }),
            }
        }
    }

    fn pending(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid)).unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or_default()
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: the pid is that of our own child, which has not been waited for.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            libc::waitpid(self.pid, null_mut(), 0);
        }
    }
}
