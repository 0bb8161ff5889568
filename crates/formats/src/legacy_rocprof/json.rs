//! `results.json`: the database's rows as the arguments of Chrome trace events, without their ids.

use std::path::PathBuf;

use capture::{Capture, TimeRange};

use super::traced::{Section, Traced};
use super::{NO_DISPATCHES, RUN_AGAIN, Records};
use crate::chrome::{self, Dialect, arguments};
use crate::{Error, FileFormat, Options, Result, Source};

arguments! {
    begin: b"BeginNs",
    end: b"EndNs",
    pid: b"pid",
    tid: b"tid",
    device: b"dev-id" | b"gpu-id",
    queue: b"queue-id",
    stream: b"stream-id",
    dispatched_name: b"KernelName",
}

pub struct LegacyJson;

impl FileFormat for LegacyJson {
    fn name(&self) -> &'static str {
        "rocprof results.json"
    }

    fn recognises(&self, source: &Source) -> bool {
        chrome::is_trace(source) && source.head_contains("\"BeginNs\"")
    }

    fn run_name(&self, source: &Source) -> PathBuf {
        super::run_name(source)
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        let mut reader = Reader { records: Records::new(), has_dispatches: false };
        let flaws = chrome::read(&sources[0], options.progress, &mut reader)?;
        if reader.records.processes.is_empty() && !flaws.is_cut {
            return Err(Error::no_records(sources[0].path(), NO_DISPATCHES, RUN_AGAIN));
        }
        let mut capture = reader.records.finish();
        flaws.note(&sources[0], &mut capture.processes);
        Ok(capture)
    }
}

struct Reader {
    records: Records,
    /// They come first, and HIP's trace then lists the same kernels again.
    has_dispatches: bool,
}

impl Dialect for Reader {
    type Arguments<'a> = Arguments<'a>;

    fn add<'a>(&mut self, event: &Event<'a>, _: &[u8]) -> Option<()> {
        if *event.ph.0 != *b"X" {
            return Some(());
        }
        let arguments = &event.args;
        let is_dispatch = !arguments.dispatched_name.text().is_empty();
        self.has_dispatches |= is_dispatch;
        // The event's own pid is the number of a section of the timeline.
        let section = match event.pid.number::<u32>()? {
            0 => Section::Markers,
            1 => Section::Copies,
            2 => Section::HipCalls,
            3 | 4 => Section::HsaCalls,
            _ if self.has_dispatches && !is_dispatch => return Some(()),
            _ => Section::Kernels,
        };
        let time =
            TimeRange { start_ns: arguments.begin.number()?, end_ns: arguments.end.number()? };
        let record = Traced {
            name: &event.name.text(),
            time: Some(time).filter(|time| time.start_ns <= time.end_ns)?,
            pid: arguments.pid.number().unwrap_or(0),
            thread_id: arguments.tid.number(),
            correlation_id: 0,
            device: arguments.device.number(),
            queue: arguments.queue.number(),
            stream: arguments.stream.number(),
            arguments: "",
        };
        self.records.add_traced(section, &record);
        Some(())
    }
}
