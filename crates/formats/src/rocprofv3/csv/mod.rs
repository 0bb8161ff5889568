//! rocprofv3's CSV sets: a file for each domain, all with one prefix. Files are told apart by their
//! headers, and columns are found by name, since both have changed between versions.

mod agent_labels;
mod columns;
pub mod formula;
mod read;
mod sink;
mod tables;
mod write;
mod write_statistics;

use std::path::PathBuf;

use capture::Capture;

use super::Domain;
use crate::sheet::Header;
use crate::{FileFormat, Options, Result, Source};

pub use sink::title_case;
pub use write::{write, write_converted};
pub use write_statistics::write_statistics;

pub struct Csv;

impl FileFormat for Csv {
    fn name(&self) -> &'static str {
        "rocprofv3 CSV"
    }

    fn recognises(&self, source: &Source) -> bool {
        Content::of(source).is_some()
    }

    fn run_name(&self, source: &Source) -> PathBuf {
        super::run_name(source, file_stems())
    }

    fn is_sample_file(&self, source: &Source) -> bool {
        Header::find(source, Content::PcSamples.required()).is_some()
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        read::set(sources, options)
    }
}

/// What can follow the prefix in the name of a file of a set.
pub fn file_stems() -> Vec<String> {
    let stems = ["kernel", "memory_copy", "memory_set", "memory_allocation", "scratch_memory"];
    let calls = Domain::CALLS.into_iter().chain([Domain::Marker]).map(Domain::file_stem);
    let domains = stems.into_iter().chain(calls);
    let others = [
        "agent_info",
        "counter_collection",
        "counter_collection_trace",
        "regions_trace",
        "samples_trace",
        "pc_sampling_host_trap",
        "pc_sampling_stochastic",
        "domain_stats",
        "losses",
    ];
    let files = domains.flat_map(|domain| [format!("{domain}_trace"), format!("{domain}_stats")]);
    files.chain(others.map(String::from)).collect()
}

/// In the order of reading: agents explain the other files, and calls and counters name the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Agents,
    Calls,
    Kernels,
    Counters,
    Copies,
    Memsets,
    Allocations,
    Scratch,
    PcSamples,
    Losses,
    Statistics,
    ConsoleText,
}

impl Content {
    fn of(source: &Source) -> Option<Self> {
        use Content::*;
        let sheets = [
            Counters,
            Kernels,
            Calls,
            Agents,
            Copies,
            Memsets,
            Allocations,
            Scratch,
            PcSamples,
            Losses,
            Statistics,
        ];
        let first_byte = source.head().trim_ascii_start().first();
        if matches!(first_byte, Some(b'{' | b'[')) || source.head().starts_with(b"SQLite") {
            return None;
        }
        let has_columns = |columns: &[&str]| Header::find(source, columns).is_some();
        let is_kind = |kind: &Self| {
            has_columns(kind.required()) || kind.marks().iter().any(|marks| has_columns(marks))
        };
        let sheet = sheets.into_iter().find(is_kind);
        let has = |words: &[&str]| words.iter().all(|word| source.head_contains(word));
        let printed = || {
            has(&["ROCPROFV3 ", "SUMMARY:"]) || has(&["GPU", "Name", "Dimensions", "DIMENSION_"])
        };
        sheet.or_else(|| printed().then_some(ConsoleText))
    }

    /// Columns that give away a file which has lost a required one, so that the error can name it.
    fn marks(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Counters => {
                &[&["Kernel_Name", "Counter_Name"], &["Dispatch_Id", "Counter_Value"]]
            }
            Self::Kernels => &[&["Kind", "Queue_Id", "Kernel_Id"]],
            Self::Calls => &[&["Domain", "Thread_Id", "Correlation_Id"]],
            Self::Copies => &[&["Kind", "Destination_Agent_Id"]],
            _ => &[],
        }
    }

    /// The columns that every version has, and no other file.
    fn required(self) -> &'static [&'static str] {
        match self {
            Self::Agents => &["Node_Id", "Agent_Type"],
            Self::Calls => &["Domain", "Function", "Start_Timestamp", "End_Timestamp"],
            Self::Kernels => &["Agent_Id", "Kernel_Name", "Start_Timestamp", "End_Timestamp"],
            Self::Counters => &["Dispatch_Id", "Kernel_Name", "Counter_Name", "Counter_Value"],
            Self::Copies => &["Direction", "Source_Agent_Id", "Start_Timestamp", "End_Timestamp"],
            Self::Memsets => &["Agent_Id", "Set_Size", "Start_Timestamp", "End_Timestamp"],
            Self::Allocations => &["Operation", "Address", "Start_Timestamp", "End_Timestamp"],
            Self::Scratch => &["Operation", "Alloc_Flags", "Start_Timestamp", "End_Timestamp"],
            Self::PcSamples => &["Sample_Timestamp", "Dispatch_Id", "Instruction"],
            Self::Losses => &["Loss_Cause", "Severity", "Message"],
            Self::Statistics | Self::ConsoleText => &["Name", "Calls", "TotalDurationNs", "StdDev"],
        }
    }
}
