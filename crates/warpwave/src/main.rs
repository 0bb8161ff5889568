//! The `warpwave` command line.

mod failure;
mod input;
mod output;
mod progress;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

/// One GPU profiler for AMD and NVIDIA.
#[derive(Parser)]
#[command(name = "warpwave", version, max_term_width = 100)]
struct CommandLine {
    #[command(subcommand)]
    verb: verbs::Verb,
}

fn main() -> ExitCode {
    CommandLine::parse().verb.run().unwrap_or_else(failure::report)
}
