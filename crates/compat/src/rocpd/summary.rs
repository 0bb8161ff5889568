//! `rocpd summary`: rocprofv3's statistics, in the tables that `rocpd` makes of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::slice;

use analysis::{Cell, Column, Kind, Table, row};
use cli::output::say;
use formats::rocprofv3::statistics::{self, DomainStatistics, Durations};
use formats::rocprofv3::{Domain, KernelNaming, Style, View};

use super::tables::Format;
use super::window::Window;
use super::{Files, announce};

#[derive(clap::Args)]
pub struct Summary {
    #[command(flatten)]
    files: Files,
    /// All but console write a file for each table
    #[arg(short, long, value_enum, default_value_t)]
    format: Format,
    /// Add a table of the domains
    #[arg(long)]
    domain_summary: bool,
    /// Add each table again, process by process
    #[arg(long)]
    summary_by_rank: bool,
    /// Only these, such as KERNEL, HIP or MARKER; NONE leaves out calls and markers
    #[arg(long, value_name = "CATEGORY", num_args = 1..)]
    region_categories: Vec<String>,
    /// Show kernels by their symbols
    #[arg(long)]
    mangled_kernels: bool,
    /// Show kernels by their function names alone
    #[arg(long)]
    truncate_kernels: bool,
    #[command(flatten)]
    window: Window,
}

impl Summary {
    pub fn run(self) -> anyhow::Result<()> {
        let capture = self.window.apply(self.files.open()?)?;
        let naming = KernelNaming::from_flags(self.mangled_kernels, self.truncate_kernels);
        let style = Style { naming, ..Style::default() };
        let views: Vec<_> = capture
            .processes
            .iter()
            .map(|process| View::new(process, style))
            .collect::<Result<_, _>>()?;

        let mut tables = BTreeMap::new();
        self.add_rows(&mut tables, &views, "summary", &[]);
        for view in views.iter().filter(|_| self.summary_by_rank) {
            let info = &view.process.info;
            self.add_rows(
                &mut tables,
                slice::from_ref(view),
                "summary_by_rank",
                &[info.pid.into(), info.host.as_str().into()],
            );
        }
        if tables.is_empty() {
            say("no records of those categories lie in the window");
            return Ok(());
        }
        let Some(ending) = self.format.ending() else {
            return tables.values().try_for_each(|table| self.format.print(table));
        };
        let output = self.files.output("out", "")?;
        for (name, table) in &tables {
            self.format.write(table, output.file(&format!("_{name}{ending}"))?)?;
        }
        announce(output)
    }

    /// `owner` starts each row of a table by rank.
    fn add_rows(
        &self,
        tables: &mut BTreeMap<String, Table>,
        views: &[View],
        suffix: &str,
        owner: &[Cell],
    ) {
        let mut add = |stem: &str, name: &str, durations, total_ns| {
            let key = format!("{stem}_{suffix}");
            let empty = || Table::new(columns(!owner.is_empty())).titled(key.to_uppercase());
            let table = tables.entry(key.clone()).or_insert_with(empty);
            table.push([owner, &cells(name, durations, total_ns)].concat());
        };
        let mut domains = statistics::of(views);
        domains.retain(|statistics| self.shows(statistics.domain));
        domains.sort_by_key(|statistics| Reverse(statistics.total.sum_ns));
        let all_ns = domains.iter().map(|statistics| statistics.total.sum_ns).sum();
        for DomainStatistics { domain, total, operations } in domains {
            for (name, durations) in operations {
                add(table_name(domain), name, durations, total.sum_ns);
            }
            if self.domain_summary {
                add("domain", &table_name(domain).to_uppercase(), total, all_ns);
            }
        }
    }

    fn shows(&self, domain: Domain) -> bool {
        let is_region = domain == Domain::Marker || Domain::CALLS.contains(&domain);
        let names = |category: &String| match category.to_lowercase().as_str() {
            "none" => !is_region,
            start => {
                table_name(domain).starts_with(start)
                    || start.starts_with(domain.file_stem().trim_end_matches("_api"))
            }
        };
        self.region_categories.is_empty() || self.region_categories.iter().any(names)
    }
}

fn table_name(domain: Domain) -> &'static str {
    match domain {
        Domain::Kernel => "kernels",
        Domain::Copy => "memory_copies",
        Domain::Memset => "memory_sets",
        Domain::Allocation => "memory_allocations",
        Domain::Marker => "markers",
        _ => domain.category().trim_end_matches("_api"),
    }
}

fn columns(by_rank: bool) -> impl Iterator<Item = Column> {
    let all = [
        ("ProcessID", Kind::Exact),
        ("Hostname", Kind::Text),
        ("Name", Kind::Text),
        ("Calls", Kind::Exact),
        ("DURATION (nsec)", Kind::Exact),
        ("AVERAGE (nsec)", Kind::Number),
        ("PERCENT (INC)", Kind::Number),
        ("MIN (nsec)", Kind::Exact),
        ("MAX (nsec)", Kind::Exact),
        ("STD_DEV", Kind::Number),
    ];
    all.into_iter()
        .skip(if by_rank { 0 } else { 2 })
        .map(|(name, kind)| Column::new(name, name, kind))
}

fn cells(name: &str, durations: Durations, total_ns: u128) -> Vec<Cell> {
    let Durations { count, sum_ns, min_ns, max_ns, .. } = durations;
    let (sum, deviation) =
        (Cell::Integer(sum_ns as i128), (count > 1).then(|| durations.deviation_ns()));
    row![
        name,
        count,
        sum,
        durations.mean_ns(),
        durations.percent_of(total_ns),
        min_ns,
        max_ns,
        deviation
    ]
}
