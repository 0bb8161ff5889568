//! The tables of a catalog, with values.

use std::borrow::Cow;

use crate::batch::{Batch, Outcome, Ticket};
use crate::catalog::{Metric, MetricTable, Panel, Role};
use crate::{Catalog, Flag, Formula, Groups, MetricId, Normalization, Profile, Unavailable, Value};

/// The relative error that summing in floating point may leave.
const ROUNDING: f64 = 1e-9;

/// Every metric of a catalog, for each of some groups of dispatches.
pub struct Evaluation<'a> {
    tables: Vec<(&'a Panel, &'a MetricTable, Vec<PlannedRow<'a>>)>,
    outcome: Outcome<'a>,
    normalization: Normalization,
}

struct PlannedRow<'a> {
    position: u32,
    metric: &'a Metric,
    tickets: Vec<Ticket>,
}

#[derive(Clone, Debug)]
pub struct Values<'a> {
    pub panel: &'a Panel,
    pub table: &'a MetricTable,
    pub title: String,
    pub rows: Vec<Row<'a>>,
}

#[derive(Clone, Debug)]
pub struct Row<'a> {
    pub id: MetricId,
    /// The metric's name, or in a table of channels the channel's number.
    pub name: Cow<'a, str>,
    pub metric: &'a Metric,
    pub unit: String,
    /// One for each of the table's columns.
    pub cells: Vec<Value>,
}

impl<'a> Evaluation<'a> {
    pub fn new(
        catalog: &'a Catalog,
        profile: &'a Profile,
        groups: &Groups,
        normalization: Normalization,
    ) -> Self {
        let mut batch = Batch::new(profile, &catalog.definitions, normalization);
        let tables = catalog.tables().map(|(panel, table)| (panel, table, plan(table, &mut batch)));
        let tables = tables.collect();
        Self { tables, outcome: batch.run(groups), normalization }
    }

    pub fn tables(&self, group: usize) -> impl Iterator<Item = Values<'a>> {
        self.tables_of(MetricId::default(), group)
    }

    /// Those that lie in `id`.
    pub fn tables_of(&self, id: MetricId, group: usize) -> impl Iterator<Item = Values<'a>> {
        let tables = self.tables.iter().filter(move |(_, table, _)| id.contains(table.id));
        tables.map(move |&(panel, table, ref planned)| {
            let rows = planned.iter().map(|row| {
                let cells = row.tickets.iter().map(|ticket| self.outcome.value(ticket, group));
                let name = match table.channels {
                    Some(_) => row.position.to_string().into(),
                    None => Cow::from(&row.metric.name),
                };
                let mut row = Row {
                    id: table.id.child(row.position),
                    name,
                    metric: row.metric,
                    unit: self.normalization.fill_in(&row.metric.unit),
                    cells: cells.collect(),
                };
                row.keep_mean_within_bounds(table);
                row.flag_values_over_peak(table);
                row
            });
            let title = self.normalization.fill_in(&table.title);
            Values { panel, table, title, rows: rows.collect() }
        })
    }
}

/// The mean of `formula` over the dispatches of each group.
pub fn means(
    catalog: &Catalog,
    profile: &Profile,
    formula: &Formula,
    groups: &Groups,
) -> Vec<Value> {
    let mut batch = Batch::new(profile, &catalog.definitions, Normalization::Kernel);
    let ticket = batch.add(formula);
    let outcome = batch.run(groups);
    (0..groups.count()).map(|group| outcome.value(&ticket, group)).collect()
}

fn plan<'a>(table: &'a MetricTable, batch: &mut Batch) -> Vec<PlannedRow<'a>> {
    let rows: Vec<(u32, &Metric)> = match (&table.channels, table.metrics.first()) {
        (Some(channels), Some(metric)) => {
            let all = 0..batch.lowering.count(&channels.count).unwrap_or(0);
            all.filter(|&channel| channels.includes(channel))
                .map(|channel| (channel, metric))
                .collect()
        }
        _ => table.metrics.iter().map(|metric| (metric.position, metric)).collect(),
    };
    let planned = rows.into_iter().map(|(position, metric)| {
        batch.lowering.channel = table.channels.as_ref().map(|_| position);
        let tickets = metric.formulas.iter().map(|formula| batch.add(formula)).collect();
        PlannedRow { position, metric, tickets }
    });
    planned.collect()
}

impl Row<'_> {
    /// Whether the input has the counters for it, whatever came of them.
    pub fn was_collected(&self, table: &MetricTable) -> bool {
        let is_absent = |cell: &Value| {
            matches!(cell.number, Err(Unavailable::Counter(_) | Unavailable::NoFormula))
        };
        let mut cells = self.cells.iter().zip(&table.columns);
        cells.any(|(cell, column)| column.role != Role::Peak && !is_absent(cell))
    }

    /// The cell in the first column that has this role.
    pub fn cell(&self, table: &MetricTable, role: Role) -> Option<&Value> {
        self.cells.get(table.position(role)?)
    }

    fn number(&self, table: &MetricTable, role: Role) -> Option<f64> {
        self.cell(table, role)?.get()
    }

    /// A ratio of sums can leave the range of the single ratios by rounding, or if denominators
    /// differ in sign; a formula from a file may just be wrong.
    fn keep_mean_within_bounds(&mut self, table: &MetricTable) {
        for (role, sign) in [(Role::Min, -1.0), (Role::Max, 1.0)] {
            let (Some(mean), Some(bound)) =
                (self.number(table, Role::Main), self.number(table, role))
            else {
                continue;
            };
            let excess = sign * (mean - bound);
            let (role, number) = match excess {
                ..=0.0 => continue,
                _ if excess <= ROUNDING * mean.abs() => (Role::Main, Ok(bound)),
                _ => (role, Err(Unavailable::Invalid("it contradicts the mean"))),
            };
            if let Some(position) = table.position(role) {
                self.cells[position].number = number;
            }
        }
    }

    fn flag_values_over_peak(&mut self, table: &MetricTable) {
        let share = self.metric.is_share.then_some(100.0);
        let peak = self.number(table, Role::Peak).filter(|&peak| peak > 0.0).or(share);
        for (cell, column) in self.cells.iter_mut().zip(&table.columns) {
            let limit = match column.role {
                Role::PercentOfPeak => Some(100.0),
                Role::Peak | Role::Spread => None,
                _ => peak,
            };
            if cell.get().zip(limit).is_some_and(|(value, limit)| value > limit * (1.0 + ROUNDING))
            {
                cell.flags.insert(0, Flag::OverPeak);
            }
        }
    }
}
