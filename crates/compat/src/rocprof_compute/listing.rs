//! `--list-metrics` and `--list-blocks`, in the layout that scripts know.

use cli::output::print_text;
use metrics::Catalog;

pub fn metrics(catalog: &Catalog) -> anyhow::Result<()> {
    let mut text = String::new();
    let mut line = |id: metrics::MetricId, name: &str| {
        let name = report::printable(name).replace("{unit}", "normUnit");
        text += &format!("{}{id} -> {name}\n", "\t".repeat(id.parts().len() - 1));
    };
    for panel in &catalog.panels {
        line(panel.id, &panel.title);
        for table in &panel.tables {
            line(table.id, &table.title);
            let own =
                table.metrics.iter().filter(|one| table.defines(one) && table.channels.is_none());
            own.for_each(|metric| line(table.id.child(metric.position), &metric.name));
        }
    }
    print_text(&text)
}

pub fn blocks(catalog: &Catalog) -> anyhow::Result<()> {
    let line = |id: &str, alias: &str, name: &str| {
        format!("{id:<8} {alias:<16} {}\n", report::printable(name))
    };
    let panels =
        catalog.panels.iter().map(|panel| line(&panel.id.to_string(), &panel.alias, &panel.title));
    print_text(
        &[line("INDEX", "BLOCK ALIAS", "BLOCK NAME")].into_iter().chain(panels).collect::<String>(),
    )
}
