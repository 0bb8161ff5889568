//! The values of one column in one row group.

use std::collections::VecDeque;

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{BoolType, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;
use schema::{Column, ColumnKind, Values};

/// A column chunk, decompressed.
pub(super) struct Chunk {
    pub column: Column,
    pub stored: ColumnDescPtr,
    pub row_count: usize,
    pub pages: VecDeque<Page>,
}

impl Chunk {
    /// `text` gives the bits of a string.
    pub fn decode(self, mut text: impl FnMut(&[u8]) -> Option<u64>) -> Result<Values> {
        match (self.stored.physical_type(), self.column.kind) {
            (Physical::INT64, ColumnKind::Integer) => self.read::<Int64Type>(|n| Some(n as u64)),
            (Physical::DOUBLE, ColumnKind::Real) => self.read::<DoubleType>(|x| Some(x.to_bits())),
            (Physical::BOOLEAN, ColumnKind::Boolean) => self.read::<BoolType>(|b| Some(b.into())),
            (Physical::BYTE_ARRAY, ColumnKind::Text) => self.read_words(&mut text),
            (Physical::BYTE_ARRAY, ColumnKind::Label(labels)) => self.read_words(&mut |word| {
                labels.iter().position(|label| label.as_bytes() == word).map(|at| at as u64)
            }),
            _ => Err(fault(self.column, "has the wrong type")),
        }
    }

    /// The strings of a text column, each at least once.
    pub fn words(mut self) -> Result<Vec<Box<[u8]>>> {
        if self.is_coded() {
            self.pages.retain(Page::is_dictionary_page);
            self.row_count = 0;
        }
        let mut words = Vec::new();
        self.decode(|word| {
            words.push(word.into());
            Some(0)
        })?;
        Ok(words)
    }

    fn is_coded(&self) -> bool {
        let codes = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];
        self.pages.iter().all(|page| page.is_dictionary_page() || codes.contains(&page.encoding()))
    }

    /// Puts numbers in the place of the dictionary's words, so that no row needs a string.
    fn read_words(mut self, bits: &mut dyn FnMut(&[u8]) -> Option<u64>) -> Result<Values> {
        if !self.is_coded() {
            return self.read::<ByteArrayType>(|word| bits(word.data()));
        }
        for page in &mut self.pages {
            let Page::DictionaryPage { buf, num_values, .. } = page else { continue };
            let (mut words, mut numbers) = (&buf[..], Vec::new());
            for _ in 0..*num_values {
                let number = take_word(&mut words).and_then(&mut *bits);
                numbers.extend(number.ok_or_else(|| out_of_range(self.column))?.to_le_bytes());
            }
            *buf = numbers.into();
        }
        self.read::<Int64Type>(|number| Some(number as u64))
    }

    fn read<T: DataType>(self, mut bits: impl FnMut(T::T) -> Option<u64>) -> Result<Values> {
        let Self { column, stored, row_count, pages } = self;
        let (mut values, mut levels) = (Vec::new(), Vec::new());
        let mut reader = ColumnReaderImpl::<T>::new(stored, Box::new(Pages(pages)));
        if reader.read_records(row_count, Some(&mut levels), None, &mut values)?.0 != row_count {
            return Err(fault(column, "is too short"));
        }
        let mut is_sound = true;
        let known = values.into_iter().map(|value| {
            bits(value).unwrap_or_else(|| {
                is_sound = false;
                0
            })
        });
        let mut known: Vec<u64> = known.collect();
        if !is_sound {
            return Err(out_of_range(column));
        }
        if known.len() == row_count {
            return Ok(Values { bits: known, present: None });
        }
        let present: Vec<bool> = levels.iter().map(|&level| level != 0).collect();
        let mut left = known.len();
        known.resize(row_count, 0);
        for (row, _) in present.iter().enumerate().rev().filter(|&(_, &is_present)| is_present) {
            left = left.checked_sub(1).ok_or_else(|| fault(column, "is too short"))?;
            known.swap(row, left);
        }
        Ok(Values { bits: known, present: column.optional.then_some(present) })
    }
}

fn take_word<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?);
    bytes.split_off(..length as usize)
}

fn out_of_range(column: Column) -> ParquetError {
    fault(column, "holds a value out of its range")
}

fn fault(column: Column, cause: &str) -> ParquetError {
    ParquetError::General(format!("column {} {cause}", column.name))
}

struct Pages(VecDeque<Page>);

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.0.pop_front().map(Ok)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        Ok(self.0.pop_front())
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        Ok(self.0.front().map(|page| PageMetadata {
            num_rows: None,
            num_levels: Some(page.num_values() as usize),
            is_dict: page.is_dictionary_page(),
        }))
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.get_next_page().map(drop)
    }
}
