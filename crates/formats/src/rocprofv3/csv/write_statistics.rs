//! The files of `--stats`.

use std::cmp::Reverse;
use std::io;
use std::path::Path;

use super::sink::{Cell, Sink, cells};
use crate::rocprofv3::statistics::{DomainStatistics, Durations, scientific};

pub fn write_statistics(
    domains: &[DomainStatistics],
    folder: &Path,
    prefix: &str,
) -> io::Result<()> {
    let mut sink = Sink::new(folder, prefix);
    let mut by_total = Vec::from_iter(domains);
    by_total.sort_by_key(|domain| Reverse(domain.total.sum_ns));
    let all_ns = domains.iter().map(|domain| domain.total.sum_ns).sum();
    for &DomainStatistics { domain, total, ref operations } in by_total {
        statistics_row(&mut sink, "domain", &domain.name(), total, all_ns)?;
        for &(name, durations) in operations {
            statistics_row(&mut sink, domain.file_stem(), name, durations, total.sum_ns)?;
        }
    }
    sink.finish()
}

fn statistics_row(
    sink: &mut Sink,
    file: &'static str,
    name: &str,
    durations: Durations,
    total_ns: u128,
) -> io::Result<()> {
    let real = |value: f64| if value > 0.01 { format!("{value:.6}") } else { scientific(value, 8) };
    let percent = match durations.percent_of(total_ns) {
        percent @ 1.0.. => format!("{percent:.2}"),
        percent if percent > 0.01 => format!("{percent:.4}"),
        percent => scientific(percent, 3),
    };
    let (mean, deviation) = (real(durations.mean_ns()), real(durations.deviation_ns()));
    let sum = durations.sum_ns.to_string();
    sink.row(
        (file, "_stats"),
        &[cells![
            "Name" => name,
            "Calls" => durations.count,
            "TotalDurationNs" => Cell::Digits(&sum),
            "AverageNs" => Cell::Digits(&mean),
            "Percentage" => Cell::Digits(&percent),
            "MinNs" => durations.min_ns,
            "MaxNs" => durations.max_ns,
            "StdDev" => Cell::Digits(&deviation),
        ]],
    )
}
