//! `warpwave query`: SQL over any input.

use std::process::ExitCode;

use anyhow::anyhow;
use capture::sql::{Database, SqlError};
use cli::rows::answer;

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
