//! `warpwave diff`: what changed between two runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use analysis::summary::caveats;
use analysis::units;
use anyhow::{bail, ensure};
use capture::Capture;

use crate::input::Window;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Diff {
    /// The baseline: a capture, another profiler's file, or a folder of them
    a: PathBuf,
    /// The run to judge
    b: PathBuf,
    /// Exit with 1 if B's kernel time, or a row with 1% of it, is more than PCT percent slower
    #[arg(long, value_name = "PCT", value_parser = percentage)]
    fail_if_slower: Option<f64>,
    /// How many rows the terminal shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    output: Output,
}

impl Diff {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (a, b) = (self.open(&self.a)?, self.open(&self.b)?);
        let diff = analysis::diff::Diff::new(&a, &b);
        let mut table = diff.table();
        for (side, capture) in [("A", &a), ("B", &b)] {
            table.notes.extend(caveats(capture).iter().map(|caveat| format!("{side}: {caveat}")));
        }
        let printed = self.output.print_top(table, self.rows);
        // The gate holds even when the table's reader has gone.
        if let Some(limit_pct) = self.fail_if_slower {
            ensure!(
                b.is_complete(),
                "{} is incomplete, so it cannot pass --fail-if-slower",
                self.b.display()
            );
            gate(&diff, limit_pct)?;
        }
        printed.map(|()| ExitCode::SUCCESS)
    }

    fn open(&self, path: &Path) -> anyhow::Result<Capture> {
        let capture = self.window.open(&[path.to_owned()])?;
        let has_kernels =
            capture.processes.iter().any(|process| !process.tables.kernels.is_empty());
        ensure!(
            has_kernels,
            "{} has no kernels to compare; give a recording with a kernel trace",
            path.display()
        );
        Ok(capture)
    }
}

fn gate(diff: &analysis::diff::Diff, limit_pct: f64) -> anyhow::Result<()> {
    let line = |change: &analysis::diff::Change| {
        format!(
            "\n  {} {}",
            units::change(change.change_pct().unwrap_or_default()),
            report::printable(&change.label)
        )
    };
    let lines: String = diff.regressions(limit_pct).map(line).collect();
    if !lines.is_empty() {
        bail!("slower by more than {limit_pct}%:{lines}");
    }
    Ok(())
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let value = text.trim_end_matches('%').parse().ok();
    value
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("write a percentage such as 5 or 2.5%")
}
