//! The native verbs, one module each.

mod diff;
mod hotspots;
mod operators;
mod query;
pub mod report;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Say where the time went, and what to do about it
    Report(report::Report),
    /// Show GPU time by the operator and source line that launched it
    Operators(operators::Operators),
    /// Show the lines and instructions where kernels stall, from PC samples
    Hotspots(hotspots::Hotspots),
    /// Compare two runs, by operator or by kernel
    Diff(diff::Diff),
    /// Run SQL over the tables of an input
    Query(query::Query),
}

impl Verb {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Report(verb) => verb.run(),
            Self::Operators(verb) => verb.run(),
            Self::Hotspots(verb) => verb.run(),
            Self::Diff(verb) => verb.run(),
            Self::Query(verb) => verb.run(),
        }
    }
}
