//! rocprofv3 does not escape the quotes inside a name, so a CSV parser would split or drop them.

use std::io::{self, BufRead, BufReader, Read};

use crate::{Stream, limits};

/// Where the one cell of free text is: how many cells come before it, and how many after.
#[derive(Clone, Copy)]
pub struct TextCell {
    pub before: usize,
    pub after: usize,
}

/// Passes lines through, doubling the bare quotes of the text cell.
pub struct Mender<'a> {
    pub stream: BufReader<Stream<'a>>,
    text_cell: Option<TextCell>,
    line: io::Cursor<Vec<u8>>,
    in_quotes: bool,
    /// Passed on since the reader last set it to 0.
    pub row_bytes: usize,
}

impl<'a> Mender<'a> {
    pub fn new(stream: Stream<'a>, text_cell: Option<TextCell>) -> Self {
        let stream = BufReader::with_capacity(1 << 16, stream);
        Self { stream, text_cell, line: io::Cursor::default(), in_quotes: false, row_bytes: 0 }
    }

    fn next_line(&mut self) -> io::Result<()> {
        self.line.set_position(0);
        let line = self.line.get_mut();
        line.clear();
        self.stream.by_ref().take(limits::RECORD_BYTES as u64).read_until(b'\n', line)?;
        if let Some(cell) = self.text_cell {
            let ends_in_quotes = well_formed(line, self.in_quotes);
            self.in_quotes = ends_in_quotes.unwrap_or(false);
            if let Some(mended) = ends_in_quotes.map_or_else(|| mend(line, cell), |_| None) {
                *line = mended;
            }
        }
        Ok(())
    }
}

impl Read for Mender<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        limits::check_record(self.row_bytes)?;
        if self.text_cell.is_some() && self.line.fill_buf()?.is_empty() {
            self.next_line()?;
        }
        let bytes = match self.text_cell {
            Some(_) => self.line.read(buffer)?,
            None => self.stream.read(buffer)?,
        };
        self.row_bytes += bytes;
        Ok(bytes)
    }
}

/// Whether the line ends inside quotes; `None` if it has a quote that CSV does not allow.
fn well_formed(line: &[u8], mut in_quotes: bool) -> Option<bool> {
    let mut quotes = memchr::memchr_iter(b'"', line);
    while let Some(at) = quotes.next() {
        match (in_quotes, line.get(at + 1)) {
            (true, Some(b'"')) => drop(quotes.next()),
            (false, _) | (true, None | Some(b',' | b'\r' | b'\n')) => in_quotes = !in_quotes,
            (true, _) => return None,
        }
    }
    Some(in_quotes)
}

fn mend(line: &[u8], cell: TextCell) -> Option<Vec<u8>> {
    let start = memchr::memchr_iter(b',', line).nth(cell.before.checked_sub(1)?)? + 1;
    let end = memchr::memrchr_iter(b',', line).nth(cell.after.checked_sub(1)?)?;
    let text = line.get(start..end)?.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
    let escaped = text.split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
    Some([&line[..=start], &escaped, &line[end - 1..]].concat())
}
