//! rocprofv3's job files.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let files = ["txt", "json", "yaml"].map(|ending| compat::JobFile::parse(input, ending));
    for job in files.into_iter().flatten().flat_map(|file| file.jobs) {
        let _ = (job.selection.windows(), job.sampling.settings());
        let _ = (job.counters.groups(), job.counters.filter());
    }
});
