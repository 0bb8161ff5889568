//! The files of a set while they are written. Each comes into being with its first row.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::formula;

/// rocprofv3 quotes every string and no number, whatever they hold.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Number(u64),
    /// A number that is already formatted.
    Digits(&'a str),
    Text(&'a str),
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<u32> for Cell<'_> {
    fn from(number: u32) -> Self {
        Self::Number(number.into())
    }
}

/// Programs that read these files take every cell of a number column for a number.
impl<T: Into<u64>> From<Option<T>> for Cell<'_> {
    fn from(number: Option<T>) -> Self {
        Self::Number(number.map_or(0, Into::into))
    }
}

/// Each cell with its column's name: `cells!["Kind" => kind, "Queue_Id" => queue]`.
macro_rules! cells {
    ($($column:literal => $value:expr),+ $(,)?) => { &[$(($column, Cell::from($value))),+] };
}
pub(super) use cells;

pub type Cells<'a> = [(&'a str, Cell<'a>)];

pub struct Sink<'a> {
    folder: &'a Path,
    prefix: &'a str,
    /// Set for the files of `rocpd convert`, where it starts every row.
    pub guid: Option<String>,
    files: BTreeMap<(&'static str, &'static str), BufWriter<File>>,
}

impl<'a> Sink<'a> {
    pub fn new(folder: &'a Path, prefix: &'a str) -> Self {
        Self { folder, prefix, guid: None, files: BTreeMap::new() }
    }

    /// The file is named after both parts of `name`, such as `kernel` and `_trace`.
    pub fn row(&mut self, name: (&'static str, &'static str), groups: &[&Cells]) -> io::Result<()> {
        let guid = self.guid.as_deref().map(|guid| ("Guid", Cell::Text(guid)));
        let cells = || guid.iter().chain(groups.iter().copied().flatten());
        let file = match self.files.entry(name) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(new) => {
                let path = self.folder.join(format!("{}_{}{}.csv", self.prefix, name.0, name.1));
                let file = new.insert(BufWriter::with_capacity(1 << 16, File::create(path)?));
                let spell = |&(column, _): &(&str, _)| {
                    if guid.is_some() { title_case(column) } else { column.into() }
                };
                let columns: Vec<String> = cells().map(spell).collect();
                write_line(file, columns.iter().map(|column| Cell::Text(column)))?;
                file
            }
        };
        write_line(file, cells().map(|&(_, cell)| cell))
    }

    pub fn finish(self) -> io::Result<()> {
        self.files.into_values().try_for_each(|mut file| file.flush())
    }
}

/// `LDS_Block_Size` becomes `Lds_Block_Size`.
pub fn title_case(column: &str) -> String {
    let words = column.split_inclusive(|letter: char| !letter.is_alphabetic());
    let word = |word: &str| {
        let (first, rest) = word.split_at(word.ceil_char_boundary(1));
        first.to_uppercase() + &rest.to_lowercase()
    };
    words.map(word).collect()
}

fn write_line<'a>(file: &mut impl Write, cells: impl Iterator<Item = Cell<'a>>) -> io::Result<()> {
    for (position, cell) in cells.enumerate() {
        if position > 0 {
            file.write_all(b",")?;
        }
        match cell {
            Cell::Number(number) => {
                file.write_all(itoa::Buffer::new().format(number).as_bytes())?
            }
            Cell::Digits(digits) => file.write_all(digits.as_bytes())?,
            Cell::Text(text) => write_quoted(file, text)?,
        }
    }
    file.write_all(b"\n")
}

fn write_quoted(file: &mut impl Write, text: &str) -> io::Result<()> {
    file.write_all(if formula::needs_guard(text.as_bytes()) { b"\"'" } else { b"\"" })?;
    for (position, piece) in text.split('"').enumerate() {
        file.write_all(if position > 0 { b"\"\"" } else { b"" })?;
        file.write_all(piece.as_bytes())?;
    }
    file.write_all(b"\"")
}
