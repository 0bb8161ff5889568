//! `rocpd convert`.

use cli::agent_numbers::AgentNumbers;
use cli::output::say;
use cli::progress::Bar;
use formats::Export;
use formats::rocprofv3::Style;

use super::window::Window;
use super::{Files, announce};
use crate::publish::{FileSet, STAGED_PREFIX};
use crate::rocprofv3::options::{Perfetto, is_on};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Format {
    Csv,
    #[value(alias = "perfetto")]
    Pftrace,
    Otf2,
}

#[derive(clap::Args)]
pub struct Convert {
    #[command(flatten)]
    files: Files,
    /// The formats to write
    #[arg(short = 'f', long, value_name = "FORMAT", required = true, num_args = 1..)]
    output_format: Vec<Format>,
    /// Name each kernel after the range that it was launched in
    #[arg(long)]
    kernel_rename: bool,
    /// How to number CPUs and GPUs
    #[arg(long, value_enum, value_name = "MODE", default_value_t)]
    agent_index_value: AgentNumbers,
    #[arg(long, hide = true)]
    annotate_args: bool,
    /// Counters are always annotated, and KFD events never.
    #[arg(long, alias = "no-annotate-kfd", hide = true, overrides_with = "annotate_pmc")]
    annotate_pmc: bool,
    #[command(flatten)]
    window: Window,
    #[command(flatten)]
    perfetto: Perfetto,
}

impl Convert {
    pub fn run(self) -> anyhow::Result<()> {
        self.perfetto.check_backend()?;
        if self.annotate_args {
            say(
                "warning: --annotate-args has no effect, since the arguments of calls are not kept",
            );
        }
        let processes = &mut self.window.apply(self.files.open()?)?.processes;
        let (output, bar) = (self.files.output("out", "")?, Bar::default());
        let agent_index = self.agent_index_value.into();
        let export = Export {
            style: Style { agent_index, rename: self.kernel_rename, ..Style::default() },
            group_by_queue: is_on(self.perfetto.group_by_queue),
            ..Export::new(&bar)
        };
        for format in std::collections::BTreeSet::from_iter(self.output_format) {
            match format {
                Format::Csv => export.joined_csv(processes, &output.folder, STAGED_PREFIX),
                Format::Pftrace => export.perfetto(processes, output.file("_results.pftrace")?),
                Format::Otf2 => {
                    export.otf2(processes, &output.folder, &FileSet::name("_results.otf2"))
                }
            }?;
        }
        drop(bar);
        announce(output)
    }
}
