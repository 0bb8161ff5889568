//! Steps from ranges on the host, followed to the kernels that were launched in them.

use capture::{ApiCall, Error, Marker, Parts, Process, Request, TimeRange, Timed};

use super::marks::{Family, Marks, Role, for_each_range};
use super::{Basis, Phase, Step, Steps, rounds_in_a_step};
use crate::intervals::Periods;

/// A range, and the kernels that it launched.
#[derive(Clone, Copy, Debug)]
struct Launcher {
    host: TimeRange,
    phase: Phase,
    kernels: Option<TimeRange>,
    /// The end of the kernels that were launched before it and after the range before.
    earlier_end_ns: u64,
}

impl Launcher {
    /// Work that waits in a queue starts when its turn comes, not with its range.
    fn start_ns(&self, kernels: TimeRange) -> u64 {
        let is_queued = kernels.start_ns > self.host.end_ns;
        let start_ns = if is_queued { kernels.start_ns } else { self.host.start_ns };
        start_ns.max(self.earlier_end_ns).min(kernels.start_ns)
    }
}

pub fn steps(process: &Process, marks: &Marks, family: &Family) -> Result<Option<Steps>, Error> {
    let rounds = rounds_in_a_step(family.count);
    let phase = |range: &Marker| {
        marks.is_in(family, range).then(|| family.role.phase(&process.strings[range.name]))
    };
    let recorded = Periods::recorded(process);
    let (mut all, mut last_end_ns) = (Vec::<Step>::new(), None);
    for launcher in launchers(process, rounds, phase)? {
        let Some(kernels) = launcher.kernels else { continue };
        let end_ns = kernels.end_ns.max(launcher.host.end_ns);
        let since_last = last_end_ns.map(|start_ns| TimeRange { start_ns, end_ns });
        let since_last = since_last.filter(|&period| recorded.covers(period));
        let start_ns = match since_last {
            // A server may have waited for the request.
            Some(period) if launcher.phase != Phase::Prefill => period.start_ns,
            _ => launcher.start_ns(kernels).max(last_end_ns.unwrap_or(0)),
        };
        // The optimizer ends a step, and does not say where it began.
        let is_whole = since_last.is_some() || family.role != Role::Optimizer;
        if start_ns < end_ns && (is_whole || all.is_empty()) {
            let start_ns = if is_whole { start_ns } else { first_start_ns(process, start_ns) };
            let phase = if is_whole { launcher.phase } else { Phase::WarmUp };
            all.push(Step { period: TimeRange { start_ns, end_ns }, phase });
        }
        last_end_ns = last_end_ns.max(Some(end_ns));
    }
    let basis = Basis::Ranges(family.name.clone());
    Ok(all.iter().any(|step| step.phase != Phase::WarmUp).then_some(Steps { basis, all, rounds }))
}

fn first_start_ns(process: &Process, latest_ns: u64) -> u64 {
    process.time_range().map_or(latest_ns, |run| run.start_ns.min(latest_ns))
}

/// For each range of this name, the period from its start to the end of what it launched.
pub fn periods_of(process: &Process, name: &str) -> Result<Vec<TimeRange>, Error> {
    let is_named = |range: &Marker| {
        let full = &process.strings[range.name];
        let rest = full.strip_prefix(name);
        rest.is_some_and(|rest| !rest.starts_with(char::is_alphabetic)).then_some(Phase::Steady)
    };
    let mut last_end_ns = 0;
    let period = |launcher: Launcher| {
        let start_ns =
            launcher.kernels.map_or(launcher.host.start_ns, |all| launcher.start_ns(all));
        let end_ns = launcher.kernels.unwrap_or(launcher.host).end_ns.max(launcher.host.end_ns);
        let period = TimeRange { start_ns: start_ns.max(last_end_ns), end_ns };
        last_end_ns = last_end_ns.max(end_ns);
        (period.start_ns < period.end_ns).then_some(period)
    };
    Ok(launchers(process, 1, is_named)?.into_iter().filter_map(period).collect())
}

/// The ranges that `phase` picks, `rounds` at a time. One inside another is part of that one.
fn launchers(
    process: &Process,
    rounds: u64,
    phase: impl Fn(&Marker) -> Option<Phase>,
) -> Result<Vec<Launcher>, Error> {
    let (mut all, mut seen) = (Vec::<Launcher>::new(), 0);
    for_each_range(process, |range| {
        let Some(phase) = phase(range) else { return };
        let (host, last) = (range.time_range(), all.last_mut());
        let is_inside = last.as_ref().is_some_and(|last| host.start_ns < last.host.end_ns);
        match last {
            Some(last) if is_inside || seen % rounds != 0 => last.host = last.host.hull(host),
            _ => all.push(Launcher { host, phase, kernels: None, earlier_end_ns: 0 }),
        }
        seen += u64::from(!is_inside);
    })?;
    all.truncate((seen / rounds) as usize);
    follow_launches(process, &mut all)?;
    Ok(all)
}

fn follow_launches(process: &Process, all: &mut [Launcher]) -> Result<(), Error> {
    let (has_calls, mut position, mut has_begun) = (process.count::<ApiCall>() > 0, 0, false);
    for slice in process.slices(&Request::whole_run(Parts::KERNELS | Parts::ORIGIN_CALLS)) {
        let slice = slice?;
        for (kernel, origin) in slice.tables.kernels.iter().zip(&slice.kernel_origins) {
            let launched_ns = match origin.call {
                _ if !crate::is_timed(process, kernel) => continue,
                Some(call) => call.start_ns,
                None if !has_calls => kernel.start_ns,
                // It was launched before the recording began.
                None if !has_begun => 0,
                None => continue,
            };
            has_begun |= origin.call.is_some();
            if !all
                .get(position)
                .is_some_and(|one| (one.host.start_ns..one.host.end_ns).contains(&launched_ns))
            {
                position = all.partition_point(|one| one.host.end_ns <= launched_ns);
            }
            let Some(launcher) = all.get_mut(position) else { continue };
            let period = kernel.time_range();
            if launched_ns < launcher.host.start_ns {
                launcher.earlier_end_ns = launcher.earlier_end_ns.max(kernel.end_ns);
            } else {
                launcher.kernels = Some(launcher.kernels.map_or(period, |all| all.hull(period)));
            }
        }
    }
    Ok(())
}
