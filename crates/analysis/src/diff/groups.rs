//! Sorts a capture's kernels into the groups that are compared.

use std::collections::BTreeMap;

use capture::{Capture, Kernel, Operator, OperatorId, OperatorKind, Process, Timed};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::operators::{Attributions, outwards};
use crate::{Durations, KernelFilter};

/// What both captures have, and can therefore be matched by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    Kernel,
    Operator,
    OperatorAndShape,
}

impl Basis {
    pub fn common_to(captures: [&Capture; 2]) -> Self {
        let both = |has: fn(&Process) -> bool| {
            captures.iter().all(|capture| capture.processes.iter().any(has))
        };
        if !both(|process| {
            !process.tables.attributions.is_empty()
                && process.tables.operators.iter().any(is_computation)
        }) {
            Self::Kernel
        } else if both(|process| {
            process.tables.operators.iter().any(|operator| !operator.shapes.is_empty())
        }) {
            Self::OperatorAndShape
        } else {
            Self::Operator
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
    /// In the order of the table, which is that of launch.
    pub durations: Vec<u64>,
    /// The same launches, by kernel and launch shape.
    pub alike: Vec<Durations>,
    /// The process and dispatch ids, if there are counters.
    pub counted: Vec<(u32, u32)>,
    /// The time of each kernel in it.
    pub kernels: BTreeMap<&'a str, u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Operator(OperatorId),
    Kernel,
    Unknown,
}

pub fn groups<'a>(
    capture: &'a Capture,
    basis: Basis,
    filter: &KernelFilter,
) -> BTreeMap<Key, Group<'a>> {
    let (mut positions, mut groups) = (BTreeMap::new(), Vec::new());
    for process in &capture.processes {
        let origin = origins(process, basis);
        let mut known = FxHashMap::default();
        let launches = &process.tables.launches;
        let kept: Vec<_> =
            launches.iter().map(|one| filter.keeps(&process.strings[one.name])).collect();
        for kernel in process.tables.kernels.iter().filter(|one| kept[one.launch_id.index()]) {
            let origin = origin(kernel);
            let (position, alike) = known.entry((origin, kernel.launch_id)).or_insert_with(|| {
                let (key, name) = describe(process, origin, process.kernel_name(kernel), basis);
                let position = positions.entry(key).or_insert_with(|| {
                    groups.push(Group { name, ..Group::default() });
                    groups.len() - 1
                });
                (*position, Durations::default())
            });
            let group = &mut groups[*position];
            alike.add(kernel.duration_ns());
            group.durations.push(kernel.duration_ns());
            if !process.tables.counters.is_empty() {
                group.counted.push((process.info.pid, kernel.dispatch_id));
            }
        }
        let mut by_shape = FxHashMap::<_, Durations>::default();
        for ((_, launch_id), (position, alike)) in known {
            let launch = &launches[launch_id.index()];
            by_shape
                .entry((position, launch.name, launch.grid_threads()))
                .or_default()
                .merge(&alike);
        }
        for ((position, name, _), alike) in by_shape {
            let total = groups[position].kernels.entry(&process.strings[name]).or_default();
            *total = total.saturating_add(alike.total_ns);
            groups[position].alike.push(alike);
        }
    }
    positions
        .into_iter()
        .map(|(key, position)| (key, std::mem::take(&mut groups[position])))
        .collect()
}

fn origins(process: &Process, basis: Basis) -> impl Fn(&Kernel) -> Origin {
    let by_operator = (basis != Basis::Kernel).then(|| {
        let launched: FxHashSet<_> =
            process.tables.api_calls.iter().map(|call| call.correlation_id).collect();
        (Attributions::new(process), launched)
    });
    move |kernel| match &by_operator {
        Some((attributions, launched)) => match attributions.operator_id(kernel) {
            Some(operator) => Origin::Operator(operator),
            None if launched.is_empty() || launched.contains(&kernel.correlation_id) => {
                Origin::Kernel
            }
            None => Origin::Unknown,
        },
        None => Origin::Kernel,
    }
}

fn describe(process: &Process, origin: Origin, kernel: &str, basis: Basis) -> (Key, String) {
    let operator = match origin {
        Origin::Operator(id) => portable_operator(process, id),
        Origin::Kernel => None,
        Origin::Unknown => return (Key::NoLaunchRecord, "(no launch record)".to_owned()),
    };
    let Some(operator) = operator else {
        return (Key::Kernel(portable_name(kernel)), kernel.to_owned());
    };
    let shapes =
        if basis == Basis::OperatorAndShape { &process.strings[operator.shapes] } else { "" };
    let name = format!("{} {}", &process.strings[operator.name], tensor_shapes(shapes));
    (Key::Operator(name.clone()), name.trim_end().to_owned())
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

/// `[[8, 128], [], [128]]` becomes `8x128, 128`. Recorders disagree on listing scalars.
fn tensor_shapes(shapes: &str) -> String {
    let sizes = shapes
        .split(['[', ']'])
        .filter(|part| part.contains(|letter: char| letter.is_ascii_digit()));
    sizes.map(|sizes| sizes.replace(' ', "").replace(',', "x")).collect::<Vec<_>>().join(", ")
}
