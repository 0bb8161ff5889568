//! Hands out a file's lines piece by piece, so that several cores can read it at once.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use capture::Progress;
use rayon::prelude::*;

use super::Header;
use super::plain::{LONGEST_LINE, Lines, Unusual};
use crate::{Source, Stream};

const PIECE_BYTES: u64 = 4 << 20;
/// A worker's buffers take some megabytes, which only a large file is worth.
const BYTES_FOR_A_WORKER: u64 = 40 << 20;
const MOST_WORKERS: u64 = 16;
const USUAL_COMPRESSION: u64 = 8;

/// Calls a reader from `new_reader` on each piece of whole lines; the results are in file order.
pub fn read_pieces<T: Send, Reader: FnMut(&mut Lines) -> Result<T, Unusual>>(
    source: &Source,
    header: &Header,
    progress: &dyn Progress,
    new_reader: impl Fn() -> Reader + Sync,
) -> Result<Vec<T>, Unusual> {
    if header.separator != b',' || !source.head().contains(&b'\n') {
        return Err(Unusual);
    }
    let (feed, gave_up) = (Feed::new(source, header, progress)?, AtomicBool::new(false));
    let work = |_| {
        let (mut reader, mut lines, mut results) = (new_reader(), Lines::new(header), Vec::new());
        while let Some(position) = feed.next(&mut lines)?.filter(|_| !gave_up.load(Relaxed)) {
            results.push((position, reader(&mut lines)?));
        }
        Ok(results)
    };
    let work = |worker| work(worker).inspect_err(|_: &Unusual| gave_up.store(true, Relaxed));
    let bytes = source.stored_bytes() * if source.is_compressed() { USUAL_COMPRESSION } else { 1 };
    let results: Vec<_> = match bytes.div_ceil(BYTES_FOR_A_WORKER).min(MOST_WORKERS) {
        ..=1 => vec![work(0)?],
        workers => (0..workers).into_par_iter().map(work).collect::<Result<_, _>>()?,
    };
    let mut results: Vec<(u64, T)> = results.into_iter().flatten().collect();
    results.sort_by_key(|result| result.0);
    Ok(results.into_iter().map(|result| result.1).collect())
}

impl From<io::Error> for Unusual {
    fn from(_: io::Error) -> Self {
        Self
    }
}

struct Feed<'a> {
    source: &'a Source,
    progress: &'a dyn Progress,
    /// Where the header starts.
    start: u64,
    pieces: AtomicU64,
    /// A compressed file can only be read in order.
    stream: Option<Mutex<BufReader<Stream<'a>>>>,
}

impl<'a> Feed<'a> {
    fn new(
        source: &'a Source,
        header: &Header,
        progress: &'a dyn Progress,
    ) -> Result<Self, Unusual> {
        let start = header.offset as u64;
        let mut feed = Self { source, progress, start, pieces: AtomicU64::new(0), stream: None };
        if source.is_compressed() {
            let mut stream = BufReader::new(source.stream(progress).map_err(|_| Unusual)?);
            io::copy(&mut stream.by_ref().take(start), &mut io::sink())?;
            stream.skip_until(b'\n')?;
            feed.stream = Some(Mutex::new(stream));
        }
        Ok(feed)
    }

    /// Points `lines` at the next piece and returns its position, or `None` at the end.
    fn next(&self, lines: &mut Lines) -> Result<Option<u64>, Unusual> {
        let Some(stream) = &self.stream else { return self.next_range(lines) };
        let (mut stream, mut piece) = (stream.lock().map_err(|_| Unusual)?, Vec::new());
        stream.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
        let rest = stream.by_ref().take(LONGEST_LINE as u64).read_until(b'\n', &mut piece)?;
        if rest == LONGEST_LINE || stream.get_ref().was_cut() {
            return Err(Unusual);
        }
        let position = (!piece.is_empty()).then(|| self.pieces.fetch_add(1, Relaxed));
        lines.begin(Box::new(Cursor::new(piece)), u64::MAX);
        Ok(position)
    }

    /// The line that a range starts in is the header, or belongs to the piece before.
    fn next_range(&self, lines: &mut Lines) -> Result<Option<u64>, Unusual> {
        let position = self.pieces.fetch_add(1, Relaxed);
        let start = self.start + position * PIECE_BYTES;
        let Some(left @ 1..) = self.source.stored_bytes().checked_sub(start) else {
            return Ok(None);
        };
        let mut file = File::open(self.source.path())?;
        file.seek(SeekFrom::Start(start))?;
        lines.begin(Box::new(file), PIECE_BYTES);
        lines.next_line()?;
        self.progress.advance(left.min(PIECE_BYTES));
        Ok(Some(position))
    }
}
