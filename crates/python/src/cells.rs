//! A verb's answer as one batch. Its cells have types and its columns have none, so each column
//! gets the narrowest type that holds all its cells.

use std::borrow::Cow;
use std::sync::Arc;

use analysis::{Audience, Cell, Kind};
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch,
};
use arrow_schema::{Field, Schema};

use crate::table::Table;

pub fn table(
    analysis::Table { columns, rows, notes, .. }: analysis::Table,
) -> anyhow::Result<Table> {
    let columns = columns.iter().enumerate().filter(|(_, it)| it.audience != Audience::People);
    let columns = columns.map(|(position, column)| {
        let array = array(&rows.iter().map(|row| &row[position]).collect::<Vec<_>>(), column.kind);
        (Field::new(&column.key, array.data_type().clone(), true), array)
    });
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.unzip();
    let batch = RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?;
    let (schema, batches) = (batch.schema(), Arc::new(move |_| Ok(batch.clone())));
    Ok(Table { schema, row_count: rows.len(), batch_count: 1, batches, notes })
}

fn array(cells: &[&Cell], kind: Kind) -> ArrayRef {
    let is_blank = cells.iter().all(|cell| **cell == Cell::Missing);
    let numbers = match kind {
        Kind::Text | Kind::Kernel if is_blank => None,
        Kind::Number | Kind::Percent | Kind::Change if is_blank => {
            all::<Float64Array, _>(cells, Cell::as_f64)
        }
        _ => all::<Int64Array, _>(cells, integer)
            .or_else(|| all::<Float64Array, _>(cells, Cell::as_f64))
            .or_else(|| all::<BooleanArray, _>(cells, flag)),
    };
    numbers
        .unwrap_or_else(|| Arc::new(cells.iter().map(|it| text(it)).collect::<LargeStringArray>()))
}

/// `None` unless `value` takes every cell that is not missing.
fn all<A, T>(cells: &[&Cell], value: fn(&Cell) -> Option<T>) -> Option<ArrayRef>
where
    A: arrow_array::Array + From<Vec<Option<T>>> + 'static,
{
    let values = cells.iter().map(|cell| match cell {
        Cell::Missing => Some(None),
        _ => value(cell).map(Some),
    });
    Some(Arc::new(A::from(values.collect::<Option<Vec<_>>>()?)))
}

fn integer(cell: &Cell) -> Option<i64> {
    if let Cell::Integer(integer) = *cell { integer.try_into().ok() } else { None }
}

fn flag(cell: &Cell) -> Option<bool> {
    if let Cell::Flag(flag) = *cell { Some(flag) } else { None }
}

fn text(cell: &Cell) -> Option<Cow<'_, str>> {
    Some(match cell {
        Cell::Missing => return None,
        Cell::Text(text) => text.into(),
        Cell::Integer(integer) => integer.to_string().into(),
        Cell::Real(real) => real.to_string().into(),
        Cell::Flag(flag) => flag.to_string().into(),
    })
}
