//! `warpwave doctor`.

use std::process::ExitCode;

use analysis::{Column, Kind, Table, row};

use crate::diagnosis::{self, Verdict};
use crate::output::Output;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    output: Output,
}

impl Doctor {
    /// Fails if this machine cannot record.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let checks = diagnosis::checks();
        let mut table = Table::new([
            Column::new("check", "Check", Kind::Text),
            Column::new("status", "Status", Kind::Text),
            Column::new("detail", "Detail", Kind::Text),
        ]);
        for check in &checks {
            let status = match check.verdict {
                Verdict::Works => "ok",
                Verdict::Limited => "limited",
                Verdict::Broken => "missing",
            };
            table.push(row![check.subject.as_str(), status, check.detail.as_str()]);
        }
        self.output.print(&table)?;
        Ok(u8::from(checks.iter().any(|check| check.verdict == Verdict::Broken)).into())
    }
}
