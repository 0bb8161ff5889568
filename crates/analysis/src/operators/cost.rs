//! Each operator's time, beside the work that its shapes ask for and the roofs above that.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use capture::{LaunchId, OperatorId, OperatorKind, Process};
use rustc_hash::FxHashMap;

use super::{OperatorUse, Pass, Roles, Times};
use crate::Category;
use crate::flops::{Launched, Model, Peaks, Unit, Unknown, Work};
use crate::roofline::Roof;

/// All calls of one operator in one context. Where nothing is known of its work, there is one for
/// each category of its kernels. Every kernel is in exactly one.
#[derive(Clone, Debug)]
pub struct Cost<'a> {
    pub process: &'a Process,
    pub operator: Option<OperatorId>,
    pub category: Category,
    pub pass: Option<Pass>,
    /// 0 without an operator.
    pub calls: u64,
    pub duration_ns: u64,
    /// Of one call.
    pub work: Work,
    /// The longest first.
    pub kernels: Vec<(LaunchId, Times)>,
    pub peaks: Arc<Peaks>,
}

#[derive(Clone, Copy)]
struct Part {
    category: Category,
    launch: LaunchId,
    times: Times,
}

impl OperatorUse {
    /// The longest first.
    pub fn costs<'a>(&self, process: &'a Process) -> Vec<Cost<'a>> {
        let (roles, model) = (Roles::new(process), Model::new(process));
        let launch = |id: LaunchId| &process.tables.launches[id.index()];
        let mut parts = BTreeMap::<_, Vec<Part>>::new();
        for (&(operator, id), &times) in &self.times {
            let category = roles.category(operator, &process.strings[launch(id).name]);
            parts.entry(operator).or_default().push(Part { category, launch: id, times });
        }
        let (mut costs, mut peaks) = (Vec::new(), FxHashMap::default());
        while let Some((operator, mut own)) = parts.pop_last() {
            if let Some(outer) = operator.and_then(|id| doing_the_same(process, id, &own, &parts)) {
                parts.entry(Some(outer)).or_default().extend(own);
                continue;
            }
            own.sort_by_key(|part| (Reverse(part.times.total_ns), part.launch));
            let calls = match operator {
                Some(id) if process.operator(id).kind == OperatorKind::Triton => {
                    own.iter().map(|part| part.times.dispatches).sum()
                }
                _ => operator.map_or(0, |id| self.calls(id)),
            };
            let launched = own.iter().map(|part| Launched {
                kernel: &process.strings[launch(part.launch).name],
                times: part.times.dispatches as f64 / calls as f64,
            });
            let work = operator.map(|id| model.work(id, &launched.collect::<Vec<_>>()));
            let work = work.unwrap_or(Unknown::NoOperator.into());
            let is_whole = work.flops.is_ok() || work.bytes.is_some();
            if !is_whole {
                own.sort_by_key(|part| part.category);
            }
            for parts in own.chunk_by(|a, b| is_whole || a.category == b.category) {
                let device = launch(parts[0].launch).device;
                let peaks = peaks.entry(device);
                costs.push(Cost {
                    process,
                    operator,
                    category: parts[0].category,
                    pass: operator.map(|id| roles.pass(id)),
                    calls,
                    duration_ns: (parts.iter())
                        .fold(0, |sum, part| part.times.total_ns.saturating_add(sum)),
                    work,
                    kernels: parts.iter().map(|part| (part.launch, part.times)).collect(),
                    peaks: peaks.or_insert_with(|| Arc::new(Peaks::of(process, device))).clone(),
                });
            }
        }
        costs.sort_by_key(|cost| (Reverse(cost.duration_ns), cost.operator));
        costs
    }
}

/// An operator of PyTorch around `inner` that launches a part of the same product itself, and
/// whose shapes therefore stand for both.
fn doing_the_same(
    process: &Process,
    inner: OperatorId,
    own: &[Part],
    parts: &BTreeMap<Option<OperatorId>, Vec<Part>>,
) -> Option<OperatorId> {
    let category = own.iter().map(|part| part.category).find(|category| category.is_product())?;
    let is_wrapper = |&id: &OperatorId| {
        let name = &process.strings[process.operator(id).name];
        name.starts_with("aten::") && Category::of_operator(name) == Some(category)
    };
    let mut wrappers = process.operator_chain(inner).skip(1).take_while(is_wrapper);
    wrappers.find(|&id| parts.contains_key(&Some(id)))
}

impl<'a> Cost<'a> {
    pub fn name(&self) -> &'a str {
        let name = self.operator.map(|id| self.process.operator(id).name);
        name.map_or(super::UNATTRIBUTED, |name| &self.process.strings[name])
    }

    /// Of all calls.
    pub fn flops(&self) -> Option<f64> {
        self.work.flops.ok().map(|flops| flops * self.calls as f64)
    }

    pub fn bytes(&self) -> Option<f64> {
        self.work.bytes.map(|bytes| bytes * self.calls as f64)
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = (&'a str, Times)> {
        let Process { strings, tables, .. } = self.process;
        self.kernels.iter().map(|&(id, times)| (&strings[tables.launches[id.index()].name], times))
    }

    /// That of its longest kernel whose name tells.
    pub fn unit(&self) -> Option<Unit> {
        self.kernel_names().find_map(|(name, _)| Unit::of_kernel(name))
    }

    pub fn compute_roof(&self) -> Option<&Roof> {
        let element = self.work.element?;
        if Category::of_operator(self.name()).is_some_and(Category::is_product) {
            self.peaks.for_product(element, self.unit())
        } else {
            self.peaks.for_elementwise(element)
        }
    }

    /// The roof that bounds it, and the time that its calls would take at that roof.
    pub fn bound(&self) -> Option<(&Roof, f64)> {
        let at = |roof: Option<_>, amount: Option<f64>| {
            roof.zip(amount).map(|(roof, amount): (&Roof, _)| (roof, amount / roof.peak))
        };
        let by_memory = at(self.peaks.memory(), self.bytes());
        match at(self.compute_roof(), self.flops()) {
            Some(by_compute) => {
                Some(by_memory.filter(|it| it.1 > by_compute.1).unwrap_or(by_compute))
            }
            None => by_memory.filter(|_| !self.category.is_product()),
        }
    }
}
