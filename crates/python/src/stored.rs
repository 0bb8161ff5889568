//! A table of the capture, read a row group at a time. Arrow takes over the decoded numbers.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, DictionaryArray, Float64Array, Int32Array, Int64Array,
    LargeStringArray, RecordBatch,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::{ArrowError, Field, Schema};
use capture::sql::{Columns, SqlError};
use capture::{ColumnKind, Values};
use rayon::prelude::*;

use crate::choice::positions;
use crate::table::Table;

enum Encoding {
    Integer,
    Real,
    Boolean,
    /// One dictionary serves all batches, which their readers need to group by the column.
    Words {
        codes: Vec<i32>,
        dictionary: ArrayRef,
    },
}

pub fn table(source: Columns, chosen: Option<Vec<String>>) -> anyhow::Result<Table> {
    let (names, kinds): (Vec<_>, Vec<_>) = source.names_and_kinds().unzip();
    let positions = positions(&names, chosen)?;
    let encodings = positions.iter().map(|&at| Encoding::new(&source, at, kinds[at]));
    let encodings = encodings.collect::<Result<Vec<_>, _>>()?;
    let fields = positions.iter().zip(&encodings).map(|(&at, encoding)| {
        Field::new(names[at], encoding.array(Values::default()).data_type().clone(), true)
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let (row_count, batch_count, own) = (source.row_count(), source.chunk_count(), schema.clone());
    let batches = Arc::new(move |chunk| {
        let columns = source.read(chunk, &positions);
        let columns = columns.map_err(|error| ArrowError::ExternalError(error.into()))?;
        let arrays = encodings.iter().zip(columns).map(|(encoding, it)| encoding.array(it));
        RecordBatch::try_new(own.clone(), arrays.collect())
    });
    Ok(Table { schema, row_count, batch_count, batches, notes: Vec::new() })
}

impl Encoding {
    fn new(source: &Columns, position: usize, kind: ColumnKind) -> Result<Self, SqlError> {
        Ok(match kind {
            ColumnKind::Integer => Self::Integer,
            ColumnKind::Real => Self::Real,
            ColumnKind::Boolean => Self::Boolean,
            ColumnKind::Text | ColumnKind::Label(_) => {
                let words = words(source, position)?;
                let mut codes = vec![0; source.string_count()];
                words.iter().zip(0..).for_each(|(&bits, code)| codes[bits as usize] = code);
                let words = words.iter().map(|&bits| source.string(bits));
                Self::Words {
                    codes,
                    dictionary: Arc::new(LargeStringArray::from_iter_values(words)),
                }
            }
        })
    }

    fn array(&self, Values { bits, present }: Values) -> ArrayRef {
        let nulls = present.map(NullBuffer::from);
        match self {
            Self::Integer => Arc::new(Int64Array::new(Buffer::from_vec(bits).into(), nulls)),
            Self::Real => Arc::new(Float64Array::new(Buffer::from_vec(bits).into(), nulls)),
            Self::Boolean => {
                Arc::new(BooleanArray::new(bits.iter().map(|&bits| bits != 0).collect(), nulls))
            }
            Self::Words { codes, dictionary } => {
                let codes = bits.iter().map(|&bits| codes[bits as usize]).collect();
                Arc::new(DictionaryArray::new(Int32Array::new(codes, nulls), dictionary.clone()))
            }
        }
    }
}

/// The texts that a column has, in alphabetical order.
fn words(source: &Columns, position: usize) -> Result<Vec<u64>, SqlError> {
    let none = || vec![false; source.string_count()];
    let chunks = (0..source.chunk_count()).into_par_iter();
    let used = chunks.try_fold(none, |mut used, chunk| {
        let values = source.read(chunk, &[position])?;
        values[0].iter().flatten().for_each(|bits| used[bits as usize] = true);
        Ok::<_, SqlError>(used)
    });
    let used = used.try_reduce(none, |a, b| Ok(a.iter().zip(b).map(|(a, b)| a | b).collect()))?;
    let mut words: Vec<u64> = (0..used.len() as u64).filter(|&bits| used[bits as usize]).collect();
    words.sort_unstable_by_key(|&bits| source.string(bits));
    Ok(words)
}
