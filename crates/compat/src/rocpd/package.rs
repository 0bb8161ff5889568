//! `rocpd package`: an index of databases, by which every verb takes them as one input.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, ensure};
use capture::ProcessInfo;
use cli::output::say;
use formats::rocprofv3::rocpd::{self, package};
use formats::{At, OutputFolder, Outputs, Set};

use crate::{name_keys, publish};

#[derive(clap::Args)]
pub struct Package {
    /// The databases
    #[arg(short, long, value_name = "DB", required = true, num_args = 1..)]
    input: Vec<PathBuf>,
    /// Copy the databases into the package
    #[arg(short, long)]
    consolidate: bool,
    /// Has no effect: the originals always stay
    #[arg(long)]
    copy: bool,
    /// The package, which gets the ending .rpdb [default: this folder; with --consolidate, a new one]
    #[arg(short = 'd', long, value_name = "DIR")]
    output_path: Option<PathBuf>,
}

impl Package {
    pub fn run(self) -> anyhow::Result<()> {
        let databases = self.databases()?;
        let folder = Outputs::apart_from(&self.input).set(&self.folder(), Set::Tables)?;
        let names = match self.consolidate {
            true => copy_into(&folder, &databases)?,
            false => paths_from(folder.path(), &databases)?,
        };
        folder.file(package::INDEX)?.fill(package::index_text(&names))?;
        let index = folder.path().join(package::INDEX);
        publish::finish(folder)?;
        if self.consolidate && !self.copy {
            say("the databases were copied, not moved: delete the originals if you wish.");
        }
        say(&format!("wrote {}", index.display()));
        Ok(())
    }

    fn databases(&self) -> anyhow::Result<Vec<PathBuf>> {
        let (mut paths, mut seen) = (Vec::new(), BTreeSet::new());
        for input in &self.input {
            // Readers would prefer the JSON of a run that has both.
            let is_plain_folder = input.is_dir() && package::index_of(input).is_none();
            let own = input.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            let mut own = Vec::from_iter(
                own.filter(|path| is_plain_folder && path.is_file() && rocpd::is_rocpd(path)),
            );
            own.sort();
            if own.is_empty() {
                own.extend(formats::parts(input)?.iter().map(|part| part.path().to_owned()));
            }
            paths.extend(own.into_iter().filter(|path| seen.insert(path.canonicalize().ok())));
        }
        for path in &paths {
            ensure!(
                rocpd::is_rocpd(path),
                "{} is no rocpd database. Make one with `warpwave export --to rocpd`.",
                path.display()
            );
        }
        Ok(paths)
    }

    fn folder(&self) -> PathBuf {
        match self.output_path.as_ref().filter(|path| *path != Path::new(".")) {
            Some(path) if path.extension().is_some_and(|it| it == package::FOLDER_ENDING) => {
                path.clone()
            }
            Some(path) => path.with_added_extension(package::FOLDER_ENDING),
            None if self.consolidate => {
                let own = ProcessInfo::of_this_job(std::process::id(), std::iter::empty());
                name_keys::expand("rocpd-%launch_time%.rpdb", &own).into()
            }
            None => ".".into(),
        }
    }
}

/// The passes of one run have databases of the same name, so later ones are numbered.
fn copy_into(folder: &OutputFolder, databases: &[PathBuf]) -> anyhow::Result<Vec<String>> {
    let (mut names, mut taken) = (Vec::new(), BTreeSet::from([package::INDEX.to_owned()]));
    for path in databases {
        let own = path.file_name().unwrap_or_default().to_string_lossy();
        let numbered = (2_u64..).map(|number| format!("{number}_{own}"));
        let mut candidates = std::iter::once(own.to_string()).chain(numbered);
        let name = candidates.find(|name| taken.insert(name.clone())).unwrap_or_default();
        let mut copy = folder.file(&name)?;
        io::copy(&mut fs::File::open(path).at(path)?, &mut copy).at(&folder.path().join(&name))?;
        copy.finish()?;
        names.push(name);
    }
    Ok(names)
}

fn paths_from(folder: &Path, databases: &[PathBuf]) -> anyhow::Result<Vec<String>> {
    let folder = folder.canonicalize().at(folder)?;
    let relative = |path: &PathBuf| {
        let relative = pathdiff::diff_paths(path.canonicalize().at(path)?, &folder);
        let text = relative.and_then(|path| path.into_os_string().into_string().ok());
        text.with_context(|| format!("{} is no UTF-8 name. Rename it.", path.display()))
    };
    databases.iter().map(relative).collect()
}
