//! One process on disk.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use journal::control::Request;
use journal::{ProcessInfo, Span, Table};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::manifest::{draft, draft_json, load_versioned};
use super::{checksum, parquet_reader, parquet_writer};
use crate::{Error, Process, Progress, Strings, TimeRange, read_journal};

const DESCRIPTION_FILE: &str = "process.json";

#[derive(Serialize, Deserialize)]
struct Description {
    version: u32,
    #[serde(flatten)]
    info: ProcessInfo,
    /// The CRC-32 of each table's file. A table with no rows has no file.
    tables: BTreeMap<String, u32>,
}

pub(super) fn is_process_folder(path: &Path) -> bool {
    [DESCRIPTION_FILE, journal::FILE_NAME].iter().any(|name| path.join(name).is_file())
}

pub(super) fn stored_bytes(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Advances `progress` by the bytes read.
pub fn read_process(
    folder: &Path,
    window: TimeRange,
    progress: &dyn Progress,
) -> Result<Process, Error> {
    if folder.join(DESCRIPTION_FILE).exists() {
        read_tables(folder, window, progress)
    } else {
        read_journal(folder, Span::Whole, progress)
    }
}

/// The start of [`Process::time_range`], without reading rows; `None` for a journal.
pub fn first_record_ns(folder: &Path) -> Option<u64> {
    let description: Description = load_versioned(&folder.join(DESCRIPTION_FILE)).ok()?;
    let records =
        description.tables.keys().filter(|name| !["waits", "windows"].contains(&name.as_str()));
    let mut starts =
        records.map(|name| parquet_reader::first_start_ns(&table_path(folder, name)).ok());
    starts.try_fold(u64::MAX, |least, start| Some(least.min(start?)))
}

fn read_tables(
    folder: &Path,
    window: TimeRange,
    progress: &dyn Progress,
) -> Result<Process, Error> {
    let description: Description = load_versioned(&folder.join(DESCRIPTION_FILE))?;
    let mut process = Process::new(description.info);
    process.folder = Some(folder.to_owned());

    let read_table = |(name, table): &mut (&str, &mut dyn Table)| {
        let Some(&expected) = description.tables.get(*name) else {
            return Ok(Strings::default());
        };
        let path = table_path(folder, name);
        if checksum::crc32(&path).map_err(Error::reading(&path))? != expected {
            return Err(Error::damaged(&path, "its checksum differs from the one in process.json"));
        }
        parquet_reader::read(&path, *table, window, progress)
            .map_err(|cause| Error::damaged(&path, cause))
    };
    let mut tables = process.tables.all_mut();
    let strings: Vec<Strings> =
        tables.par_iter_mut().with_max_len(1).map(read_table).collect::<Result<_, _>>()?;
    for ((_, table), strings) in tables.into_iter().zip(&strings) {
        process.strings.adopt(strings.iter().map(|(_, string)| string), [table]);
    }
    process.drop_dangling_rows();
    Ok(process)
}

/// Stores `process` in `folder`, in place of its journal if that is there. Advances `progress` by
/// the rows written.
pub fn write_process(
    process: &Process,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<(), Error> {
    let mut tables = process.tables.all();
    tables.retain(|(_, table)| table.row_count() > 0);
    let write_table = |&(name, table): &(&str, &dyn Table)| {
        let path = table_path(folder, name);
        let checksum = write_table(process, table, folder, &path, progress);
        Ok((name.to_owned(), checksum.map_err(Error::writing(&path))?))
    };
    let tables = tables.par_iter().with_max_len(1).map(write_table).collect::<Result<_, _>>()?;
    copy_code_objects(process, folder)?;

    let description = Description { version: journal::VERSION, info: process.info.clone(), tables };
    let path = folder.join(DESCRIPTION_FILE);
    let file = draft_json(folder, &description).map_err(Error::writing(&path))?;
    file.persist(&path).map_err(|failure| Error::writing(&path)(failure.error))?;
    // Readers prefer the tables, so a journal that stays does no harm.
    let _ = fs::remove_file(folder.join(journal::FILE_NAME));
    Request::forget_answer(folder);
    Ok(())
}

fn write_table(
    process: &Process,
    table: &dyn Table,
    folder: &Path,
    path: &Path,
    progress: &dyn Progress,
) -> io::Result<u32> {
    let file = draft(folder)?;
    parquet_writer::write(file.as_file(), process, table, progress)?;
    file.persist(path)?;
    checksum::crc32(path)
}

fn copy_code_objects(process: &Process, folder: &Path) -> Result<(), Error> {
    let Some(source) = process.folder.as_deref().filter(|&source| source != folder) else {
        return Ok(());
    };
    for code_object in &process.tables.code_objects {
        let Some(name) = Path::new(&process.strings[code_object.file]).file_name() else {
            continue;
        };
        if source.join(name).is_file() {
            let path = folder.join(name);
            fs::copy(source.join(name), &path).map_err(Error::writing(&path))?;
        }
    }
    Ok(())
}

fn table_path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.parquet"))
}
