//! How a metric comes about: its formulas, and the value of everything in them.

use metrics::{Catalog, Normalization, Profile, Row, Values, explain};

use crate::{Column, Kind, Table, row, units};

pub const AGGREGATION_RULE: &str = "Avg of a ratio is the sum of its numerators over the sum of \
    its denominators, so larger dispatches weigh more. Min and Max are those of single dispatches.";

/// Of `row`, which was evaluated over the dispatches `rows`.
pub fn explanation(
    (values, row): (&Values, &Row),
    catalog: &Catalog,
    profile: &Profile,
    rows: &[u32],
    normalization: Normalization,
) -> Table {
    let text = |key, heading| Column::new(key, heading, Kind::Text);
    let value = Column::new("value", "Value", Kind::Number);
    let columns = [text("name", "Name"), text("formula", "Formula"), value, text("note", "Note")];
    let unit = if row.unit.is_empty() { String::new() } else { format!(" ({})", row.unit) };
    let title = format!("{} {}{unit}. {}", row.id, row.metric.name, row.metric.about);
    let mut table = Table::new(columns).titled(title.trim_end());
    let cells = values.table.columns.iter().zip(&row.metric.formulas).zip(&row.cells);
    for ((column, formula), cell) in cells.filter(|((_, formula), _)| !formula.is_nothing()) {
        table.push(row![&column.caption, formula.to_string(), cell.get(), cell.note()]);
    }
    for input in explain(catalog, profile, (row.metric, row.id.parts()[2]), rows, normalization) {
        let summed = (input.is_summed && input.value.get().is_some()).then(|| "sum".to_owned());
        let notes = summed.into_iter().chain([input.value.note()]).filter(|note| !note.is_empty());
        let definition = input.definition.map(|formula| formula.to_string()).unwrap_or_default();
        table.push(row![
            input.name,
            definition,
            input.value.get(),
            notes.collect::<Vec<_>>().join("; ")
        ]);
    }
    let dispatches = units::counted(rows.len() as u64, "dispatch");
    table.notes.push(format!("Over {dispatches}; duration is in nanoseconds. {AGGREGATION_RULE}"));
    table
}
