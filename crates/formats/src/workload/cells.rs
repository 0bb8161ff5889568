//! The cells that describe a dispatch, from either kind of CSV reader.

use crate::Error;
use crate::sheet::plain::{self, Lines, Unusual};
use crate::sheet::{Column, Row};

/// A timestamp in scientific notation with no more characters than this has lost its nanoseconds.
const LONGEST_ROUNDED: usize = "1.234567890E+14".len();

pub trait Cells {
    type Error;

    fn bytes(&self, column: Option<Column>) -> &[u8];
    fn integer<T: TryFrom<u64>>(&self, column: Option<Column>) -> Result<Option<T>, Self::Error>;
    fn real(&self, column: Option<Column>) -> Result<Option<f64>, Self::Error>;
    fn error(&self, cause: &str) -> Self::Error;

    fn time(&self, column: Option<Column>) -> Result<Time, Self::Error> {
        let word = self.bytes(column).trim_ascii();
        if word.iter().all(u8::is_ascii_digit) {
            return Ok(self.integer(column)?.map_or(Time::Missing, Time::Exact));
        }
        let is_rounded = word.len() <= LONGEST_ROUNDED && word.iter().any(|at| b"eE".contains(at));
        Ok(match self.real(column)? {
            Some(time) if is_rounded => Time::Rounded(time),
            Some(time) => Time::Mean(time),
            None => Time::Missing,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Time {
    Exact(u64),
    /// Over the passes, in a joined file.
    Mean(f64),
    /// By a spreadsheet, as in `8.1097E+14`.
    Rounded(f64),
    Missing,
}

impl Time {
    pub fn nanoseconds(self) -> u64 {
        match self {
            Self::Exact(time) => time,
            Self::Mean(time) | Self::Rounded(time) => time as u64,
            Self::Missing => 0,
        }
    }

    /// NaN if it cannot be told.
    pub fn until(self, end: Self) -> f64 {
        let real = |time| match time {
            Self::Exact(time) => time as f64,
            Self::Mean(time) => time,
            Self::Rounded(_) | Self::Missing => f64::NAN,
        };
        let duration = match (self, end) {
            (Self::Exact(start), Self::Exact(end)) => (i128::from(end) - i128::from(start)) as f64,
            _ => real(end) - real(self),
        };
        if duration >= 0.0 && duration.is_finite() { duration } else { f64::NAN }
    }
}

impl Cells for Row<'_> {
    type Error = Error;

    fn bytes(&self, column: Option<Column>) -> &[u8] {
        Row::bytes(self, column)
    }

    fn integer<T: TryFrom<u64>>(&self, column: Option<Column>) -> Result<Option<T>, Error> {
        Row::integer(self, column)
    }

    fn real(&self, column: Option<Column>) -> Result<Option<f64>, Error> {
        Row::real(self, column)
    }

    fn error(&self, cause: &str) -> Error {
        Row::error(self, cause, "Use the file as its profiler wrote it.")
    }
}

impl Cells for Lines {
    type Error = Unusual;

    fn bytes(&self, column: Option<Column>) -> &[u8] {
        self.cell(column)
    }

    fn integer<T: TryFrom<u64>>(&self, column: Option<Column>) -> Result<Option<T>, Unusual> {
        let cell = self.cell(column);
        let digits = str::from_utf8(cell.strip_suffix(b".0").unwrap_or(cell)).ok();
        let number = digits.and_then(|digits| digits.parse::<u64>().ok()?.try_into().ok());
        if number.is_some() || cell.is_empty() { Ok(number) } else { Err(Unusual) }
    }

    fn real(&self, column: Option<Column>) -> Result<Option<f64>, Unusual> {
        Ok(Some(plain::number(self.cell(column))?).filter(|number| !number.is_nan()))
    }

    fn error(&self, _: &str) -> Unusual {
        Unusual
    }
}
