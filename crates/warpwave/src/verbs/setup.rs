//! `warpwave setup`: the optional parts of an installation.

use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::bail;
use clap::CommandFactory;
use compat::FRONT_ENDS;
use formats::{At, Outputs, Set};

use crate::CommandLine;
use crate::output::print_text;

#[derive(clap::Subcommand)]
pub enum Setup {
    /// Put links called rocprofv3, rocprof-compute and so on in a folder, for existing scripts
    Names {
        /// Where it comes on the PATH decides whether they hide those of an installed ROCm
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder, such as ~/.local/share/man/man1
    Man {
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Setup {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Names { folder } => link_names(&folder)?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut CommandLine::command(),
                    "warpwave",
                    &mut script,
                );
                print_text(&String::from_utf8(script)?)?;
            }
            Self::Man { folder } => {
                let pages = Outputs::apart_from(&[]).set(&folder, Set::ManualPages)?;
                clap_mangen::generate_to(CommandLine::command(), pages.staged_path())
                    .at(&folder)?;
                pages.finish()?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn link_names(folder: &Path) -> anyhow::Result<()> {
    Outputs::apart_from(&[]).check_unoccupied(folder)?;
    let binary = env::current_exe()?;
    let links: Vec<_> = FRONT_ENDS.iter().map(|front_end| folder.join(front_end.name)).collect();
    let is_other = |link: &&PathBuf| {
        link.symlink_metadata().is_ok() && link.canonicalize().ok().as_ref() != Some(&binary)
    };
    if let Some(other) = links.iter().find(is_other) {
        bail!("{} exists and is not warpwave. Choose another folder.", other.display());
    }
    for link in links {
        match fs::create_dir_all(folder).and_then(|()| symlink(&binary, &link)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists || !folder.is_dir() => {
                bail!("cannot make {}: {error}. Choose another folder.", link.display())
            }
            _ => print_text(&format!("{}\n", link.display()))?,
        }
    }
    Ok(())
}
