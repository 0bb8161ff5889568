//! The work that the collector leaves undone, to keep it out of the profiled program.

mod calls;
mod counters;
mod open_rows;
mod streams;
mod triton_names;

use std::path::Path;

use journal::rows::{Cause, Severity};
use journal::{Contents, Span};

use crate::{Error, Process, Progress, demangle};

/// Reads the journal in a process's folder, advancing `progress` by its bytes. With
/// [`Span::LastWindow`] the process is expected to be running, so its missing end is no loss.
pub fn read_journal(folder: &Path, span: Span, progress: &dyn Progress) -> Result<Process, Error> {
    let path = folder.join(journal::FILE_NAME);
    let mut contents = journal::read(&path, span, &|bytes| progress.advance(bytes))
        .map_err(Error::reading(&path))?;

    let mut process = Process::new(contents.header.take().unwrap_or_default().process);
    process.info.end_ns = contents.end_ns;
    process.folder = Some(folder.to_owned());
    process.tables = std::mem::take(&mut contents.tables);
    let tables = process.tables.all_mut().into_iter().map(|(_, table)| table);
    process.strings.adopt(contents.strings.iter().map(String::as_str), tables);

    merge_losses(&mut process);
    note_damage(&mut process, &contents, span);
    process.drop_dangling_rows()?;
    open_rows::close(&mut process);
    name_launches(&mut process);
    triton_names::fill_in(&mut process);
    streams::renumber(&mut process.tables);
    calls::join(&mut process);
    if process.tables.kernels.iter().all(|kernel| kernel.dispatch_id == 0) {
        process.number_dispatches();
        counters::find_dispatches(&mut process);
    }
    crate::frame::impute(&mut process);
    Ok(process)
}

fn merge_losses(process: &mut Process) {
    for loss in std::mem::take(&mut process.tables.losses) {
        let [cause, message] =
            [loss.cause, loss.message].map(|text| process.strings[text].to_owned());
        process.add_stored_loss(&cause, loss.severity, loss.count, &message);
    }
}

fn note_damage(process: &mut Process, contents: &Contents, span: Span) {
    if contents.unknown_entries > 0 {
        let message = "The journal has records that this warpwave does not know. Try a newer one.";
        process.add_loss(
            Cause::UnknownRecords,
            Severity::Lost,
            Some(contents.unknown_entries),
            message,
        );
    }
    if let Some(error) = &contents.write_error {
        let message = format!(
            "Recording stopped early because the journal could not be written: {error}. \
             Free some space, or choose another folder with -o."
        );
        return process.add_loss(Cause::WriteFailed, Severity::Lost, None, &message);
    }
    if span == Span::LastWindow {
        return;
    }
    if contents.unreadable_bytes > 0 {
        let message = format!(
            "The last {} bytes of the journal are cut off or damaged. What came before is here.",
            contents.unreadable_bytes
        );
        process.add_loss(Cause::DamagedJournal, Severity::Lost, None, &message);
    } else if contents.end_ns.is_none() {
        let message = "The process was killed, crashed, called exec or is still running, so up to \
                       the last second of its records may be missing.";
        process.add_loss(Cause::UncleanEnd, Severity::Lost, None, message);
    }
}

fn name_launches(process: &mut Process) {
    let mut names = rustc_hash::FxHashMap::default();
    let strings = &mut process.strings;
    for launch in process.tables.launches.iter_mut().filter(|launch| launch.name.is_empty()) {
        launch.name = *names
            .entry(launch.symbol)
            .or_insert_with(|| strings.intern(&demangle(&strings[launch.symbol])));
    }
}
