//! The views of a profile's hot spots. Each is sorted by samples, most first.

use std::cmp::Reverse;
use std::fmt::Display;

use super::{HotKernel, HotLine, SourceFiles, Tally};
use crate::operators::Location;
use crate::{Cell, Column, Kind, Table, row, units};

const STALLS_SHOWN: usize = 3;

pub fn by_kernel(kernels: &[HotKernel]) -> Table {
    let mut table = Table::new([
        Column::new("kernel", "Kernel", Kind::Kernel),
        Column::new("samples", "Samples", Kind::Count),
        Column::for_people("Share", Kind::Percent),
        Column::for_people("Issued", Kind::Percent),
        Column::for_people("Stalls", Kind::Text),
        Column::for_scripts("top_stall", Kind::Text),
        Column::for_scripts("issued", Kind::Count),
        Column::for_scripts("stalls", Kind::Text),
    ]);
    let whole: u64 = kernels.iter().map(|kernel| kernel.tally.samples()).sum();
    for HotKernel { name, tally, .. } in kernels {
        let (samples, issued) = (tally.samples(), tally.issued(true));
        let issued_share = issued.map(|issued| share(issued, samples));
        let mut cells = row![Cell::known(name), samples, share(samples, whole), issued_share];
        cells.extend(row![stall_shares(tally), tally.top_stall(), issued, counts(&tally.stalls())]);
        table.push(cells);
    }
    table.titled("Samples by kernel")
}

pub fn by_line(kernels: &[HotKernel]) -> Table {
    let mut table = table_of_places([
        Column::for_people("Of kernel", Kind::Percent),
        Column::new("top_stall", "Top stall", Kind::Text),
        Column::for_people("Source", Kind::Text),
    ]);
    let mut lines: Vec<_> = lines(kernels).collect();
    lines.sort_by_cached_key(|(_, line)| Reverse(line.tally.samples()));
    let mut sources = SourceFiles::default();
    for (kernel, line) in lines {
        let samples = line.tally.samples();
        let source = sources.line(line.file, line.line).map(str::trim);
        let mut cells = place(&kernel.name, line.file, line.line);
        cells.extend(row![
            samples,
            share(samples, kernel.tally.samples()),
            line.tally.top_stall(),
            source
        ]);
        table.push(cells);
    }
    table.titled("Samples by source line")
}

pub fn by_instruction(kernels: &[HotKernel]) -> Table {
    let mut table = table_of_places([
        Column::new("top_stall", "Top stall", Kind::Text),
        Column::new("offset", "Offset", Kind::Exact),
        Column::new("instruction", "Instruction", Kind::Text),
        Column::for_scripts("issued", Kind::Count),
        Column::for_scripts("stalls", Kind::Text),
    ]);
    let instructions = lines(kernels)
        .flat_map(|(kernel, line)| line.instructions.iter().map(move |one| (kernel, line, one)));
    let mut instructions: Vec<_> = instructions.collect();
    instructions.sort_by_cached_key(|(.., instruction)| Reverse(instruction.tally.samples()));
    for (kernel, line, instruction) in instructions {
        let (site, tally) = (instruction.site, &instruction.tally);
        let offset = site.offset.map(|offset| format!("{offset:#x}"));
        let mut cells = place(&kernel.name, line.file, line.line);
        cells.extend(row![tally.samples(), tally.top_stall(), offset, Cell::known(site.text)]);
        cells.extend(row![tally.issued(true), counts(&tally.stalls())]);
        table.push(cells);
    }
    table.titled("Samples by instruction")
}

/// What the samples do not tell, and how to get it.
pub fn gaps(kernels: &[HotKernel]) -> Vec<String> {
    let whole: u64 = kernels.iter().map(|kernel| kernel.tally.samples()).sum();
    let instructions = lines(kernels).flat_map(|(_, line)| &line.instructions);
    let lineless = instructions.filter(|one| one.site.file.is_empty() && !one.site.text.is_empty());
    let lineless: u64 = lineless.map(|instruction| instruction.tally.samples()).sum();
    let mut gaps = Vec::new();
    if lineless > 0 {
        gaps.push(format!(
            "{} of the samples lie in code without line information. Build it with `nvcc -lineinfo` \
             or `hipcc -gline-tables-only`; for torch.compile set TRITON_DISABLE_LINE_INFO=0.",
            units::percent(share(lineless, whole))
        ));
    }
    if kernels.iter().any(|kernel| kernel.tally.issued(true).is_none()) {
        gaps.push("Host-trap samples have no stall reason; stochastic sampling gives one.".into());
    }
    if kernels.iter().any(|kernel| kernel.name.is_empty()) {
        gaps.push(
            "Some samples name no kernel. Give the folder that also has their kernel trace.".into(),
        );
    }
    gaps
}

fn lines<'k, 'a>(
    kernels: &'k [HotKernel<'a>],
) -> impl Iterator<Item = (&'k HotKernel<'a>, &'k HotLine<'a>)> {
    kernels.iter().flat_map(|kernel| kernel.lines.iter().map(move |line| (kernel, line)))
}

/// Starts with the columns of [`place`], and the samples.
fn table_of_places(more: impl IntoIterator<Item = Column>) -> Table {
    let first = [
        Column::new("kernel", "Kernel", Kind::Kernel),
        Column::for_scripts("file", Kind::Text),
        Column::for_scripts("line", Kind::Exact),
        Column::for_people("Line", Kind::Text),
        Column::new("samples", "Samples", Kind::Count),
    ];
    Table::new(first.into_iter().chain(more))
}

pub(super) fn place(kernel: &str, file: &str, line: u32) -> Vec<Cell> {
    let location = (!file.is_empty()).then_some(Location { file, line });
    let (line, shown) = (location.map(|_| line), location.map(|location| location.to_string()));
    row![Cell::known(kernel), Cell::known(file), line, shown]
}

pub(super) fn share(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}

/// As `long_scoreboard 92.0%, wait 5.1%`.
fn stall_shares(tally: &Tally) -> Cell {
    let stalls = tally.stalls().into_iter().take(STALLS_SHOWN).map(|(reason, samples)| {
        format!("{reason} {}", units::percent(share(samples, tally.samples())))
    });
    Cell::known(&stalls.collect::<Vec<_>>().join(", "))
}

/// As `long_scoreboard=920 wait=51`.
pub(super) fn counts(reasons: &[(impl Display, u64)]) -> Cell {
    let counts = reasons.iter().map(|(reason, samples)| format!("{reason}={samples}"));
    Cell::known(&counts.collect::<Vec<_>>().join(" "))
}
