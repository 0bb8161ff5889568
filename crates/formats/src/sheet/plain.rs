//! Gigabytes of CSV exactly as a program wrote it, read on several cores.
//!
//! This knows commas, simple quotes and plain numbers only. It gives up on anything else without a
//! cause, and the caller then reads the file as a [`Sheet`](super::Sheet), which can tell one.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use capture::Progress;
use rayon::prelude::*;

use super::scan::{self, BATCH, MARGIN, SPARE_SLOTS};
use super::{Column, Header};
use crate::{Source, Stream};

const PIECE_BYTES: usize = 3 << 20;
/// A worker's buffers take some megabytes, which only a large file is worth.
const BYTES_FOR_A_WORKER: usize = 40 << 20;
/// With more, they would only wait for the one that is reading.
const MOST_WORKERS: usize = 8;

/// The file is not plain.
pub struct Unusual;

/// Calls a reader from `new_reader` on each piece of whole lines; the results are in file order.
pub fn read_pieces<T: Send, Reader: FnMut(&mut Lines) -> Result<T, Unusual>>(
    source: &Source,
    header: &Header,
    progress: &dyn Progress,
    new_reader: impl Fn() -> Reader + Sync,
) -> Result<Vec<T>, Unusual> {
    let feed = Mutex::new(Feed::after(header, source, progress).ok_or(Unusual)?);
    let gave_up = AtomicBool::new(false);
    let work = |_| {
        let (mut reader, mut lines, mut results) = (new_reader(), Lines::new(header), Vec::new());
        while !gave_up.load(Relaxed) {
            let filled = feed.lock().map_err(|_| Unusual)?.fill(&mut lines);
            let Some(position) = filled.transpose() else { break };
            let result = position.and_then(|position| Ok((position, reader(&mut lines)?)));
            results.push(result.inspect_err(|_| gave_up.store(true, Relaxed))?);
        }
        Ok(results)
    };
    let expected_bytes =
        source.stored_bytes() as usize * if source.is_compressed() { 8 } else { 1 };
    let results: Vec<_> = match expected_bytes.div_ceil(BYTES_FOR_A_WORKER).min(MOST_WORKERS) {
        ..=1 => vec![work(0)?],
        workers => (0..workers).into_par_iter().map(work).collect::<Result<_, _>>()?,
    };
    let mut results: Vec<(usize, T)> = results.into_iter().flatten().collect();
    results.sort_by_key(|result| result.0);
    Ok(results.into_iter().map(|result| result.1).collect())
}

struct Feed<'a> {
    stream: BufReader<Stream<'a>>,
    piece_bytes: usize,
    pieces: usize,
}

impl<'a> Feed<'a> {
    fn after(header: &Header, source: &Source, progress: &'a dyn Progress) -> Option<Self> {
        let mut stream = BufReader::new(source.stream(progress).ok()?);
        io::copy(&mut stream.by_ref().take(header.offset as u64), &mut io::sink()).ok()?;
        stream.skip_until(b'\n').ok()?;
        let size = if source.is_compressed() { usize::MAX } else { source.stored_bytes() as usize };
        let is_plain = header.separator == b',' && source.head().contains(&b'\n');
        is_plain.then_some(Self { stream, piece_bytes: size.min(PIECE_BYTES), pieces: 0 })
    }

    /// The piece's position, or `None` at the end.
    fn fill(&mut self, lines: &mut Lines) -> Result<Option<usize>, Unusual> {
        let text = &mut lines.text;
        let (mut end, full) = (MARGIN, MARGIN + self.piece_bytes);
        text.resize(full, 0);
        while let count @ 1.. = self.stream.read(&mut text[end..]).map_err(|_| Unusual)? {
            end += count;
        }
        text.truncate(end);
        let mut rest_of_line = self.stream.by_ref().take(PIECE_BYTES as u64);
        rest_of_line.read_until(b'\n', text).map_err(|_| Unusual)?;
        if rest_of_line.limit() == 0 || self.stream.get_ref().was_cut() {
            return Err(Unusual);
        }
        lines.unread = MARGIN..text.len();
        text.extend([0; MARGIN]);
        self.pieces += 1;
        Ok((end > MARGIN).then_some(self.pieces))
    }
}

pub struct Lines {
    text: Vec<u8>,
    unread: Range<usize>,
    line: Range<usize>,
    /// Where the comma before each cell is, and last the line's end.
    bounds: Vec<u32>,
    width: usize,
}

impl Lines {
    fn new(header: &Header) -> Self {
        let width = header.names().len();
        Self { text: Vec::new(), unread: 0..0, line: 0..0, bounds: Vec::new(), width }
    }

    /// Moves to the next line that is not empty.
    pub fn advance(&mut self) -> bool {
        while !self.unread.is_empty() {
            let rest = &self.text[self.unread.clone()];
            let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            let (start, has_return) = (self.unread.start, rest[..length].ends_with(b"\r"));
            self.line = start..start + length - usize::from(has_return);
            self.unread.start += length + 1;
            if !self.line.is_empty() {
                return true;
            }
        }
        false
    }

    pub fn line(&self) -> &[u8] {
        &self.text[self.line.clone()]
    }

    /// Finds the cells of the current line.
    pub fn split(&mut self) -> Result<(), Unusual> {
        let Range { start, end } = self.line;
        self.bounds.resize(self.width + 1 + SPARE_SLOTS, 0);
        self.bounds[0] = start as u32 - 1;
        let (mut found, mut from) = (1, start);
        let mut quotes = memchr::memchr_iter(b'"', &self.text[start..end]).map(|at| start + at);
        while let Some(open) = quotes.next() {
            let close = quotes.next().ok_or(Unusual)?;
            let starts_cell = open == start || self.text[open - 1] == b',';
            if !starts_cell || !(close + 1 == end || self.text[close + 1] == b',') {
                return Err(Unusual);
            }
            found = scan::find_commas(&self.text, from..open, &mut self.bounds, found)
                .ok_or(Unusual)?;
            from = close;
        }
        found = scan::find_commas(&self.text, from..end, &mut self.bounds, found).ok_or(Unusual)?;
        self.bounds[self.width] = end as u32;
        if found == self.width { Ok(()) } else { Err(Unusual) }
    }

    /// Of the line that was split, without its quotes; empty if missing.
    pub fn cell(&self, column: Option<Column>) -> &[u8] {
        let Some(Column(at)) = column else { return &[] };
        match &self.text[self.bounds[at] as usize + 1..self.bounds[at + 1] as usize] {
            [b'"', inner @ .., b'"'] => inner,
            cell => cell,
        }
    }

    /// The line that was split, up to where `column` starts.
    pub fn before(&self, Column(at): Column) -> &[u8] {
        &self.text[self.line.start..self.bounds[at] as usize + 1]
    }

    /// Fills `counts` from the cells that start at `first`. Those that are no short whole number go
    /// to `other`, with their place in `counts`.
    #[inline]
    pub fn counts(
        &self,
        Column(first): Column,
        counts: &mut [u32],
        mut other: impl FnMut(usize, &[u8]) -> Result<u32, Unusual>,
    ) -> Result<(), Unusual> {
        let (bounds, mut done) = (&self.bounds[first..], 0);
        while done < counts.len() {
            done += scan::convert_batches(&self.text, &bounds[done..], &mut counts[done..]);
            for place in done..counts.len().min(done + BATCH) {
                let (before, end) = (bounds[place], bounds[place + 1]);
                counts[place] = match scan::short_count(&self.text, before, end) {
                    Some(count) => count,
                    None => other(place, &self.text[before as usize + 1..end as usize])?,
                };
            }
            done += BATCH;
        }
        Ok(())
    }
}

/// An empty cell is NaN.
pub fn number(cell: &[u8]) -> Result<f64, Unusual> {
    if cell.is_empty() { Ok(f64::NAN) } else { fast_float2::parse(cell).map_err(|_| Unusual) }
}
