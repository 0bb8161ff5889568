//! `results.db`: a table for the dispatches, and one for each kind of trace.

use std::path::PathBuf;

use capture::Capture;

use super::dispatches::{NUMBERS, OTHER_COLUMNS};
use super::traced::{Section, Traced};
use super::{NO_DISPATCHES, RUN_AGAIN, Records};
use crate::{Database, FileFormat, Options, Result, Source};

const TRACES: [(&str, Section); 5] = [
    ("HIP", Section::HipCalls),
    ("HSA", Section::HsaCalls),
    ("rocTX", Section::Markers),
    ("COPY", Section::Copies),
    ("OPS", Section::Kernels),
];

pub struct LegacyDatabase;

impl FileFormat for LegacyDatabase {
    fn name(&self) -> &'static str {
        "rocprof results.db"
    }

    fn recognises(&self, source: &Source) -> bool {
        let declares = |table| Database::declares(source, table);
        source.head_contains("\"gpu-id\"") && declares("KERN")
            || source.head_contains("__section") && TRACES.iter().any(|trace| declares(trace.0))
    }

    fn run_name(&self, source: &Source) -> PathBuf {
        super::run_name(source)
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        let database = Database::open(&sources[0], options.progress)?;
        let mut records = Records::new();
        let mut counters = database.column_names("KERN");
        counters.retain(|name| {
            !NUMBERS.contains(&name.as_str()) && !OTHER_COLUMNS.contains(&name.as_str())
        });
        // Both tables may list the kernels. One has their calls, the other their counters.
        let is_traced = counters.is_empty() && database.row_count("OPS") > 0;
        if !is_traced {
            read_dispatches(&database, &counters, &mut records)?;
        }
        for (table, section) in
            TRACES.into_iter().filter(|it| is_traced || it.1 != Section::Kernels)
        {
            read_trace(&database, table, section, &mut records)?;
        }
        database.note_losses(&mut records.processes, NO_DISPATCHES, RUN_AGAIN)?;
        Ok(records.finish())
    }
}

fn read_dispatches(database: &Database, counters: &[String], records: &mut Records) -> Result<()> {
    let mut columns = [&NUMBERS[..], &["KernelName", "BeginNs", "EndNs", "DispatchNs"]].concat();
    columns.extend(counters.iter().map(String::as_str));
    database.scan_any("KERN", &columns, |row| {
        let (numbers, rest) = row.split_first_chunk::<{ NUMBERS.len() }>()?;
        let ([name, begin, end, dispatched], values) = rest.split_first_chunk()?;
        let counted: Vec<_> =
            counters.iter().zip(values).map(|(name, value)| (&**name, value.real())).collect();
        let numbers = numbers.map(|value| value.number());
        records.add_dispatch(
            &name.text(),
            numbers,
            begin.until(*end),
            dispatched.number(),
            &counted,
        )
    })
}

fn read_trace(
    database: &Database,
    table: &str,
    section: Section,
    records: &mut Records,
) -> Result<()> {
    #[rustfmt::skip]
    let columns = [
        "Name", "BeginNs", "EndNs", "pid", "tid", "Index", "dev-id", "queue-id", "stream-id", "args",
    ];
    database.scan(table, columns, |row| {
        let [name, begin, end, pid, thread, index, device, queue, stream, arguments] = row;
        let record = Traced {
            name: &name.text(),
            time: begin.until(end)?,
            pid: pid.number().unwrap_or(0),
            thread_id: thread.number(),
            correlation_id: index.number().unwrap_or(0),
            device: device.number(),
            queue: queue.number(),
            stream: stream.number(),
            arguments: &arguments.text(),
        };
        records.add_traced(section, &record);
        Some(())
    })
}
