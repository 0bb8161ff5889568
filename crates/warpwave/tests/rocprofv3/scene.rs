//! A folder to run the front ends in, and readers of what they leave there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::cuda::{app, warpwave_with_gpu};
use crate::support::{CsvRow, Outcome, Run};

/// Three kernels of 1, 1 and 4 microseconds, and one of each other kind of record.
pub const WORK: &str = "malloc 4096; upload 64; memset 32; nvtx solve; launch 2 _Z4axpyIfEvPT_ 1000 3 64; \
                        end; launch 1 plain 4000; roctx-mark done; get-device; download 16; sync; free";

pub struct Scene(TempDir);

impl Scene {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        let content = fs::read_to_string(self.path(name));
        content.unwrap_or_else(|error| panic!("{name}: {error}; there are {:?}", self.files(".")))
    }

    /// `words` are separated by spaces.
    pub fn warpwave(&self, words: &str) -> Command {
        let mut command = warpwave_with_gpu();
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command
    }

    pub fn rocprofv3(&self, flags: &str, script: &str) -> Command {
        let mut command = self.warpwave(&format!("rocprofv3 {flags} --"));
        command.arg(app()).arg(script);
        command
    }

    #[track_caller]
    pub fn profile(&self, flags: &str, script: &str) -> Outcome {
        self.rocprofv3(flags, script).run().succeeds()
    }

    /// Sorted, hidden ones included.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let entries = self.path(folder).read_dir().into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn csv(&self, name: &str) -> Vec<CsvRow> {
        let text = self.text(name);
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
    }

    pub fn column(&self, name: &str, column: &str) -> Vec<String> {
        self.csv(name).iter().map(|row| row[column].clone()).collect()
    }

    /// The one process of a JSON file.
    pub fn json(&self, name: &str) -> Value {
        let document: Value = serde_json::from_str(&self.text(name)).unwrap();
        let [process] = &document["rocprofiler-sdk-tool"].as_array().unwrap()[..] else { panic!() };
        process.clone()
    }
}

/// Through the `sqlite3` program. Cells are joined by `|`.
#[track_caller]
pub fn sqlite3(database: &Path, sql: &str) -> Vec<String> {
    let outcome = Command::new("sqlite3").arg("-readonly").arg(database).arg(sql).run().succeeds();
    outcome.stdout.lines().map(String::from).collect()
}

pub fn records<'a>(process: &'a Value, list: &str) -> &'a [Value] {
    process["buffer_records"][list].as_array().unwrap()
}

/// The kind and operation of a JSON record, by the file's own tables.
pub fn operation<'a>(process: &'a Value, record: &Value) -> (&'a str, &'a str) {
    let position = |key: &str| record[key].as_u64().unwrap() as usize;
    let kind = &process["strings"]["buffer_records"][position("kind")];
    (kind["kind"].as_str().unwrap(), kind["operations"][position("operation")].as_str().unwrap())
}
