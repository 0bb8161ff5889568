//! Finding the header line, and columns in it.

use crate::Source;

const SEPARATORS: [u8; 4] = *b",;\t|";
const MAX_TITLE_LINES: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(super) usize);

impl Column {
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Debug)]
pub struct Header {
    names: Vec<String>,
    pub(super) separator: u8,
    /// Where the header starts, in bytes.
    pub(super) offset: usize,
    /// What to add to the parser's line numbers.
    pub(super) uncounted_lines: u64,
}

impl Header {
    /// The first line that has all of `required`, under any separator. This is how a format
    /// recognises its files.
    pub fn find(source: &Source, required: &[&str]) -> Option<Self> {
        let head = source.head();
        let mut offset = head.len() - source.text_head().len();
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let lines = head[offset..].split_inclusive(|&byte| byte == line_end);
        for (title_lines, line) in (0..).zip(lines.take(MAX_TITLE_LINES)) {
            let separators = SEPARATORS.into_iter().filter(|separator| line.contains(separator));
            let candidates = separators.map(|separator| Self {
                names: split(line, separator),
                separator,
                offset,
                // The parser takes the line feed of a CRLF as the start of the next row.
                uncounted_lines: title_lines + u64::from(line.ends_with(b"\r\n")),
            });
            let found = candidates.filter(|header| header.has_all(required));
            if let Some(header) = found.max_by_key(|header| header.names.len()) {
                return Some(header);
            }
            offset += line.len();
        }
        None
    }

    /// As the file spells them.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn columns(&self) -> impl Iterator<Item = (Column, &str)> {
        self.names.iter().enumerate().map(|(index, name)| (Column(index), name.as_str()))
    }

    /// Letter case does not matter, and a space or a hyphen equals an underscore.
    pub fn column(&self, name: &str) -> Option<Column> {
        self.names.iter().position(|own| folded(own).eq(folded(name))).map(Column)
    }

    /// For a column whose name has changed between versions.
    pub fn first_of(&self, names: &[&str]) -> Option<Column> {
        names.iter().find_map(|name| self.column(name))
    }

    pub fn has_all(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.column(name).is_some())
    }

    pub(super) fn is_repeated_in(&self, record: &csv::ByteRecord) -> bool {
        record.len() >= self.names.len()
            && self
                .names
                .iter()
                .zip(record)
                .all(|(name, cell)| name.as_bytes() == cell.trim_ascii())
    }
}

pub(super) fn reader(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).flexible(true).has_headers(false);
    builder
}

fn split(line: &[u8], separator: u8) -> Vec<String> {
    let mut records = reader(separator).from_reader(line).into_byte_records();
    let record = records.next().and_then(Result::ok).unwrap_or_default();
    let name = |cell| String::from_utf8_lossy(cell).trim().trim_matches('"').to_owned();
    let mut names: Vec<_> = record.iter().map(name).collect();
    names.truncate(names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    names
}

fn folded(name: &str) -> impl Iterator<Item = u8> {
    name.bytes().map(|byte| if b" -".contains(&byte) { b'_' } else { byte.to_ascii_lowercase() })
}
