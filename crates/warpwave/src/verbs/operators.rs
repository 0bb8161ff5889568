//! `warpwave operators`.

use std::path::Path;
use std::process::ExitCode;

use analysis::operators::{self, OperatorFilter, Tree};
use analysis::{Column, Kind, Table, row};
use anyhow::ensure;
use capture::Capture;

use crate::failure::UsageError;
use crate::input::Input;
use crate::output::{Format, Output, print_notes, print_text};

pub const NO_MATCH: &str = "no operator matches. A pattern must match the whole path, as '*relu*'.";

#[derive(clap::Args)]
pub struct Operators {
    #[command(flatten)]
    input: Input,
    /// Only kernels whose whole operator path matches, as '*attention*'; * crosses /
    #[arg(value_name = "GLOB")]
    globs: Vec<String>,
    /// Only Triton's kernels, or only the others
    #[arg(long, value_enum, ignore_case = true)]
    backend: Option<Backend>,
    /// What to print [default: the tree and the summary; in CSV and JSON the summary]
    #[arg(long, value_enum, ignore_case = true)]
    view: Option<View>,
    /// Leave out of the terminal's tree what has less than this share of the time
    #[arg(long, value_name = "PERCENT", default_value_t = 0.5)]
    min_percent: f64,
    /// How many rows a table on the terminal has; 0 for all
    #[arg(long, default_value_t = 20)]
    rows: usize,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Backend {
    Torch,
    Triton,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum View {
    /// Operators under the lines that called them, with self and total time
    Tree,
    /// A row for each operator path
    Summary,
    /// A row for each kernel of each operator, with shapes, bytes and bandwidth
    Kernels,
    /// Stacks with their nanoseconds, for flame graph tools
    Folded,
}

impl Operators {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let backend = self.backend.map(|backend| match backend {
            Backend::Torch => operators::Backend::Torch,
            Backend::Triton => operators::Backend::Triton,
        });
        let filter = filter(&self.globs, backend)?;
        let capture = self.input.open()?;
        check_present(&capture, &self.input.path)?;
        let tree = Tree::new(&capture, &filter);
        if tree.roots.is_empty() && tree.is_filtered {
            print_notes(&[NO_MATCH.into()]);
            // Scripts still get their header.
            if self.output.format == Format::Table {
                return Ok(ExitCode::SUCCESS);
            }
        }
        match (self.view, self.output.format) {
            (None, Format::Table) => {
                self.print_tree(&tree)?;
                self.print_top(operators::summary_table(&tree))?
            }
            (Some(View::Tree), Format::Table) => {
                self.print_tree(&tree)?;
                print_text(&tree.coverage_note().map(|note| note + "\n").unwrap_or_default())?
            }
            (Some(View::Tree), _) => self.output.print(&operators::tree_table(&tree))?,
            (None | Some(View::Summary), _) => self.print_top(operators::summary_table(&tree))?,
            (Some(View::Kernels), _) => self.print_top(operators::kernel_table(&tree))?,
            (Some(View::Folded), _) => self.print_folded(&tree)?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print_tree(&self, tree: &Tree) -> anyhow::Result<()> {
        print_text(&report::operator_tree(tree, self.min_percent))?;
        if self.min_percent > 0.0 {
            let limit = self.min_percent;
            print_text(&format!(
                "Lines under {limit}% are left out; --min-percent 0 shows them.\n"
            ))?;
        }
        print_text("\n")
    }

    fn print_top(&self, table: Table) -> anyhow::Result<()> {
        self.output.print_top(table, self.rows)
    }

    fn print_folded(&self, tree: &Tree) -> anyhow::Result<()> {
        let stacks = operators::folded_stacks(tree).into_iter().map(|(frames, nanoseconds)| {
            let frames = frames.iter().map(|frame| report::printable(frame).replace(';', ","));
            (frames.collect::<Vec<_>>().join(";"), nanoseconds)
        });
        if self.output.format == Format::Table {
            let lines = stacks.map(|(stack, nanoseconds)| format!("{stack} {nanoseconds}\n"));
            return print_text(&lines.collect::<String>());
        }
        let columns = [
            Column::for_scripts("stack", Kind::Text),
            Column::for_scripts("self_ns", Kind::Duration),
        ];
        self.output.print_rows(&columns, stacks.map(|(stack, time)| Ok(row![stack, time])))
    }
}

pub fn filter(
    globs: &[String],
    backend: Option<operators::Backend>,
) -> Result<OperatorFilter, UsageError> {
    OperatorFilter::new(globs, backend).map_err(|error| UsageError(error.to_string()))
}

pub fn check_present(capture: &Capture, input: &Path) -> anyhow::Result<()> {
    ensure!(
        capture.processes.iter().any(|process| !process.tables.attributions.is_empty()),
        "{} has no operators. Record a Python program with `warpwave record --operators`, or give \
         a torch.profiler trace with CPU activity or a rocprof-compute operator trace.",
        input.display()
    );
    Ok(())
}
