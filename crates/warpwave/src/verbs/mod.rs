//! The native verbs, one module each.

mod query;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Run SQL over the tables of an input
    Query(query::Query),
}

impl Verb {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Query(verb) => verb.run(),
        }
    }
}
