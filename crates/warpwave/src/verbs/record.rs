//! `warpwave record`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use journal::settings::{Domains, Period, Windows};
use journal::{DispatchFilter, PcSampling, SamplingInterval, Settings, ThreadTracing};
use recording::attach::{self, Children, Until};
use recording::interrupt::Held;
use recording::{Recorded, Recording};

use crate::counter_arguments::CounterArguments;
use crate::duration;
use crate::output::say;

#[derive(clap::Args)]
pub struct Record {
    /// The capture's folder [default: the first free one of warpwave-1, warpwave-2, …]
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Replace the capture in that folder
    #[arg(long, requires = "output")]
    force: bool,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    /// Trace every runtime and driver call, not only those that launch, copy, allocate or wait
    #[arg(long)]
    all_calls: bool,
    /// Do not sample the stacks of the program's threads
    #[arg(long)]
    no_stacks: bool,
    /// Record Kokkos's loops, regions and sections as ranges
    #[arg(long)]
    kokkos: bool,
    /// Attribute each kernel to its PyTorch module and operator, or its Python call path
    #[arg(long)]
    operators: bool,
    /// Follow every allocation of GPU memory, PyTorch's own too, for `warpwave memory`
    #[arg(long)]
    memory: bool,
    /// Sample where the GPU's waves are and why they stall, for `warpwave hotspots`
    #[arg(long)]
    pc_sampling: bool,
    /// GPU cycles between samples, rounded down to a power of two
    #[arg(long, value_name = "CYCLES", requires = "pc_sampling", value_parser = clap::value_parser!(u64).range(1..))]
    pc_sampling_interval: Option<u64>,
    /// On AMD, time every instruction of one compute unit in the first launch of each kernel, or
    /// of those that match, for `warpwave hotspots`
    #[arg(long, value_name = "REGEX", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    #[arg(conflicts_with_all = ["pc_sampling", "counters", "sample_counters"], value_parser = regex::Regex::new)]
    thread_trace: Option<regex::Regex>,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    counters: CounterArguments,
    /// Record a program that is running already, and its children, for --duration or until Ctrl-C
    #[arg(long, value_name = "PID", value_parser = clap::value_parser!(u32).range(1..))]
    #[arg(conflicts_with_all = ["command", "delay", "range", "paused", "kokkos", "operators", "memory", "thread_trace"])]
    attach: Option<u32>,
    /// The program and its arguments
    #[arg(value_name = "APP", required_unless_present = "attach", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "When to collect")]
struct When {
    /// Start this long after the program does, as 30s or 500ms
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    delay: Option<Duration>,
    /// Stop after this long; the program runs on
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    duration: Option<Duration>,
    /// Only while an NVTX or ROCTx range of this name is open
    #[arg(long, value_name = "NAME")]
    range: Option<String>,
    /// Only from cudaProfilerStart to cudaProfilerStop, or roctxProfilerResume to Pause
    #[arg(long)]
    profiler_api: bool,
    /// Only between `warpwave start DIR` and `warpwave stop DIR` in another shell
    #[arg(long)]
    paused: bool,
    /// Only for some whole steps now and then, so that tracing them costs at most this, as 1%
    #[arg(long, value_name = "PCT%", value_parser = parse_budget)]
    #[arg(conflicts_with_all = ["range", "counters", "sample_counters", "pc_sampling", "thread_trace", "operators"])]
    budget: Option<f64>,
}

fn parse_budget(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|&percent| percent > 0.0 && percent <= 100.0);
    percent.map(|percent| percent / 100.0).ok_or("give a percentage above 0 and up to 100, as 1%")
}

impl When {
    fn windows(&self) -> Windows {
        let nanoseconds = |time: Duration| time.as_nanos() as u64;
        let period = self.delay.or(self.duration).map(|_| Period {
            delay_ns: self.delay.map_or(0, nanoseconds),
            duration_ns: self.duration.map_or(u64::MAX, nanoseconds),
            repeats: 1,
        });
        Windows {
            periods: period.into_iter().collect(),
            range: self.range.clone(),
            started_by_program: self.profiler_api,
            started_from_outside: self.paused,
            budget: self.budget,
            ..Windows::default()
        }
    }
}

impl Record {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.attach {
            Some(pid) => attach::check_attachable(pid)?,
            None => recording::check_runnable(&self.command[0])?,
        }
        let settings = Settings {
            domains: Domains { all_calls: self.all_calls, ..Domains::default() },
            windows: self.when.windows(),
            operators: self.operators,
            stacks: !self.no_stacks,
            memory: self.memory,
            pc_sampling: self.pc_sampling.then(|| PcSampling {
                interval: self
                    .pc_sampling_interval
                    .map(|cycles| SamplingInterval::Cycles(1 << cycles.ilog2())),
                ..PcSampling::default()
            }),
            thread_trace: self.thread_trace.map(|pattern| ThreadTracing {
                filter: DispatchFilter { include: Some(pattern.to_string()), ..Default::default() },
                ..ThreadTracing::default()
            }),
            ..Settings::default()
        };
        let mut recording = Recording {
            command: self.attach.map_or(self.command, attach::command_of),
            settings,
            kokkos: self.kokkos,
            ..Recording::default()
        };
        recording.check_thread_trace()?;
        let counters = self.counters.plan(&mut recording)?;

        let folder = recording::folder::claim(self.output.as_deref(), Some(self.force))?;
        if let Some(pid) = self.attach {
            if counters.as_ref().is_some_and(|plan| plan.replays_program) {
                folder.give_up();
                anyhow::bail!(crate::failure::UsageError(
                    "--replay app does not go with --attach".into()
                ));
            }
            counters.iter().for_each(|plan| plan.attach(&mut recording));
            // The time counts from when the processes collect.
            recording.settings.windows.periods.clear();
            let until = self.when.duration.map_or(Until::Interrupt, Until::Elapsed);
            // An interrupt ends the window early, and takes effect once that is kept.
            let (target, interrupts) = ((pid, Children::Included), Held::new());
            let recorded = recording.take_window(target, &folder, until, &interrupts);
            announce(&recorded.inspect_err(|_| folder.give_up())?, &folder, self.quiet);
            return Ok(ExitCode::SUCCESS);
        }
        if self.when.paused && !self.quiet {
            say(&format!("paused. To collect, run: warpwave start {}", folder.display()));
        }
        let mut recorded = match counters {
            Some(plan) => plan.run(recording, &folder)?,
            None => recording.run_streamed(&folder)?,
        };
        if let Err(error) = recording::attempts::separate(&mut recorded.capture, &folder) {
            say(&format!("the job was restarted, and its attempts could not be parted: {error:#}"));
        }
        announce(&recorded, &folder, self.quiet);
        drop(folder);
        Ok(recording::exit_like(recorded.exit))
    }
}

pub fn announce(recorded: &Recorded, folder: &Path, quiet: bool) {
    if let Some(error) = &recorded.storage_error {
        say(&format!("{error:#}. The journals are kept instead, and every verb reads them."));
    }
    // The ranks of a job share one terminal, so the others speak only of trouble.
    let is_first = journal::job::place().is_none_or(|place| place.rank == 0);
    let is_unread = recorded.capture.processes.is_empty();
    if !quiet && !is_unread && (is_first || !recorded.capture.is_complete()) {
        summarise(&recorded.capture, folder);
    }
}

pub fn summarise(capture: &capture::Capture, folder: &Path) {
    super::report::print_summary(capture);
    crate::input::tell_attempts(&[folder.into()]);
    match capture.processes.iter().any(|process| process.info.world_size > Some(1)) {
        true => say(&format!("for the whole job: warpwave ranks {}", folder.display())),
        false => point_to(folder),
    }
}

pub fn point_to(folder: &Path) {
    say(&format!("the capture is in {0}. For more: warpwave report {0}", folder.display()));
}
