//! Gathers the rows of a counter file into dispatches and blocks of values.

use std::sync::{Arc, Mutex, PoisonError};

use capture::frame::{Block, Dispatch, Packer, Shape};
use capture::{Strings, Text};
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::cells::{Cells, Time};
use super::columns::{Columns, counter_name};
use super::values::Values;
use crate::sheet::LongTimestamps;

/// Part of a file. The rows of its blocks are positions in `runs`, where a dispatch may stand twice.
#[derive(Default)]
pub struct Piece {
    pub runs: Vec<Seen>,
    pub blocks: Vec<Block>,
    pub has_complete_row: bool,
    pub has_rounded_times: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Seen {
    pub guid: Text,
    pub dispatch: Dispatch,
}

impl Seen {
    pub fn identity(&self) -> (Text, u32, [u64; 2], Shape) {
        let Dispatch { id, start_ns, duration_ns, shape, .. } = self.dispatch;
        (self.guid, id, [start_ns, duration_ns as u64], shape)
    }

    pub fn add_times(&self, long: LongTimestamps) -> LongTimestamps {
        let Dispatch { start_ns, duration_ns, .. } = self.dispatch;
        let times = [start_ns, start_ns.saturating_add(duration_ns as u64)];
        times.into_iter().filter(|_| !duration_ns.is_nan()).fold(long, LongTimestamps::with)
    }
}

/// What the readers of one file share.
pub struct Context<'a> {
    pub columns: Columns,
    pub pass_name: String,
    pub strings: &'a Mutex<Strings>,
}

impl Context<'_> {
    pub fn intern(&self, text: &str) -> Text {
        self.strings.lock().unwrap_or_else(PoisonError::into_inner).intern(text)
    }
}

pub struct Collector<'a> {
    context: &'a Context<'a>,
    texts: FxHashMap<Box<[u8]>, Text>,
    counters: FxHashMap<Box<[u8]>, Text>,
    piece: Piece,
    packer: Packer,
    families: IndexMap<Arc<[Text]>, Values, FxBuildHasher>,
    /// What a long file has given of its latest dispatch so far.
    names: Vec<Text>,
    values: Vec<f64>,
}

impl<'a> Collector<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let (texts, counters, piece, packer, families, names, values) = Default::default();
        Self { context, texts, counters, piece, packer, families, names, values }
    }

    /// Makes the dispatch of `row` the one that values belong to.
    pub fn begin<Row: Cells>(&mut self, row: &Row) -> Result<(), Row::Error> {
        let seen = self.dispatch(row)?;
        if self.piece.runs.last().is_none_or(|last| last.identity() != seen.identity()) {
            self.close_dispatch();
            self.piece.runs.push(seen);
        }
        Ok(())
    }

    /// NaN for an empty cell.
    pub fn add_counter(&mut self, name: &[u8], value: f64) {
        if value.is_nan() {
            return;
        }
        let context = self.context;
        self.names.push(cached(&mut self.counters, name, |name| {
            context.intern(&counter_name(name, &context.pass_name))
        }));
        self.values.push(value);
    }

    /// Where to push a value for each of `names`. The result finds them again in [`Self::row`].
    pub fn family(&mut self, names: &[Text]) -> usize {
        let known = self.families.get_index_of(names);
        known.unwrap_or_else(|| self.families.insert_full(names.into(), Values::default()).0)
    }

    pub fn row(&mut self, family: usize) -> &mut Values {
        let values = &mut self.families[family];
        values.rows.push(self.piece.runs.len() as u32 - 1);
        values
    }

    pub fn take_piece(&mut self) -> Piece {
        self.close_dispatch();
        for (names, values) in self.families.iter_mut().filter(|one| !one.1.rows.is_empty()) {
            self.piece.has_complete_row |= values.has_row_without_gaps();
            self.piece.blocks.push(values.take_block(names.clone(), &mut self.packer));
        }
        // Which reader met which family first must not show in the result.
        self.piece.blocks.sort_by_key(|block| block.rows[0]);
        std::mem::take(&mut self.piece)
    }

    fn close_dispatch(&mut self) {
        let (mut names, mut values) = (std::mem::take(&mut self.names), Vec::new());
        std::mem::swap(&mut values, &mut self.values);
        if !names.is_empty() {
            let family = self.family(&names);
            let row = self.row(family);
            values.drain(..).for_each(|value| row.push(value));
            names.clear();
        }
        (self.names, self.values) = (names, values);
    }

    fn dispatch<Row: Cells>(&mut self, row: &Row) -> Result<Seen, Row::Error> {
        let (context, at) = (self.context, &self.context.columns);
        let mut text = |column| {
            cached(&mut self.texts, row.bytes(column), |t| {
                context.intern(t.replace('\u{a0}', " ").trim())
            })
        };
        let shape = Shape {
            name: text(at.name),
            lane: 0,
            gpu: row.integer(at.gpu)?.unwrap_or(0),
            grid: row.integer(at.grid)?,
            workgroup: row.integer(at.workgroup)?,
            shared_bytes: row.integer(at.shared_bytes)?,
            scratch_bytes: row.integer(at.scratch_bytes)?,
            registers: row.integer(at.registers)?,
            accumulator_registers: Some(row.integer(at.accumulator_registers)?.unwrap_or(0)),
            scalar_registers: row.integer(at.scalar_registers)?,
        };
        let id = row.integer(at.dispatch)?.ok_or_else(|| row.error("Dispatch_ID is empty"))?;
        let (start, end) = (row.time(at.start)?, row.time(at.end)?);
        self.piece.has_rounded_times |= matches!(start, Time::Rounded(_));
        let (start_ns, duration_ns) = (start.nanoseconds(), start.until(end));
        Ok(Seen {
            guid: text(at.guid),
            dispatch: Dispatch { id, pid: 0, shape, start_ns, duration_ns },
        })
    }
}

/// Spares the readers a lock for each row.
fn cached(
    known: &mut FxHashMap<Box<[u8]>, Text>,
    bytes: &[u8],
    intern: impl FnOnce(&str) -> Text,
) -> Text {
    match known.get(bytes) {
        Some(&text) => text,
        None => *known.entry(bytes.into()).or_insert(intern(&String::from_utf8_lossy(bytes))),
    }
}
