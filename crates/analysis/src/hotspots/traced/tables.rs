//! The views of thread traces.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::super::SourceFiles;
use super::super::tables::{counts, place, share};
use super::{Cycles, Instruction, TracedKernel};
use crate::{Cell, Column, Fit, Kind, Table, row};

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    MostCycles,
    Code,
}

pub fn by_kernel(kernels: &[TracedKernel]) -> Table {
    let mut table = table([Column::new("waves", "Waves", Kind::Count)], []);
    let whole = kernels.iter().map(|kernel| kernel.cycles.total()).sum();
    for kernel in kernels {
        table.push(
            [row![Cell::known(&kernel.name), kernel.waves], cells(&kernel.cycles, whole)].concat(),
        );
    }
    table.titled("Cycles of the traced waves by kernel")
}

pub fn by_line(kernels: &[TracedKernel], order: Order) -> Table {
    let mut lines = BTreeMap::<_, Cycles>::new();
    for (position, kernel) in kernels.iter().enumerate() {
        for (instruction, cycles) in &kernel.instructions {
            lines.entry((position, &*instruction.file, instruction.line)).or_default().add(cycles);
        }
    }
    let mut table =
        table(place_columns(), [Column::for_people("Source", Kind::Text).fitted(Fit::Spare)]);
    let mut sources = SourceFiles::default();
    for (&(position, file, line), cycles) in sorted(lines.iter(), order) {
        let (kernel, source) = (&kernels[position], sources.line(file, line).map(str::trim));
        table.push(
            [place(&kernel.name, file, line), cells(cycles, kernel.cycles.total()), row![source]]
                .concat(),
        );
    }
    table.titled("Cycles by source line")
}

pub fn by_instruction(kernels: &[TracedKernel], order: Order) -> Table {
    let own = [
        Column::for_scripts("code_object", Kind::Exact),
        Column::new("offset", "Offset", Kind::Exact),
        Column::new("instruction", "Instruction", Kind::Text),
    ];
    let awaited =
        [Column::for_people("Waits for", Kind::Text), Column::for_scripts("waits_for", Kind::Text)];
    let mut table = table(place_columns().into_iter().chain(own), awaited);
    let all = kernels.iter().flat_map(|kernel| {
        kernel.instructions.iter().map(move |(instruction, cycles)| ((kernel, instruction), cycles))
    });
    for ((kernel, instruction), cycles) in sorted(all, order) {
        let Instruction { code_object, offset, text, file, line, .. } = &**instruction;
        let mut awaited: Vec<_> = cycles.awaited.iter().collect();
        awaited.sort_by_key(|(_, cycles)| Reverse(**cycles));
        let main = awaited.first().map(|(other, _)| {
            format!("{} at {:#x}", other.text.split(' ').next().unwrap_or_default(), other.offset)
        });
        let each: Vec<_> = awaited
            .iter()
            .map(|(other, cycles)| (format!("{:#x}", other.offset), **cycles))
            .collect();
        let mut row = place(&kernel.name, file, *line);
        row.extend(row![*code_object, format!("{offset:#x}"), text.as_str()]);
        row.extend(cells(cycles, kernel.cycles.total()));
        row.extend(row![main, counts(&each)]);
        table.push(row);
    }
    table.titled("Cycles by instruction")
}

fn sorted<'a, T>(
    rows: impl Iterator<Item = (T, &'a Cycles)>,
    order: Order,
) -> Vec<(T, &'a Cycles)> {
    let mut rows: Vec<_> = rows.collect();
    if order == Order::MostCycles {
        rows.sort_by_key(|(_, cycles)| Reverse(cycles.total()));
    }
    rows
}

/// The kernel, `before`, the columns of [`cells`], and `after`.
fn table(
    before: impl IntoIterator<Item = Column>,
    after: impl IntoIterator<Item = Column>,
) -> Table {
    let cycles = [
        Column::for_people("Share", Kind::Percent),
        Column::new("hits", "Hits", Kind::Count),
        Column::new("latency", "Latency", Kind::Count),
        Column::new("stall", "Stall", Kind::Count),
        Column::new("idle", "Idle", Kind::Count),
        Column::new("top_stall", "Top stall", Kind::Text),
        Column::for_scripts("stalls", Kind::Text),
    ];
    let kernel = [Column::new("kernel", "Kernel", Kind::Kernel)];
    Table::new(kernel.into_iter().chain(before).chain(cycles).chain(after))
}

fn cells(cycles: &Cycles, whole: u64) -> Vec<Cell> {
    let mut causes: Vec<_> =
        cycles.causes.iter().map(|(cause, cycles)| (*cause, *cycles)).collect();
    causes.sort_by_key(|(_, cycles)| Reverse(*cycles));
    let (top, &Cycles { hits, latency, stall, idle, .. }) =
        (causes.first().map(|cause| cause.0), cycles);
    row![share(cycles.total(), whole), hits, latency, stall, idle, top, counts(&causes)]
}

fn place_columns() -> [Column; 3] {
    let shown = Column::for_people("Line", Kind::Text).fitted(Fit::KeepEnd);
    [Column::for_scripts("file", Kind::Text), Column::for_scripts("line", Kind::Exact), shown]
}
