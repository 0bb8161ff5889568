//! The answer to a query, as the columns and cells of a table.

use analysis::{Cell, Column, Kind};
use capture::sql::{SqlError, Value};

type Row = Result<Vec<Cell>, SqlError>;

pub fn answer(
    query: &mut capture::sql::Query,
) -> Result<(Vec<Column>, impl Iterator<Item = Row>), SqlError> {
    let mut columns = columns(&query.column_names());
    let mut rows = query.rows().map(|row| Row::Ok(row?.into_iter().map(cell).collect()));
    // SQLite types values, not columns, so the first row decides which columns wrap.
    let first = rows.next().transpose()?;
    for (column, cell) in columns.iter_mut().zip(first.iter().flatten()) {
        if cell.as_f64().is_some() {
            column.kind = Kind::Exact;
        }
    }
    Ok((columns, first.map(Ok).into_iter().chain(rows)))
}

/// A repeated name gets a number, as in `name:1`, so that JSON loses no column.
fn columns(names: &[&str]) -> Vec<Column> {
    let column = |(position, name): (usize, &&str)| {
        let key = match names[..position].iter().filter(|earlier| *earlier == name).count() {
            0 => name.to_string(),
            repeats => format!("{name}:{repeats}"),
        };
        Column::new(&key, &key, Kind::Text)
    };
    names.iter().enumerate().map(column).collect()
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null => Cell::Missing,
        Value::Integer(integer) => integer.into(),
        Value::Real(real) => real.into(),
        Value::Text(text) => text.into(),
        Value::Blob(bytes) => {
            bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
        }
    }
}
