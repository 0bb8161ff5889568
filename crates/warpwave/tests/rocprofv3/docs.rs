//! The commands in the manual's pages on these front ends, on export and on migration.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::scene::Scene;
use crate::support::cuda::{Machine, app, install};
use crate::support::{BINARY, Run, repository};

const APP: &str = "malloc 64; upload 64; nvtx solve; launch 40 axpy; end; sync; free";

/// Runs, in order, each line of a `sh` block and each quoted command in a table.
fn follow(page: &str) {
    let text = std::fs::read_to_string(repository().join("docs").join(page)).unwrap();
    let scene = Scene::new();
    scene.write("app", format!("#!/bin/sh\nexec {} '{APP}'", app().display()));
    std::fs::set_permissions(scene.path("app"), PermissionsExt::from_mode(0o755)).unwrap();
    scene.warpwave("record -o run -- ./app").run().succeeds();
    if let Some((_, block)) = text.split_once("```yaml\n") {
        scene.write("jobs.yaml", block.split("```").next().unwrap());
    }
    let fenced = text
        .split("```sh\n")
        .skip(1)
        .flat_map(|block| block.lines().take_while(|line| *line != "```"));
    let rows = text.lines().filter(|line| line.starts_with("| "));
    let quoted = rows.flat_map(|row| row.split('`').skip(1).step_by(2));
    let commands: Vec<_> =
        fenced.chain(quoted).filter(|words| words.starts_with("warpwave ")).collect();
    assert!(commands.len() >= 5, "{commands:?}");
    for command in commands {
        let mut shell = Command::new("sh");
        shell.current_dir(scene.path(".")).arg("-c").arg(command.replacen("warpwave", BINARY, 1));
        let outcome = install(&mut shell, Machine::Current).run();
        assert!(outcome.status.success(), "{command}\n{}", outcome.stderr);
    }
}

#[test]
fn those_on_rocprofv3_work() {
    follow("rocprofv3.md");
}

#[test]
fn those_on_export_work() {
    follow("export.md");
}

#[test]
fn those_on_migration_work() {
    follow("migration.md");
}
