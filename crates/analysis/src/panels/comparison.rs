//! One table of several workloads, side by side.

use metrics::{Role, Row, Value, Values};

use super::Style;
use super::tables::{Assembly, scaled};
use crate::{Cell, Column, Kind, Table};

/// `others` follow each column of `baseline`, with their change in percent. Ids differ between
/// architectures, so rows are matched by name, and those that one of them lacks are left out.
pub fn compared_table(
    baseline: &Values,
    others: &[&Values],
    style: Style,
    show: impl Fn(f64) -> String,
) -> Table {
    let captions = &baseline.table.columns;
    let has_difference = |role, caption: &str| role == Role::Main || caption == "Count";
    let mut columns = Vec::new();
    for own in captions {
        columns.push(own.caption.clone());
        for number in 2..others.len() + 2 {
            columns.push(format!("{} ({number})", own.caption));
            columns.extend(has_difference(own.role, &own.caption).then(|| "Abs Diff".into()));
        }
    }
    let columns = columns.into_iter().map(|name| Column::new(&name, &name, Kind::Number));
    let mut table = Assembly::new(baseline, columns, style);
    for row in baseline.rows.iter().filter(|row| baseline.table.defines(row.metric)) {
        let matches = others.iter().map(|other| Some((*other, namesake(row, baseline, other)?)));
        let Some(matches) = matches.collect::<Option<Vec<_>>>() else { continue };
        let divisor = style.scale(row, baseline.table).0;
        let (mut cells, mut noted) = (Vec::<Cell>::new(), Vec::<(String, &Value)>::new());
        for (cell, own) in row.cells.iter().zip(captions) {
            let base = scaled(cell, own.role, divisor);
            cells.push(base.into());
            noted.push((own.caption.clone(), cell));
            for ((other, row), number) in matches.iter().zip(2..) {
                let at = other.table.columns.iter().position(|one| one.caption == own.caption);
                let cell = at.map(|at| &row.cells[at]);
                noted.extend(cell.map(|cell| (format!("{} ({number})", own.caption), cell)));
                let value = cell.and_then(|cell| scaled(cell, own.role, divisor));
                cells.push(value.map(|value| with_change(value, base, &show)).into());
                let difference = value.zip(base).map(|(value, base)| value - base);
                cells.extend(has_difference(own.role, &own.caption).then(|| difference.into()));
            }
        }
        let mark = table.footnotes.mark(noted.iter().map(|(caption, cell)| (&**caption, *cell)));
        table.push(row, cells.into_iter(), mark);
    }
    table.finish()
}

/// The ids of the metrics whose mean in one of `others` is more than `percent` off the baseline's.
pub fn changed_metrics(baseline: &Values, others: &[&Values], percent: f64) -> Vec<String> {
    let main = |row: &Row, values: &Values| row.cell(values.table, Role::Main)?.get();
    let has_changed = |row: &&Row| {
        let values = others.iter().filter_map(|other| main(namesake(row, baseline, other)?, other));
        let mut pairs = values.zip(main(row, baseline).into_iter().cycle());
        pairs.any(|(value, base)| change(value, base).abs() > percent)
    };
    baseline.rows.iter().filter(has_changed).map(|row| row.id.to_string()).collect()
}

fn change(value: f64, base: f64) -> f64 {
    if value == base { 0.0 } else { 100.0 * (value - base) / base.abs() }
}

/// Some tables repeat a name under different labels.
fn namesake<'a>(row: &Row, own: &Values, other: &'a Values) -> Option<&'a Row<'a>> {
    let earlier = own.rows.iter().filter(|one| one.name == row.name && one.id < row.id).count();
    other.rows.iter().filter(|one| one.name == row.name).nth(earlier)
}

/// A change from nothing or from zero has no percentage.
fn with_change(value: f64, base: Option<f64>, show: impl Fn(f64) -> String) -> String {
    match base.map(|base| change(value, base)).filter(|change| change.is_finite()) {
        Some(change) => format!("{} ({}%)", show(value), show(change)),
        None => show(value),
    }
}
