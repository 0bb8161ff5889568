//! What works on this machine, for `doctor` and for a recording that came out empty.

mod amd;
mod nvidia;
pub mod self_test;

pub use nvidia::counters_are_refused;

use crate::run::library;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Works,
    /// Recording works, but not all of it.
    Limited,
    Broken,
}

pub struct Check {
    pub subject: String,
    pub verdict: Verdict,
    /// What was found and, unless it works, the fix.
    pub detail: String,
}

impl Check {
    pub fn new(subject: impl Into<String>, verdict: Verdict, detail: impl Into<String>) -> Self {
        Self { subject: subject.into(), verdict, detail: detail.into() }
    }
}

pub fn checks() -> Vec<Check> {
    let mut checks = gpu_checks();
    checks.push(match library::unpack() {
        Ok(path) => Check::new("Collector", Verdict::Works, path.display().to_string()),
        Err(error) => Check::new("Collector", Verdict::Broken, format!("{error:#}")),
    });
    checks
}

/// A machine needs only one vendor's GPU.
fn gpu_checks() -> Vec<Check> {
    if !crate::amd::may_be_present() {
        return nvidia::checks();
    }
    let (amd, nvidia) = (amd::checks(), nvidia::checks());
    let works = |checks: &[Check]| checks.iter().all(|check| check.verdict != Verdict::Broken);
    match (works(&amd), works(&nvidia)) {
        (true, true) => amd.into_iter().chain(nvidia).collect(),
        (false, true) => nvidia,
        (_, false) => amd,
    }
}

/// The first thing that keeps this machine from recording.
pub fn obstacle() -> Option<String> {
    checks().into_iter().find(|check| check.verdict == Verdict::Broken).map(|check| check.detail)
}
