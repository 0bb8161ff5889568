//! An input with counters, whichever way it was read.

use std::path::PathBuf;

use capture::frame::{Frame, WORKLOAD_PROPERTY};
use capture::{Capture, Cause, Severity};
use formats::workload::{Config, Workload};
use metrics::{Catalog, Groups, MetricId, Profile};

use crate::{kernel_label, units};

/// A note names no more kernels than this.
const MOST_NAMED: usize = 8;

pub struct Counted {
    pub profile: Profile,
    /// Its kernels, operators and losses.
    pub capture: Capture,
    /// `None` unless it is a `rocprof-compute` workload.
    pub config: Option<Config>,
    /// A workload's files of PC samples.
    pub samples: Vec<PathBuf>,
}

impl Counted {
    pub fn from_workload(Workload { frame, process, config, samples }: Workload) -> Self {
        let profile = Profile::new(frame, &process);
        Self {
            profile,
            capture: Capture { processes: vec![process] },
            config: Some(config),
            samples,
        }
    }

    pub fn from_capture(capture: Capture) -> Result<Self, metrics::Error> {
        Ok(Self {
            profile: Profile::from_capture(&capture)?,
            capture,
            config: None,
            samples: Vec::new(),
        })
    }

    /// Whether it is a workload, or a capture that was exported from one.
    pub fn is_workload(&self) -> bool {
        self.workload_blocks().is_some()
    }

    fn workload_blocks(&self) -> Option<&str> {
        self.capture.processes.iter().find_map(|process| process.property(None, WORKLOAD_PROPERTY))
    }

    /// The panels that a workload was collected for, with the two that describe it; empty for all.
    pub fn collected_panels(&self, catalog: &Catalog) -> Vec<MetricId> {
        let words = self.workload_blocks().unwrap_or_default().split(' ');
        let ids = words
            .filter(|word| !word.is_empty())
            .filter_map(|word| catalog.resolve(word).ok())
            .flatten();
        let mut panels: Vec<u32> = ids.map(|id| id.parts()[0]).collect();
        if !panels.is_empty() {
            panels.extend([0, 1]);
        }
        panels.into_iter().map(MetricId::panel).collect()
    }

    /// The message of the loss with this cause, if there is one.
    pub fn loss(&self, cause: Cause) -> Option<&str> {
        self.losses().find(|loss| loss.0 == Some(cause)).map(|loss| loss.2)
    }

    fn losses(&self) -> impl Iterator<Item = (Option<Cause>, Severity, &str)> {
        self.capture.processes.iter().flat_map(|process| {
            let (losses, strings) = (process.tables.losses.iter(), &process.strings);
            losses.map(|loss| (process.cause(loss), loss.severity, &strings[loss.message]))
        })
    }

    /// What bears on every value: how the passes matched, what is left out, and the losses.
    pub fn notes(&self) -> Vec<String> {
        let frame = &self.profile.frame;
        let mut notes: Vec<String> = coverage(frame).into_iter().chain(left_out(frame)).collect();
        notes.extend(contradicted_clock(&self.profile));
        let mut causes = Vec::new();
        for (cause, severity, message) in
            self.losses().filter(|loss| loss.0 != Some(Cause::SkippedRecords))
        {
            // Every file of a workload tends to have the same doubt.
            let is_new = severity == Severity::Lost
                || cause != Some(Cause::RoundedTimestamps)
                || !causes.contains(&cause);
            let lead = if severity == Severity::Lost { "Incomplete: " } else { "" };
            let note = format!("{lead}{message}");
            if is_new && !notes.contains(&note) {
                notes.push(note);
            }
            causes.push(cause);
        }
        notes
    }
}

/// Nearly every share of a peak rests on the cycles of one die, so a wrong description shows there.
fn contradicted_clock(profile: &Profile) -> Option<String> {
    // Counting adds microseconds of cycles to each dispatch, so only the long ones tell.
    const MEGAHERTZ: &str = "1000 * GRBM_GUI_ACTIVE / duration if duration > 100000 else None";
    let fact = |name: &str| profile.variables.get(name).copied();
    let (dies, stated) = (fact("num_xcd")?, fact("max_sclk")?);
    let (formula, rows) = (format!("MEDIAN({MEGAHERTZ})"), Groups::from_iter([profile.all_rows()]));
    let means = metrics::means(&Catalog::default(), profile, &formula.parse().ok()?, &rows);
    let implied = means.first()?.get()? / dies;
    (implied > 1.8 * stated).then(|| {
        format!(
            "The GPU's description contradicts its counters: with num_xcd {dies} they imply a clock of \
             {implied:.0} MHz, and max_sclk is {stated}. Shares of peaks are wrong until you correct \
             one of them, with --set or --specs-correction."
        )
    })
}

fn coverage(frame: &Frame) -> Option<String> {
    let coverage = Some(&frame.coverage).filter(|coverage| coverage.passes > 1)?;
    let (matched, all) = (coverage.matched, frame.dispatches.len());
    let mut note = format!(
        "Match coverage: {} of {} ({}) found in all {} passes.",
        units::count(matched as u64),
        units::counted(all as u64, "dispatch"),
        units::percent(100.0 * matched as f64 / all as f64),
        coverage.passes
    );
    if !coverage.unmatched.is_empty() {
        let kernels = coverage.unmatched.iter().map(|(name, &count)| (name.as_str(), count));
        note +=
            &format!(" Unmatched, with the counters of their own passes only: {}.", named(kernels));
    }
    Some(note)
}

fn left_out(frame: &Frame) -> Option<String> {
    let mut counts = std::collections::BTreeMap::<&str, usize>::new();
    for &row in frame.left_out() {
        *counts.entry(frame.kernel_name(&frame.dispatches[row as usize])).or_default() += 1;
    }
    (!counts.is_empty()).then(|| {
        format!(
            "Left out of the metrics, with fewer launches than there are passes: {}. Launch them \
             more often, or profile without iteration multiplexing.",
            named(counts.into_iter())
        )
    })
}

fn named<'a>(kernels: impl ExactSizeIterator<Item = (&'a str, usize)>) -> String {
    let more = kernels.len().saturating_sub(MOST_NAMED);
    let shown = kernels.take(MOST_NAMED).map(|(name, count)| {
        format!("{} ({})", kernel_label(name), units::counted(count as u64, "dispatch"))
    });
    let rest = (more > 0).then(|| format!("and {more} more"));
    shown.chain(rest).collect::<Vec<_>>().join(", ")
}
