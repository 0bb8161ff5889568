//! A table of metrics as people see it.

use metrics::{MetricTable, Role, Row, Values};

use super::{Footnotes, TimeUnit};
use crate::{Cell, Column, Kind, Table, row};

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub time_unit: TimeUnit,
    pub descriptions: bool,
    /// In a column that only HTML shows.
    pub formulas: bool,
}

impl Style {
    /// What to divide the values of `row` by, and their unit then.
    pub(super) fn scale<'a>(self, row: &'a Row, table: &MetricTable) -> (f64, &'a str) {
        const RATES: [(f64, &str); 4] =
            [(1e12, "TB/s"), (1e9, "GB/s"), (1e6, "MB/s"), (1e3, "KB/s")];
        let main = row.cell(table, Role::Main).and_then(metrics::Value::get).unwrap_or(0.0);
        let rate = RATES.into_iter().find(|rate| row.unit == "Bytes/s" && main >= rate.0);
        rate.unwrap_or_else(|| self.time_unit.applied_to(&row.unit))
    }
}

/// The value in a column of `role`, where the others are divided by `divisor`.
pub(super) fn scaled(value: &metrics::Value, role: Role, divisor: f64) -> Option<f64> {
    Some(value.get()? / if role == Role::PercentOfPeak { 1.0 } else { divisor })
}

/// The marks in its `Note` column refer to its notes.
pub fn panel_table(values: &Values, style: Style) -> Table {
    let columns = &values.table.columns;
    let numbers = columns.iter().map(|own| Column::new(&own.caption, &own.caption, Kind::Number));
    let mut table = Assembly::new(values, numbers, style);
    for row in values.rows.iter().filter(|row| values.table.defines(row.metric)) {
        let divisor = style.scale(row, values.table).0;
        let cells = || row.cells.iter().zip(columns);
        let mark = table.footnotes.mark(cells().map(|(cell, column)| (&*column.caption, cell)));
        table.push(
            row,
            cells().map(|(cell, column)| scaled(cell, column.role, divisor).into()),
            mark,
        );
    }
    table.finish()
}

/// Puts what describes a metric around its values.
pub(super) struct Assembly<'a> {
    table: Table,
    source: &'a MetricTable,
    style: Style,
    marks: Vec<String>,
    pub footnotes: Footnotes,
}

impl<'a> Assembly<'a> {
    pub fn new(values: &Values<'a>, numbers: impl Iterator<Item = Column>, style: Style) -> Self {
        let text = |heading: &str| Column::new(heading.to_lowercase(), heading, Kind::Text);
        let name = if values.table.channels.is_some() { "Channel" } else { "Metric" };
        let columns = [Column::new("metric_id", "ID", Kind::Text), text(name)].into_iter();
        let columns = (columns.chain(numbers).chain([text("Unit")]))
            .chain(values.table.labels.iter().map(|label| text(label)))
            .chain(style.descriptions.then(|| text("Description")))
            .chain(style.formulas.then(|| Column::detail("formula", "Formula", Kind::Text)));
        let table = Table::new(columns).titled(format!("{} {}", values.table.id, values.title));
        Self {
            table,
            source: values.table,
            style,
            marks: Vec::new(),
            footnotes: Footnotes::default(),
        }
    }

    pub fn push(&mut self, row: &Row, numbers: impl Iterator<Item = Cell>, mark: String) {
        let metric = row.metric;
        let mut cells = row![row.id.to_string(), &*row.name];
        cells.extend(numbers);
        cells.push(self.style.scale(row, self.source).1.into());
        let label = |at| metric.labels.get(at).map_or("", String::as_str).into();
        cells.extend((0..self.source.labels.len()).map(label));
        cells.extend(self.style.descriptions.then(|| Cell::from(&metric.about)));
        let main = self.source.position(Role::Main).unwrap_or(0);
        let formula = || Cell::from(metric.formulas.get(main).map(ToString::to_string));
        cells.extend(self.style.formulas.then(formula));
        self.table.push(cells);
        self.marks.push(mark);
    }

    pub fn finish(mut self) -> Table {
        if !self.footnotes.is_empty() {
            self.table.columns.push(Column::new("note", "Note", Kind::Text));
            self.table
                .rows
                .iter_mut()
                .zip(self.marks)
                .for_each(|(row, mark)| row.push(mark.into()));
        }
        Table { notes: self.footnotes.into_notes(), ..self.table }
    }
}
