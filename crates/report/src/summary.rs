//! A [`Summary`] for the terminal and for scripts.

use analysis::findings::Finding;
use analysis::ranks::Job;
use analysis::summary::{KernelTotals, Summary};
use analysis::units::{self, counted, duration, percent};
use analysis::{Table, kernel_label};
use serde_json::{Value, json};

use crate::{json_rows, paragraph, printable, terminal_table};

const OPERATOR_WIDTH: usize = 60;

/// How much of a summary the terminal shows.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub width: u16,
    /// Of each table.
    pub rows: usize,
    pub findings: usize,
    /// Whether each kernel also gets its full name and its launch.
    pub kernel_details: bool,
}

pub fn summary_text(summary: &Summary, layout: Layout) -> String {
    let wrap = |text: &str| paragraph(text, "", layout.width);
    let opening = headline(summary).into_iter().chain(summary.caveats.iter().cloned());
    let mut sections = vec![opening.map(|sentence| wrap(&sentence)).collect::<String>()];
    let findings = summary.findings.iter().take(layout.findings).zip(1..);
    sections.extend(
        findings.map(|(finding, number)| finding_text(summary, finding, number, layout.width)),
    );
    let more = summary.findings.len().saturating_sub(layout.findings) as u64;
    sections.extend((more > 0).then(|| {
        wrap(&format!(
            "{} not shown; see `warpwave report --rows 0`.",
            counted(more, "smaller finding")
        ))
    }));
    sections.extend(
        summary
            .questions
            .iter()
            .map(|open| wrap(&open.question) + &command_text(&open.words, layout.width)),
    );
    let tables = [
        &summary.kernel_table(),
        &summary.copies,
        &summary.calls,
        &summary.ranges,
        &summary.gpu_table(),
    ];
    sections.extend(
        tables
            .into_iter()
            .filter(|table| !table.rows.is_empty())
            .map(|table| top_rows(table, layout)),
    );
    sections.extend(summary.job.iter().map(|job| top_rows(&job.rank_table(), layout)));
    let detailed = summary.kernels.iter().take(if layout.kernel_details { layout.rows } else { 0 });
    sections.extend(detailed.map(|kernel| kernel_text(kernel, layout.width)));
    sections.join("\n")
}

pub fn summary_json(summary: &Summary) -> Value {
    json!({
        "complete": summary.is_complete,
        "kernel_count": summary.kernel_count,
        "kernel_ns": summary.kernel_ns,
        "gpu_busy_ns": summary.gpu_busy_ns(),
        "critical_path": summary.critical_path,
        "findings": summary.findings,
        "questions": summary.questions,
        "losses": json_rows(&summary.losses),
        "processes": json_rows(&summary.processes),
        "gpus": json_rows(&summary.gpu_table()),
        "ranks": json_rows(&summary.job.as_ref().map(Job::rank_table).unwrap_or_default()),
        "kernels": json_rows(&summary.kernel_table()),
        "copies": json_rows(&summary.copies),
        "calls": json_rows(&summary.calls),
        "ranges": json_rows(&summary.ranges),
    })
}

/// The answer in one or two sentences.
pub(crate) fn headline(summary: &Summary) -> Vec<String> {
    let kernels = match (counted(summary.kernel_count, "kernel"), summary.kernel_ns) {
        (kernels, 0) if summary.kernel_count > 0 => format!("{kernels} ran, for an unknown time"),
        (kernels, ns) => format!("{kernels} ran for {}", duration(ns as f64)),
    };
    let busy_ns: f64 = summary.gpus.iter().map(|gpu| gpu.work.busy_ns as f64).sum();
    let span_ns: f64 = summary.gpus.iter().map(|gpu| gpu.span_ns() as f64).sum();
    if summary.kernel_count == 0 && summary.gpus.is_empty() {
        return vec!["No GPU work was recorded.".to_owned()];
    }
    if summary.is_disturbed || span_ns == 0.0 {
        let reason =
            "Under counters or sampling, times include their cost, and idle time is not judged.";
        return std::iter::once(format!("{kernels}."))
            .chain(summary.is_disturbed.then(|| reason.to_owned()))
            .collect();
    }
    let (busy, span) =
        (percent(100.0 * busy_ns / span_ns), duration(span_ns / summary.gpus.len() as f64));
    let first = match summary.gpus.len() {
        1 => format!("The GPU was busy for {busy} of {span}; {kernels}."),
        gpus => format!("{gpus} GPUs were busy for {busy} of {span} on average; {kernels}."),
    };
    let path = summary.critical_path;
    let parts = path.parts().into_iter().filter(|&(_, ns)| ns > 0);
    let shares = parts
        .map(|(part, ns)| format!("{} {part}", percent(100.0 * ns as f64 / path.total_ns as f64)));
    vec![first, format!("Critical path: {}.", shares.collect::<Vec<_>>().join(", "))]
}

/// Continued as a shell continues it, and never within a word, so that it can be pasted.
fn command_text(words: &[String], width: u16) -> String {
    const CONTINUED: &str = " \\";
    let (mut text, mut line) = (String::new(), " ".to_owned());
    for word in words.iter().map(|word| format!(" {}", printable(word))) {
        if line.len() + word.len() + CONTINUED.len() > usize::from(width) {
            text += &format!("{line}{CONTINUED}\n");
            line = "   ".to_owned();
        }
        line += &word;
    }
    text + &line + "\n"
}

fn finding_text(summary: &Summary, finding: &Finding, number: usize, width: u16) -> String {
    let (saving, share) = (duration(finding.saving_ns as f64), percent(finding.saving_pct));
    let title = format!("{}: could save {saving} ({share})", finding.rule.name());
    let mut text = paragraph(&title, &format!("{number}. "), width)
        + &paragraph(&finding.evidence, "   ", width);
    let place = whereabouts(summary, finding);
    if !place.is_empty() {
        text += &paragraph(&place, "   Where: ", width);
    }
    text + &paragraph(&finding.next_step, "   Next:  ", width)
}

pub(crate) fn whereabouts(summary: &Summary, finding: &Finding) -> String {
    let place = &finding.place;
    let parts = [
        place.source.clone(),
        place.operator.as_deref().map(innermost_operators),
        place.range.as_ref().map(|range| format!("range {range}")),
        place.kernel.as_ref().map(|name| format!("kernel {}", kernel_label(name))),
        finding.process.clone().filter(|_| summary.processes.rows.len() > 1),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// As many as fit on a line, and at least one.
fn innermost_operators(path: &str) -> String {
    if path.len() <= OPERATOR_WIDTH {
        return path.to_owned();
    }
    let mut starts = path.match_indices('/').map(|(start, _)| start);
    let start = starts.find(|start| path.len() - start <= OPERATOR_WIDTH).or(path.rfind('/'));
    start.map_or(path.to_owned(), |start| format!("..{}", &path[start..]))
}

fn top_rows(table: &Table, layout: Layout) -> String {
    let rows = table.rows.iter().take(layout.rows).cloned().collect();
    let more = table.rows.len().saturating_sub(layout.rows) as u64;
    let notes =
        (more > 0).then(|| format!("and {} more", units::count(more))).into_iter().collect();
    terminal_table(&Table { rows, notes, ..Table::new(table.columns.clone()) }, layout.width)
}

fn kernel_text(kernel: &KernelTotals, width: u16) -> String {
    let (launch, [min, max, critical]) = (
        kernel.launch,
        [kernel.durations.min_ns, kernel.durations.max_ns, kernel.critical_ns]
            .map(|ns| duration(ns as f64)),
    );
    let facts = [
        launch
            .grid_blocks()
            .zip(launch.block())
            .map(|(grid, block)| format!("grid {grid:?}, block {block:?}")),
        launch.registers.map(|registers| counted(registers.into(), "register")),
        launch.shared_bytes.map(|bytes| format!("{} of shared memory", units::bytes(bytes.into()))),
        Some(format!("{min} to {max} a launch, {critical} on the critical path")),
    ];
    // The name stays on one line, so that it can be copied.
    format!("{}\n", printable(kernel.name))
        + &paragraph(&facts.into_iter().flatten().collect::<Vec<_>>().join(", "), "  ", width)
}
