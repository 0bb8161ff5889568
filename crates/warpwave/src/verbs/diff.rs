//! `warpwave diff`: what changed between two runs.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use analysis::summary::{Summary, caveats};
use analysis::{KernelFilter, Table, units};
use anyhow::{bail, ensure};
use capture::Capture;
use report::Comparison;

use crate::html_report::HtmlReport;
use crate::input::Window;
use crate::output::{Format, Output, print_text, screen_width};

#[derive(clap::Args)]
pub struct Diff {
    /// The baseline: a capture, another profiler's file, or a folder of them
    a: PathBuf,
    /// The run to judge
    b: PathBuf,
    /// Exit with 1 if B's kernel time, or a row with 1% of it, is more than PCT percent slower
    #[arg(long, value_name = "PCT", value_parser = percentage)]
    fail_if_slower: Option<f64>,
    /// Compare only these kernels, of either run; give a name, a label or a part of a name
    #[arg(short, long = "kernel", value_name = "KERNEL", num_args = 1..)]
    kernels: Vec<String>,
    /// Compare each row's counter metrics, with their formulas, in place of its time
    #[arg(long)]
    metrics: bool,
    /// How many rows the terminal shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = 20)]
    rows: usize,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    html: HtmlReport,
    #[command(flatten)]
    output: Output,
}

impl Diff {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let page = self.html.create(&[self.a.clone(), self.b.clone()])?;
        let (a, mut b) = (self.open(&self.a)?, self.open(&self.b)?);
        page.iter().for_each(|page| page.prepare(&mut b));
        let filter = KernelFilter::in_any(&[&a, &b], &self.kernels)?;
        let diff = analysis::diff::Diff::new(&a, &b, &filter);
        let (mut times, metrics) = (diff.table(), diff.metric_table());
        ensure!(
            metrics.is_some() || !self.metrics,
            "--metrics needs counters in both runs; record them with `warpwave record --counters`"
        );
        for (side, capture) in [("A", &a), ("B", &b)] {
            times.notes.extend(caveats(capture).iter().map(|caveat| format!("{side}: {caveat}")));
        }
        if let Some(page) = page {
            let title = format!("B: {}, against A: {}", self.b.display(), self.a.display());
            let comparison = Comparison { diff: &diff, times: &times, metrics: metrics.as_ref() };
            page.write(&title, &b, &Summary::new(&b, &filter), Some(comparison))?;
        }
        let printed = self.print(times, metrics);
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

    fn print(&self, times: Table, metrics: Option<Table>) -> anyhow::Result<()> {
        let Some(metrics) = metrics else { return self.output.print_top(times, self.rows) };
        let text = |count| report::metric_diff_text(&metrics, count, self.metrics, screen_width());
        match (self.output.format, self.metrics) {
            (Format::Table, true) => {
                print_text(&text(if self.rows == 0 { usize::MAX } else { self.rows }))
            }
            (Format::Table, false) => {
                self.output.print_top(times, self.rows)?;
                print_text(&format!("\n{}--metrics shows each row's, and the formulas.\n", text(1)))
            }
            (_, true) => self.output.print(&metrics),
            (_, false) => self.output.print(&times),
        }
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
    ensure!(diff.is_timed(), "--fail-if-slower needs the times of kernels in both runs");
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
