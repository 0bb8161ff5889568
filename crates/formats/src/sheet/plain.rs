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

use super::{Column, Header};
use crate::{Source, Stream};

const PIECE_BYTES: usize = 3 << 20;
/// With more, they would only wait for the one that is reading.
const MOST_WORKERS: usize = 8;
/// Text is loaded in words and in groups of words, which may reach past either end of a line.
const MARGIN: usize = 64;
const EACH_BYTE: u64 = u64::MAX / 0xff;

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
    let workers = (source.stored_bytes() as usize).div_ceil(PIECE_BYTES / 4);
    let workers = workers.min(rayon::current_num_threads()).min(MOST_WORKERS);
    let results: Vec<_> = (0..workers).into_par_iter().map(work).collect::<Result<_, _>>()?;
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
        self.bounds.resize(self.width + 1 + MARGIN, 0);
        self.bounds[0] = start as u32 - 1;
        let (mut found, mut from) = (1, start);
        let mut quotes = memchr::memchr_iter(b'"', &self.text[start..end]).map(|at| start + at);
        while let Some(open) = quotes.next() {
            let close = quotes.next().ok_or(Unusual)?;
            let starts_cell = open == start || self.text[open - 1] == b',';
            if !starts_cell || !(close + 1 == end || self.text[close + 1] == b',') {
                return Err(Unusual);
            }
            found = find_commas(&self.text, from..open, &mut self.bounds, found)?;
            from = close;
        }
        found = find_commas(&self.text, from..end, &mut self.bounds, found)?;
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
        let cells = self.bounds[first..].windows(2);
        for (place, (count, cell)) in counts.iter_mut().zip(cells).enumerate() {
            let (start, end) = (cell[0] as usize + 1, cell[1] as usize);
            *count = match short_count(&self.text, start, end) {
                Some(count) => count,
                None => other(place, &self.text[start..end])?,
            };
        }
        Ok(())
    }
}

/// An empty cell is NaN.
pub fn number(cell: &[u8]) -> Result<f64, Unusual> {
    if cell.is_empty() { Ok(f64::NAN) } else { fast_float2::parse(cell).map_err(|_| Unusual) }
}

/// Writes their positions to `bounds` from `found` on, and returns the new count.
fn find_commas(
    text: &[u8],
    range: Range<usize>,
    bounds: &mut [u32],
    mut found: usize,
) -> Result<usize, Unusual> {
    for start in range.clone().step_by(MARGIN) {
        let group = text[start..].first_chunk().ok_or(Unusual)?;
        let mut commas = comma_bits(group) & (u64::MAX >> MARGIN.saturating_sub(range.end - start));
        let slots = bounds[found..].first_chunk_mut::<MARGIN>().ok_or(Unusual)?;
        found += commas.count_ones() as usize;
        // Writing some slots in vain costs less than a loop whose length cannot be predicted.
        for slots in slots.as_chunks_mut::<16>().0 {
            for slot in slots {
                *slot = start as u32 + commas.trailing_zeros();
                commas &= commas.wrapping_sub(1);
            }
            if commas == 0 {
                break;
            }
        }
    }
    Ok(found)
}

/// A bit for each byte.
#[inline]
fn comma_bits(group: &[u8; MARGIN]) -> u64 {
    let marks = group.map(|byte| u8::from(byte == b','));
    let gather = |marks: &[u8; 8]| u64::from_le_bytes(*marks).wrapping_mul(0x0102_0408_1020_4080);
    marks.as_chunks().0.iter().fold(0, |bits, marks| bits >> 8 | gather(marks) & 0xff << 56)
}

/// Up to eight digits, with or without `.0`, converted all at once in a word.
#[inline]
fn short_count(text: &[u8], start: usize, end: usize) -> Option<u32> {
    let word_before = |end: usize| text[..end].last_chunk().map(|word| u64::from_le_bytes(*word));
    let (mut word, mut length) = (word_before(end)?, end - start);
    if word >> 48 == u64::from(u16::from_le_bytes(*b".0")) {
        (word, length) = (word_before(end - 2)?, length.wrapping_sub(2));
    }
    if !(1..=8).contains(&length) {
        return None;
    }
    let digits = (word ^ (EACH_BYTE * 0x30)) & (u64::MAX << (64 - 8 * length));
    if (digits.wrapping_add(EACH_BYTE * 0x76) | digits) & (EACH_BYTE * 0x80) != 0 {
        return None;
    }
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
}
