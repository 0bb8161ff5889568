//! Durations by domain and name, behind `--stats`, the summaries and `rocpd summary`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use capture::{Allocation, ApiCall, MemoryCopy, Memset, Timed};
use rustc_hash::FxHashMap;

use super::kinds::Operation;
use super::{Domain, View};

#[derive(Clone, Copy, Debug, Default)]
pub struct Durations {
    pub count: u64,
    pub sum_ns: u128,
    pub min_ns: u64,
    pub max_ns: u64,
    /// The sum of squared distances from the mean, which unlike the sum of squares stays accurate.
    spread: f64,
}

impl Durations {
    fn one(duration_ns: u64) -> Self {
        let (min_ns, max_ns) = (duration_ns, duration_ns);
        Self { count: 1, sum_ns: duration_ns.into(), min_ns, max_ns, spread: 0.0 }
    }

    fn joined(self, other: Self) -> Self {
        if self.count == 0 {
            return other;
        }
        let count = self.count + other.count;
        let weight = self.count as f64 * other.count as f64 / count as f64;
        Self {
            count,
            sum_ns: self.sum_ns + other.sum_ns,
            min_ns: self.min_ns.min(other.min_ns),
            max_ns: self.max_ns.max(other.max_ns),
            spread: self.spread
                + other.spread
                + weight * (self.mean_ns() - other.mean_ns()).powi(2),
        }
    }

    pub fn mean_ns(self) -> f64 {
        self.sum_ns as f64 / self.count as f64
    }

    pub fn sum_of_squares(self) -> f64 {
        self.spread + self.mean_ns() * self.sum_ns as f64
    }

    /// Of a sample; 0 for a single value.
    pub fn variance(self) -> f64 {
        self.spread / (self.count.max(2) - 1) as f64
    }

    pub fn deviation_ns(self) -> f64 {
        self.variance().sqrt()
    }

    pub fn percent_of(self, total_ns: u128) -> f64 {
        100.0 * self.sum_ns as f64 / total_ns.max(1) as f64
    }
}

pub struct DomainStatistics<'a> {
    pub domain: Domain,
    pub total: Durations,
    /// The largest sum first.
    pub operations: Vec<(&'a str, Durations)>,
}

/// One for each domain that has records.
pub fn of<'a>(views: &[View<'a>]) -> Vec<DomainStatistics<'a>> {
    let mut domains = BTreeMap::<Domain, FxHashMap<&str, Durations>>::new();
    for view in views {
        for (domain, name, duration_ns) in records(view) {
            let durations = domains.entry(domain).or_default().entry(name).or_default();
            *durations = durations.joined(Durations::one(duration_ns));
        }
    }
    let statistics = |(domain, operations): (_, FxHashMap<&'a str, Durations>)| {
        let mut operations = Vec::from_iter(operations);
        operations.sort_by_key(|&(name, durations)| (Reverse(durations.sum_ns), name));
        let total = operations
            .iter()
            .map(|operation| operation.1)
            .fold(Durations::default(), Durations::joined);
        DomainStatistics { domain, total, operations }
    };
    domains.into_iter().map(statistics).collect()
}

fn records<'a>(view: &View<'a>) -> impl Iterator<Item = (Domain, &'a str, u64)> {
    let tables = &view.process.tables;
    let calls = view
        .rows::<ApiCall>()
        .map(|call| (Domain::of_api(call.api), view.text(call.name), call.duration_ns()));
    let markers = tables
        .markers
        .iter()
        .map(|marker| (Domain::Marker, view.text(marker.name), marker.duration_ns()));
    let kernels = view
        .traced_kernels()
        .map(|kernel| (Domain::Kernel, view.kernel_name(&kernel), kernel.duration_ns()));
    let copies = view
        .rows::<MemoryCopy>()
        .map(|copy| (Domain::Copy, Operation::of_copy(copy.direction).name(), copy.duration_ns()));
    let memsets = view
        .rows::<Memset>()
        .map(|memset| (Domain::Memset, Operation::MEMSET.name(), memset.duration_ns()));
    let allocations = view.rows::<Allocation>().map(|row| {
        (Domain::of_allocation(&row), Operation::of_allocation(&row).name(), row.duration_ns())
    });
    calls.chain(markers).chain(kernels).chain(copies).chain(memsets).chain(allocations)
}

/// As C's `%.Ne`, whose exponent has a sign and two digits.
pub fn scientific(value: f64, decimals: usize) -> String {
    let text = format!("{value:.decimals$e}");
    let Some((digits, exponent)) = text.split_once('e') else { return text };
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
}
