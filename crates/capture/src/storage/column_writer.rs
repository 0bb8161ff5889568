//! One column of one row group, encoded apart from the file so that cores can share the work.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, Type};
use rustc_hash::FxHashMap;
use schema::{Column, ColumnKind, Text, Values};

use crate::Strings;

const PIECE_ROWS: usize = 1 << 13;
/// Past this the library stops sharing equal strings, and kernel names are long.
const DICTIONARY_BYTES: usize = 64 << 20;

pub(super) fn schema(columns: &[Column]) -> Result<Arc<Type>> {
    let field = |column: &Column| {
        let (physical, logical) = match column.kind {
            ColumnKind::Integer => (Physical::INT64, None),
            ColumnKind::Real => (Physical::DOUBLE, None),
            ColumnKind::Boolean => (Physical::BOOLEAN, None),
            ColumnKind::Text | ColumnKind::Label(_) => {
                (Physical::BYTE_ARRAY, Some(LogicalType::String))
            }
        };
        let repetition = if column.optional { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let builder = Type::primitive_type_builder(column.name, physical);
        builder.with_logical_type(logical).with_repetition(repetition).build().map(Arc::new)
    };
    let fields = columns.iter().map(field).collect::<Result<_>>()?;
    Type::group_type_builder("schema").with_fields(fields).build().map(Arc::new)
}

pub(super) fn properties(columns: &[Column]) -> Arc<WriterProperties> {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_data_page_row_count_limit(usize::MAX)
        .set_write_batch_size(PIECE_ROWS)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true);
    for column in columns {
        if column.kind == ColumnKind::Integer {
            builder = builder
                .set_column_dictionary_enabled(column.name.into(), false)
                .set_column_encoding(column.name.into(), Encoding::DELTA_BINARY_PACKED);
        }
        if column.role.is_time() {
            builder =
                builder.set_column_statistics_enabled(column.name.into(), EnabledStatistics::Chunk);
        }
    }
    Arc::new(builder.build())
}

pub(super) fn encode(
    (column, stored): (&Column, ColumnDescPtr),
    properties: Arc<WriterProperties>,
    values: &Values,
    strings: &Strings,
) -> Result<(Bytes, ColumnCloseResult)> {
    let mut bytes = TrackedWrite::new(Vec::new());
    let output =
        get_column_writer(stored, properties, Box::new(SerializedPageWriter::new(&mut bytes)));
    let mut shared = FxHashMap::<u64, ByteArray>::default();
    let mut share =
        |bits, string: &dyn Fn() -> ByteArray| shared.entry(bits).or_insert_with(string).clone();
    let closed = match column.kind {
        ColumnKind::Integer => write::<Int64Type>(output, column, values, |bits| bits as i64),
        ColumnKind::Real => write::<DoubleType>(output, column, values, f64::from_bits),
        ColumnKind::Boolean => write::<BoolType>(output, column, values, |bits| bits != 0),
        ColumnKind::Text => write::<ByteArrayType>(output, column, values, |bits| {
            share(bits, &|| strings[Text::from_index(bits as usize)].into())
        }),
        ColumnKind::Label(labels) => write::<ByteArrayType>(output, column, values, |bits| {
            share(bits, &|| labels[bits as usize].into())
        }),
    }?;
    Ok((bytes.into_inner()?.into(), closed))
}

fn write<T: DataType>(
    mut output: ColumnWriter,
    column: &Column,
    values: &Values,
    mut value: impl FnMut(u64) -> T::T,
) -> Result<ColumnCloseResult> {
    let typed = parquet::column::writer::get_typed_column_writer_mut::<T>(&mut output);
    let (mut known, mut levels) = (Vec::new(), Vec::new());
    for (first, bits) in (0..).step_by(PIECE_ROWS).zip(values.bits.chunks(PIECE_ROWS)) {
        known.clear();
        levels.clear();
        if let Some(present) = &values.present {
            let present = &present[first..first + bits.len()];
            levels.extend(present.iter().map(|&is_present| i16::from(is_present)));
            known.extend(bits.iter().zip(present).filter(|row| *row.1).map(|row| value(*row.0)));
        } else {
            levels.resize(bits.len(), 1);
            known.extend(bits.iter().map(|&bits| value(bits)));
        }
        typed.write_batch(&known, column.optional.then_some(&levels), None)?;
    }
    output.close()
}
