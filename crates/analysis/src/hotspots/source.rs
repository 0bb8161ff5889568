//! The text of the source files that samples point into.

use std::fs;

use rustc_hash::FxHashMap;

const LARGEST_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub struct SourceFiles(FxHashMap<String, Vec<String>>);

impl SourceFiles {
    /// Line `number`, from 1, as it is on this machine now.
    pub fn line(&mut self, file: &str, number: u32) -> Option<&str> {
        let lines = self.0.entry(file.to_owned()).or_insert_with(|| read(file).unwrap_or_default());
        lines.get(number.checked_sub(1)? as usize).map(String::as_str)
    }
}

fn read(file: &str) -> Option<Vec<String>> {
    // A path from someone else's recording may name a pipe or a device.
    let size = fs::metadata(file).ok().filter(fs::Metadata::is_file)?.len();
    let bytes = (1..=LARGEST_SOURCE_BYTES).contains(&size).then(|| fs::read(file))?.ok()?;
    Some(String::from_utf8_lossy(&bytes).lines().map(|line| line.replace('\t', "    ")).collect())
}
