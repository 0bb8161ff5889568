//! Metrics for scripts: a row for each cell, with its note.

use metrics::{Formula, Row, Unavailable, Value, Values};

use super::TimeUnit;
use super::overview::LEADING_COLUMNS;
use crate::{Cell, Column, Kind, Table, row};

pub fn cell_columns() -> Vec<Column> {
    let text = |key| Column::for_scripts(key, Kind::Text);
    let value = Column::for_scripts("value", Kind::Number);
    vec![text("metric_id"), text("metric"), text("column"), text("unit"), value, text("note")]
}

/// A metric that the architecture has no formula for is left out, unless it has a peak.
pub fn cell_rows(values: &Values, time_unit: TimeUnit) -> Vec<Vec<Cell>> {
    let mut rows = Vec::new();
    let has_any_formula = |row: &&Row| !row.metric.formulas.iter().all(Formula::is_nothing);
    for row in values.rows.iter().filter(has_any_formula) {
        let (divisor, unit) = time_unit.applied_to(&row.unit);
        let id = row.id.to_string();
        rows.extend(row.cells.iter().zip(&values.table.columns).map(|(cell, column)| {
            let value = cell.get().map(|value| value / divisor);
            row![&id, &*row.name, &column.caption, unit, value, cell.note()]
        }));
    }
    rows
}

/// Of table 0.1 or 0.2, whose id is `table_id`.
pub fn overview_rows(table_id: &'static str, table: Table) -> impl Iterator<Item = Vec<Cell>> {
    let untimed = Value::from(Unavailable::ZeroDuration).note();
    table.rows.into_iter().enumerate().flat_map(move |(position, row)| {
        let cells = row.iter().zip(&table.columns).skip(LEADING_COLUMNS);
        let rows = cells.map(|(cell, column)| {
            let note = if *cell == Cell::Missing { &untimed } else { "" };
            row![
                format!("{table_id}.{position}"),
                row[1].clone(),
                &column.key,
                "",
                cell.clone(),
                note
            ]
        });
        rows.collect::<Vec<_>>()
    })
}
