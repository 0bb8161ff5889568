//! `warpwave hotspots`.

use std::process::ExitCode;

use analysis::hotspots::{self, HotKernel, SourceFiles};
use analysis::{KernelFilter, Table};
use anyhow::bail;

use crate::failure::UsageError;
use crate::input::Input;
use crate::output::{Format, Output, print_notes, print_text};

#[derive(clap::Args)]
pub struct Hotspots {
    #[command(flatten)]
    input: Input,
    /// Only these kernels: a name, a label, or part of a name
    #[arg(short, long, num_args = 1.., value_name = "KERNEL")]
    kernel: Vec<String>,
    /// What to print [default: the three tables; in CSV and JSON the lines]
    #[arg(long, value_enum, ignore_case = true)]
    view: Option<View>,
    /// How many rows or annotated kernels the terminal shows; 0 for all
    #[arg(long, default_value_t = 10)]
    rows: usize,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum View {
    /// A row for each kernel
    Kernels,
    /// A row for each source line
    Lines,
    /// A row for each instruction
    Instructions,
    /// The source, with samples and instructions
    Source,
    /// The sampled instructions in order
    Assembly,
}

impl Hotspots {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let for_people = self.output.format == Format::Table;
        if !for_people && matches!(self.view, Some(View::Source | View::Assembly)) {
            let message =
                "that view is for the terminal; use --view instructions with CSV and JSON";
            bail!(UsageError(message.into()));
        }
        let mut capture = self.input.open()?;
        let mut notes = hotspots::decode_instructions(&mut capture.processes);
        let kernels = self.select(hotspots::hot_kernels(&capture))?;
        notes.extend(hotspots::gaps(&kernels));
        match self.view {
            None if for_people => {
                for view in [hotspots::by_kernel, hotspots::by_line, hotspots::by_instruction] {
                    self.print(view(&kernels))?;
                    print_text("\n")?;
                }
            }
            Some(View::Kernels) => self.print(hotspots::by_kernel(&kernels))?,
            None | Some(View::Lines) => self.print(hotspots::by_line(&kernels))?,
            Some(View::Instructions) => self.print(hotspots::by_instruction(&kernels))?,
            Some(View::Source) => {
                let mut sources = SourceFiles::default();
                self.print_each(&kernels, |kernel| report::annotated_source(kernel, &mut sources))?
            }
            Some(View::Assembly) => self.print_each(&kernels, report::annotated_assembly)?,
        }
        print_notes(&notes);
        Ok(ExitCode::SUCCESS)
    }

    fn select<'a>(&self, mut kernels: Vec<HotKernel<'a>>) -> anyhow::Result<Vec<HotKernel<'a>>> {
        if kernels.is_empty() {
            bail!(
                "{} has no PC samples. Record with `warpwave record --pc-sampling`; kernels must \
                 run for some milliseconds in all to get any.",
                self.input.path.display()
            );
        }
        let filter = KernelFilter::among(kernels.iter().map(|kernel| &*kernel.name), &self.kernel)?;
        kernels.retain(|kernel| filter.keeps(&kernel.name));
        Ok(kernels)
    }

    fn print(&self, table: Table) -> anyhow::Result<()> {
        self.output.print_top(table, self.rows)
    }

    fn print_each(
        &self,
        kernels: &[HotKernel],
        mut page: impl FnMut(&HotKernel) -> String,
    ) -> anyhow::Result<()> {
        let shown = if self.rows == 0 { kernels.len() } else { self.rows };
        kernels.iter().take(shown).try_for_each(|kernel| print_text(&(page(kernel) + "\n")))
    }
}
