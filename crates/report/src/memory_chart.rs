//! The memory chart, drawn in ASCII from the compute units down to memory.

use analysis::panels::{ChartBox, MemoryChart};

use crate::{paragraph, printable};

const WIDEST: usize = 132;
/// Between boxes, and between the columns in one.
const GAP: &str = "  ";

type Entries = [(String, String)];

pub fn memory_chart(chart: &MemoryChart, width: u16) -> String {
    let mut text = String::new();
    for (depth, tier) in chart.tiers.iter().enumerate() {
        let room = (usize::from(width).min(WIDEST) + 1) / tier.len().max(1);
        let room = room.saturating_sub(1).max(12);
        let is_last = depth + 1 == chart.tiers.len();
        let goes_on = |unit: &ChartBox| !is_last && (tier.len() == 1 || !unit.leaving.is_empty());
        let stem = |entries: &Entries| prefixed("  | ", entries, room - 4);
        let arriving = tier.iter().map(|unit| match depth {
            0 => Vec::new(),
            _ => [stem(&unit.arriving), vec!["  v".into()]].concat(),
        });
        text += &side_by_side(arriving.collect(), room, Pad::Above);
        let height = tier.iter().map(|unit| grid(&unit.inside, room - 4).len()).max().unwrap_or(0);
        text += &side_by_side(
            tier.iter().map(|unit| framed(unit, room, height)).collect(),
            room,
            Pad::Below,
        );
        let leaving =
            tier.iter().map(|unit| if goes_on(unit) { stem(&unit.leaving) } else { Vec::new() });
        text += &side_by_side(leaving.collect(), room, Pad::Below);
        if tier.len() > 1 && !is_last {
            text += &junction(&tier.iter().map(goes_on).collect::<Vec<_>>(), room);
        }
    }
    text.extend(chart.notes.iter().map(|note| paragraph(note, "", width)));
    text
}

/// Leads the stems of several boxes to the left edge, where the next box is entered.
fn junction(has_stem: &[bool], room: usize) -> String {
    let last = has_stem.iter().rposition(|&has| has).unwrap_or(0);
    let parts = has_stem[..=last].iter().enumerate().map(|(at, &has)| {
        let corner = if has || at == 0 { "+" } else { "-" };
        if at == last { corner.to_owned() } else { format!("{corner:-<0$}", room + 1) }
    });
    format!("  {}\n", parts.collect::<String>())
}

fn framed(unit: &ChartBox, room: usize, height: usize) -> Vec<String> {
    let title = format!(" {:.1$} ", printable(&unit.name), room - 5);
    let mut inside = grid(&unit.inside, room - 4);
    inside.resize(height, String::new());
    let inside = inside.into_iter().map(|line| format!("| {line:0$} |", room - 4));
    let top = format!("+-{title:-<0$}+", room - 3);
    [top].into_iter().chain(inside).chain([format!("+{}+", "-".repeat(room - 2))]).collect()
}

fn prefixed(prefix: &str, entries: &Entries, room: usize) -> Vec<String> {
    grid(entries, room).into_iter().map(|line| format!("{prefix}{line}")).collect()
}

/// In as many columns as fit. An entry that fits none takes several lines.
fn grid(entries: &Entries, room: usize) -> Vec<String> {
    let length =
        |(name, value): &(String, String)| printable(name).chars().count() + 1 + value.len();
    let width = entries.iter().map(length).max().unwrap_or(0).min(room);
    let entry = |entry: &(String, String)| {
        let (name, value) = (printable(&entry.0), &entry.1);
        let mut lines: Vec<String> =
            textwrap::wrap(&name, width).into_iter().map(String::from).collect();
        let fits = |line: &mut String| line.chars().count() + value.len() < width;
        let last = lines.pop_if(fits).unwrap_or_default();
        lines.push(format!("{last}{value:>0$}", width.saturating_sub(last.chars().count())));
        lines
    };
    let columns = ((room + 2 * GAP.len()) / (width + 2 * GAP.len())).max(1);
    if columns == 1 {
        return entries.iter().flat_map(entry).collect();
    }
    let line =
        |entries: &Entries| entries.iter().flat_map(entry).collect::<Vec<_>>().join(&GAP.repeat(2));
    entries.chunks(columns).map(line).collect()
}

#[derive(PartialEq)]
enum Pad {
    Above,
    Below,
}

/// A block that is not empty is filled up with its stem.
fn side_by_side(mut blocks: Vec<Vec<String>>, room: usize, pad: Pad) -> String {
    let height = blocks.iter().map(Vec::len).max().unwrap_or(0);
    for block in &mut blocks {
        let filler = if block.is_empty() { "" } else { "  |" };
        let at = if pad == Pad::Above { 0 } else { block.len() };
        block.splice(at..at, vec![filler.to_owned(); height - block.len()]);
    }
    let line = |row: usize| {
        let parts: Vec<_> = blocks.iter().map(|block| format!("{:room$}", block[row])).collect();
        format!("{}\n", parts.join(" ").trim_end())
    };
    (0..height).map(line).collect()
}
