//! Takes a folder for a new capture. The ranks of one job share it without waiting for each other,
//! and nothing else ever gets in.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use capture::storage::Manifest;
use formats::Existing;
use journal::job::{self, Place};

/// Holds an empty file for each rank that has joined.
const RANKS_FOLDER: &str = "ranks";

/// With no `asked` folder, takes the first free one of `warpwave-1`, `warpwave-2` and so on.
pub fn claim(asked: Option<&Path>, existing: Existing) -> anyhow::Result<PathBuf> {
    let place = job::place().filter(|place| place.world_size != Some(1));
    let Some(folder) = asked else {
        for number in 1_u64.. {
            let folder = PathBuf::from(format!("warpwave-{number}"));
            if !folder.is_file() && try_claim(&folder, place)? {
                return Ok(folder);
            }
        }
        unreachable!("the numbers outlast the file system");
    };
    if existing == Existing::Replace && place.is_none() && Manifest::exists(folder) {
        empty(folder).with_context(|| format!("cannot replace {}", folder.display()))?;
    }
    if try_claim(folder, place)? {
        return Ok(folder.to_owned());
    }
    let shown = folder.display();
    match (Manifest::exists(folder), place) {
        (false, _) => bail!("{shown} holds other files. Choose a new or empty folder with -o."),
        (true, None) => bail!(
            "{shown} already holds a capture. Choose another folder with -o, or pass --force to \
             replace it."
        ),
        // No rank can tell whether another has already replaced it.
        (true, Some(_)) => bail!(
            "{shown} already holds the capture of another job. Choose another folder with -o, or \
             remove it before starting the ranks."
        ),
    }
}

fn try_claim(folder: &Path, place: Option<Place>) -> anyhow::Result<bool> {
    let cannot_write =
        || format!("cannot write to {}; choose another folder with -o", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    // Another rank may be drafting the manifest.
    let is_draft = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".tmp");
    let is_empty =
        folder.read_dir().with_context(cannot_write)?.flatten().all(|entry| is_draft(&entry));
    let job = place.map(job_name);
    let is_ours = (is_empty && Manifest::new(job.clone()).create(folder)?)
        || (job.is_some() && Manifest::load(folder).is_ok_and(|manifest| manifest.job == job));
    match place {
        Some(place) if is_ours => join(folder, place.rank).with_context(cannot_write),
        _ => Ok(is_ours),
    }
}

fn job_name(place: Place) -> String {
    let size = place.world_size.map_or("?".to_owned(), |size| size.to_string());
    format!("{} with {size} ranks", job::identity().as_deref().unwrap_or("unnamed"))
}

/// False if the rank is taken, which tells two jobs apart where the launcher does not name them.
fn join(folder: &Path, rank: u32) -> io::Result<bool> {
    let ranks = folder.join(RANKS_FOLDER);
    fs::create_dir_all(&ranks)?;
    match File::create_new(ranks.join(rank.to_string())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        result => result.map(|_| true),
    }
}

/// Removes the capture, and only that: a folder that also holds other files is refused whole.
pub fn empty(folder: &Path) -> anyhow::Result<()> {
    let paths =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let is_ours = |path: &Path| path.ends_with(RANKS_FOLDER) || capture::storage::is_part(path);
    if let Some(other) = paths.iter().find(|path| !is_ours(path)) {
        bail!("{} is not part of the capture. Move it, or choose another folder", other.display());
    }
    let remove = |path: &PathBuf| {
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
    };
    Ok(paths.iter().try_for_each(remove)?)
}
