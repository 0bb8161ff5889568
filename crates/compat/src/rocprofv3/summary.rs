//! The tables of `--summary`, `--summary-per-domain` and `--summary-groups`.

use std::cmp::Reverse;
use std::fmt::Write;

use anyhow::Context;
use formats::rocprofv3::statistics::{DomainStatistics, Durations, scientific};
use regex::Regex;

use super::options::{Summaries, TimeUnit, is_on};

const LEAST_WIDTHS: [usize; 9] = [40, 12, 15, 15, 15, 13, 15, 15, 15];

impl Summaries {
    pub fn has_tables(&self) -> bool {
        is_on(self.summary) || is_on(self.summary_per_domain) || self.summary_groups.is_some()
    }

    /// Each must match a whole domain name.
    pub fn groups(&self) -> anyhow::Result<Vec<Regex>> {
        let compiled = |pattern: &String| {
            Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        };
        let groups = self.summary_groups.iter().flatten().map(compiled);
        groups.collect::<Result<_, _>>().context("--summary-groups is not valid")
    }

    pub fn text(&self, domains: &[DomainStatistics]) -> anyhow::Result<String> {
        let mut tables: Vec<(bool, Vec<&DomainStatistics>)> = Vec::new();
        if is_on(self.summary_per_domain) {
            tables.extend(domains.iter().map(|domain| (true, vec![domain])));
        }
        for group in self.groups()? {
            let members = domains.iter().filter(|domain| group.is_match(&domain.domain.name()));
            tables.push((true, members.collect()));
        }
        if is_on(self.summary) {
            tables.push((false, domains.iter().collect()));
        }
        let mut text = String::new();
        for (is_named, members) in tables.iter().filter(|(_, members)| !members.is_empty()) {
            let names: Vec<_> = members.iter().map(|member| member.domain.name()).collect();
            let label = if *is_named { names.join(" + ") + " " } else { String::new() };
            write!(text, "\nROCPROFV3 {label}SUMMARY:\n\n")?;
            table(&mut text, members, self.summary_units.unwrap_or(TimeUnit::Nsec))?;
        }
        Ok(text)
    }
}

fn table(text: &mut String, domains: &[&DomainStatistics], unit: TimeUnit) -> std::fmt::Result {
    let total_ns = domains.iter().map(|domain| domain.total.sum_ns).sum();
    let operations = domains.iter().flat_map(|domain| {
        domain.operations.iter().map(|&(name, durations)| (name, domain.domain, durations))
    });
    let mut operations: Vec<_> = operations.collect();
    operations.sort_by_key(|(.., durations)| Reverse(durations.sum_ns));
    let rows: Vec<_> = (operations.into_iter())
        .map(|(name, domain, durations)| cells(name, domain.name(), durations, total_ns, unit))
        .collect();
    let longest = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; 9] =
        std::array::from_fn(|at| longest(at).unwrap_or(0).max(LEAST_WIDTHS[at]));

    let unit = format!("{unit:?}").to_lowercase();
    let headings =
        "NAME,DOMAIN,CALLS,DURATION (?),AVERAGE (?),PERCENT (INC),MIN (?),MAX (?),STDDEV";
    // The formatter's own padding stops at 65,535 characters, and names can be longer.
    let spaces = |cell: &str, width: usize| width.saturating_sub(cell.chars().count());
    for (heading, width) in headings.replace('?', &unit).split(',').zip(widths) {
        let free = spaces(heading, width);
        write!(text, "| {}{heading}{} ", " ".repeat(free / 2), " ".repeat(free - free / 2))?;
    }
    writeln!(text, "|\n|{}|", widths.map(|width| "-".repeat(width + 2)).join("|"))?;
    for row in &rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            let padding = " ".repeat(spaces(cell, width));
            if column < 2 {
                write!(text, "| {cell}{padding} ")
            } else {
                write!(text, "| {padding}{cell} ")
            }?;
        }
        text.push_str("|\n");
    }
    Ok(())
}

fn cells(
    name: &str,
    domain: String,
    durations: Durations,
    total_ns: u128,
    unit: TimeUnit,
) -> [String; 9] {
    let scale = unit.nanoseconds();
    let time = |nanoseconds: u128| match unit {
        TimeUnit::Nsec => nanoseconds.to_string(),
        _ => format!("{:.*}", scale.log10().ceil() as usize, nanoseconds as f64 / scale),
    };
    [
        report::printable(name).to_string(),
        domain,
        durations.count.to_string(),
        time(durations.sum_ns),
        scientific(durations.mean_ns() / scale, 3),
        format!("{:.6}", durations.percent_of(total_ns)),
        time(durations.min_ns.into()),
        time(durations.max_ns.into()),
        scientific(durations.deviation_ns() / scale, 3),
    ]
}
