//! `warpwave metrics`.

use std::process::ExitCode;

use analysis::panels::{self, Choice, Counted, MemoryChart, Style, TimeUnit};
use analysis::{Cell, Column, Kind, Table, kernel_label, units};
use anyhow::bail;
use metrics::{Catalog, Evaluation, Normalization, RECORDED_PANEL, Values};

use crate::counter_input::CounterInput;
use crate::failure::UsageError;
use crate::output::{Format, Output, print_notes, print_text, screen_width};

const TOP_KERNELS: usize = 10;
const NO_METRICS: &str = "that block has no metrics. `warpwave hotspots` shows PC samples, and \
    `warpwave rocprof-compute analyze -b 1` the system.";

#[derive(clap::Args)]
pub struct Metrics {
    #[command(flatten)]
    input: CounterInput,
    /// Only these blocks, tables or metrics: by id, alias, set or name, as `list` shows them
    #[arg(short, long = "block", value_name = "ID", num_args = 1.., value_delimiter = ',')]
    blocks: Vec<String>,
    /// What counts are divided by: per_kernel, per_wave, per_cycle or per_second
    #[arg(short, long = "normal-unit", value_name = "UNIT", default_value = "per_kernel")]
    normalization: Normalization,
    /// The unit of kernel times: ns, us, ms or s
    #[arg(short, long, value_name = "UNIT", default_value = "ns")]
    time_unit: TimeUnit,
    /// Give the metrics of each kernel, not of all together
    #[arg(long)]
    per_kernel: bool,
    /// Print a metric's formulas, with the values that went into them
    #[arg(long, value_name = "ID", conflicts_with_all = ["blocks", "per_kernel", "time_unit"])]
    explain: Option<String>,
    #[command(flatten)]
    output: Output,
}

impl Metrics {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let counted = self.input.open()?;
        let choice = self.input.choose(&counted)?;
        let mut notes = counted.notes();
        let catalog = self.catalog(&counted, &mut notes)?;
        let groups = if self.per_kernel { choice.by_kernel() } else { choice.as_one_group() };
        let evaluation = Evaluation::new(&catalog, &counted.profile, &groups, self.normalization);
        if self.explain.is_some() {
            let tables: Vec<Values> = evaluation.tables(0).collect();
            let rows =
                tables.iter().flat_map(|values| values.rows.iter().map(move |row| (values, row)));
            let explained = rows.map(|row| {
                panels::explanation(
                    row,
                    &catalog,
                    &counted.profile,
                    groups.rows(0),
                    self.normalization,
                )
            });
            self.print_explanations(explained)?;
        } else if self.output.format == Format::Table {
            self.print_for_people(&catalog, &choice, &evaluation, &mut notes)?;
        } else {
            self.print_for_scripts(&catalog, &choice, &evaluation)?;
        }
        self.output.print_closing_notes(&notes)?;
        Ok(ExitCode::SUCCESS)
    }

    fn catalog(&self, counted: &Counted, notes: &mut Vec<String>) -> anyhow::Result<Catalog> {
        let (profile, definitions) = (&counted.profile, &self.input.definitions);
        let earlier_notes = notes.len();
        let builtin = Catalog::builtin(&profile.architecture).unwrap_or_else(|error| {
            let advice = "If the input does not name its GPU, add it as in --set gpu_arch=gfx942.";
            notes.push(format!("Only the counters are shown: {error} {advice}"));
            Catalog { architecture: profile.architecture.clone(), ..Catalog::default() }
        });
        let mut catalog = definitions.complete(builtin)?;
        let has_derived = catalog.panels.iter().any(|panel| panel.alias == "derived");
        if !definitions.derived.is_empty() && !has_derived {
            notes.push(format!("-E defines no counter for {}.", profile.architecture));
        }
        let words = self.explain.as_ref().map_or(&self.blocks[..], std::slice::from_ref);
        if !counted.is_workload() || catalog.panels.is_empty() || !words.is_empty() {
            catalog.add_recorded(&profile.frame);
        }
        if !words.is_empty() {
            let chosen = catalog.select(words).map_err(|error| {
                // They say why the catalog lacks it.
                print_notes(&notes[earlier_notes..]);
                UsageError(error.to_string())
            })?;
            let lists_kernels = chosen.has_panel(0) && self.explain.is_none();
            if chosen.tables().next().is_none() && !lists_kernels {
                bail!(UsageError(NO_METRICS.into()));
            }
            return Ok(chosen);
        }
        let collected = counted.collected_panels(&catalog);
        let is_alone = catalog.panels.len() == 1;
        let for_people = self.output.format == Format::Table;
        catalog.panels.retain(|panel| {
            let is_collected = collected.contains(&panel.id);
            let is_hidden = panel.optional && (for_people || panel.alias == RECORDED_PANEL);
            let is_derived = panel.alias == "derived";
            is_alone || is_collected || is_derived || (collected.is_empty() && !is_hidden)
        });
        let of_channels = |table: &mut metrics::MetricTable| for_people && table.channels.is_some();
        for panel in &mut catalog.panels {
            if panel.tables.extract_if(.., of_channels).count() > 0 {
                notes.push(format!("-b {} shows each channel.", panel.id));
            }
        }
        Ok(catalog)
    }

    fn print_explanations(&self, mut tables: impl Iterator<Item = Table>) -> anyhow::Result<()> {
        if self.output.format == Format::Table {
            return tables.try_for_each(|table| self.print_spaced(&table));
        }
        let joined = tables.reduce(|mut all, mut next| {
            all.rows.append(&mut next.rows);
            all
        });
        self.output.print(&joined.unwrap_or_default())
    }

    fn print_for_scripts(
        &self,
        catalog: &Catalog,
        choice: &Choice,
        evaluation: &Evaluation,
    ) -> anyhow::Result<()> {
        let mut columns = panels::cell_columns();
        let cells = |group| {
            evaluation.tables(group).flat_map(|values| panels::cell_rows(&values, self.time_unit))
        };
        if self.per_kernel {
            columns.push(Column::for_scripts("kernel", Kind::Kernel));
            let rows = choice.chosen_kernels().enumerate().flat_map(|(group, (_, kernel))| {
                cells(group).map(|row| Ok([row, vec![Cell::from(kernel.name)]].concat()))
            });
            return self.output.print_rows(&columns, rows);
        }
        let overview = catalog.has_panel(0).then(|| {
            let kernels = panels::overview_rows("0.1", panels::top_kernels(choice, self.time_unit));
            kernels.chain(panels::overview_rows("0.2", panels::dispatch_table(choice, usize::MAX)))
        });
        self.output.print_rows(&columns, overview.into_iter().flatten().chain(cells(0)).map(Ok))
    }

    fn print_for_people(
        &self,
        catalog: &Catalog,
        choice: &Choice,
        evaluation: &Evaluation,
        notes: &mut Vec<String>,
    ) -> anyhow::Result<()> {
        if catalog.has_panel(0) {
            let mut kernels = panels::top_kernels(choice, self.time_unit);
            if self.blocks.is_empty() && kernels.rows.len() > TOP_KERNELS {
                kernels.notes.push(format!(
                    "The first {TOP_KERNELS} of {}; -b 0 shows all.",
                    kernels.rows.len()
                ));
                kernels.rows.truncate(TOP_KERNELS);
            }
            self.print_spaced(&kernels)?;
        }
        let titles: Vec<String> = match self.per_kernel {
            true => choice
                .chosen_kernels()
                .map(|(at, one)| format!("Kernel {at}, {}", kernel_label(one.name)))
                .collect(),
            false => vec![units::counted(choice.chosen_kernels().count() as u64, "kernel")],
        };
        let groups = if self.per_kernel { choice.by_kernel() } else { choice.as_one_group() };
        let mut hidden = 0;
        for (group, title) in titles.iter().enumerate() {
            let dispatches = units::counted(groups.rows(group).len() as u64, "dispatch");
            print_text(
                &(report::paragraph(&format!("{title}: {dispatches}"), "== ", screen_width())
                    + "\n"),
            )?;
            hidden = 0;
            for panel in &catalog.panels {
                hidden += self.print_panel(evaluation.tables_of(panel.id, group).collect())?;
            }
        }
        if hidden > 0 {
            let hidden = units::counted(hidden as u64, "metric");
            notes.push(format!("Not shown, as their counters were not collected: {hidden}. -b ID names what one lacks."));
        }
        notes.push(format!(
            "{} --explain ID shows a formula with its inputs.",
            panels::AGGREGATION_RULE
        ));
        Ok(())
    }

    /// Returns how many metrics it left out for want of counters.
    fn print_panel(&self, mut tables: Vec<Values>) -> anyhow::Result<usize> {
        if let Some(chart) = MemoryChart::new(&tables) {
            let (panel, unit) = (tables[0].panel, self.normalization.fill_in("counts per {unit}"));
            let drawn = report::memory_chart(&chart, screen_width());
            return print_text(&format!("{} {} ({unit})\n{drawn}\n", panel.id, panel.title))
                .map(|()| 0);
        }
        let mut hidden = 0;
        for Values { table, rows, .. } in tables.iter_mut().filter(|_| self.blocks.is_empty()) {
            let absent = rows.extract_if(.., |row| !row.was_collected(table));
            hidden += absent.filter(|row| table.defines(row.metric)).count();
        }
        tables.retain(|values| values.rows.iter().any(|row| values.table.defines(row.metric)));
        let style = Style { time_unit: self.time_unit, ..Style::default() };
        for values in &tables {
            let mut table = panels::panel_table(values, style);
            // The catalog's caption would push most tables past 80 columns.
            let long = table.columns.iter_mut().filter(|own| own.heading == "Percent of Peak");
            long.for_each(|column| column.heading = "% Peak".into());
            self.print_spaced(&table)?;
        }
        Ok(hidden)
    }

    fn print_spaced(&self, table: &Table) -> anyhow::Result<()> {
        self.output.print(table).and_then(|()| print_text("\n"))
    }
}
