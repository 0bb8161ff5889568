//! Gigabytes of CSV exactly as a program wrote it.
//!
//! This knows commas, simple quotes and plain numbers only. It gives up on anything else without a
//! cause, and the caller then reads the file as a [`Sheet`](super::Sheet), which can tell one.

use std::io::{self, Read};
use std::ops::Range;

use super::scan::{self, BATCH, MARGIN, SPARE_SLOTS};
use super::{Column, Header};

/// It is also how much is read at once, which should stay in a core's own cache.
pub(super) const LONGEST_LINE: usize = 192 << 10;

/// The file is not plain.
pub struct Unusual;

pub struct Lines {
    input: Box<dyn Read>,
    /// A line must start within this many more bytes; `None` once one did not, or at the end.
    room: Option<u64>,
    text: Vec<u8>,
    unread: Range<usize>,
    line: Range<usize>,
    /// Where the comma before each cell is, and last the line's end.
    bounds: Vec<u32>,
    width: usize,
}

impl Lines {
    pub(super) fn new(header: &Header) -> Self {
        let (width, text) = (header.names().len(), vec![0; LONGEST_LINE + 2 * MARGIN]);
        let bounds = vec![0; width + 1 + SPARE_SLOTS];
        Self {
            input: Box::new(io::empty()),
            room: None,
            text,
            unread: 0..0,
            line: 0..0,
            bounds,
            width,
        }
    }

    /// Takes the lines of `input` that start up to `last_start` bytes into it.
    pub(super) fn begin(&mut self, input: Box<dyn Read>, last_start: u64) {
        (self.input, self.room, self.unread) = (input, Some(last_start), MARGIN..MARGIN);
    }

    /// Moves to the next line that is not empty.
    pub fn advance(&mut self) -> Result<bool, Unusual> {
        while self.next_line()? {
            if !self.line.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn next_line(&mut self) -> Result<bool, Unusual> {
        let Some(room) = self.room else { return Ok(false) };
        let length = loop {
            if let Some(length) = memchr::memchr(b'\n', &self.text[self.unread.clone()]) {
                self.room = room.checked_sub(length as u64 + 1);
                break length;
            }
            if self.refill()? == 0 {
                self.room = None;
                break self.unread.len();
            }
        };
        let start = self.unread.start;
        let has_return = self.text[start..start + length].ends_with(b"\r");
        self.line = start..start + length - usize::from(has_return);
        self.unread.start += length + 1;
        Ok(true)
    }

    fn refill(&mut self) -> Result<usize, Unusual> {
        let kept = Some(self.unread.len()).filter(|&kept| kept < LONGEST_LINE).ok_or(Unusual)?;
        self.text.copy_within(self.unread.clone(), MARGIN);
        let count = self.input.read(&mut self.text[MARGIN + kept..MARGIN + LONGEST_LINE])?;
        self.unread = MARGIN..MARGIN + kept + count;
        Ok(count)
    }

    pub fn line(&self) -> &[u8] {
        &self.text[self.line.clone()]
    }

    /// Finds the cells of the current line.
    pub fn split(&mut self) -> Result<(), Unusual> {
        let Range { start, end } = self.line;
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
