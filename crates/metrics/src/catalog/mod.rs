//! The panels, tables and metrics of one architecture.

mod builtin;
mod declaration;
mod definitions;
mod id;
mod select;
mod upstream;

pub use builtin::architectures;
pub use definitions::Definitions;
pub use id::MetricId;

use std::collections::BTreeSet;

use capture::frame::Frame;

use crate::Slots;
use crate::expression::{Formula, Operator, Statistic, Term};

/// The alias of the panel that [`Catalog::add_recorded`] makes.
pub const RECORDED_PANEL: &str = "counters";

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub architecture: String,
    pub panels: Vec<Panel>,
    pub definitions: Definitions,
    pub sets: Vec<MetricSet>,
    pub slots: Slots,
    /// Counters that every profile takes, so that it can be normalised in any way.
    pub always: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Panel {
    pub id: MetricId,
    pub alias: String,
    pub title: String,
    /// It is shown and collected only when asked for.
    pub optional: bool,
    /// Empty for a panel that is not made of metrics, such as the list of kernels.
    pub tables: Vec<MetricTable>,
    /// How its metrics are drawn, if they make a memory chart.
    pub units: Vec<ChartUnit>,
}

/// A box of the memory chart. Its lists have names of metrics, or ids of whole tables.
#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChartUnit {
    pub name: String,
    /// From 0, which is nearest to the compute units.
    pub tier: u32,
    pub arriving: Vec<String>,
    pub inside: Vec<String>,
    pub leaving: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct MetricTable {
    pub id: MetricId,
    pub title: String,
    pub columns: Vec<MetricColumn>,
    /// The headings of [`Metric::labels`].
    pub labels: Vec<String>,
    /// It is part of the memory chart.
    pub is_chart: bool,
    /// Its one metric is repeated for each channel.
    pub channels: Option<Channels>,
    pub metrics: Vec<Metric>,
}

#[derive(Clone, Debug)]
pub struct Channels {
    pub count: Formula,
    /// Empty for all.
    pub chosen: Vec<u32>,
}

#[derive(Clone, Debug)]
pub struct MetricColumn {
    pub caption: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The mean, or the only value.
    Main,
    Min,
    Max,
    Peak,
    PercentOfPeak,
    Spread,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Metric {
    pub position: u32,
    pub name: String,
    /// A name for scripts that is the same on every architecture; mostly empty.
    pub key: String,
    pub about: String,
    /// `{unit}` stands for the normalisation.
    pub unit: String,
    /// It cannot be over 100.
    pub is_share: bool,
    /// One for each column.
    pub formulas: Vec<Formula>,
    pub labels: Vec<String>,
}

/// Metrics that are collected together.
#[derive(Clone, Debug)]
pub struct MetricSet {
    pub name: String,
    pub title: String,
    pub metrics: Vec<MetricId>,
}

impl Catalog {
    pub fn tables(&self) -> impl Iterator<Item = (&Panel, &MetricTable)> {
        self.panels.iter().flat_map(|panel| panel.tables.iter().map(move |table| (panel, table)))
    }

    pub fn metrics(&self) -> impl Iterator<Item = (MetricId, &MetricTable, &Metric)> {
        self.tables().flat_map(|(_, table)| {
            table.metrics.iter().map(move |metric| (table.id.child(metric.position), table, metric))
        })
    }

    pub fn has_panel(&self, number: u32) -> bool {
        self.panels.iter().any(|panel| panel.id == MetricId::panel(number))
    }
}

impl MetricTable {
    pub fn position(&self, role: Role) -> Option<usize> {
        self.columns.iter().position(|column| column.role == role)
    }

    /// Whether the architecture has a formula for `metric`. One without may still hold its place,
    /// so that the ids after it are AMD's.
    pub fn defines(&self, metric: &Metric) -> bool {
        let mut cells = self.columns.iter().zip(&metric.formulas);
        cells.any(|(column, formula)| column.role != Role::Peak && !formula.is_nothing())
    }
}

impl Channels {
    pub fn includes(&self, channel: u32) -> bool {
        self.chosen.is_empty() || self.chosen.contains(&channel)
    }
}

impl MetricColumn {
    fn new(caption: &str) -> Self {
        let role = match caption {
            "Avg" | "Average" | "Mean" | "Value" => Role::Main,
            "Min" | "Minimum" => Role::Min,
            "Max" | "Maximum" => Role::Max,
            "Peak" | "Peak (Empirical)" => Role::Peak,
            "Percent of Peak" => Role::PercentOfPeak,
            "Std Dev" => Role::Spread,
            _ => Role::Other,
        };
        Self { caption: caption.to_owned(), role }
    }

    /// What the column shows of a value that each dispatch has.
    fn statistic(&self) -> Option<Statistic> {
        match (self.role, self.caption.as_str()) {
            (Role::Min, _) => Some(Statistic::Min),
            (Role::Max, _) => Some(Statistic::Max),
            (Role::Spread, _) => Some(Statistic::Deviation),
            (_, "Q1") => Some(Statistic::Quantile(Statistic::MILLION / 4)),
            (_, "Median") => Some(Statistic::MEDIAN),
            (_, "Q3") => Some(Statistic::Quantile(Statistic::MILLION / 4 * 3)),
            _ => None,
        }
    }
}

fn percent_of(value: &Formula, peak: &Formula) -> Formula {
    if value.is_nothing() || peak.is_nothing() {
        return Term::Nothing.into();
    }
    value.with(Operator::Divide, peak).with(Operator::Multiply, &Term::Number(100.0).into())
}

impl Catalog {
    /// Adds one table with the mean, least and greatest of each formula over the dispatches.
    pub(crate) fn add_panel(
        &mut self,
        id: MetricId,
        alias: &str,
        title: &str,
        rows: Vec<(Metric, Formula)>,
    ) {
        if rows.is_empty() {
            return;
        }
        let metrics = rows.into_iter().zip(0..).map(|((metric, each), position)| {
            let statistics = [Statistic::Mean, Statistic::Min, Statistic::Max];
            let formulas = statistics.map(|statistic| each.over_dispatches(statistic)).into();
            Metric { position, formulas, ..metric }
        });
        let table = MetricTable {
            id: id.child(1),
            title: title.into(),
            columns: ["Avg", "Min", "Max"].map(MetricColumn::new).into(),
            metrics: metrics.collect(),
            ..MetricTable::default()
        };
        let (alias, title) = (alias.into(), title.into());
        self.panels.push(Panel { id, alias, title, tables: vec![table], ..Panel::default() });
    }

    /// Adds a panel of the counters in `frame` themselves, each summed over its instances.
    pub fn add_recorded(&mut self, frame: &Frame) {
        const PANEL: u32 = 98;
        /// With more, the panel is shown only when asked for.
        const FEW: usize = 64;
        let columns = frame.counters().map(|counter| frame.counter_name(counter));
        let names: BTreeSet<&str> = columns
            .map(|name| match name.split_once('[') {
                Some((name, place)) if place.contains('=') => name,
                _ => name,
            })
            .collect();
        let is_many = names.len() > FEW;
        let rows = names.into_iter().map(|name| {
            let metric = Metric { name: name.into(), ..Metric::default() };
            (metric, Term::Name(name.into()).into())
        });
        let id = MetricId::panel(PANEL);
        self.add_panel(id, RECORDED_PANEL, "Counters as recorded", rows.collect());
        self.panels
            .iter_mut()
            .filter(|panel| panel.id == id)
            .for_each(|own| own.optional = is_many);
    }
}
