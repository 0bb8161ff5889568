//! Builds the collector for embedding, and finds the commit for `--version`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const COLLECTOR_SOURCES: [&str; 5] = [
    "crates/collector",
    "crates/journal/src",
    "crates/schema/src",
    "crates/vendor/src",
    "Cargo.lock",
];

fn main() {
    let workspace = Path::new(&variable("CARGO_MANIFEST_DIR")).join("../..");
    // Clippy makes no program and a fuzzer records none, so any file serves.
    let is_unused = cfg!(clippy) || env::var_os("CARGO_CFG_FUZZING").is_some();
    let collector = if is_unused { "/dev/null".into() } else { build_collector(&workspace) };
    println!("cargo::rustc-env=WARPWAVE_COLLECTOR={}", collector.display());
    println!("cargo::rustc-env=WARPWAVE_COMMIT={}", commit(&workspace));
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// Stable cargo cannot depend on another crate's shared library, so a second cargo builds it.
fn build_collector(workspace: &Path) -> PathBuf {
    for source in COLLECTOR_SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
    let profile = if variable("PROFILE") == "release" { "collector" } else { "collector-dev" };
    let (target, folder) = (variable("TARGET"), Path::new(&variable("OUT_DIR")).join("collector"));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--quiet", "--package", "warpwave-collector", "--profile", profile])
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        .current_dir(workspace)
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the collector did not build");
    folder.join(target).join(profile).join("libwarpwave_collector.so")
}

/// `git archive` writes the commit into the file `commit`, for builds outside a checkout.
fn commit(workspace: &Path) -> String {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).current_dir(workspace).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    };
    let archived = include_str!("commit").trim();
    if !archived.starts_with('$') {
        return archived.to_owned();
    }
    // Without this check, a copy inside someone else's repository would get their commit.
    if !workspace.join(".git").exists() {
        return "unknown".to_owned();
    }
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"]).map(|log| workspace.join(log));
    if let Some(log) = log.filter(|log| log.exists()) {
        println!("cargo::rerun-if-changed={}", log.display());
    }
    git(&["rev-parse", "HEAD"]).unwrap_or_else(|| "unknown".to_owned())
}
