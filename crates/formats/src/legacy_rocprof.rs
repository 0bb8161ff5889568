//! `results.csv` and `results.db` of `rocprof`, the forerunner of `rocprofv3`: one row for each
//! dispatch, with a column for each counter.

use std::path::PathBuf;

use capture::{
    Capture, Cause, CounterValue, Kernel, Launch, Severity, TimeRange, Vendor, demangle,
};
use rustc_hash::FxHashMap;

use crate::import::{Processes, add_bare_devices, note_skipped};
use crate::sheet::{Header, Row, Sheet};
use crate::{Database, Error, FileFormat, Options, Result, Source};

const SOURCE: &str = "rocprof";
const REQUIRED: [&str; 3] = ["Index", "KernelName", "gpu-id"];
#[rustfmt::skip]
const NUMBERS: [&str; 13] = [
    "Index", "gpu-id", "queue-id", "pid", "tid", "grd", "wgr", "lds", "scr", "vgpr", "arch_vgpr",
    "accum_vgpr", "sgpr",
];
#[rustfmt::skip]
const OTHER_COLUMNS: [&str; 11] = [
    "KernelName", "queue-index", "wave_size", "fbar", "sig", "obj", "DispatchNs", "BeginNs", "EndNs",
    "CompleteNs", "DurationNs",
];
const STATISTICS: [&str; 5] = ["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage"];
const NO_DISPATCHES: &str = "this rocprof result has no dispatches";
const RUN_AGAIN: &str = "Check that the profiled program launched a kernel.";

pub struct LegacyCsv;

impl FileFormat for LegacyCsv {
    fn name(&self) -> &'static str {
        "rocprof results.csv"
    }

    fn recognises(&self, source: &Source) -> bool {
        Header::find(source, &REQUIRED).or_else(|| Header::find(source, &STATISTICS)).is_some()
    }

    fn run_name(&self, source: &Source) -> PathBuf {
        source.plain_path().with_extension("")
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        if Header::find(&sources[0], &REQUIRED).is_none() {
            let fix = "Give the results.csv or results.db of the same run.";
            return Err(Error::no_records(sources[0].path(), "it holds only statistics", fix));
        }
        let mut sheet = Sheet::open(&sources[0], &REQUIRED, options.progress)?;
        let header = sheet.header().clone();
        let numbers = NUMBERS.map(|name| header.column(name));
        let [name, begin, end] = ["KernelName", "BeginNs", "EndNs"].map(|name| header.column(name));
        let known: Vec<_> =
            OTHER_COLUMNS.map(|name| header.column(name)).into_iter().chain(numbers).collect();
        let counters: Vec<_> = header
            .columns()
            .filter(|&(column, name)| !name.is_empty() && !known.contains(&Some(column)))
            .collect();
        let (mut dispatches, mut remarks) = (Dispatches::new(), 0);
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
            let counted = counters.iter().map(|&(column, name)| match row.real(column) {
                Err(_) if !row.bytes(column).iter().any(u8::is_ascii_digit) => {
                    remarks += 1;
                    Ok((name, None))
                }
                value => Ok((name, value?)),
            });
            let counted = counted.collect::<Result<Vec<_>>>()?;
            let added =
                dispatches.add(&String::from_utf8_lossy(row.bytes(name)), values, time, &counted);
            added.ok_or_else(|| {
                row.error("Index or gpu-id is missing", "Use the file as rocprof wrote it.")
            })?;
        }
        if dispatches.processes.is_empty() && !sheet.was_cut() {
            return Err(Error::no_records(sources[0].path(), NO_DISPATCHES, RUN_AGAIN));
        }
        sheet.note_losses(dispatches.processes.first());
        note_skipped(dispatches.processes.first(), "words in columns of counters", remarks);
        Ok(dispatches.finish())
    }
}

pub struct LegacyDatabase;

impl FileFormat for LegacyDatabase {
    fn name(&self) -> &'static str {
        "rocprof results.db"
    }

    fn recognises(&self, source: &Source) -> bool {
        Database::declares(source, "KERN") && source.head_contains("\"gpu-id\"")
    }

    fn run_name(&self, source: &Source) -> PathBuf {
        LegacyCsv.run_name(source)
    }

    fn read(&self, sources: &[Source], options: &Options) -> Result<Capture> {
        let database = Database::open(&sources[0], options.progress)?;
        let mut dispatches = Dispatches::new();
        let mut counters = database.column_names("KERN");
        counters.retain(|name| {
            !NUMBERS.contains(&name.as_str()) && !OTHER_COLUMNS.contains(&name.as_str())
        });
        let mut columns = [&NUMBERS[..], &["KernelName", "BeginNs", "EndNs"]].concat();
        columns.extend(counters.iter().map(String::as_str));
        database.scan_any("KERN", &columns, |row| {
            let (numbers, rest) = row.split_first_chunk::<{ NUMBERS.len() }>()?;
            let ([name, begin, end], values) = rest.split_first_chunk()?;
            let counted: Vec<_> =
                counters.iter().zip(values).map(|(name, value)| (&**name, value.real())).collect();
            let numbers = numbers.map(|value| value.number());
            dispatches.add(name.text().trim_matches('"'), numbers, begin.until(*end), &counted)
        })?;
        database.note_losses(&mut dispatches.processes, NO_DISPATCHES, RUN_AGAIN)?;
        for table in ["HIP", "HSA", "COPY"] {
            let what = format!("rows of {table}");
            note_skipped(dispatches.processes.first(), &what, database.row_count(table));
        }
        Ok(dispatches.finish())
    }
}

struct Dispatches {
    processes: Processes,
    demangled: FxHashMap<String, String>,
}

impl Dispatches {
    fn new() -> Self {
        Self { processes: Processes::new(SOURCE), demangled: FxHashMap::default() }
    }

    fn add(
        &mut self,
        symbol: &str,
        numbers: [Option<u64>; NUMBERS.len()],
        time: Option<TimeRange>,
        counters: &[(&str, Option<f64>)],
    ) -> Option<()> {
        let [index, gpu, _, pid, tid, _, block, lds, scratch, vgpr, arch_vgpr, accum_vgpr, sgpr] =
            numbers.map(|number| number.and_then(|number| u32::try_from(number).ok()));
        let [_, _, queue, _, _, grid, ..] = numbers;
        let (dispatch_id, device) = (index?, gpu?);
        let process = self.processes.get(pid.unwrap_or(0));
        let name = self.demangled.entry(symbol.into());
        let name = name.or_insert_with(|| demangle(symbol.trim().trim_end_matches(" [clone .kd]")));
        let mut launch = Launch {
            name: process.strings.intern(name),
            device,
            queue,
            thread_id: tid,
            registers: arch_vgpr.or(vgpr),
            accumulator_registers: accum_vgpr,
            scalar_registers: sgpr,
            shared_bytes: lds,
            scratch_bytes: scratch,
            doubtful_times: time.is_none(),
            ..Launch::default()
        };
        // Only the products of the three axes are known.
        grid.inspect(|&threads| launch.set_grid_threads([threads, 1, 1]));
        block.inspect(|&threads| launch.set_block([threads, 1, 1]));
        let launch_id = process.intern_launch(launch);
        let (start_ns, end_ns) = time.map_or((0, 0), |time| (time.start_ns, time.end_ns));
        process.tables.kernels.push(Kernel {
            start_ns,
            end_ns,
            dispatch_id,
            launch_id,
            correlation_id: 0,
        });
        for &(name, value) in counters {
            let name = process.strings.intern(name);
            let row = value.map(|value| CounterValue {
                dispatch_id,
                name,
                value,
                ..CounterValue::default()
            });
            process.tables.counters.extend(row);
        }
        if time.is_none() {
            let message = "The dispatches have no timestamps, so their durations show as 0. Run rocprof \
                           with `--timestamp on` to get times.";
            process.add_loss(Cause::NoKernelTimes, Severity::Doubtful, Some(1), message);
        }
        Some(())
    }

    fn finish(mut self) -> Capture {
        self.processes.iter_mut().for_each(|process| add_bare_devices(process, Vendor::Amd));
        self.processes.into_capture()
    }
}
