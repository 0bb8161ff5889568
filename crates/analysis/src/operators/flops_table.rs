//! FLOPs and bytes for each operator and shape, whichever layer it ran in.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{Cost, Throughput};
use crate::flops::{Inputs, Unknown};
use crate::roofline::Roof;
use crate::{Category, Cell, Column, Fit, Kind, Table, kernel_label_within, row, units};

/// More would crowd out the numbers.
const MOST_SHOWN_TENSORS: usize = 3;
const SHORT_NAME_WIDTH: usize = 22;
const ABBREVIATIONS: [(&str, &str); 6] = [
    ("scaled_dot_product", "sdp"),
    ("convolution", "conv"),
    ("attention", "attn"),
    ("_with_indices", ""),
    ("_backward", "_bwd"),
    ("_forward", ""),
];

/// The calls of one operator on inputs of one shape and type.
pub struct Rate<'c, 'a> {
    /// The longest first.
    pub costs: Vec<&'c Cost<'a>>,
    pub duration_ns: u64,
}

impl<'c, 'a> Rate<'c, 'a> {
    /// The longest first.
    pub fn all(costs: &'c [Cost<'a>]) -> Vec<Self> {
        let mut rates = IndexMap::<_, Self>::new();
        for cost in costs {
            let known = (cost.work.flops.err(), cost.work.bytes.is_some());
            let key = (cost.name(), texts(cost), cost.category, known);
            let rate = rates.entry(key).or_insert(Self { costs: Vec::new(), duration_ns: 0 });
            rate.costs.push(cost);
            rate.duration_ns = rate.duration_ns.saturating_add(cost.duration_ns);
        }
        let mut rates: Vec<_> = rates.into_values().collect();
        rates.sort_by_key(|rate| Reverse(rate.duration_ns));
        rates
    }

    pub fn sum(&self, amount: impl Fn(&Cost<'a>) -> Option<f64>) -> Option<f64> {
        self.costs.iter().map(|cost| amount(cost)).sum()
    }

    /// The roof that bounds it, and how near it comes in percent.
    pub fn nearest_roof(&self) -> Option<(&'c Roof, f64)> {
        let least_ns = self.sum(|cost| Some(cost.bound()?.1)).filter(|_| self.duration_ns > 0)?;
        Some((self.costs[0].bound()?.0, 100.0 * least_ns / self.duration_ns as f64))
    }

    /// As `cudnn_conv_bwd_input`.
    pub fn short_name(&self) -> String {
        let name = self.costs[0].name();
        let Some(bare) = name.strip_prefix("aten::") else {
            return kernel_label_within(name, SHORT_NAME_WIDTH).into();
        };
        let shorten = |name: String, (long, short)| name.replace(long, short);
        ABBREVIATIONS.into_iter().fold(bare.trim_start_matches('_').into(), shorten)
    }

    /// Of the tensors that say how much work it is, as `8x128 128x64`.
    pub fn short_shapes(&self) -> String {
        let (&Cost { process, operator, .. }, name) = (self.costs[0], self.costs[0].name());
        let inputs = operator.map(|id| Inputs::of(process, process.operator(id)));
        let (skipped, most) = match Category::of_operator(name) {
            Some(Category::Matmul) => (usize::from(name.contains("add")), 2),
            Some(Category::Convolution) => {
                (usize::from(name.ends_with("::convolution_backward")), 2)
            }
            Some(Category::Normalization) => (0, 1),
            _ => (0, MOST_SHOWN_TENSORS),
        };
        let tensors = inputs.iter().flat_map(|inputs| &inputs.tensors).skip(skipped);
        let mut shapes: Vec<_> = (tensors.filter(|tensor| !tensor.sizes.is_empty()).take(most))
            .map(|tensor| tensor.sizes.iter().map(u64::to_string).collect::<Vec<_>>().join("x"))
            .collect();
        if most == MOST_SHOWN_TENSORS {
            shapes.dedup();
        }
        shapes.join(" ")
    }

    fn cells(&self) -> Vec<Cell> {
        let first = self.costs[0];
        let ([shapes, types], cause) = (texts(first), first.work.flops.err());
        let calls = first.operator.map(|_| self.costs.iter().map(|cost| cost.calls).sum::<u64>());
        let (flops, bytes) = (self.sum(Cost::flops), self.sum(Cost::bytes));
        let unmasked = self.sum(|cost| Some(cost.work.unmasked_flops? * cost.calls as f64));
        let whole = |amount: Option<f64>| {
            amount.map_or(Cell::Missing, |it| Cell::Integer(it.round() as i128))
        };
        let tera = [flops, bytes].map(|amount| {
            amount.filter(|_| self.duration_ns > 0).map(|it| it / self.duration_ns as f64 / 1e3)
        });
        let roof = self.nearest_roof();
        let is_named_by_category = first.work.flops == Err(Unknown::NoOperator);
        let detail =
            if is_named_by_category { first.category.label().into() } else { self.short_shapes() };
        let mut cells = row![first.name(), self.short_name(), Cell::known(shapes), detail];
        cells.extend(row![
            first.category.label(),
            calls,
            self.duration_ns,
            whole(flops),
            whole(bytes)
        ]);
        cells.extend(tera.map(|rate| rate.map(units::rate).into()));
        cells.extend(row![roof.map(|it| it.1), roof.map(|it| &it.0.name), Cell::known(types)]);
        cells.extend(row![tera[0], tera[1], whole(unmasked), cause.map(|cause| cause.to_string())]);
        cells
    }
}

fn texts<'a>(cost: &Cost<'a>) -> [&'a str; 2] {
    let operator = cost.operator.map(|id| *cost.process.operator(id)).unwrap_or_default();
    [operator.shapes, operator.types].map(|text| &cost.process.strings[text])
}

pub fn flops_table(costs: &[Cost]) -> Table {
    let mut table = Table::new([
        Column::for_scripts("operator", Kind::Text),
        Column::for_people("Operator", Kind::Text).fitted(Fit::KeepEnd),
        Column::for_scripts("shapes", Kind::Text),
        Column::for_people("Shapes", Kind::Text),
        Column::for_scripts("category", Kind::Text),
        Column::new("calls", "Calls", Kind::Count).fitted(Fit::Spare),
        Column::new("duration_ns", "Time", Kind::Duration),
        Column::for_scripts("flops", Kind::Count),
        Column::for_scripts("bytes", Kind::Bytes),
        Column::for_people("TFLOP/s", Kind::Number),
        Column::for_people("TB/s", Kind::Number),
        Column::new("percent_of_roof", "Of roof", Kind::Percent),
        Column::new("roof", "Roof", Kind::Text).fitted(Fit::Spare),
        Column::for_scripts("types", Kind::Text),
        Column::for_scripts("tflops", Kind::Number),
        Column::for_scripts("terabytes_per_second", Kind::Number),
        Column::for_scripts("unmasked_flops", Kind::Count),
        Column::for_scripts("note", Kind::Text),
    ]);
    Rate::all(costs).iter().for_each(|rate| table.push(rate.cells()));
    Table { notes: notes(costs), ..table }
}

/// The total, the roofs, and what is missing.
pub fn notes(costs: &[Cost]) -> Vec<String> {
    let all_ns: f64 = costs.iter().map(|cost| cost.duration_ns as f64).sum();
    let total = Throughput::of(costs).tflops(all_ns).map(|tflops| {
        let rate = units::flop_rate(1e12 * tflops);
        format!(
            "Products, convolutions and attention do {rate} over the time of all these kernels."
        )
    });
    let mut roofs: Vec<&Roof> = Vec::new();
    let mut missing = BTreeMap::<Unknown, f64>::new();
    for cost in costs {
        roofs.extend(cost.bound().map(|it| it.0).filter(|roof| !roofs.contains(roof)));
        if let Some(cause) =
            cost.work.flops.err().filter(|_| cost.category != Category::Communication)
        {
            *missing.entry(cause).or_default() += 100.0 * cost.duration_ns as f64 / all_ns.max(1.0);
        }
    }
    let roofs = if roofs.is_empty() {
        costs.iter().any(|cost| cost.work.flops.is_ok()).then(|| {
            "No roof is known for this GPU. `warpwave record --counters roof` measures them.".into()
        })
    } else {
        Some(format!(
            "Roofs: {}.",
            roofs.iter().map(|roof| roof.to_string()).collect::<Vec<_>>().join(", ")
        ))
    };
    let has_shapes = costs.iter().any(|cost| !texts(cost)[0].is_empty());
    let missing = missing.into_iter().map(|(cause, share)| {
        let fix = match cause {
            Unknown::NoShapes if !has_shapes => " `warpwave record --operators` records them, and torch.profiler with record_shapes=True.",
            Unknown::Stride | Unknown::Gradients | Unknown::Mask => {
                " `warpwave record --operators` records that."
            }
            _ => "",
        };
        format!("No FLOPs for {} of the time: {cause}.{fix}", units::percent(share))
    });
    let is_over = |cost: &Cost| cost.bound().is_some_and(|it| it.1 > cost.duration_ns as f64);
    let over = costs.iter().any(is_over).then(|| {
        "Above 100%, data came from a cache, or the algorithm needs fewer FLOPs (Winograd, FFT).".into()
    });
    total.into_iter().chain(roofs).chain(over).chain(missing).collect()
}
