//! A [`Summary`] for the terminal and for scripts.

use analysis::findings::Finding;
use analysis::summary::{Position, Summary};
use analysis::tally::KernelTotals;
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
    let opening = summary.headline.iter().chain(&summary.caveats);
    let mut sections = vec![opening.map(|sentence| wrap(sentence)).collect::<String>()];
    let tables = |position| {
        let placed = summary.sections.iter().filter(move |one| one.position == position);
        placed.map(|section| &section.table).filter(|table| !table.rows.is_empty())
    };
    sections
        .extend(tables(Position::BeforeFindings).map(|table| terminal_table(table, layout.width)));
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
    sections.extend(tables(Position::AfterFindings).map(|table| top_rows(table, layout)));
    let detailed = summary.kernels.iter().take(if layout.kernel_details { layout.rows } else { 0 });
    sections.extend(detailed.map(|kernel| kernel_text(kernel, layout.width)));
    sections.join("\n")
}

pub fn summary_json(summary: &Summary) -> Value {
    let mut all = json!({
        "complete": summary.is_complete,
        "kernel_count": summary.kernel_count,
        "kernel_ns": summary.kernel_ns,
        "gpu_busy_ns": summary.gpu_busy_ns(),
        "gpu_active_ns": summary.gpu_active_ns(),
        "critical_path": summary.critical_path,
        "steps": summary.steps,
        "findings": summary.findings,
        "questions": summary.questions,
    });
    for section in &summary.sections {
        all[section.key] = json!(json_rows(&section.table));
    }
    all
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
    let saving = saving(finding).map(|[time, share]| format!(": could save {time} ({share})"));
    let title = format!("{}{}", finding.rule.name(), saving.unwrap_or_default());
    let mut text = paragraph(&title, &format!("{number}. "), width)
        + &paragraph(&finding.evidence, "   ", width);
    let place = whereabouts(summary, finding);
    if !place.is_empty() {
        text += &paragraph(&place, "   Where: ", width);
    }
    text + &paragraph(&finding.next_step, "   Next:  ", width)
}

/// The time, and its share.
pub(crate) fn saving(finding: &Finding) -> Option<[String; 2]> {
    let time = match finding.saving_per_step_ns {
        Some(ns) => format!("{} a step", duration(ns as f64)),
        None => duration(finding.saving_ns? as f64),
    };
    Some([time, percent(finding.saving_pct?)])
}

pub(crate) fn whereabouts(summary: &Summary, finding: &Finding) -> String {
    let place = &finding.place;
    let before = if place.is_before_kernel { "before " } else { "" };
    let parts = [
        place.source.clone(),
        place.operator.as_deref().map(innermost_operators),
        place.range.as_ref().map(|range| format!("range {range}")),
        place.kernel.as_ref().map(|name| format!("{before}kernel {}", kernel_label(name))),
        finding.process.clone().filter(|_| summary.process_count > 1),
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
    let more = (more > 0).then(|| format!("and {} more", units::count(more)));
    let notes = more.into_iter().chain(table.notes.iter().cloned()).collect();
    let top = Table { rows, notes, ..Table::new(table.columns.clone()) };
    terminal_table(&top.titled(&table.title), layout.width)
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
