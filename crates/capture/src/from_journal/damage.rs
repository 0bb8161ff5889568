//! What a journal lacks.

use journal::{Reader, Span};
use schema::rows::{Cause, Severity};

use crate::Process;

/// `reader` has read all that it can.
pub(super) fn note(process: &mut Process, reader: &Reader, span: Span) {
    merge_losses(process);
    if reader.unknown_entries > 0 {
        let message = "The journal has records that this warpwave does not know. Try a newer one.";
        process.add_loss(
            Cause::UnknownRecords,
            Severity::Lost,
            Some(reader.unknown_entries),
            message,
        );
    }
    if let Some(error) = reader.write_error() {
        let message = format!(
            "Recording stopped early because the journal could not be written: {error}. \
             Free some space, or choose another folder with -o."
        );
        return process.add_loss(Cause::WriteFailed, Severity::Lost, None, &message);
    }
    if span == Span::LastWindow {
        return;
    }
    if reader.unread_bytes() > 0 {
        let message = format!(
            "The last {} bytes of the journal are cut off or damaged. What came before is here.",
            reader.unread_bytes()
        );
        process.add_loss(Cause::DamagedJournal, Severity::Lost, None, &message);
    } else if reader.end_ns.is_none() {
        let message = "The process was killed, crashed, called exec or is still running, so up to \
                       the last second of its records may be missing.";
        process.add_loss(Cause::UncleanEnd, Severity::Lost, None, message);
    }
}

fn merge_losses(process: &mut Process) {
    for loss in std::mem::take(&mut process.tables.losses) {
        let [cause, message] =
            [loss.cause, loss.message].map(|text| process.strings[text].to_owned());
        process.add_stored_loss(&cause, loss.severity, loss.count, &message);
    }
}
