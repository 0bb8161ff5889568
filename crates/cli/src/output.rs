//! The `--format` argument, and the printing that it selects.

use std::io::{self, BufWriter, IsTerminal, Write};

use analysis::{Cell, Column, Table};
use report::RowWriter;

use crate::gathering;

const DEFAULT_WIDTH: u16 = 80;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Output {
    /// How to print; csv and json are exact, and alone on standard output
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

impl Output {
    pub fn print(self, table: &Table) -> anyhow::Result<()> {
        if self.format == Format::Table {
            return print_text(&report::terminal_table(table, screen_width()));
        }
        self.print_rows(&table.columns, table.rows.iter().cloned().map(Ok))?;
        print_notes(&table.notes);
        Ok(())
    }

    /// Below the tables for people; beside CSV and JSON, on standard error.
    pub fn print_closing_notes(self, notes: &[String]) -> anyhow::Result<()> {
        if self.format != Format::Table {
            print_notes(notes);
            return Ok(());
        }
        notes.iter().try_for_each(|note| print_text(&report::paragraph(note, "", screen_width())))
    }

    /// The terminal gets the first `rows` rows, or with 0 all; CSV and JSON always get all.
    pub fn print_top(self, mut table: Table, rows: usize) -> anyhow::Result<()> {
        let all = std::mem::take(&mut table.rows).into_iter();
        self.print_first(table, all, rows)
    }

    /// The same for rows that are made as they are read. `table` has the columns and the notes.
    pub fn print_first(
        self,
        mut table: Table,
        rows: impl ExactSizeIterator<Item = Vec<Cell>>,
        most: usize,
    ) -> anyhow::Result<()> {
        if self.format != Format::Table {
            self.print_rows(&table.columns, rows.map(Ok))?;
            return self.print_closing_notes(&table.notes);
        }
        let all = rows.len();
        table.rows = rows.take(if most == 0 { all } else { most }).collect();
        if table.rows.len() < all {
            table.notes.push(format!("The first {most} of {all} rows; --rows 0 shows all."));
        }
        self.print(&table)
    }

    /// Prints CSV and JSON row by row. A terminal table needs all its rows first.
    pub fn print_rows(
        self,
        columns: &[Column],
        rows: impl Iterator<Item = anyhow::Result<Vec<Cell>>>,
    ) -> anyhow::Result<()> {
        if gathering::is_on() {
            let rows = rows.collect::<anyhow::Result<_>>()?;
            gathering::keep(|it| it.table = Some(Table { rows, ..Table::new(columns.to_vec()) }));
            return Ok(());
        }
        let output = BufWriter::new(io::stdout().lock());
        let mut writer = match self.format {
            Format::Csv => RowWriter::csv(columns, output)?,
            Format::Json => RowWriter::json(columns, output)?,
            Format::Table => {
                let rows = rows.collect::<anyhow::Result<_>>()?;
                return self.print(&Table { rows, ..Table::new(columns.to_vec()) });
            }
        };
        for row in rows {
            writer.write(&row?)?;
        }
        Ok(writer.finish()?)
    }
}

/// Unlike `print!`, this does not panic when the reader has gone.
pub fn print_text(text: &str) -> anyhow::Result<()> {
    if gathering::keep(|answer| answer.text += text) {
        return Ok(());
    }
    Ok(io::stdout().lock().write_all(text.as_bytes())?)
}

/// The program's exit status must get through even if standard error has gone.
pub fn say(message: &str) {
    if !gathering::keep(|answer| answer.notes.push(message.to_owned())) {
        let _ = writeln!(io::stderr(), "warpwave: {message}");
    }
}

/// On standard error, so that they stay out of CSV and JSON.
pub fn print_notes(notes: &[String]) {
    notes.iter().for_each(|note| say(&report::printable(note)));
}

/// `COLUMNS` if set, else the terminal's width, else 80.
pub fn screen_width() -> u16 {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let terminal = || terminal_size::terminal_size().filter(|_| io::stdout().is_terminal());
    let width = asked.or_else(|| terminal().map(|(width, _)| width.0));
    width.filter(|&width| width >= 20).unwrap_or(DEFAULT_WIDTH)
}
