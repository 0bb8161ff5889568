//! Moves finished files to the names that scripts expect, where AMD's tools would overwrite.
//!
//! The files of an earlier run move into a hidden folder beside them. Those that another process of
//! this run has just written keep their names, and the newcomers get longer ones.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;
use formats::{Existing, OutputFolder};

use crate::output::say;

/// How the names of files start while they are staged.
pub const STAGED_PREFIX: &str = "staged";

/// Files whose names will all start alike.
pub struct FileSet {
    staging: OutputFolder,
    folder: PathBuf,
    prefix: String,
}

impl FileSet {
    /// The last part of `stem` starts each name. It may be empty.
    pub fn create(stem: &str) -> anyhow::Result<Self> {
        let (folder, prefix) = stem.rsplit_once('/').unwrap_or((".", stem));
        let folder = PathBuf::from(if folder.is_empty() { "/" } else { folder });
        let staging = OutputFolder::create(&folder, Existing::Refuse)?;
        Ok(Self { staging, folder, prefix: prefix.into() })
    }

    pub fn staged_folder(&self) -> &Path {
        self.staging.staged_path()
    }

    /// Where to write the file whose name is to end in `ending`.
    pub fn path(&self, ending: &str) -> PathBuf {
        self.staged_folder().join(format!("{STAGED_PREFIX}{ending}"))
    }

    /// For a tool that runs alone. Returns the final names.
    pub fn publish(self) -> anyhow::Result<Vec<PathBuf>> {
        self.publish_among_peers(SystemTime::now(), "2")
    }

    /// Files newer than `started` are those of peers; `identity` then goes after the prefix.
    pub fn publish_among_peers(
        self,
        started: SystemTime,
        identity: &str,
    ) -> anyhow::Result<Vec<PathBuf>> {
        let shown = self.folder.display().to_string();
        self.move_files(started, identity).with_context(|| format!("cannot write to {shown}"))
    }

    fn move_files(&self, started: SystemTime, identity: &str) -> std::io::Result<Vec<PathBuf>> {
        let mut endings = Vec::new();
        for entry in self.staged_folder().read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            endings.extend(name.strip_prefix(STAGED_PREFIX).map(String::from));
        }
        endings.sort();
        let folder = File::open(&self.folder)?;
        // Not every network file system can lock a folder.
        let _ = folder.lock();

        let targets = |prefix: &str| -> Vec<PathBuf> {
            let name = |ending: &String| match prefix {
                "" => ending.trim_start_matches('_').to_owned(),
                _ => format!("{prefix}{ending}"),
            };
            endings.iter().map(|ending| self.folder.join(name(ending))).collect()
        };
        let is_fresh = |path: &PathBuf| {
            path.symlink_metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|time| time > started)
        };
        let own = format!("{}_{identity}", self.prefix);
        let numbered = (2_u64..).map(|number| format!("{own}_{number}"));
        let mut prefixes = [self.prefix.clone(), own.clone()].into_iter().chain(numbered);
        let prefix =
            prefixes.find(|prefix| !targets(prefix).iter().any(is_fresh)).unwrap_or_default();
        if prefix != self.prefix {
            say(&format!(
                "another process has written {}_*, so this one's files are {prefix}_*. Put %pid% or \
                 %rank% in the name to choose.",
                self.prefix
            ));
        }
        let targets = targets(&prefix);
        self.set_aside(&targets)?;
        for (ending, target) in endings.iter().zip(&targets) {
            fs::rename(self.path(ending), target)?;
        }
        Ok(targets)
    }

    fn set_aside(&self, targets: &[PathBuf]) -> std::io::Result<()> {
        let earlier: Vec<_> =
            targets.iter().filter(|path| path.symlink_metadata().is_ok()).collect();
        if earlier.is_empty() {
            return Ok(());
        }
        let mut folders = (1_u64..).map(|number| self.folder.join(format!(".earlier-{number}")));
        let aside = folders.find(|folder| !folder.exists()).unwrap_or_default();
        fs::create_dir_all(&aside)?;
        for path in earlier {
            fs::rename(path, aside.join(path.file_name().unwrap_or_default()))?;
        }
        say(&format!("earlier files of the same names were moved to {}", aside.display()));
        Ok(())
    }
}
