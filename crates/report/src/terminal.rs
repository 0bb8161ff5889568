//! Tables and paragraphs for the terminal, in ASCII so that they print under any locale.

use std::borrow::Cow;

use analysis::{Audience, Cell, Column, Fit, Kind, Table, kernel_label_within};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, TableComponent, Width};

use crate::{printable, shown};

/// A table grows past the screen before its text is wrapped narrower than this.
const NARROWEST_TEXT: u16 = 16;
/// Or before a name is made shorter than this.
const NARROWEST_NAME: usize = 22;
/// Spare columns give way before names and text have less room than this.
const COMFORTABLE: usize = 26;
const GAP: u16 = 2;

/// The title, the table and its notes, with text wrapped to fit `width`. It ends in a newline.
pub fn terminal_table(table: &Table, width: u16) -> String {
    let mut text =
        if table.title.is_empty() { String::new() } else { paragraph(&table.title, "", width) };
    let is_shown = |(_, column): &(usize, &Column)| column.audience != Audience::Scripts;
    let mut columns: Vec<_> = table.columns.iter().enumerate().filter(is_shown).collect();
    while let Some(last) = columns.iter().rposition(|(_, column)| column.fit == Fit::Spare) {
        if width_with(COMFORTABLE, &columns, &whole_widths(table, &columns)) <= width.into() {
            break;
        }
        columns.remove(last);
    }
    text += &grids(table, &columns, width);
    text.push('\n');
    text.extend(table.notes.iter().map(|note| paragraph(note, "", width)));
    text
}

/// `text` after `lead`, wrapped so that later lines hang under the first. It ends in a newline.
pub fn paragraph(text: &str, lead: &str, width: u16) -> String {
    let indent = " ".repeat(lead.len());
    let options = textwrap::Options::new(width.into())
        .initial_indent(lead)
        .subsequent_indent(&indent)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::fill(&printable(text), options) + "\n"
}

fn is_text(column: &Column) -> bool {
    matches!(column.kind, Kind::Text | Kind::Kernel)
}

/// A name is shortened, since a word that wraps cannot be read.
fn is_name(column: &Column) -> bool {
    column.kind == Kind::Kernel || column.fit == Fit::KeepEnd
}

fn whole_widths(table: &Table, columns: &[(usize, &Column)]) -> Vec<usize> {
    let widest = |&(position, column): &(usize, &Column)| {
        let cells = table.rows.iter().map(|row| shown(&row[position], column.kind));
        let texts = cells.chain([column.heading.clone()]);
        texts.map(|text| printable(&text).chars().count()).max().unwrap_or(0)
    };
    columns.iter().map(widest).collect()
}

/// Of the table, if no column of text is wider than `most`.
fn width_with(most: usize, columns: &[(usize, &Column)], whole_widths: &[usize]) -> usize {
    let widths = columns.iter().zip(whole_widths);
    let widths =
        widths.map(|((_, column), &own)| if is_text(column) { own.min(most) } else { own });
    widths.sum::<usize>() + usize::from(GAP) * columns.len().saturating_sub(1)
}

fn cell_within(cell: &Cell, column: &Column, room: usize) -> String {
    match cell {
        Cell::Text(name) if column.kind == Kind::Kernel => {
            printable(&kernel_label_within(name, room)).into_owned()
        }
        Cell::Text(path) if is_name(column) => end_within(&printable(path), room).into_owned(),
        _ => printable(&shown(cell, column.kind)).into_owned(),
    }
}

/// The end of `text` after two dots, from a `/` on if one is near.
pub(crate) fn end_within(text: &str, room: usize) -> Cow<'_, str> {
    if text.chars().nth(room).is_none() {
        return text.into();
    }
    let (start, _) = text.char_indices().nth_back(room - 3).unwrap_or_default();
    let slash = text[start..].find('/').filter(|&at| at < room / 2);
    format!("..{}", &text[start + slash.unwrap_or(0)..]).into()
}

/// Numbers cannot wrap, so a kernel's that do not fit go on below, beside its name again.
fn grids(table: &Table, columns: &[(usize, &Column)], width: u16) -> String {
    let whole = grid(table, columns, width).trim_fmt();
    let Some((name, rest)) = columns.split_first() else { return whole };
    let is_divisible = name.1.kind == Kind::Kernel
        && rest.len() > 1
        && !rest.iter().any(|(_, column)| is_text(column));
    if !is_divisible || whole.lines().all(|line| line.chars().count() <= usize::from(width)) {
        return whole;
    }
    let (left, right) = rest.split_at(rest.len().div_ceil(2));
    [left, right].map(|half| grids(table, &[&columns[..1], half].concat(), width)).join("\n\n")
}

fn grid(table: &Table, columns: &[(usize, &Column)], width: u16) -> comfy_table::Table {
    let mut grid = comfy_table::Table::new();
    grid.load_preset(comfy_table::presets::NOTHING)
        .set_style(TableComponent::HeaderLines, '-')
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width)
        .set_header(columns.iter().map(|(_, column)| printable(&column.heading)));
    let whole = whole_widths(table, columns);
    let fits = |&most: &usize| width_with(most, columns, &whole) <= width.into();
    let room = (NARROWEST_NAME..=width.into()).rev().find(fits).unwrap_or(NARROWEST_NAME);
    for row in &table.rows {
        grid.add_row(columns.iter().map(|&(at, column)| cell_within(&row[at], column, room)));
    }
    let widths = grid.column_max_content_widths();
    for (place, laid_out) in grid.column_iter_mut().enumerate() {
        let gap = if place == 0 { 0 } else { GAP };
        laid_out.set_padding((gap, 0));
        let is_text = is_text(columns[place].1);
        if !is_text {
            laid_out.set_cell_alignment(CellAlignment::Right);
        }
        let wraps = is_text && !is_name(columns[place].1);
        laid_out.set_constraint(if wraps && widths[place] > NARROWEST_TEXT {
            ColumnConstraint::LowerBoundary(Width::Fixed(NARROWEST_TEXT + gap))
        } else {
            ColumnConstraint::ContentWidth
        });
    }
    grid
}

#[cfg(test)]
mod tests {
    use analysis::row;

    use super::*;

    #[test]
    fn long_text_wraps_and_control_characters_are_escaped() {
        let mut table = Table::new([
            Column::new("name", "Name", Kind::Text),
            Column::new("total_ns", "Total", Kind::Duration),
            Column::for_scripts("hidden", Kind::Count),
        ]);
        table.push(row!["one two three four five six seven", 1500_u64, 7_u32]);
        table.push(row!["\x1b[2J", None::<u64>, 7_u32]);
        let expected = "\
Name                     Total
------------------------------
one two three four     1.50 us
five six seven
\\u{1b}[2J                  N/A
";
        let text = terminal_table(&table, 30);
        let words = |text: &str| -> Vec<String> {
            let lines = text.lines().filter(|line| !line.starts_with('-'));
            lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
        };
        assert_eq!(words(&text), words(expected));
        assert!(text.lines().all(|line| line.len() <= 30), "{text}");
    }
}
