//! `warpwave query`: SQL over any input.

use std::process::ExitCode;

use analysis::{Cell, Column, Kind};
use anyhow::anyhow;
use capture::sql::{Database, SqlError, Value};

use crate::input::Input;
use crate::output::Output;

const SCHEMA: &str = "select t.name as \"table\", group_concat(c.name, ', ') as columns
    from sqlite_schema t, pragma_table_xinfo(t.name) c group by t.name order by t.name";

#[derive(clap::Args)]
pub struct Query {
    #[command(flatten)]
    input: Input,
    /// One SQLite query; without it, the tables and their columns are listed
    #[arg(value_name = "SQL")]
    sql: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Query {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let database = Database::open(self.input.open_streamed()?)?;
        let explain = |error: SqlError| {
            let path = self.input.path.display();
            anyhow!(
                "the query failed: {error}\n`warpwave query {path}` lists the tables and columns"
            )
        };
        let mut query = database.prepare(self.sql.as_deref().unwrap_or(SCHEMA)).map_err(explain)?;
        let (columns, rows) = answer(&mut query).map_err(explain)?;
        self.output.print_rows(&columns, rows.map(|row| row.map_err(explain)))?;
        Ok(ExitCode::SUCCESS)
    }
}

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
