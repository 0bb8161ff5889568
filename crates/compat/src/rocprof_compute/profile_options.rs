//! The flags of `rocprof-compute profile`.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use cli::failure::UsageError;
use cli::number_list::iterations;
use journal::rows::SamplingMethod;
use journal::{DispatchFilter, PcSampling, SamplingInterval, Schedule};
use recording::counting::{ProfileRequest, Replay};
use serde_json::{Map, Value, json};

/// The words for the block that is made of PC samples.
const SAMPLING_BLOCK: [&str; 2] = ["21", "pc_sampling"];
const ROOFLINE_BLOCK: &str = "4";
const BANDWIDTH_BLOCK: &str = "30";

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["block", "set", "roof_only", "bench_only"]))]
pub struct Options {
    /// Write to workloads/NAME/MODEL, or under MPI to workloads/NAME/RANK
    #[arg(short, long)]
    pub name: Option<String>,
    /// Write here; %hostname%, %gpumodel%, %rank% and %env{NAME}% are filled in
    #[arg(short = 'p', long, alias = "path", value_name = "DIR")]
    pub output_directory: Option<String>,
    /// Replace the workload that is there
    #[arg(long)]
    pub overwrite: bool,
    /// Only these blocks or metrics
    #[arg(short, long, value_name = "ID", num_args = 1..)]
    block: Vec<String>,
    /// Only this set of metrics, which takes one pass
    #[arg(long, value_name = "NAME")]
    pub set: Option<String>,
    /// Only the roofline
    #[arg(long, conflicts_with = "no_roof")]
    roof_only: bool,
    /// Only measure the GPU's roofs, with no program
    #[arg(long, conflicts_with = "no_roof")]
    pub bench_only: bool,
    /// Do not measure the roofs
    #[arg(long)]
    no_roof: bool,
    /// The GPU for --bench-only and the listings; a profile gets the roofs of the GPUs that it used
    #[arg(long, value_name = "N", default_value_t)]
    pub device: u32,
    /// List this GPU's sets
    #[arg(long)]
    pub list_sets: bool,
    /// List this GPU's metrics
    #[arg(long)]
    pub list_available_metrics: bool,
    /// Only kernels whose name has a match for one of these
    #[arg(short, long, value_name = "REGEX", num_args = 1..)]
    kernel: Vec<String>,
    /// Only these launches of each kernel, from 1, as 3 5:8 10-12
    #[arg(long, visible_alias = "kernel-iteration-range", value_name = "N", num_args = 1.., value_parser = iterations)]
    dispatch: Vec<RangeInclusive<u64>>,
    /// Numbers are --dispatch, as before 3.10; anything else is --output-directory, as since
    #[arg(short = 'd', value_name = "N|DIR", num_args = 1..)]
    dispatch_or_folder: Vec<String>,
    /// What must agree for the launches of two passes to be joined
    #[arg(long, value_parser = ["grid", "kernel"], default_value = "grid")]
    join_type: String,
    /// Run the program once, and let a kernel's launches take the passes in turn
    #[arg(long, value_name = "POLICY", num_args = 0..=1, default_missing_value = "kernel_launch_params")]
    #[arg(value_parser = ["kernel_launch_params", "kernel"], conflicts_with = "attach_pid")]
    iteration_multiplexing: Option<String>,
    /// Take a window of a program that runs under `warpwave record --paused --counters`
    #[arg(long, value_name = "PID")]
    pub attach_pid: Option<u32>,
    /// The length of that window [default: until Enter]
    #[arg(long, value_name = "MS", requires = "attach_pid")]
    pub attach_duration_msec: Option<u64>,
    /// Add the block on memory bandwidth (experimental)
    #[arg(long)]
    membw_analysis: bool,
    /// Attribute kernels to PyTorch's operators (experimental)
    #[arg(long)]
    torch_trace: bool,
    /// Attribute kernels to Triton's (experimental)
    #[arg(long)]
    triton_trace: bool,
    /// Both (experimental)
    #[arg(long)]
    ml_api_trace: bool,
    /// Take PC samples, in a run of their own (experimental)
    #[arg(long)]
    pc_sampling: bool,
    /// How AMD's GPUs take them (experimental)
    #[arg(long, value_parser = ["stochastic", "host_trap"])]
    pc_sampling_method: Option<String>,
    /// In cycles, or for host_trap in microseconds (experimental)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pc_sampling_interval: Option<u64>,
    #[arg(long, hide = true)]
    pub kokkos_trace: bool,
    #[command(flatten)]
    _without_effect: WithoutEffect,
    /// The program and its arguments
    #[arg(value_name = "APP", last = true)]
    pub command: Vec<OsString>,
}

/// They choose among parts of AMD's own tool.
#[derive(clap::Args)]
#[command(next_help_heading = "Accepted, without effect")]
struct WithoutEffect {
    #[arg(long, value_parser = ["rocpd", "csv"])]
    format_rocprof_output: Option<String>,
    #[arg(long)]
    retain_rocpd_output: bool,
    #[arg(long)]
    no_native_tool: bool,
    #[arg(long, value_name = "FILE")]
    rocprofiler_sdk_tool_path: Option<PathBuf>,
    #[arg(long, hide = true)]
    target: Option<String>,
}

impl Options {
    /// Gives `-d` its meaning.
    pub fn settle(mut self) -> Result<Self, UsageError> {
        let is_number =
            |word: &str| word.chars().all(|sign| sign.is_ascii_digit() || ":-".contains(sign));
        match &std::mem::take(&mut self.dispatch_or_folder)[..] {
            [folder] if !is_number(folder) => self.output_directory = Some(folder.clone()),
            words => {
                for word in words {
                    let refuse =
                        |cause| UsageError(format!("invalid value '{word}' for -d: {cause}"));
                    self.dispatch.push(iterations(word).map_err(refuse)?);
                }
            }
        }
        Ok(self)
    }

    pub fn experimental(&self) -> [(&'static str, bool); 7] {
        [
            ("--membw-analysis", self.membw_analysis),
            ("--torch-trace", self.torch_trace),
            ("--triton-trace", self.triton_trace),
            ("--ml-api-trace", self.ml_api_trace),
            ("--pc-sampling", self.pc_sampling),
            ("--pc-sampling-method", self.pc_sampling_method.is_some()),
            ("--pc-sampling-interval", self.pc_sampling_interval.is_some()),
        ]
    }

    pub fn traces_operators(&self) -> bool {
        self.torch_trace || self.triton_trace || self.ml_api_trace
    }

    /// Empty for the usual ones.
    fn blocks(&self) -> Vec<String> {
        let implied = [(self.roof_only, ROOFLINE_BLOCK), (self.pc_sampling, SAMPLING_BLOCK[0])];
        let implied = implied.into_iter().filter(|one| one.0).map(|one| one.1.to_owned());
        self.block.iter().cloned().chain(self.set.clone()).chain(implied).collect()
    }

    /// `None` if only PC samples are wanted.
    pub fn counters(&self) -> Option<ProfileRequest> {
        let mut words = self.blocks();
        if words.is_empty() {
            words.push("full".to_owned());
        }
        words.retain(|word| !SAMPLING_BLOCK.contains(&word.as_str()));
        words.extend(self.membw_analysis.then(|| BANDWIDTH_BLOCK.to_owned()));
        let (replay, schedule) = match self.iteration_multiplexing.as_deref() {
            None => (Replay::App, Schedule::ByShape),
            Some("kernel") => (Replay::None, Schedule::ByKernel),
            Some(_) => (Replay::None, Schedule::ByShape),
        };
        let include = Some(self.kernel.join("|")).filter(|pattern| !pattern.is_empty());
        let filter = DispatchFilter { include, exclude: None, iterations: self.dispatch.clone() };
        let roofs = !self.no_roof;
        let request =
            ProfileRequest { words, filter, replay, schedule, roofs, spread_over_ranks: false };
        Some(request).filter(|request| !request.words.is_empty())
    }

    pub fn sampling(&self) -> Option<PcSampling> {
        let (method, interval): (_, fn(u64) -> _) = match self.pc_sampling_method.as_deref() {
            Some("host_trap") => (SamplingMethod::HostTrap, SamplingInterval::Microseconds),
            _ => (SamplingMethod::Stochastic, SamplingInterval::Cycles),
        };
        let is_asked = self.blocks().iter().any(|word| SAMPLING_BLOCK.contains(&word.as_str()));
        is_asked.then(|| PcSampling {
            method: Some(method),
            interval: self.pc_sampling_interval.map(interval),
            by_dispatch: true,
        })
    }

    /// For `profiling_config.yaml`. `set` has the ids of the set's metrics.
    pub fn config(&self, set: Vec<String>) -> Map<String, Value> {
        let mut blocks = self.blocks();
        blocks.retain(|word| Some(word) != self.set.as_ref());
        blocks.extend(set);
        let entries = [
            ("name", json!(self.name)),
            ("filter_blocks", json!(blocks)),
            ("join_type", json!(self.join_type)),
            ("torch_trace", json!(self.torch_trace || self.ml_api_trace)),
            ("triton_trace", json!(self.triton_trace || self.ml_api_trace)),
            ("membw_analysis", json!(self.membw_analysis)),
        ];
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
