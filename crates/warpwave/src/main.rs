//! The `warpwave` command line.

mod agent_numbers;
mod amd;
mod cache;
mod compat;
mod counter_input;
mod counting;
mod demo;
mod diagnosis;
mod duration;
mod failure;
mod focus;
mod html_report;
mod input;
mod job;
mod number_list;
mod output;
mod own_kernels;
mod progress;
mod recording;
mod roofs;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), " (commit ", env!("WARPWAVE_COMMIT"), ")");

/// One GPU profiler for AMD and NVIDIA.
#[derive(Parser)]
#[command(name = "warpwave", version = VERSION, max_term_width = 100)]
#[command(subcommands = compat::help_entries())]
struct CommandLine {
    #[command(subcommand)]
    verb: verbs::Verb,
}

fn main() -> ExitCode {
    recording::interrupt::handle();
    let words: Vec<_> = std::env::args_os().collect();
    let outcome = compat::run(&words).unwrap_or_else(|| CommandLine::parse_from(&words).verb.run());
    outcome.unwrap_or_else(failure::report)
}
