//! Panels in `rocprof-compute`'s own YAML format.

use std::path::{Path, PathBuf};

use formats::At;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Yaml;

use super::{
    Catalog, Channels, Metric, MetricColumn, MetricId, MetricTable, Panel, Role, percent_of,
};
use crate::Error;
use crate::expression::{Formula, Term};

const TEXT_CAPTIONS: [&str; 6] =
    ["Xfer", "Coherency", "Type", "Transaction", "Tips", "Description"];
const BOX_CAPTIONS: [&str; 5] = ["Min", "Q1", "Median", "Q3", "Max"];
const CHANNEL_RANGE: &str = "placeholder_range";

#[derive(Deserialize)]
struct File {
    #[serde(rename = "Panel Config")]
    panel: PanelConfig,
}

#[derive(Deserialize)]
struct PanelConfig {
    id: u32,
    #[serde(default)]
    title: String,
    #[serde(default)]
    metrics_description: Option<IndexMap<String, Yaml>>,
    #[serde(rename = "data source")]
    sources: Vec<Source>,
}

#[derive(Deserialize)]
struct Source {
    metric_table: Option<TableConfig>,
}

type Entry = IndexMap<String, Yaml>;

#[derive(Deserialize)]
struct TableConfig {
    id: u32,
    #[serde(default)]
    title: String,
    header: IndexMap<String, String>,
    metric: Option<IndexMap<String, Option<Entry>>>,
    cli_style: Option<String>,
}

impl Catalog {
    /// Replaces the panels by those in `folder`, or in its subfolder for this architecture.
    pub fn with_panels_from(mut self, folder: &Path) -> Result<Self, Error> {
        let mut panels = Vec::new();
        for path in panel_files(folder, &self.architecture)? {
            let text = std::fs::File::open(&path).and_then(formats::yaml::read).at(&path)?;
            let invalid = |cause| formats::Error::invalid(&path, cause, "Correct the panel.");
            let mut panel = formats::yaml::parse(&text).and_then(panel).map_err(invalid)?;
            if let Some(builtin) = self.panels.iter().find(|builtin| builtin.id == panel.id) {
                (panel.alias, panel.optional) = (builtin.alias.clone(), builtin.optional);
                panel.units = builtin.units.clone();
            }
            panels.push(panel);
        }
        panels.sort_by_key(|panel| panel.id);
        self.panels = panels;
        Ok(self)
    }
}

fn panel_files(folder: &Path, architecture: &str) -> formats::Result<Vec<PathBuf>> {
    // The RDNA 3.5 parts share the folder `gfx115x`.
    let own = [architecture.to_owned(), format!("{architecture:.6}x")].into_iter();
    let folder =
        own.map(|name| folder.join(name)).find(|own| own.is_dir()).unwrap_or(folder.into());
    let mut paths = Vec::new();
    for entry in folder.read_dir().at(&folder)? {
        let path = entry.at(&folder)?.path();
        let is_yaml = path.extension().is_some_and(|end| end == "yaml" || end == "yml");
        let is_template = path.to_string_lossy().ends_with("template.yaml");
        paths.extend((is_yaml && !is_template).then_some(path));
    }
    if paths.is_empty() {
        let cause = format!("it has no panel files, and no folder {architecture} with any");
        return Err(formats::Error::no_records(
            &folder,
            cause,
            "Give a folder of NNNN_name.yaml files.",
        ));
    }
    paths.sort();
    Ok(paths)
}

fn panel(File { panel }: File) -> Result<Panel, String> {
    let descriptions = panel.metrics_description.unwrap_or_default();
    let configs = panel.sources.into_iter().filter_map(|source| source.metric_table);
    let mut tables = configs.map(table).collect::<Result<Vec<_>, _>>()?;
    for metric in tables.iter_mut().flat_map(|table| &mut table.metrics) {
        let about = descriptions.get(&metric.name).map(|about| about.get("plain").unwrap_or(about));
        metric.about = about.map(text).unwrap_or_default();
    }
    Ok(Panel {
        id: MetricId::panel(panel.id / 100),
        title: panel.title,
        tables,
        ..Panel::default()
    })
}

fn text(value: &Yaml) -> String {
    match value {
        Yaml::String(text) => text.trim().to_owned(),
        Yaml::Null => String::new(),
        other => other.to_string(),
    }
}

fn table(config: TableConfig) -> Result<MetricTable, String> {
    let is_box = config.cli_style.as_deref() == Some("simple_box");
    let cells = config.header.iter().skip(1).filter(|(_, caption)| *caption != "Unit");
    let (labels, cells): (Vec<_>, Vec<_>) =
        cells.partition(|(_, caption)| TEXT_CAPTIONS.contains(&caption.as_str()));
    let captions = cells.iter().map(|cell| cell.1.as_str());
    let captions: Vec<&str> = if is_box { BOX_CAPTIONS.into() } else { captions.collect() };
    let mut entries = config.metric.unwrap_or_default();
    let range =
        entries.shift_remove(CHANNEL_RANGE).flatten().and_then(|range| range.into_iter().next());
    let formula = |value: Option<&Yaml>| {
        let mut text = value.map(text).filter(|text| !text.is_empty()).unwrap_or("None".into());
        if let Some((token, _)) = &range {
            text = text.replace(token, "channel");
        }
        text.parse::<Formula>().map_err(|error| error.to_string())
    };
    let count = range.as_ref().map(|(_, count)| formula(Some(count))).transpose()?;
    let mut table = MetricTable {
        id: MetricId::panel(config.id / 100).child(config.id % 100),
        title: config.title.replace("normUnit", "{unit}"),
        columns: captions.into_iter().map(MetricColumn::new).collect(),
        labels: labels.iter().map(|label| label.1.clone()).collect(),
        is_chart: config.cli_style.as_deref() == Some("mem_chart"),
        channels: count.map(|count| Channels { count, chosen: Vec::new() }),
        metrics: Vec::new(),
    };
    for ((name, entry), position) in entries.into_iter().zip(0..) {
        let entry = entry.unwrap_or_default();
        let values: Vec<_> = cells.iter().map(|cell| entry.get(cell.0)).collect();
        let formulas = formulas(&table, is_box, &values, formula);
        let formulas =
            formulas.map_err(|cause| format!("metric {name:?} of table {}: {cause}", config.id))?;
        let unit = entry.get("unit").map(|written| unit(&text(written))).unwrap_or_default();
        let is_share = ["percent", "pct"].contains(&unit.to_lowercase().as_str());
        let labels = labels.iter().map(|label| entry.get(label.0).map(text).unwrap_or_default());
        let metric = Metric { position, name, unit, is_share, formulas, ..Metric::default() };
        table.metrics.push(Metric { labels: labels.collect(), ..metric });
    }
    Ok(table)
}

fn formulas(
    table: &MetricTable,
    is_box: bool,
    values: &[Option<&Yaml>],
    formula: impl Fn(Option<&Yaml>) -> Result<Formula, String>,
) -> Result<Vec<Formula>, String> {
    if is_box {
        let each = formula(values.first().copied().flatten())?;
        let statistics = table.columns.iter().filter_map(MetricColumn::statistic);
        return Ok(statistics.map(|statistic| each.over_dispatches(statistic)).collect());
    }
    let of_role = |role| formula(table.position(role).and_then(|position| values[position]));
    let cell = |&value: &Option<&Yaml>| match value {
        Some(Yaml::Bool(true)) => Ok(percent_of(&of_role(Role::Main)?, &of_role(Role::Peak)?)),
        Some(Yaml::Bool(false)) => Ok(Term::Nothing.into()),
        _ => formula(value),
    };
    values.iter().map(cell).collect()
}

/// `(Bytes + $normUnit)` is `Bytes per {unit}`.
fn unit(written: &str) -> String {
    match written.trim_matches(['(', ')']).split_once('+') {
        Some((word, rest)) if rest.contains("$normUnit") => format!("{} per {{unit}}", word.trim()),
        _ => written.to_owned(),
    }
}
