//! `rocprofv3-avail`: the counters and the kinds of PC sampling that the GPUs have.

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::Parser;
use cli::output::screen_width;
use metrics::DerivedCounters;
use recording::counting::hardware::{self, Description, Gpu};
use recording::counting::{Additions, on_device};

/// List the counters and the kinds of PC sampling that the GPUs have.
#[derive(Parser)]
#[command(name = "rocprofv3-avail", max_term_width = 100, arg_required_else_help = true)]
struct CommandLine {
    /// Only this GPU, from 0
    #[arg(short, long, value_name = "N", global = true)]
    device: Option<u32>,
    #[command(subcommand)]
    question: Question,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Print names
    List {
        /// The counters, which is the default
        #[arg(long)]
        pmc: bool,
        /// The GPUs' properties
        #[arg(long)]
        agent: bool,
        /// The GPUs that can take PC samples
        #[arg(long)]
        pc_sampling: bool,
    },
    /// Print details
    Info {
        /// Of these counters, or of all
        #[arg(long, value_name = "NAME", num_args = 0..)]
        pmc: Option<Vec<String>>,
        /// Of PC sampling
        #[arg(long)]
        pc_sampling: bool,
    },
    /// Say whether counters fit one pass
    PmcCheck {
        /// NAME:device=N limits one to that GPU
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
    },
}

pub fn run(words: Vec<OsString>) -> anyhow::Result<ExitCode> {
    let CommandLine { device, question } = CommandLine::parse_from(words);
    answer(device, &question, &DerivedCounters::default())?;
    Ok(ExitCode::SUCCESS)
}

/// For `rocprofv3 -L`.
pub fn print_all(derived: &DerivedCounters) -> anyhow::Result<()> {
    answer(None, &Question::Info { pmc: Some(Vec::new()), pc_sampling: true }, derived)
}

fn answer(
    device: Option<u32>,
    question: &Question,
    derived: &DerivedCounters,
) -> anyhow::Result<()> {
    let mut gpus = hardware::gpus(&[])?;
    let count = gpus.len();
    gpus.retain(|gpu| device.is_none_or(|only| only == gpu.device));
    ensure!(!gpus.is_empty(), "there is no such GPU: this machine has {count}, counted from 0.");
    let (mut out, derived) = (BufWriter::new(io::stdout().lock()), derived.with_amd_names());
    for gpu in &gpus {
        Listing { gpu, derived: &derived, out: &mut out }.answer(question)?;
    }
    Ok(out.flush()?)
}

struct Listing<'a> {
    gpu: &'a Gpu,
    derived: &'a DerivedCounters,
    out: &'a mut dyn Write,
}

impl Listing<'_> {
    fn answer(&mut self, question: &Question) -> anyhow::Result<()> {
        let (with_agent, with_names) = match *question {
            Question::PmcCheck { ref names } => return self.check(names),
            Question::List { pmc: false, agent: false, pc_sampling: true }
                if self.gpu.counters.pc_sampling().is_empty() =>
            {
                return Ok(());
            }
            Question::List { pmc, agent, pc_sampling } => (agent, pmc || !(agent || pc_sampling)),
            Question::Info { pmc: None, pc_sampling: false } => (true, true),
            Question::Info { .. } => (false, false),
        };
        self.block([
            ("GPU", self.gpu.device.to_string()),
            ("Name", self.gpu.architecture.clone()),
        ])?;
        if with_agent {
            let product = [("product_name", self.gpu.name.clone())];
            self.block(product.into_iter().chain(self.gpu.counters.facts()))?;
        }
        if with_names {
            self.columns(&self.names()?)?;
        }
        if let Question::Info { pmc, pc_sampling } = question {
            if *pc_sampling {
                self.pc_sampling()?;
            }
            let names = match pmc {
                Some(names) if names.is_empty() => self.names()?,
                names => names.clone().unwrap_or_default(),
            };
            names.iter().try_for_each(|name| self.details(name))?;
        }
        Ok(())
    }

    fn names(&self) -> anyhow::Result<Vec<String>> {
        let derived = self.derived.on(&self.gpu.architecture).map(|one| one.0.name.clone());
        let mut names: Vec<_> = derived.chain(self.gpu.counters.names()?).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn columns(&mut self, names: &[String]) -> io::Result<()> {
        let width = names.iter().map(String::len).max().unwrap_or_default() + 1;
        for row in names.chunks((usize::from(screen_width()) / width).max(1)) {
            let row: String = row.iter().map(|name| format!("{name:width$}")).collect();
            writeln!(self.out, "{}", row.trim_end())?;
        }
        writeln!(self.out)
    }

    fn details(&mut self, name: &str) -> anyhow::Result<()> {
        let derived = self.derived.on(&self.gpu.architecture).find(|one| one.0.name == name);
        let Description { text, block, expression, dimensions } = match derived {
            Some((counter, formula)) => Description {
                text: counter.description.clone(),
                expression: formula.to_string(),
                ..Description::default()
            },
            None => (self.gpu.counters.describe(name).ok())
                .with_context(|| self.gpu.unknown_counter(name))?,
        };
        let dimension =
            |(name, size): &(String, usize)| format!("{name}[0:{}]", size.saturating_sub(1));
        let dimensions = dimensions.iter().map(dimension).collect::<Vec<_>>().join(" ");
        Ok(self.block([
            ("Counter_Name", name.to_owned()),
            ("Description", text),
            ("Block", block),
            ("Expression", expression),
            ("Dimensions", dimensions),
        ])?)
    }

    fn pc_sampling(&mut self) -> io::Result<()> {
        self.gpu.counters.pc_sampling().into_iter().try_for_each(|choice| {
            self.block([
                ("Method", choice.method.to_owned()),
                ("Unit", choice.unit.to_owned()),
                ("Min_Interval", choice.intervals.start().to_string()),
                ("Max_Interval", choice.intervals.end().to_string()),
                (
                    "Flags",
                    if choice.needs_power_of_two { "interval pow2" } else { "none" }.to_owned(),
                ),
            ])
        })
    }

    fn check(&mut self, names: &[String]) -> anyhow::Result<()> {
        let (gpu, mut group) = (self.gpu, Vec::new());
        let names: Vec<_> = names.iter().filter_map(|name| on_device(name, gpu.device)).collect();
        for name in &names {
            let inputs = Additions::new(self.derived).inputs(name, gpu);
            group.extend(inputs.with_context(|| gpu.unknown_counter(name))?);
        }
        if group.is_empty() {
            return Ok(());
        }
        let (device, names) = (gpu.device, names.join("\t"));
        if let passes @ 2.. = gpu.counters.passes(&group)? {
            bail!(
                "{names} cannot be collected together on GPU:{device}: they need {passes} passes."
            );
        }
        let verdict = "Following input counters can be collected together on";
        Ok(writeln!(self.out, "{verdict} GPU:{device}\t{names}")?)
    }

    /// Empty values are left out.
    fn block<'k>(&mut self, lines: impl IntoIterator<Item = (&'k str, String)>) -> io::Result<()> {
        for (key, value) in lines.into_iter().filter(|line| !line.1.is_empty()) {
            writeln!(self.out, "{key:20}:\t{value}")?;
        }
        writeln!(self.out)
    }
}
