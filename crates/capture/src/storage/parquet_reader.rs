//! A table from its Parquet file. Columns are matched by name; one that the file lacks keeps its
//! default.

use std::fs::File;
use std::path::Path;

use journal::{Column, ColumnKind, Table};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::statistics::Statistics;
use rustc_hash::FxHashMap;

use crate::{Progress, Strings, TimeRange};

/// Few enough that the rows stay in the cache while their columns are filled in turn.
const BATCH_ROWS: usize = 1 << 12;

/// Skips the row groups outside `window`. Returns the strings that the table's texts index.
pub(super) fn read(
    path: &Path,
    table: &mut dyn Table,
    window: TimeRange,
    progress: &dyn Progress,
) -> Result<Strings> {
    let file = SerializedFileReader::new(File::open(path)?)?;
    let mut strings = Strings::default();
    for (position, metadata) in file.metadata().row_groups().iter().enumerate() {
        if time_range(metadata).is_none_or(|range| range.overlaps(window)) {
            read_group(&*file.get_row_group(position)?, table, &mut strings)?;
        }
        progress.advance(metadata.compressed_size() as u64);
    }
    Ok(strings)
}

/// The least `start_ns` by the file's statistics: `u64::MAX` if it has no such column.
pub(super) fn first_start_ns(path: &Path) -> Result<u64> {
    let file = SerializedFileReader::new(File::open(path)?)?;
    let ranges = file.metadata().row_groups().iter().filter_map(time_range);
    Ok(ranges.map(|range| range.start_ns).min().unwrap_or(u64::MAX))
}

fn column_position(group: &RowGroupMetaData, name: &str) -> Option<usize> {
    group.columns().iter().position(|chunk| chunk.column_descr().name() == name)
}

fn time_range(group: &RowGroupMetaData) -> Option<TimeRange> {
    let bounds = |name| match group.column(column_position(group, name)?).statistics()? {
        Statistics::Int64(bounds) => {
            Some((u64::try_from(*bounds.min_opt()?).ok()?, *bounds.max_opt()? as u64))
        }
        _ => None,
    };
    Some(TimeRange { start_ns: bounds("start_ns")?.0, end_ns: bounds("end_ns")?.1 })
}

fn read_group(
    group: &dyn RowGroupReader,
    table: &mut dyn Table,
    strings: &mut Strings,
) -> Result<()> {
    let mut inputs = Vec::new();
    for (position, &column) in table.columns().iter().enumerate() {
        if let Some(stored) = column_position(group.metadata(), column.name) {
            let reader = group.get_column_reader(stored)?;
            inputs.push((position, column, reader, Words::default()));
        }
    }
    let mut left = usize::try_from(group.metadata().num_rows())?;
    while left > 0 {
        let (first, count) = (table.row_count(), left.min(BATCH_ROWS));
        table.set_row_count(first + count);
        for (position, column, reader, words) in &mut inputs {
            let target = Target { table, position: *position, column: *column, first, count };
            target.fill(reader, words, strings)?;
        }
        left -= count;
    }
    Ok(())
}

/// Some rows of one column.
struct Target<'a> {
    table: &'a mut dyn Table,
    position: usize,
    column: Column,
    first: usize,
    count: usize,
}

impl Target<'_> {
    fn fill(
        self,
        reader: &mut ColumnReader,
        words: &mut Words,
        strings: &mut Strings,
    ) -> Result<()> {
        match (reader, self.column.kind) {
            (ColumnReader::Int64ColumnReader(reader), ColumnKind::Integer) => {
                self.fill_with(reader, |&value| value as u64)
            }
            (ColumnReader::DoubleColumnReader(reader), ColumnKind::Real) => {
                self.fill_with(reader, |value| value.to_bits())
            }
            (ColumnReader::BoolColumnReader(reader), ColumnKind::Boolean) => {
                self.fill_with(reader, |&value| value.into())
            }
            (ColumnReader::ByteArrayColumnReader(reader), ColumnKind::Text) => self
                .fill_with(reader, |value| {
                    words.bits(value, |bytes| strings.intern_bytes(bytes).index())
                }),
            (ColumnReader::ByteArrayColumnReader(reader), ColumnKind::Label(labels)) => {
                let position = |bytes: &[u8]| {
                    labels
                        .iter()
                        .position(|label| label.as_bytes() == bytes)
                        .unwrap_or(labels.len())
                };
                self.fill_with(reader, |value| words.bits(value, position))
            }
            _ => Err(self.fault("has the wrong type")),
        }
    }

    fn fill_with<T: DataType>(
        self,
        reader: &mut ColumnReaderImpl<T>,
        mut bits: impl FnMut(&T::T) -> u64,
    ) -> Result<()> {
        let (mut values, mut presence) = (Vec::with_capacity(self.count), Vec::new());
        let (rows, _, _) =
            reader.read_records(self.count, Some(&mut presence), None, &mut values)?;
        if rows != self.count {
            return Err(self.fault("is too short"));
        }
        let present = (0..rows).filter(|&row| presence.get(row) != Some(&0));
        for (row, value) in present.zip(&values) {
            if !self.table.set_bits(self.first + row, self.position, bits(value)) {
                return Err(self.fault("holds a value out of its range"));
            }
        }
        Ok(())
    }

    fn fault(&self, cause: &str) -> ParquetError {
        ParquetError::General(format!("column {} {cause}", self.column.name))
    }
}

/// Equal strings of a column share their bytes, so the address identifies one without reading it.
/// Each is kept, so that its address cannot be reused.
#[derive(Default)]
struct Words(FxHashMap<(usize, usize), (u64, ByteArray)>);

impl Words {
    fn bits(&mut self, word: &ByteArray, look_up: impl FnOnce(&[u8]) -> usize) -> u64 {
        let bytes = word.data();
        let entry = self.0.entry((bytes.as_ptr().addr(), bytes.len()));
        entry.or_insert_with(|| (look_up(bytes) as u64, word.clone())).0
    }
}
