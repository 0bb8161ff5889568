//! What the data cannot decide, and the recording that would.

use capture::Capture;
use serde::Serialize;

use crate::durations::share_pct;
use crate::summary::{KernelTotals, PathShares};
use crate::{kernel_label, units};

/// A smaller part of the critical path is not worth another run.
const LEAST_SHARE_PCT: f64 = 10.0;

#[derive(Clone, Debug, Serialize)]
pub struct Question {
    pub question: String,
    pub command: String,
}

pub fn questions(capture: &Capture, kernels: &[KernelTotals], path: PathShares) -> Vec<Question> {
    let has = |rows: fn(&capture::Tables) -> bool| {
        capture.processes.iter().any(|process| rows(&process.tables))
    };
    let large_share = |ns| {
        Some(share_pct(ns, path.total_ns))
            .filter(|&share| share >= LEAST_SHARE_PCT)
            .map(units::percent)
    };
    let ask = |question, flags| Question {
        question,
        command: format!("warpwave record {flags}-- {}", program(capture)),
    };
    if has(|tables| !tables.counters.is_empty() || !tables.pc_samples.is_empty()) {
        return Vec::new();
    }
    let idle = large_share(path.gaps_ns)
        .filter(|_| !has(|tables| !tables.api_calls.is_empty()))
        .map(|share| {
            ask(
                format!(
                    "The GPU is idle for {share} of the time. The host's calls would show why:"
                ),
                "",
            )
        });
    let top = kernels.iter().max_by_key(|kernel| kernel.critical_ns).and_then(|kernel| {
        let (label, share) = (kernel_label(kernel.name), large_share(kernel.critical_ns)?);
        Some(ask(
            format!("{label} is {share} of the critical path. Counters would show what limits it:"),
            "--counters ",
        ))
    });
    idle.into_iter().chain(top).collect()
}

/// The command of the first process that no other recorded one started, quoted for a shell.
fn program(capture: &Capture) -> String {
    let infos = || {
        capture
            .processes
            .iter()
            .map(|process| &process.info)
            .filter(|info| !info.command.is_empty())
    };
    let root = infos().find(|info| infos().all(|other| Some(other.pid) != info.parent_pid));
    root.map_or("YOUR_PROGRAM".to_owned(), |info| {
        info.command.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
    })
}

fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_-+=.,/:@%".contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
