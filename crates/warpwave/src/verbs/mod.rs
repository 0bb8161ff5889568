//! The native verbs, one module each.

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Verb {}

impl Verb {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
