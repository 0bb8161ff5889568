//! The metrics of a diff, for the terminal.

use std::collections::BTreeSet;

use analysis::{Cell, Table};

use crate::terminal_table;

/// A small table for each of the first `count` things that `Diff::metric_table` compares.
pub fn metric_diff_text(all: &Table, count: usize, with_formulas: bool, width: u16) -> String {
    let text = |row: &[Cell], key: &str| {
        all.position(key).and_then(|column| row[column].as_str()).unwrap_or_default().to_owned()
    };
    let mut explained = BTreeSet::new();
    let groups = all.rows.chunk_by(|a, b| text(a, "name") == text(b, "name")).take(count);
    let tables = groups.map(|rows| {
        let mut table = Table::new(all.columns.clone()).titled(text(&rows[0], "label"));
        table.rows = rows.to_vec();
        let mut notes = indexmap::IndexMap::<String, Vec<String>>::new();
        for row in rows.iter().filter(|row| !text(row, "note").is_empty()) {
            notes.entry(text(row, "note")).or_default().push(text(row, "metric"));
        }
        let notes =
            notes.into_iter().map(|(note, metrics)| format!("{note} ({}).", metrics.join(", ")));
        table.notes.extend(notes);
        for row in rows.iter().filter(|row| with_formulas && explained.insert(text(row, "key"))) {
            let [metric, a, b] = ["metric", "a_formula", "b_formula"].map(|key| text(row, key));
            let formulas = match a == b {
                true => vec![("", a)],
                false => vec![(" in A", a), (" in B", b)],
            };
            let known = formulas.into_iter().filter(|(_, formula)| !formula.is_empty());
            table.notes.extend(known.map(|(side, formula)| format!("{metric}{side} = {formula}")));
        }
        terminal_table(&table, width)
    });
    tables.collect::<Vec<_>>().join("\n")
}
