//! The cells of one row, as typed values.

use std::fmt::Display;

use super::{Column, LongTimestamps, Sheet};
use crate::{Error, Result};

const USE_ORIGINAL: &str = "Use the file as its profiler wrote it.";
const MISSING: [&str; 5] = ["", "n/a", "na", "nan", "null"];

/// Every getter takes a [`Column`] or an `Option` of one. A missing column or an empty cell gives
/// `None`; a cell that is not of the type is an error that names its line.
pub struct Row<'a> {
    pub(super) sheet: &'a Sheet<'a>,
}

impl<'a> Row<'a> {
    /// From 1, title lines included.
    pub fn line(&self) -> u64 {
        self.sheet.header.uncounted_lines
            + self.sheet.record.position().map_or(0, csv::Position::line)
    }

    pub fn is_last(&self) -> bool {
        !self.sheet.has_following
    }

    pub fn cell_count(&self) -> usize {
        self.sheet.record.len()
    }

    /// Whether anything stands beyond the header's last column.
    pub fn has_extra_cells(&self) -> bool {
        let mut extra = self.sheet.record.iter().skip(self.sheet.header.names().len());
        extra.any(|cell| !cell.trim_ascii().is_empty())
    }

    /// Exactly as stored, for `Strings::intern_bytes`; empty if missing.
    pub fn bytes(&self, column: impl Into<Option<Column>>) -> &'a [u8] {
        column.into().and_then(|column| self.sheet.record.get(column.0)).unwrap_or_default()
    }

    /// Without surrounding spaces, for keywords and numbers; empty if missing.
    pub fn word(&self, column: impl Into<Option<Column>>) -> &'a str {
        str::from_utf8(self.bytes(column)).map_or("\u{fffd}", str::trim)
    }

    pub fn integer<T: TryFrom<u64>>(&self, column: impl Into<Option<Column>>) -> Result<Option<T>> {
        self.parse(column.into(), "a whole number in range", |word| {
            self.whole_number(word).and_then(|number| number.try_into().ok())
        })
    }

    pub fn real(&self, column: impl Into<Option<Column>>) -> Result<Option<f64>> {
        self.parse(column.into(), "a number", |word| self.real_number(word))
    }

    /// In the file's own unit. One that a spreadsheet shortened to `1.23457E+14` is an error.
    pub fn timestamp(&self, column: impl Into<Option<Column>>) -> Result<Option<u64>> {
        let column = column.into();
        let word = self.word(column);
        if word.contains(['e', 'E']) && self.real_number(word).is_some() {
            let cause = format!("{} is {word}: a spreadsheet has rounded it", self.name(column));
            return Err(self.error(cause, USE_ORIGINAL));
        }
        let timestamp = self.integer(column)?;
        self.sheet.timestamps.update(|long| timestamp.into_iter().fold(long, LongTimestamps::with));
        Ok(timestamp)
    }

    /// Makes a missing value an error: `row.need(start, Row::timestamp)?`.
    pub fn need<T, C: Copy + Into<Option<Column>>>(
        &self,
        column: C,
        get: impl FnOnce(&Self, C) -> Result<Option<T>>,
    ) -> Result<T> {
        let missing = || self.error(format!("{} is empty", self.name(column.into())), USE_ORIGINAL);
        get(self, column)?.ok_or_else(missing)
    }

    /// An error that names the file and this line.
    pub fn error(&self, cause: impl Display, fix: &str) -> Error {
        Error::invalid(self.sheet.source.path(), format!("line {}: {cause}", self.line()), fix)
    }

    fn parse<T>(
        &self,
        column: Option<Column>,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let word = self.word(column);
        if MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(word)) {
            return Ok(None);
        }
        parse(word).map(Some).ok_or_else(|| {
            let cause = format!("{} is {word:.40?}, which is not {expected}", self.name(column));
            self.error(cause, "Write numbers plainly, with no units or thousands separators.")
        })
    }

    fn whole_number(&self, word: &str) -> Option<u64> {
        if let Ok(number) = word.parse() {
            return Some(number);
        }
        if let Some(hexadecimal) = word.strip_prefix("0x") {
            return u64::from_str_radix(hexadecimal, 16).ok();
        }
        match word.split_once(['.', ',']) {
            // `1.000` may be a thousand.
            Some((_, "000")) => None,
            Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole.parse().ok(),
            _ => None,
        }
    }

    /// Spreadsheets separate by semicolons where the comma is the decimal mark.
    fn real_number(&self, word: &str) -> Option<f64> {
        if self.sheet.header.separator != b';' {
            return fast_float2::parse(word).ok();
        }
        // There `2.100` may be two thousand.
        let is_grouped = word.split_once('.').is_some_and(|(thousands, rest)| {
            thousands.len() <= 3 && thousands != "0" && rest.len() == 3
        });
        word.replace(',', ".").parse().ok().filter(|_| !is_grouped)
    }

    fn name(&self, column: Option<Column>) -> &str {
        column.map_or("a column that is needed", |column| &self.sheet.header.names()[column.0])
    }
}
