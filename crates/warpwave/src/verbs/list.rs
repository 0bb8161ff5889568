//! `warpwave list`.

use std::path::Path;
use std::process::ExitCode;

use analysis::panels::listing;
use anyhow::bail;

use crate::counter_input::{self, Definitions};
use crate::failure::UsageError;
use crate::input::Window;
use crate::output::Output;

#[derive(clap::Args)]
pub struct List {
    /// An architecture such as gfx942 or sm_90, or an input recorded on one [default: list them]
    #[arg(value_name = "ARCH")]
    architecture: Option<String>,
    /// Only these blocks, tables, metrics or sets
    #[arg(short, long = "block", value_name = "ID", num_args = 1.., value_delimiter = ',', requires = "architecture")]
    blocks: Vec<String>,
    /// What to print
    #[arg(
        long,
        value_enum,
        ignore_case = true,
        default_value = "metrics",
        requires = "architecture"
    )]
    view: View,
    #[command(flatten)]
    definitions: Definitions,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum View {
    /// Each metric, with its unit and meaning
    Metrics,
    /// The panels and their aliases
    Blocks,
    /// The named sets of metrics
    Sets,
    /// The hardware counters that the metrics need
    Counters,
    /// Those counters, spread over passes (AMD)
    Passes,
}

impl List {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Some(word) = &self.architecture else {
            let mut table = listing::architectures();
            table.notes.push("`warpwave list ARCH` shows the metrics of one.".into());
            return self.output.print(&table).map(|()| ExitCode::SUCCESS);
        };
        let catalog = match self.definitions.catalog(word) {
            Err(metrics::Error::Architecture { .. }) if Path::new(word).exists() => {
                let counted = counter_input::open(Path::new(word), &Window::default())?;
                self.definitions.catalog(&counted.profile.architecture)?
            }
            Err(error @ metrics::Error::Architecture { .. }) => {
                bail!(UsageError(error.to_string()))
            }
            catalog => catalog?,
        };
        // What is collected by default leaves out the optional panels; a listing does not.
        let catalog = match self.view {
            View::Metrics | View::Blocks if self.blocks.is_empty() => catalog,
            _ => catalog.select(&self.blocks).map_err(|error| UsageError(error.to_string()))?,
        };
        self.output.print(&match self.view {
            View::Metrics => listing::metrics(&catalog),
            View::Blocks => listing::blocks(&catalog),
            View::Sets => listing::sets(&catalog),
            View::Counters => listing::counters(&catalog),
            View::Passes if catalog.slots.0.is_empty() => {
                bail!(UsageError(format!(
                    "the passes of {word} are planned on the GPU, when recording"
                )))
            }
            View::Passes => listing::passes(&catalog),
        })?;
        Ok(ExitCode::SUCCESS)
    }
}
