//! Moves finished files to the names that scripts expect, where AMD's tools would overwrite.
//!
//! The files of an earlier run move into a hidden folder beside them. Those that another process of
//! this run has just written keep their names, and the newcomers get longer ones.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cli::output::say;
use formats::{At, OutputFile, OutputFolder, Outputs, Set};

/// How the names of files start while they are staged.
pub const STAGED_PREFIX: &str = "staged";
/// Likewise, for those that get the set's prefix only where a peer has taken their name.
const BARE_PREFIX: &str = "bare_";

/// Returns the final names.
pub fn finish(folder: OutputFolder) -> anyhow::Result<Vec<PathBuf>> {
    let published = folder.finish()?;
    if let Some(aside) = published.earlier {
        say(&format!("earlier files of the same names were moved to {}", aside.display()));
    }
    Ok(published.paths)
}

/// Files whose names will all start alike.
pub struct FileSet {
    pub folder: OutputFolder,
    prefix: String,
}

impl FileSet {
    /// The last part of `stem` starts each name. It may be empty.
    pub fn create(outputs: &Outputs, stem: &str, set: Set) -> anyhow::Result<Self> {
        let (folder, prefix) = stem.rsplit_once('/').unwrap_or((".", stem));
        let folder = Path::new(if folder.is_empty() { "/" } else { folder });
        Ok(Self { folder: outputs.set(folder, set)?, prefix: prefix.into() })
    }

    /// The staged name of the file whose name is to end in `ending`.
    pub fn name(ending: &str) -> OsString {
        format!("{STAGED_PREFIX}{ending}").into()
    }

    /// The staged name of a file or folder that is to be called `name`.
    pub fn bare_name(name: &str) -> OsString {
        format!("{BARE_PREFIX}{name}").into()
    }

    pub fn file(&self, ending: &str) -> formats::Result<OutputFile> {
        self.folder.file(Self::name(ending))
    }

    /// For a tool that runs alone. Returns the final names.
    pub fn publish(self) -> anyhow::Result<Vec<PathBuf>> {
        self.publish_among_peers(SystemTime::now(), "2")
    }

    /// Files newer than `started` are those of peers; `identity` then goes after the prefix.
    pub fn publish_among_peers(
        mut self,
        started: SystemTime,
        identity: &str,
    ) -> anyhow::Result<Vec<PathBuf>> {
        self.folder.take_turn()?;
        self.name_files(started, identity).at(self.folder.path())?;
        finish(self.folder)
    }

    fn name_files(&self, started: SystemTime, identity: &str) -> std::io::Result<()> {
        let (staged, mut endings, mut bare) = (self.folder.staged_path(), Vec::new(), Vec::new());
        for entry in staged.read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            endings.extend(name.strip_prefix(STAGED_PREFIX).map(String::from));
            bare.extend(name.strip_prefix(BARE_PREFIX).map(String::from));
        }
        let name = |prefix: &str, ending: &str| match prefix {
            "" => ending.trim_start_matches('_').to_owned(),
            _ => format!("{prefix}{ending}"),
        };
        let is_fresh = |name: String| {
            let file = self.folder.path().join(name).symlink_metadata();
            file.and_then(|file| file.modified()).is_ok_and(|time| time > started)
        };
        let own = format!("{}_{identity}", self.prefix);
        let numbered = (2_u64..).map(|number| format!("{own}_{number}"));
        let mut prefixes = [self.prefix.clone(), own.clone()].into_iter().chain(numbered);
        let is_free = |prefix: &String| !endings.iter().any(|end| is_fresh(name(prefix, end)));
        let prefix = prefixes.find(is_free).unwrap_or_default();
        if prefix != self.prefix {
            say(&format!(
                "another process has written {}_*, so this one's files are {prefix}_*. Put %pid% or \
                 %rank% in the name to choose.",
                self.prefix
            ));
        }
        let is_taken = bare.iter().cloned().any(is_fresh);
        for own in bare {
            let own_name = if is_taken { name(&prefix, &format!("_{own}")) } else { own.clone() };
            fs::rename(staged.join(Self::bare_name(&own)), staged.join(own_name))?;
        }
        endings.iter().try_for_each(|ending| {
            fs::rename(staged.join(Self::name(ending)), staged.join(name(&prefix, ending)))
        })
    }
}
