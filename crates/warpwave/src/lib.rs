//! The `warpwave` command line.

mod counter_arguments;
pub mod embedded;
mod focus;
mod html_report;
mod job;
mod verbs;

use std::process::ExitCode;

use clap::Parser;
use cli::{agent_numbers, counter_input, duration, failure, input, number_list, output, progress};
use recording::VERSION;

/// One GPU profiler for AMD and NVIDIA.
#[derive(Parser)]
#[command(name = "warpwave", version = VERSION, max_term_width = 100)]
#[command(subcommands = compat::help_entries())]
struct CommandLine {
    #[command(subcommand)]
    verb: verbs::Verb,
}

/// Each row group frees what the next one asks for. Handing that back to the system in between
/// doubles the time of a query.
fn keep_freed_memory() {
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 8 << 20), (libc::M_TRIM_THRESHOLD, 32 << 20)]
    {
        // SAFETY: it takes no pointers, and glibc locks its own state.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

pub fn main() -> ExitCode {
    keep_freed_memory();
    recording::interrupt::handle();
    recording::observe(&progress::Terminal);
    let words: Vec<_> = std::env::args_os().collect();
    let outcome = compat::run(&words).unwrap_or_else(|| CommandLine::parse_from(&words).verb.run());
    outcome.unwrap_or_else(failure::report)
}
