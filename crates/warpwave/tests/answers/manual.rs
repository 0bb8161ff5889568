//! The commands in the manual.

use tempfile::TempDir;

use crate::support::{Run, repository, warpwave};

#[test]
fn every_command_runs() {
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink(repository().join("tests"), folder.path().join("tests")).unwrap();
    for page in ["docs/report.md", "docs/diff.md"] {
        let text = std::fs::read_to_string(repository().join(page)).unwrap();
        let commands: Vec<_> =
            text.lines().filter_map(|line| line.strip_prefix("warpwave ")).collect();
        assert!(commands.len() >= 3, "{page}");
        for command in commands {
            let outcome = warpwave().args(command.split(' ')).current_dir(&folder).run().succeeds();
            assert!(outcome.stdout.lines().count() > 3, "{command}");
        }
    }
}
