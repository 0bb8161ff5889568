//! A table as a Parquet file that makes sense without warpwave.

use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use journal::{Column, ColumnKind, Field, Table, Text};
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical, ZstdLevel};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;
use rustc_hash::FxHashMap;

use crate::{Process, Progress};

/// The unit that a read of a time window can skip.
const GROUP_ROWS: usize = 1 << 18;
const BATCH_ROWS: usize = 1 << 13;
/// Past this the library stops sharing equal strings, and kernel names are long.
const DICTIONARY_BYTES: usize = 64 << 20;

struct Source<'a> {
    column: Column,
    bits: Box<dyn Fn(usize) -> Option<u64> + 'a>,
}

impl<'a> Source<'a> {
    fn new<F: Field>(name: &'static str, value: impl Fn(usize) -> F + 'a) -> Self {
        let column = Column { name, kind: F::KIND, optional: F::OPTIONAL, role: F::ROLE };
        Self { column, bits: Box::new(move |row| value(row).to_bits()) }
    }
}

pub(super) fn write(
    file: &File,
    process: &Process,
    table: &dyn Table,
    progress: &dyn Progress,
) -> Result<()> {
    let sources = sources(process, table);
    let mut writer = SerializedFileWriter::new(file, schema(&sources)?, properties(&sources))?;
    for first in (0..table.row_count()).step_by(GROUP_ROWS) {
        let rows = first..table.row_count().min(first + GROUP_ROWS);
        let mut group = writer.next_row_group()?;
        for source in &sources {
            let Some(mut output) = group.next_column()? else { break };
            write_column(&mut output, source, rows.clone(), process)?;
            output.close()?;
        }
        group.close()?;
        progress.advance(rows.len() as u64);
    }
    writer.close().map(drop)
}

/// The table's own columns, then those that save other tools a join. Ours never reads the latter.
fn sources<'a>(process: &'a Process, table: &'a dyn Table) -> Vec<Source<'a>> {
    let own = table.columns().iter().enumerate().map(|(position, &column)| Source {
        column,
        bits: Box::new(move |row| table.bits(row, position)),
    });
    let mut sources: Vec<_> = own.collect();
    if let (Some(start), Some(end)) = (table.column_named("start_ns"), table.column_named("end_ns"))
    {
        let at = move |row, column| table.bits(row, column).unwrap_or_default();
        sources.push(Source::new("duration_ns", move |row| {
            at(row, end).saturating_sub(at(row, start))
        }));
    }
    if let Some(id) = table.column_named("launch_id") {
        let launches = &process.tables.launches;
        let launch = move |row| &launches[table.bits(row, id).unwrap_or_default() as usize];
        sources.push(Source::new("name", move |row| launch(row).name));
        sources.push(Source::new("device", move |row| launch(row).device));
        sources.push(Source::new("stream", move |row| launch(row).stream));
    }
    sources.push(Source::new("pid", |_| process.info.pid));
    sources.push(Source::new("rank", |_| process.info.rank));
    sources
}

fn schema(sources: &[Source]) -> Result<Arc<Type>> {
    let field = |&Source { column, .. }: &Source| {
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
    let fields = sources.iter().map(field).collect::<Result<_>>()?;
    Type::group_type_builder("schema").with_fields(fields).build().map(Arc::new)
}

fn properties(sources: &[Source]) -> Arc<WriterProperties> {
    let mut builder = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_page_size_limit(DICTIONARY_BYTES)
        .set_data_page_row_count_limit(GROUP_ROWS)
        .set_write_batch_size(BATCH_ROWS)
        .set_statistics_enabled(EnabledStatistics::None);
    for Source { column, .. } in sources {
        if column.kind == ColumnKind::Integer {
            builder = builder
                .set_column_dictionary_enabled(column.name.into(), false)
                .set_column_encoding(column.name.into(), Encoding::DELTA_BINARY_PACKED);
        }
    }
    for name in ["start_ns", "end_ns"] {
        builder = builder.set_column_statistics_enabled(name.into(), EnabledStatistics::Chunk);
    }
    Arc::new(builder.build())
}

fn write_column(
    output: &mut SerializedColumnWriter,
    source: &Source,
    rows: Range<usize>,
    process: &Process,
) -> Result<()> {
    let mut shared = FxHashMap::<u64, ByteArray>::default();
    let mut share =
        |bits, string: &dyn Fn() -> ByteArray| shared.entry(bits).or_insert_with(string).clone();
    match source.column.kind {
        ColumnKind::Integer => write_values::<Int64Type>(output, source, rows, |bits| bits as i64),
        ColumnKind::Real => write_values::<DoubleType>(output, source, rows, f64::from_bits),
        ColumnKind::Boolean => write_values::<BoolType>(output, source, rows, |bits| bits != 0),
        ColumnKind::Text => write_values::<ByteArrayType>(output, source, rows, |bits| {
            share(bits, &|| process.strings[Text::from_index(bits as usize)].into())
        }),
        ColumnKind::Label(labels) => write_values::<ByteArrayType>(output, source, rows, |bits| {
            share(bits, &|| labels[bits as usize].into())
        }),
    }
}

fn write_values<T: DataType>(
    output: &mut SerializedColumnWriter,
    source: &Source,
    rows: Range<usize>,
    mut value: impl FnMut(u64) -> T::T,
) -> Result<()> {
    let (mut values, mut presence) = (Vec::new(), Vec::new());
    for first in rows.clone().step_by(BATCH_ROWS) {
        values.clear();
        presence.clear();
        for row in first..rows.end.min(first + BATCH_ROWS) {
            let bits = (source.bits)(row);
            presence.push(i16::from(bits.is_some()));
            values.extend(bits.map(&mut value));
        }
        let presence = source.column.optional.then_some(&presence[..]);
        output.typed::<T>().write_batch(&values, presence, None)?;
    }
    Ok(())
}
