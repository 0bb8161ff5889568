//! `warpwave doctor`.

use std::process::ExitCode;

use analysis::{Column, Kind, Table, row};
use recording::diagnosis::{self, Verdict, self_test};

use crate::output::Output;

#[derive(clap::Args)]
pub struct Doctor {
    /// Record a kernel of known work with tracing, counters and PC sampling, and check the answers
    #[arg(long)]
    self_test: bool,
    /// Be the program that the self-test records
    #[arg(long, hide = true)]
    known_work: bool,
    #[command(flatten)]
    output: Output,
}

impl Doctor {
    /// Fails if this machine cannot record, or gives a wrong answer.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if self.known_work {
            return self_test::known_work::run().map(|()| ExitCode::SUCCESS);
        }
        let (checks, [works, limited, broken]) = match self.self_test {
            true => (self_test::checks(), ["pass", "skip", "fail"]),
            false => (diagnosis::checks(), ["ok", "limited", "missing"]),
        };
        let mut table = Table::new([
            Column::new("check", "Check", Kind::Text),
            Column::new("status", "Status", Kind::Text),
            Column::new("detail", "Detail", Kind::Text),
        ]);
        for check in &checks {
            let status = match check.verdict {
                Verdict::Works => works,
                Verdict::Limited => limited,
                Verdict::Broken => broken,
            };
            table.push(row![check.subject.as_str(), status, check.detail.as_str()]);
        }
        self.output.print(&table)?;
        Ok(u8::from(checks.iter().any(|check| check.verdict == Verdict::Broken)).into())
    }
}
