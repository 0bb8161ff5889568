//! Sorts a run's kernels into the groups that are compared.

use std::collections::BTreeMap;

use capture::{Operator, OperatorId, OperatorKind, Process};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::subject::{Measured, Subject};
use crate::flops::Inputs;
use crate::operators::{Pass, Roles, outwards};
use crate::tally::KernelUse;
use crate::{Category, Durations, KernelFilter};

/// What both captures have, and can therefore be matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Kernel,
    Operator,
    OperatorAndShape,
    /// What an operator does, whatever it is called: a compiler lowers `linear` to `mm`.
    Role {
        has_shapes: bool,
    },
}

impl Basis {
    pub fn common_to(subjects: [&Subject; 2]) -> Self {
        let both = |has: fn(&Process) -> bool| {
            subjects.iter().all(|one| one.capture.processes.iter().any(has))
        };
        let is_attributed = subjects
            .iter()
            .all(|one| one.kernels().any(|(_, kernel, _)| kernel.operator.is_some()));
        if !is_attributed || !both(|process| process.tables.operators.iter().any(is_computation)) {
            Self::Kernel
        } else if both(|process| process.tables.operators.iter().any(|one| !one.shapes.is_empty()))
        {
            Self::OperatorAndShape
        } else {
            Self::Operator
        }
    }

    /// What may match where this does not.
    pub fn looser(self) -> Option<Self> {
        let is_strict = matches!(self, Self::Operator | Self::OperatorAndShape);
        is_strict.then_some(Self::Role { has_shapes: self == Self::OperatorAndShape })
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Kernel => "kernel name",
            Self::Operator => "operator",
            Self::OperatorAndShape => "operator and shape",
            Self::Role { .. } => "what each operator does",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Operator(String),
    Kernel(String),
    NoLaunchRecord,
}

#[derive(Clone, Debug, Default)]
pub struct Group<'a> {
    pub name: String,
    pub all: Durations,
    /// The first launches, for pairing them.
    pub first: Vec<u64>,
    /// The launches by kernel and grid.
    pub alike: Vec<Durations>,
    /// The process and dispatch ids, if there are counters.
    pub counted: Vec<(u32, u32)>,
    /// The time of each kernel in it.
    pub kernels: BTreeMap<&'a str, u64>,
}

pub fn groups<'a>(
    subject: &Subject<'a>,
    basis: Basis,
    filter: &KernelFilter,
) -> BTreeMap<Key, Group<'a>> {
    let (mut groups, mut alike) = (BTreeMap::<Key, Group>::new(), FxHashMap::default());
    for (run, kernel, Measured { first, counted, lacks_call }) in subject.kernels() {
        let (process, name) = (run.process, run.judged.kernel_name(kernel));
        if !filter.keeps(name) {
            continue;
        }
        let (key, group_name) = match basis {
            Basis::Kernel => None,
            _ if *lacks_call && kernel.operator.is_none() => {
                Some((Key::NoLaunchRecord, "(no launch record)".to_owned()))
            }
            _ => operator_name(process, run.judged.roles(), kernel, basis)
                .map(|name| (Key::Operator(name.clone()), name)),
        }
        .unwrap_or_else(|| (Key::Kernel(portable_name(name)), name.to_owned()));
        let grid = process.tables.launches[kernel.launch.index()].grid_threads();
        let group =
            groups.entry(key).or_insert_with(|| Group { name: group_name, ..Group::default() });
        let position = *alike.entry((group.name.clone(), name, grid)).or_insert_with(|| {
            group.alike.push(Durations::default());
            group.alike.len() - 1
        });
        group.alike[position].merge(&kernel.durations);
        group.all.merge(&kernel.durations);
        group.first.extend(first);
        group.counted.extend(counted.iter().map(|&dispatch_id| (process.info.pid, dispatch_id)));
        let total_ns = group.kernels.entry(name).or_default();
        *total_ns = total_ns.saturating_add(kernel.durations.total_ns);
    }
    groups
}

fn operator_name(
    process: &Process,
    roles: &Roles,
    kernel: &KernelUse,
    basis: Basis,
) -> Option<String> {
    let innermost = kernel.operator?;
    let operator = portable_operator(process, innermost)?;
    let name = match basis {
        Basis::Role { has_shapes } => {
            let pass = kernel
                .pass
                .filter(|&pass| pass != Pass::Forward)
                .map(|pass| format!("({})", pass.label()));
            let weights = (has_shapes && kernel.category == Category::Matmul)
                .then(|| weights(process, process.operator(innermost)));
            let words =
                [Some(roles.common_name(innermost, kernel.category).to_owned()), weights, pass];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        }
        Basis::OperatorAndShape => format!(
            "{} {}",
            &process.strings[operator.name],
            tensor_shapes(process, operator).join(", ")
        ),
        Basis::Operator | Basis::Kernel => process.strings[operator.name].to_owned(),
    };
    Some(name.trim_end().to_owned())
}

/// Demanglers disagree on spaces, and on how to write the `.kd` of AMD's symbols.
fn portable_name(kernel: &str) -> String {
    let name = kernel.replace(' ', "");
    let bare = ["(.kd)", "[clone.kd]", ".kd"].iter().find_map(|end| name.strip_suffix(end));
    bare.unwrap_or(&name).to_owned()
}

/// The outermost `aten` operator, which the program called itself. Those inside it differ between
/// vendors, as `cudnn_convolution` and `miopen_convolution` do.
fn portable_operator(process: &Process, innermost: OperatorId) -> Option<&Operator> {
    let nest = || outwards(process, innermost).take_while(|operator| is_computation(operator));
    nest()
        .filter(|operator| process.strings[operator.name].starts_with("aten::"))
        .last()
        .or(nest().next())
}

fn is_computation(operator: &Operator) -> bool {
    matches!(operator.kind, OperatorKind::Operator | OperatorKind::Triton)
}

/// As `8x128`. Recorders disagree on listing scalars, so those are left out.
fn tensor_shapes(process: &Process, operator: &Operator) -> Vec<String> {
    let tensors = Inputs::of(process, operator).tensors.into_iter();
    tensors
        .filter(|tensor| !tensor.sizes.is_empty())
        .map(|tensor| tensor.sizes.iter().join("x"))
        .collect()
}

/// The second factor of a product, which a compiler does not flatten. A bias has one dimension.
fn weights(process: &Process, operator: &Operator) -> String {
    let shapes = tensor_shapes(process, operator).into_iter();
    shapes.filter(|shape| shape.contains('x')).nth(1).unwrap_or_default()
}
