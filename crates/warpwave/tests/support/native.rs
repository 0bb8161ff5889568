//! Compiles the test doubles and their programs.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Run, repository, tools};

/// The files of a folder under `tests`, by name.
pub fn sources(folder: &str, extension: &str) -> Vec<PathBuf> {
    let folder = repository().join("crates/warpwave/tests").join(folder);
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|found| found == extension));
    paths.sort();
    paths
}

/// A folder that `fill` has filled: once for each state of `inputs`, since several suites want it.
pub fn build_once(name: &str, inputs: &[PathBuf], fill: impl FnOnce(&Path)) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    inputs.iter().for_each(|path| fs::read(path).unwrap().hash(&mut hasher));
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{:x}", hasher.finish()));
    if !folder.exists() {
        let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fill(draft.path());
        // If this fails, another suite was first.
        let _ = fs::rename(draft.path(), &folder);
    }
    folder
}

/// `output` and the paths among `flags` start from `folder`.
pub fn compile(folder: &Path, output: &str, sources: &[PathBuf], flags: &[&str]) {
    let output = folder.join(output);
    fs::create_dir_all(output.parent().unwrap()).unwrap();
    let mut compiler = Command::new("g++");
    compiler.current_dir(folder).args(["-std=c++20", "-pthread", "-fPIC", "-isystem"]);
    compiler.arg(tools().join("cuda-13.0/nvidia/cu13/include"));
    compiler.args(sources).args(flags).arg("-o").arg(output).run().succeeds();
}
