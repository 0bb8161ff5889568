//! Turns an error into a message and an exit status.

use std::io::{self, Write};
use std::process::ExitCode;

pub use recording::UsageError;

pub fn report(error: anyhow::Error) -> ExitCode {
    report_as("warpwave: error", error)
}

/// For a front end whose messages start otherwise.
pub fn report_as(lead: &str, error: anyhow::Error) -> ExitCode {
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    let _ = writeln!(io::stderr(), "{lead}: {error:#}");
    let usual = if error.is::<UsageError>() { 2 } else { 1 };
    ExitCode::from(error.downcast_ref().map_or(usual, recording::NotRunnable::status))
}

/// A reader such as `head` that has seen enough is not a failure.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    causes.any(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
