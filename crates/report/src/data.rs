//! Tables for scripts: CSV and JSON at full precision.

use std::io::{self, Write};

use analysis::{Audience, Cell, Column, Table};
use serde_json::{Number, Value};

/// Writes rows as they come, so that a long answer is never held in memory.
pub struct RowWriter<'a, W: Write> {
    columns: &'a [Column],
    sink: Sink<W>,
}

enum Sink<W: Write> {
    Csv(Box<csv::Writer<W>>),
    Json { output: W, is_empty: bool },
}

impl<'a, W: Write> RowWriter<'a, W> {
    pub fn csv(columns: &'a [Column], output: W) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(output);
        let keys = columns.iter().filter(|column| is_for_scripts(column));
        writer.write_record(keys.map(|column| inert(&column.key))).map_err(io_error)?;
        Ok(Self { columns, sink: Sink::Csv(Box::new(writer)) })
    }

    /// An array with one object on each line.
    pub fn json(columns: &'a [Column], mut output: W) -> io::Result<Self> {
        output.write_all(b"[")?;
        Ok(Self { columns, sink: Sink::Json { output, is_empty: true } })
    }

    pub fn write(&mut self, row: &[Cell]) -> io::Result<()> {
        match &mut self.sink {
            Sink::Csv(writer) => {
                let fields = script_cells(self.columns, row).map(|(_, cell)| csv_field(cell));
                writer.write_record(fields).map_err(io_error)
            }
            Sink::Json { output, is_empty } => {
                let separator = if std::mem::take(is_empty) { "" } else { "," };
                write!(output, "{separator}\n{}", json_object(self.columns, row))
            }
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self.sink {
            Sink::Csv(mut writer) => writer.flush(),
            Sink::Json { mut output, .. } => {
                output.write_all(b"\n]\n").and_then(|()| output.flush())
            }
        }
    }
}

/// The rows as an array of objects, for a larger document.
pub fn json_rows(table: &Table) -> Value {
    table.rows.iter().map(|row| json_object(&table.columns, row)).collect()
}

fn is_for_scripts(column: &Column) -> bool {
    column.audience != Audience::People
}

fn script_cells<'a>(
    columns: &'a [Column],
    row: &'a [Cell],
) -> impl Iterator<Item = (&'a Column, &'a Cell)> {
    columns.iter().zip(row).filter(|(column, _)| is_for_scripts(column))
}

fn json_object(columns: &[Column], row: &[Cell]) -> Value {
    script_cells(columns, row).map(|(column, cell)| (&column.key, json_value(cell))).collect()
}

pub(crate) fn json_value(cell: &Cell) -> Value {
    match cell {
        Cell::Missing => Value::Null,
        Cell::Text(text) => text.as_str().into(),
        Cell::Integer(integer) => Number::from_i128(*integer).into(),
        Cell::Real(real) => (*real).into(),
        Cell::Flag(flag) => (*flag).into(),
    }
}

fn csv_field(cell: &Cell) -> String {
    match cell {
        Cell::Missing => String::new(),
        Cell::Text(text) => inert(text),
        _ => json_value(cell).to_string(),
    }
}

/// A leading apostrophe keeps a spreadsheet from running text as a formula.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r'])
        && text.len() > 1
        && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// The library's own conversion hides the error's kind, which is how a closed pipe is known.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}
