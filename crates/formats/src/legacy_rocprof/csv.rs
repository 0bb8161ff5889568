//! `results.csv`: one row for each dispatch, with a column for each counter.

use std::path::PathBuf;

use capture::{Capture, TimeRange};

use super::dispatches::{NUMBERS, OTHER_COLUMNS};
use super::{NO_DISPATCHES, RUN_AGAIN, Records};
use crate::import::note_skipped;
use crate::sheet::{Header, Row, Sheet};
use crate::{Error, FileFormat, Options, Result, Source};

const REQUIRED: [&str; 3] = ["Index", "KernelName", "gpu-id"];
const STATISTICS: [&str; 5] = ["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage"];

pub struct LegacyCsv;

impl FileFormat for LegacyCsv {
    fn name(&self) -> &'static str {
        "rocprof results.csv"
    }

    fn recognises(&self, source: &Source) -> bool {
        Header::find(source, &REQUIRED).or_else(|| Header::find(source, &STATISTICS)).is_some()
    }

    fn run_name(&self, source: &Source) -> PathBuf {
        super::run_name(source)
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        if Header::find(&sources[0], &REQUIRED).is_none() {
            let fix = "Give the results.csv or results.db of the same run.";
            return Err(Error::no_records(sources[0].path(), "it holds only statistics", fix));
        }
        let mut sheet = Sheet::open(&sources[0], &REQUIRED, options.progress)?;
        let header = sheet.header().clone();
        let numbers = NUMBERS.map(|name| header.column(name));
        let [name, begin, end, dispatched] =
            ["KernelName", "BeginNs", "EndNs", "DispatchNs"].map(|name| header.column(name));
        let known: Vec<_> =
            OTHER_COLUMNS.map(|name| header.column(name)).into_iter().chain(numbers).collect();
        let counters: Vec<_> = header
            .columns()
            .filter(|&(column, name)| !name.is_empty() && !known.contains(&Some(column)))
            .collect();
        let (mut records, mut remarks) = (Records::new(), 0);
        while let Some(row) = sheet.next_row()? {
            let mut values = [None; NUMBERS.len()];
            for (value, column) in values.iter_mut().zip(numbers) {
                *value = row.integer(column)?;
            }
            let time = match begin.zip(end) {
                Some((begin, end)) => Some(TimeRange {
                    start_ns: row.need(begin, Row::timestamp)?,
                    end_ns: row.need(end, Row::timestamp)?,
                }),
                None => None,
            };
            let dispatched_ns = row.timestamp(dispatched)?;
            let counted = counters.iter().map(|&(column, name)| match row.real(column) {
                Err(_) if !row.bytes(column).iter().any(u8::is_ascii_digit) => {
                    remarks += 1;
                    Ok((name, None))
                }
                value => Ok((name, value?)),
            });
            let counted = counted.collect::<Result<Vec<_>>>()?;
            let added = records.add_dispatch(
                &String::from_utf8_lossy(row.bytes(name)),
                values,
                time,
                dispatched_ns,
                &counted,
            );
            added.ok_or_else(|| {
                row.error("Index or gpu-id is missing", "Use the file as rocprof wrote it.")
            })?;
        }
        if records.processes.is_empty() && !sheet.was_cut() {
            return Err(Error::no_records(sources[0].path(), NO_DISPATCHES, RUN_AGAIN));
        }
        sheet.note_losses(records.processes.first());
        note_skipped(records.processes.first(), "words in columns of counters", remarks);
        Ok(records.finish())
    }
}
