//! rocprofv3's job files. Their parser is part of the binary, so its files are included here.

#![no_main]
// Only the parser is wanted of them.
#![allow(dead_code)]

#[path = "../../crates/warpwave/src/agent_numbers.rs"]
mod agent_numbers;
#[path = "../../crates/warpwave/src/compat/rocprofv3/job_file.rs"]
mod job_file;
#[path = "../../crates/warpwave/src/number_list.rs"]
mod number_list;
#[path = "../../crates/warpwave/src/compat/rocprofv3/options.rs"]
mod options;
#[path = "../../crates/warpwave/src/compat/rocprofv3/parser.rs"]
mod parser;
#[path = "../../crates/warpwave/src/compat/rocprofv3/settings.rs"]
mod settings;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let files = ["txt", "json", "yaml"].map(|ending| job_file::JobFile::parse(input, ending));
    for job in files.into_iter().flatten().flat_map(|file| file.jobs) {
        let _ = (job.selection.windows(), job.sampling.settings());
        let _ = (job.counters.groups(), job.counters.filter());
    }
});
