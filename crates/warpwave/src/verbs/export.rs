//! `warpwave export`: any input, in another format.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use analysis::hotspots::decode_instructions;
use anyhow::{Context, bail, ensure};
use capture::{Capture, Process, Severity};
use formats::rocprofv3::{KernelNaming, Style, prepare};
use formats::{Existing, OutputFolder};

use crate::agent_numbers::AgentNumbers;
use crate::failure::UsageError;
use crate::input::Inputs;
use crate::output::{print_notes, say};
use crate::progress::Bar;

/// From about here on, viewers take long to open a file or run out of memory.
const MANY_RECORDS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Target {
    /// A folder of rocprofv3's CSV files, a set for each process
    Csv,
    /// rocprofv3's JSON
    Json,
    /// A timeline for ui.perfetto.dev
    #[value(alias = "perfetto")]
    Pftrace,
    /// An archive for Vampir: NAME.otf2, or a folder to hold results.otf2
    Otf2,
    /// rocprofv3's SQLite database
    Rocpd,
    /// A folder of Parquet tables, as `record` makes
    Capture,
}

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    inputs: Inputs,
    /// The format to write
    #[arg(long, value_enum, value_name = "FORMAT", ignore_case = true)]
    to: Target,
    /// The file or folder to write
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Replace what is there
    #[arg(long)]
    force: bool,
    /// Add rocprofv3's statistics to CSV and JSON
    #[arg(long)]
    stats: bool,
    /// Show kernels by their symbols
    #[arg(long)]
    mangled_kernels: bool,
    /// Show kernels by their function names alone
    #[arg(long)]
    truncate_kernels: bool,
    /// Name each kernel after the range that it was launched in
    #[arg(long)]
    kernel_rename: bool,
    /// How to number CPUs and GPUs
    #[arg(long, value_enum, value_name = "MODE", default_value_t)]
    agent_index: AgentNumbers,
    /// In Perfetto, a track for each hardware queue instead of each stream
    #[arg(long)]
    group_by_queue: bool,
}

impl Export {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.check_usage()?;
        self.check_output()?;
        let mut capture = self.inputs.open()?;
        tell_losses(&capture.processes);
        if capture.time_range().is_none() {
            say("nothing with a time is left to export. Check --start and --end.");
        }
        print_notes(&decode_instructions(&mut capture.processes));
        if self.to == Target::Capture {
            self.write_capture(&capture)?;
        } else {
            tell_what_to_expect(&capture.processes, self.to);
            capture.processes.iter_mut().for_each(prepare);
            self.write(&mut capture.processes)?;
        }
        say(&format!("wrote {}", self.path().display()));
        Ok(ExitCode::SUCCESS)
    }

    fn path(&self) -> PathBuf {
        let is_anchor = self.output.extension().is_some_and(|ending| ending == "otf2");
        match self.to {
            Target::Otf2 if !is_anchor => self.output.join("results.otf2"),
            _ => self.output.clone(),
        }
    }

    fn check_usage(&self) -> Result<(), UsageError> {
        if self.output == Path::new("-") || self.output.extension().is_some_and(|end| end == "gz") {
            let message = "export writes neither to standard output nor gzip. Give -o a plain name";
            return Err(UsageError(message.into()));
        }
        let renames = self.mangled_kernels || self.truncate_kernels || self.kernel_rename;
        if renames && self.to == Target::Capture {
            say("a capture keeps the kernels' names as they are.");
        }
        if self.stats && !matches!(self.to, Target::Csv | Target::Json) {
            say("--stats has no effect: it is for CSV and JSON.");
        }
        Ok(())
    }

    /// Refuses before the input is read, which can take long.
    fn check_output(&self) -> anyhow::Result<()> {
        let (path, shown) = (self.path(), self.output.display());
        let is_empty = path.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(
            self.force || self.to == Target::Csv || is_empty || !path.exists(),
            "{shown} already exists. Choose another name, or pass --force to replace it."
        );
        let output =
            resolved(&if self.to == Target::Otf2 { path.with_extension("") } else { path });
        let replaces = self.force && output.exists();
        for given in &self.inputs.paths {
            let input = resolved(given);
            let is_timeline = matches!(self.to, Target::Pftrace | Target::Otf2);
            let changes_input = match output.starts_with(&input) {
                true => output == input || capture::is_capture(&input) || replaces && !is_timeline,
                false => replaces && input.starts_with(&output),
            };
            ensure!(
                !changes_input,
                "writing {shown} would change the input {}. Choose a path outside it.",
                given.display()
            );
        }
        Ok(())
    }

    fn write(&self, processes: &mut [Process]) -> formats::Result<()> {
        let (bar, path) = (Bar::default(), self.path());
        let export = formats::Export {
            style: Style {
                agent_index: self.agent_index.into(),
                naming: KernelNaming::from_flags(self.mangled_kernels, self.truncate_kernels),
                rename: self.kernel_rename,
                ..Style::default()
            },
            group_by_queue: self.group_by_queue,
            statistics: self.stats,
            ..formats::Export::new(Existing::replace_if(self.force), &bar)
        };
        match self.to {
            Target::Csv => export.csv(&with_prefixes(processes), &path).map(drop),
            Target::Json => export.json(processes, &path),
            Target::Pftrace => export.perfetto(processes, &path),
            Target::Otf2 => export.otf2(processes, &path),
            Target::Rocpd => export.rocpd(processes, &path),
            Target::Capture => unreachable!("a capture is written as it was read"),
        }
    }

    fn write_capture(&self, capture: &Capture) -> anyhow::Result<()> {
        let folder = resolved(&self.output);
        let (Some(parent), Some(name)) = (folder.parent(), folder.file_name()) else {
            bail!("{} cannot hold a capture. Give the name of a new folder.", folder.display());
        };
        let output = OutputFolder::create(parent, Existing::Replace)?;
        let staged = output.staged_path().join(name);
        fs::create_dir(&staged).with_context(|| format!("cannot write to {}", parent.display()))?;
        capture::storage::write(capture, &staged, &Bar::default())?;
        if folder.exists() {
            crate::recording::folder::empty(&folder)
                .with_context(|| format!("cannot replace {}", self.output.display()))?;
        }
        Ok(output.finish().map(drop)?)
    }
}

/// Absolute, and without links as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let real = |start: &Path| {
        let rest = absolute.strip_prefix(start).ok()?;
        Some(start.canonicalize().ok()?.iter().chain(rest).collect())
    };
    absolute.ancestors().find_map(real).unwrap_or_else(|| absolute.clone())
}

/// The process id, as rocprofv3 has it, and a number after it where ids repeat.
fn with_prefixes(processes: &[Process]) -> Vec<(String, &Process)> {
    let mut taken = BTreeSet::new();
    let prefix = |process: &Process| {
        let pid = process.info.pid;
        let mut names =
            [pid.to_string()].into_iter().chain((2_u64..).map(|n| format!("{pid}_{n}")));
        names.find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    processes.iter().map(prefix).zip(processes).collect()
}

/// Not every format has a place for them.
pub fn tell_losses(processes: &[Process]) {
    let mut told = BTreeSet::new();
    for process in processes {
        for loss in &process.tables.losses {
            let message = &process.strings[loss.message];
            let lead = if loss.severity == Severity::Lost { "incomplete: " } else { "" };
            if told.insert(message) {
                say(&format!("{lead}{}", report::printable(message)));
            }
        }
    }
}

fn tell_what_to_expect(processes: &[Process], target: Target) {
    let records: u64 = processes.iter().map(Process::row_count).sum();
    if records >= MANY_RECORDS {
        say(&format!(
            "this export is large: {records} records, at a size of 100 bytes or more each, which a \
             viewer may fail to open. --start and --end select a part."
        ));
    }
    let has_samples = processes.iter().any(|process| !process.tables.pc_samples.is_empty());
    if has_samples && !matches!(target, Target::Csv | Target::Json) {
        say("PC samples are left out. CSV, JSON and captures hold them.");
    }
    let mut counters = processes.iter().flat_map(|process| &process.tables.counters);
    if counters.any(|counter| counter.imputed) {
        say(
            "only measured counter values are written, since this format cannot mark imputed ones.",
        );
    }
}
