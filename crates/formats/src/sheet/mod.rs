//! CSV files as programs write them and as people save them again.
//!
//! The separator, letter case, a byte order mark, title lines and empty rows make no difference.
//! A number that a spreadsheet has spoiled is an error or a loss, never a silent wrong value.

mod bare_quotes;
mod header;
pub(crate) mod pieces;
pub(crate) mod plain;
mod rounding;
mod row;
mod scan;

use std::cell::Cell;
use std::io::{self, Read};

use capture::{Process, Progress};

use bare_quotes::{Mender, TextCell};
pub use header::{Column, Header};
pub(crate) use rounding::LongTimestamps;
pub use row::Row;

use crate::{At, Error, Result, Source};

pub struct Sheet<'a> {
    source: &'a Source,
    header: Header,
    reader: csv::Reader<Mender<'a>>,
    record: csv::ByteRecord,
    /// One row of look-ahead tells whether a short row is the last.
    following: csv::ByteRecord,
    has_following: bool,
    cut: bool,
    timestamps: Cell<LongTimestamps>,
}

impl<'a> Sheet<'a> {
    /// The header is the first line that has all of `required`.
    pub fn open(source: &'a Source, required: &[&str], progress: &'a dyn Progress) -> Result<Self> {
        Self::open_with_text(source, required, &[], progress)
    }

    /// The first column of `free_text` that the file has may hold quotes that are not escaped.
    pub fn open_with_text(
        source: &'a Source,
        required: &[&str],
        free_text: &[&str],
        progress: &'a dyn Progress,
    ) -> Result<Self> {
        let header = Header::find(source, required).ok_or_else(|| {
            let cause = format!("no header line has the columns {}", required.join(", "));
            Error::invalid(source.path(), cause, "Give the file as its profiler wrote it.")
        })?;
        let mut stream = source.stream(progress)?;
        let mut preamble = stream.by_ref().take(header.offset as u64);
        io::copy(&mut preamble, &mut io::sink()).at(source.path())?;
        let text = header.first_of(free_text).filter(|_| header.separator == b',');
        let cell = |Column(at)| TextCell { before: at, after: header.names().len() - at - 1 };
        let mender = Mender::new(stream, text.map(cell));
        let reader = header::reader(header.separator).has_headers(true).from_reader(mender);
        let mut sheet = Self {
            source,
            header,
            reader,
            record: csv::ByteRecord::new(),
            following: csv::ByteRecord::new(),
            has_following: false,
            cut: false,
            timestamps: Cell::default(),
        };
        sheet.look_ahead()?;
        Ok(sheet)
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// A last row that is cut off is not returned; [`Sheet::note_losses`] tells of it.
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        let found = self.has_following;
        if found {
            std::mem::swap(&mut self.record, &mut self.following);
            self.look_ahead()?;
        }
        if !self.has_following {
            let short = found && self.record.len() < self.header.names().len();
            self.cut |= short || self.reader.get_ref().stream.get_ref().was_cut();
        }
        Ok((found && !self.cut).then_some(Row { sheet: self }))
    }

    pub fn was_cut(&self) -> bool {
        self.cut
    }

    /// Call after the last row: tells of a cut file and of rounded timestamps.
    pub fn note_losses(&self, process: &mut Process) {
        if self.cut {
            self.source.note_cut(process);
        }
        self.timestamps.get().note_rounding(self.source.path(), process);
    }

    fn look_ahead(&mut self) -> Result<()> {
        loop {
            self.reader.get_mut().row_bytes = 0;
            let read = self.reader.read_byte_record(&mut self.following);
            self.has_following = read.map_err(io::Error::from).at(self.source.path())?;
            let empty = self.following.as_slice().trim_ascii().is_empty();
            // Files joined with `cat` repeat the header.
            if !self.has_following || !(empty || self.header.is_repeated_in(&self.following)) {
                return Ok(());
            }
        }
    }
}
