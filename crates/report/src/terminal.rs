//! Tables and paragraphs for the terminal, in ASCII so that they print under any locale.

use analysis::{Audience, Column, Kind, Table};
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, TableComponent, Width};

use crate::{printable, shown};

/// A table grows past the screen before its text is wrapped narrower than this.
const NARROWEST_TEXT: u16 = 16;
const GAP: u16 = 2;

/// The title, the table and its notes, with text wrapped to fit `width`. It ends in a newline.
pub fn terminal_table(table: &Table, width: u16) -> String {
    let mut text =
        if table.title.is_empty() { String::new() } else { paragraph(&table.title, "", width) };
    let is_shown = |(_, column): &(usize, &Column)| column.audience != Audience::Scripts;
    let columns: Vec<_> = table.columns.iter().enumerate().filter(is_shown).collect();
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
    for row in &table.rows {
        let cells = columns.iter().map(|&(position, column)| shown(&row[position], column.kind));
        grid.add_row(cells.map(|text| printable(&text).into_owned()));
    }
    let widths = grid.column_max_content_widths();
    for (place, laid_out) in grid.column_iter_mut().enumerate() {
        let gap = if place == 0 { 0 } else { GAP };
        laid_out.set_padding((gap, 0));
        let is_text = is_text(columns[place].1);
        if !is_text {
            laid_out.set_cell_alignment(CellAlignment::Right);
        }
        laid_out.set_constraint(if is_text && widths[place] > NARROWEST_TEXT {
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
