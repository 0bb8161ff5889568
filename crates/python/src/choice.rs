//! The `columns` argument of `Run.table`. Without it all are meant.

use analysis::Table;
use anyhow::{Context, ensure};
use warpwave::embedded::UsageError;

pub fn positions(names: &[&str], chosen: Option<Vec<String>>) -> anyhow::Result<Vec<usize>> {
    let Some(chosen) = chosen else { return Ok((0..names.len()).collect()) };
    let mut positions = Vec::new();
    for name in chosen {
        let position = names.iter().position(|known| *known == name).with_context(|| {
            UsageError(format!("there is no column {name}; choose from {}", names.join(", ")))
        })?;
        ensure!(!positions.contains(&position), UsageError(format!("{name} is chosen twice")));
        positions.push(position);
    }
    ensure!(!positions.is_empty(), UsageError("choose at least one column".into()));
    Ok(positions)
}

pub fn narrowed(table: Table, chosen: Option<Vec<String>>) -> anyhow::Result<Table> {
    let names: Vec<_> = table.columns.iter().map(|column| column.key.as_str()).collect();
    let positions = positions(&names, chosen)?;
    let rows = table.rows.iter().map(|row| positions.iter().map(|&at| row[at].clone()).collect());
    let columns = positions.iter().map(|&at| table.columns[at].clone());
    Ok(Table { rows: rows.collect(), ..Table::new(columns) })
}
