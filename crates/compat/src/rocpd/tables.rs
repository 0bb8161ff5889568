//! The formats in which `rocpd` gives a table.

use std::io::{self, Write};

use analysis::{Cell, Column, Kind, Table};
use cli::output::Output;
use formats::rocprofv3::csv::title_case;
use formats::{At, OutputFile};
use report::RowWriter;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Console,
    Csv,
    Html,
    Json,
    Md,
}

impl Format {
    /// `None` for the console.
    pub fn ending(self) -> Option<&'static str> {
        [None, Some(".csv"), Some(".html"), Some(".json"), Some(".md")][self as usize]
    }

    pub fn print(self, table: &Table) -> anyhow::Result<()> {
        Output::default().print(table)
    }

    pub fn write(self, table: &Table, mut file: OutputFile) -> formats::Result<()> {
        let mut write = || {
            let titled =
                |column: &Column| Column { key: title_case(&column.key), ..column.clone() };
            let titled: Vec<_> = table.columns.iter().map(titled).collect();
            match self {
                Self::Csv => write_rows(table, RowWriter::csv(&titled, &mut file)?),
                Self::Json => write_rows(table, RowWriter::json(&table.columns, &mut file)?),
                Self::Html => write_html(table, &mut file),
                Self::Md | Self::Console => write_markdown(table, &mut file),
            }
        };
        write().at(file.path())?;
        file.finish()
    }
}

fn write_rows(table: &Table, mut writer: RowWriter<impl Write>) -> io::Result<()> {
    table.rows.iter().try_for_each(|row| writer.write(row))?;
    writer.finish()
}

fn write_html(table: &Table, file: &mut impl Write) -> io::Result<()> {
    writeln!(file, "<meta charset=\"utf-8\">\n<table border=\"1\">")?;
    for (position, cells) in lines(table).enumerate() {
        let tag = if position == 0 { "th" } else { "td" };
        writeln!(file, "<tr><{tag}>{}</{tag}></tr>", cells.join(&format!("</{tag}><{tag}>")))?;
    }
    writeln!(file, "</table>")
}

fn write_markdown(table: &Table, file: &mut impl Write) -> io::Result<()> {
    for (position, cells) in lines(table).enumerate() {
        writeln!(file, "| {} |", cells.join(" | "))?;
        if position == 0 {
            writeln!(file, "|{}", "---|".repeat(cells.len()))?;
        }
    }
    Ok(())
}

/// The heading, then the rows, as text that neither HTML nor Markdown takes for markup.
fn lines(table: &Table) -> impl Iterator<Item = Vec<String>> {
    let inert = |text: &str| {
        let letter = |letter: char| match "&<>|*`[\\".contains(letter) {
            true => format!("&#{};", u32::from(letter)),
            false => letter.into(),
        };
        report::printable(text).chars().map(letter).collect::<String>()
    };
    let heading = table.columns.iter().map(|column| inert(&column.heading)).collect();
    let cell = move |cell: &Cell| inert(&report::shown(cell, Kind::Exact));
    [heading].into_iter().chain(table.rows.iter().map(move |row| row.iter().map(cell).collect()))
}
