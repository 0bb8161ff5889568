//! `warpwave steps`: a row for each step of the program's loop.

use std::process::ExitCode;

use crate::input::{Inputs, tell_caveats};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Steps {
    #[command(flatten)]
    inputs: Inputs,
    /// How many rows the terminal shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = 200)]
    rows: usize,
    #[command(flatten)]
    output: Output,
}

impl Steps {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let capture = self.inputs.open_streamed()?;
        tell_caveats(&capture);
        self.output.print_top(analysis::summary::step_list(&capture)?, self.rows)?;
        Ok(ExitCode::SUCCESS)
    }
}
