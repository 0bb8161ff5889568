//! One counter file, long or wide: quickly if it is as it was written, and else with care.

use std::path::Path;
use std::sync::Mutex;

use capture::{Cause, NoProgress, Process, Progress, Severity, Strings, Text};

use super::collect::{Collector, Context, Piece};
use super::columns::{Columns, Counters, KERNEL_NAMES};
use super::files::pass_name;
use crate::sheet::pieces::read_pieces;
use crate::sheet::plain::{self, Lines, Unusual};
use crate::sheet::{Column, Header, LongTimestamps, Row, Sheet};
use crate::{Error, Result, Source};

const CELLS_IN_A_PIECE: usize = 1 << 20;
const PROFILE_AGAIN: &str = "Check that the program launches kernels, and profile it again.";

pub struct CounterFile<'a> {
    source: Source,
    header: Header,
    context: Context<'a>,
    channels_per_die: u32,
}

impl<'a> CounterFile<'a> {
    pub fn open(path: &Path, strings: &'a Mutex<Strings>, channels_per_die: u32) -> Result<Self> {
        let source = Source::open(path)?;
        let Some(header) = KERNEL_NAMES.iter().find_map(|name| Header::find(&source, &[name]))
        else {
            let cause = "no header line has the column Kernel_Name";
            let unknown = || Error::invalid(path, cause, "Give the file as its profiler wrote it.");
            return Err(crate::unknown::foreign_file(&source).unwrap_or_else(unknown));
        };
        let pass_name = pass_name(path);
        let columns = Columns::of(&header, &pass_name);
        if columns.dispatch.is_none() {
            return Err(Error::damaged(path, "it has no column Dispatch_ID"));
        }
        Ok(Self {
            source,
            header,
            context: Context { columns, pass_name, strings },
            channels_per_die,
        })
    }

    pub fn columns(&mut self) -> &mut Columns {
        &mut self.context.columns
    }

    pub fn is_long(&self) -> bool {
        matches!(self.context.columns.counters, Counters::Long { .. })
    }

    pub fn read(
        &self,
        may_have_gaps: bool,
        progress: &dyn Progress,
        process: &mut Process,
    ) -> Result<Vec<Piece>> {
        let path = self.source.path();
        if matches!(&self.context.columns.counters, Counters::Wide(all) if all.is_empty()) {
            return Err(Error::no_records(path, "it has no counter columns", PROFILE_AGAIN));
        }
        let pieces = self.read_plain(progress).or_else(|Unusual| self.read_sheet(process))?;
        if pieces.iter().all(|piece| piece.runs.is_empty()) {
            return Err(Error::no_records(path, "it has only a header", PROFILE_AGAIN));
        }
        if !may_have_gaps && !pieces.iter().any(|piece| piece.has_complete_row) {
            let cause = "it has no complete row: a counter is empty in each";
            return Err(Error::no_records(path, cause, PROFILE_AGAIN));
        }
        self.note_rounded_times(&pieces, process);
        Ok(pieces)
    }

    fn note_rounded_times(&self, pieces: &[Piece], process: &mut Process) {
        let path = self.source.path();
        if pieces.iter().any(|piece| piece.has_rounded_times) {
            let message = format!(
                "A spreadsheet has rounded the timestamps in {}, so its durations and the rates \
                 made from them are unavailable. Use the original file.",
                path.display()
            );
            process.add_loss(Cause::RoundedTimestamps, Severity::Doubtful, None, &message);
        }
        let runs = pieces.iter().flat_map(|piece| &piece.runs);
        runs.fold(LongTimestamps::default(), |long, run| run.add_times(long))
            .note_rounding(path, process);
    }

    fn read_plain(&self, progress: &dyn Progress) -> std::result::Result<Vec<Piece>, Unusual> {
        let names = self.wide_names(0);
        let spans = self.wide_spans();
        read_pieces(&self.source, &self.header, progress, || {
            let mut collector = Collector::new(&self.context);
            let (family, spans) = (collector.family(&names), &spans);
            move |lines: &mut Lines| {
                match self.context.columns.counters {
                    Counters::Long { name, value, are_last } => {
                        plain_long(lines, (name, value, are_last), &mut collector)?
                    }
                    Counters::Wide(_) => self.plain_wide(lines, family, spans, &mut collector)?,
                }
                Ok(collector.take_piece())
            }
        })
    }

    fn plain_wide(
        &self,
        lines: &mut Lines,
        family: usize,
        spans: &[(Column, usize)],
        collector: &mut Collector,
    ) -> std::result::Result<(), Unusual> {
        while lines.advance()? {
            lines.split()?;
            if !matches!(lines.cell(self.context.columns.die), b"" | b"0" | b"0.0") {
                return Err(Unusual);
            }
            collector.begin(lines)?;
            let row = collector.row(family);
            spans.iter().try_for_each(|&(first, length)| row.push_cells(lines, first, length))?;
        }
        Ok(())
    }

    fn read_sheet(&self, process: &mut Process) -> Result<Vec<Piece>> {
        let required = KERNEL_NAMES.into_iter().filter(|name| self.header.has_all(&[name]));
        let mut sheet = Sheet::open(&self.source, &Vec::from_iter(required), &NoProgress)?;
        let mut collector = Collector::new(&self.context);
        let (mut pieces, mut cells, mut dies) = (Vec::new(), 0, Vec::new());
        while let Some(row) = sheet.next_row()? {
            if row.cell_count() < self.header.names().len() || row.has_extra_cells() {
                let fix = "Write numbers plainly, and put names that have commas in quotes.";
                return Err(row.error("its cells do not fit the header", fix));
            }
            collector.begin(&row)?;
            self.add_values(&row, &mut dies, &mut collector)?;
            cells += row.cell_count();
            if cells / CELLS_IN_A_PIECE > pieces.len() {
                pieces.push(collector.take_piece());
            }
        }
        sheet.note_losses(process);
        pieces.push(collector.take_piece());
        Ok(pieces)
    }

    /// `dies` holds the family of each die that was met.
    fn add_values(
        &self,
        row: &Row,
        dies: &mut Vec<usize>,
        collector: &mut Collector,
    ) -> Result<()> {
        let number = |column: Column| Ok(row.real(column)?.unwrap_or(f64::NAN));
        let counters = match &self.context.columns.counters {
            Counters::Wide(counters) => counters,
            &Counters::Long { name, value, .. } => {
                return number(value).map(|value| collector.add_counter(row.bytes(name), value));
            }
        };
        let die = row.integer::<u8>(self.context.columns.die)?.unwrap_or(0);
        for unmet in dies.len() as u32..=die.into() {
            dies.push(collector.family(&self.wide_names(unmet)));
        }
        let mut own = counters.iter().filter(|counter| die == 0 || channel(&counter.1).is_some());
        if own.clone().next().is_none() {
            return Ok(());
        }
        let values = collector.row(dies[usize::from(die)]);
        own.try_for_each(|counter| number(counter.0).map(|value| values.push(value)))
    }

    /// A later die adds only its channels, which continue the list of the die before.
    fn wide_names(&self, die: u32) -> Vec<Text> {
        let Counters::Wide(counters) = &self.context.columns.counters else { return Vec::new() };
        let first = u64::from(die) * u64::from(self.channels_per_die);
        let names = counters.iter().filter_map(|(_, name)| match channel(name) {
            _ if die == 0 => Some(self.context.intern(name)),
            Some((base, bank)) => {
                Some(self.context.intern(&format!("{base}[{}]", first + u64::from(bank))))
            }
            None => None,
        });
        names.collect()
    }

    /// Stretches of adjacent counter columns: the first, and how many.
    fn wide_spans(&self) -> Vec<(Column, usize)> {
        let Counters::Wide(counters) = &self.context.columns.counters else { return Vec::new() };
        let spans = counters.chunk_by(|a, b| a.0.index() + 1 == b.0.index());
        spans.map(|span| (span[0].0, span.len())).collect()
    }
}

fn channel(name: &str) -> Option<(&str, u32)> {
    let (base, index) = name.strip_suffix(']')?.split_once('[')?;
    Some((base, index.parse().ok()?))
}

/// The lines of one dispatch start alike, so only the first of them is taken apart.
fn plain_long(
    lines: &mut Lines,
    (name, value, are_last): (Column, Column, bool),
    collector: &mut Collector,
) -> std::result::Result<(), Unusual> {
    let mut start = Vec::new();
    while lines.advance()? {
        let rest = lines.line().strip_prefix(&*start).filter(|_| !start.is_empty());
        let cells = rest.and_then(|rest| Some(rest.split_at(memchr::memchr(b',', rest)?)));
        if let Some((name, value)) = cells.filter(|(name, _)| !name.starts_with(b"\"")) {
            collector.add_counter(name, plain::number(&value[1..])?);
            continue;
        }
        lines.split()?;
        collector.begin(lines)?;
        collector.add_counter(lines.cell(Some(name)), plain::number(lines.cell(Some(value)))?);
        start.clear();
        start.extend(if are_last { lines.before(name) } else { &[] });
    }
    Ok(())
}
