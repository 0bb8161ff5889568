//! One column of one row group, encoded apart from the file so that cores can share the work.

use std::sync::Arc;

use bytes::Bytes;
use indexmap::IndexSet;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::column::writer::{ColumnCloseResult, ColumnWriterImpl};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type,
};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, Type};
use rustc_hash::FxBuildHasher;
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

pub(super) type Encoded = (Bytes, ColumnCloseResult);

pub(super) fn encode(
    (column, stored): (&Column, ColumnDescPtr),
    properties: &Arc<WriterProperties>,
    values: &Values,
    strings: &Strings,
) -> Result<Encoded> {
    match column.kind {
        ColumnKind::Integer => write::<Int64Type>(stored, properties, values, |bits| bits as i64),
        ColumnKind::Real => write::<DoubleType>(stored, properties, values, f64::from_bits),
        ColumnKind::Boolean => write::<BoolType>(stored, properties, values, |bits| bits != 0),
        ColumnKind::Text => {
            write_words(stored, properties, values, |at| &strings[Text::from_index(at as usize)])
        }
        ColumnKind::Label(labels) => {
            write_words(stored, properties, values, |at| labels[at as usize])
        }
    }
}

/// The library would hash a string for each row. A dictionary is in order of first use whatever its
/// type, so the rows are encoded as numbers, and follow the dictionary of the distinct words.
fn write_words<'a>(
    stored: ColumnDescPtr,
    properties: &Arc<WriterProperties>,
    values: &Values,
    word: impl Fn(u64) -> &'a str,
) -> Result<Encoded> {
    let distinct: IndexSet<u64, FxBuildHasher> = values.iter().flatten().collect();
    let bytes: usize = distinct.iter().map(|&bits| word(bits).len() + size_of::<u32>()).sum();
    if distinct.is_empty() || bytes >= DICTIONARY_BYTES {
        let shared: Vec<ByteArray> = distinct.iter().map(|&bits| word(bits).into()).collect();
        let share = |bits| shared[distinct.get_index_of(&bits).unwrap_or_default()].clone();
        return write::<ByteArrayType>(stored, properties, values, share);
    }
    let distinct = Values { bits: distinct.into_iter().collect(), present: None };
    let (words, of_words) =
        write::<ByteArrayType>(stored.clone(), properties, &distinct, |bits| word(bits).into())?;
    let number = Arc::new(Type::primitive_type_builder(stored.name(), Physical::INT32).build()?);
    let numbered = ColumnDescriptor::new(number, stored.max_def_level(), 0, stored.path().clone());
    let (numbers, mut closed) =
        write::<Int32Type>(Arc::new(numbered), properties, values, |bits| bits as i32)?;

    let (of_words, of_numbers) = (of_words.metadata, &closed.metadata);
    let dictionary = &words[..of_words.data_page_offset() as usize];
    let chunk = [dictionary, &numbers[of_numbers.data_page_offset() as usize..]].concat();
    let unpacked = of_numbers.uncompressed_size() + (bytes - 4 * distinct.bits.len()) as i64;
    closed.metadata = (of_words.into_builder())
        .set_num_values(of_numbers.num_values())
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(unpacked)
        .build()?;
    closed.bytes_written = chunk.len() as u64;
    Ok((chunk.into(), closed))
}

fn write<T: DataType>(
    stored: ColumnDescPtr,
    properties: &Arc<WriterProperties>,
    values: &Values,
    mut value: impl FnMut(u64) -> T::T,
) -> Result<Encoded> {
    let (mut bytes, is_optional) = (TrackedWrite::new(Vec::new()), stored.max_def_level() > 0);
    let pages = Box::new(SerializedPageWriter::new(&mut bytes));
    let mut output = ColumnWriterImpl::<T>::new(stored, properties.clone(), pages);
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
        output.write_batch(&known, is_optional.then_some(&levels), None)?;
    }
    let closed = output.close()?;
    Ok((bytes.into_inner()?.into(), closed))
}
