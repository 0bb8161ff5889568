//! What a catalog has, with no input.

use metrics::{Catalog, Normalization, Role, block_of, plan_passes};

use crate::{Column, Kind, Table, row};

fn text(key: &str, heading: &str) -> Column {
    Column::new(key, heading, Kind::Text)
}

pub fn architectures() -> Table {
    let counts = [("blocks", "Blocks"), ("metrics", "Metrics")];
    let counts = counts.map(|(key, heading)| Column::new(key, heading, Kind::Count));
    let mut table = Table::new([text("architecture", "Architecture")].into_iter().chain(counts));
    for catalog in metrics::architectures().iter().flat_map(|name| Catalog::builtin(name)) {
        let defined = catalog.metrics().filter(|(_, table, metric)| table.defines(metric));
        table.push(row![&catalog.architecture, catalog.panels.len(), defined.count()]);
    }
    table
}

pub fn blocks(catalog: &Catalog) -> Table {
    let mut table = Table::new([text("id", "ID"), text("alias", "Alias"), text("name", "Block")]);
    for panel in &catalog.panels {
        table.push(row![panel.id.to_string(), &panel.alias, &panel.title]);
    }
    table
}

/// A table of channels has one entry, whose id ends in `N`.
pub fn metrics(catalog: &Catalog) -> Table {
    let mut table = Table::new([
        text("metric_id", "ID"),
        text("metric", "Metric"),
        text("unit", "Unit"),
        text("description", "Description"),
        Column::for_scripts("table", Kind::Text),
        Column::for_scripts("formula", Kind::Text),
    ]);
    let filled = |text| Normalization::default().fill_in(text);
    for (id, own, metric) in catalog.metrics().filter(|(_, table, metric)| table.defines(metric)) {
        let (id, name) = match own.channels {
            Some(_) => (format!("{}.N", own.id), filled(&own.title)),
            None => (id.to_string(), metric.name.clone()),
        };
        let formula = metric.formulas.get(own.position(Role::Main).unwrap_or(0));
        let formula = formula.map(ToString::to_string);
        table.push(row![
            id,
            name,
            filled(&metric.unit),
            &metric.about,
            filled(&own.title),
            formula
        ]);
    }
    table
}

pub fn sets(catalog: &Catalog) -> Table {
    let mut table =
        Table::new([text("set", "Set"), text("title", "Title"), text("metric_ids", "Metrics")]);
    for set in &catalog.sets {
        let ids: Vec<_> = set.metrics.iter().map(ToString::to_string).collect();
        table.push(row![&set.name, &set.title, ids.join(" ")]);
    }
    table
}

pub fn counters(catalog: &Catalog) -> Table {
    let mut table = Table::new([text("counter", "Counter"), text("block", "Hardware block")]);
    for counter in catalog.counters() {
        table.push(row![&counter, block_of(&counter)]);
    }
    table
}

pub fn passes(catalog: &Catalog) -> Table {
    let mut table =
        Table::new([Column::new("pass", "Pass", Kind::Exact), text("counters", "Counters")]);
    for (pass, counters) in
        plan_passes(&catalog.counter_groups(), &catalog.slots).iter().enumerate()
    {
        table.push(row![pass, counters.join(" ")]);
    }
    table
}
