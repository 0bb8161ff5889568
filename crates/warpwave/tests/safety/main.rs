//! Nothing is lost or leaked, and no gap in an input goes unsaid.

mod attempts;
mod caveats;
mod help;
mod interrupts;
mod outputs;
mod property;
// Its readers of rocprofv3's files are for that suite.
#[allow(dead_code)]
#[path = "../rocprofv3/scene.rs"]
mod scene;
mod secrets;
#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use scene::Scene;
use support::background::{Background, eventually};
use support::cuda::app;
use support::{Outcome, Run, query};

impl Scene {
    #[track_caller]
    fn run(&self, words: &str) -> Outcome {
        self.warpwave(words).run()
    }

    fn recording(&self, flags: &str, script: &str) -> std::process::Command {
        let mut command = self.warpwave(&format!("record {flags} --"));
        command.arg(app()).arg(script);
        command
    }

    #[track_caller]
    fn record(&self, flags: &str, script: &str) {
        self.recording(flags, script).run().succeeds();
    }

    /// A program that runs 7 kernels, and 4 more once the file `done` is there.
    fn serve(&self, flags: &str) -> Background {
        let script = "launch 7; sync; touch ready; until done; end; launch 4; sync";
        let server = Background::start(&mut self.recording(flags, script));
        eventually(|| self.path("ready").exists());
        server
    }

    /// Makes the folders above it too.
    fn plant(&self, name: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        self.write(name, format!("the user's own {name}\n"));
    }

    #[track_caller]
    fn kernels(&self, input: &str) -> u64 {
        query(self.path(input), "select count(*) from kernels")[0].parse().unwrap()
    }
}

/// All that is below `folder`.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut all = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            all.extend(contents(&entry.path()));
        }
        all.insert(entry.path(), content(&entry.path()));
    }
    all
}

/// The bytes of a file, the target of a link, or nothing for a folder.
fn content(path: &Path) -> Vec<u8> {
    match fs::read_link(path) {
        Ok(target) => target.into_os_string().into_encoded_bytes(),
        Err(_) if path.is_dir() => Vec::new(),
        Err(_) => fs::read(path).unwrap(),
    }
}
