//! `warpwave roofs`.

use std::process::ExitCode;

use analysis::{Column, Kind, Table, row};
use recording::roofs::Bench;

use crate::output::Output;

#[derive(clap::Args)]
pub struct Roofs {
    /// Which GPU, from 0
    #[arg(long, value_name = "N", default_value_t)]
    device: u32,
    /// Measure even if this GPU's roofs are cached
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    output: Output,
}

impl Roofs {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let roofs = Bench::find(self.device, &[])?.roofs(self.again)?;
        let mut table = Table::new([
            Column::new("roof", "Roof", Kind::Text),
            Column::new("median", "Median", Kind::Number),
            Column::new("low", "Low", Kind::Number),
            Column::new("high", "High", Kind::Number),
            Column::new("unit", "Unit", Kind::Text),
        ]);
        for [(name, median), (_, low), (_, high)] in roofs.as_chunks().0 {
            let unit = match name {
                _ if name.ends_with("Bw") => "GB/s",
                _ if name.ends_with("Flops") => "GFLOP/s",
                _ => "GOP/s",
            };
            table.push(row![name, *median, *low, *high, unit]);
        }
        self.output.print(&table)?;
        Ok(ExitCode::SUCCESS)
    }
}
