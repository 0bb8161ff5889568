//! `warpwave memory`: GPU memory by the line that allocated it.

use std::process::ExitCode;

use crate::input::{Inputs, tell_caveats};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Memory {
    #[command(flatten)]
    inputs: Inputs,
    /// How many rows the terminal shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,
    #[command(flatten)]
    output: Output,
}

impl Memory {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let capture = self.inputs.open_streamed()?;
        tell_caveats(&capture);
        self.output.print_top(analysis::memory::memory_table(&capture)?, self.rows)?;
        Ok(ExitCode::SUCCESS)
    }
}
