//! What changed between two runs, which may be from different vendors.

mod change;
mod groups;
mod measures;
mod noise;
mod steps;
mod subject;
mod tables;

use capture::Capture;

use crate::KernelFilter;
use crate::steps::Focus;
use crate::summary::SummaryError;
pub use change::{Change, Side, Verdict};
use groups::{Basis, Group};
use steps::StepChanges;
use subject::Subject;

/// A smaller part of the run does not fail the gate by itself.
const GATED_SHARE: f64 = 0.01;
/// With less of either run matched, a looser way of matching is tried.
const ENOUGH_MATCHED: f64 = 0.5;

#[derive(Clone, Debug)]
pub struct Diff<'a> {
    captures: [&'a Capture; 2],
    basis: Basis,
    /// Whether times and counts are those of one step.
    is_per_step: bool,
    disturbed: [bool; 2],
    kernel_counts: [u64; 2],
    /// `None` unless step times can be compared.
    steps: Option<StepChanges<'a>>,
    /// The largest change first.
    pub changes: Vec<Change<'a>>,
    pub total: Change<'a>,
}

impl<'a> Diff<'a> {
    pub fn new(
        captures: [&'a Capture; 2],
        filter: &KernelFilter,
        focus: &Focus,
    ) -> Result<Self, SummaryError> {
        let [a, b] = &Subject::both(captures, focus)?;
        a.check(focus).and(b.check(focus))?;
        let mut basis = Basis::common_to([a, b]);
        let mut changes = compare([a, b], basis, filter);
        let least_matched =
            |changes: &[Change]| matched_shares(changes).into_iter().fold(1.0, f64::min);
        if let Some(looser) = basis.looser().filter(|_| least_matched(&changes) < ENOUGH_MATCHED) {
            let others = compare([a, b], looser, filter);
            if least_matched(&others) > least_matched(&changes) {
                (basis, changes) = (looser, others);
            }
        }
        let total = Change::total(&changes);
        for change in &mut changes {
            change.noise_ns = change.noise_ns.max(noise::placement_ns(change.a.ns, total.a.ns));
        }
        let is_same = |change: &Change| change.verdict() == Verdict::Same;
        changes.sort_by(|x, y| {
            is_same(x).cmp(&is_same(y)).then(y.change_ns().abs().total_cmp(&x.change_ns().abs()))
        });

        let disturbed = [a, b].map(Subject::is_disturbed);
        let paces = a.pace.as_ref().zip(b.pace.as_ref());
        let steps = paces
            .filter(|_| filter.keeps_all() && disturbed == [false; 2])
            .map(|(a, b)| StepChanges::new([a, b]));
        let kernel_counts = [a, b].map(Subject::kernel_count);
        Ok(Self {
            captures,
            basis,
            is_per_step: paces.is_some(),
            disturbed,
            kernel_counts,
            steps,
            changes,
            total,
        })
    }

    /// Some counter files have no times, and a filter can leave one run without kernels.
    pub fn is_timed(&self) -> bool {
        self.total.a.ns > 0.0 && self.total.b.ns > 0.0
    }

    /// What is slower by more than `limit_pct`, beyond noise: the step, or without step times the
    /// total and the sizeable rows.
    pub fn regressions(&self, limit_pct: f64) -> Vec<&Change<'a>> {
        let sizeable =
            self.changes.iter().filter(|change| change.b.ns >= GATED_SHARE * self.total.b.ns);
        let mut gated: Vec<_> = match &self.steps {
            Some(steps) => steps.gated().collect(),
            None => std::iter::once(&self.total).chain(sizeable).collect(),
        };
        gated.retain(|change| {
            change.verdict() == Verdict::Slower
                && change.change_pct().is_some_and(|pct| pct > limit_pct)
        });
        gated
    }
}

fn compare<'a>([a, b]: [&Subject<'a>; 2], basis: Basis, filter: &KernelFilter) -> Vec<Change<'a>> {
    let divisors = [a.divisor(), b.divisor()];
    let (a, mut b) =
        rayon::join(|| groups::groups(a, basis, filter), || groups::groups(b, basis, filter));
    let in_a = a.into_iter().map(|(key, group)| {
        Change::of_groups(&key, group, b.remove(&key).unwrap_or_default(), divisors)
    });
    let mut changes: Vec<_> = in_a.collect();
    changes.extend(
        b.into_iter()
            .map(|(key, group)| Change::of_groups(&key, Group::default(), group, divisors)),
    );
    changes
}

/// Of the time in A and in B that has a launch record.
fn matched_shares(changes: &[Change]) -> [f64; 2] {
    let known = || changes.iter().filter(|change| change.has_launch_record);
    let sides: [fn(&Change) -> f64; 2] = [|change| change.a.ns, |change| change.b.ns];
    sides.map(|side| {
        let matched_ns: f64 = known().filter(|change| change.is_matched()).map(side).sum();
        matched_ns / known().map(side).sum::<f64>().max(1.0)
    })
}
