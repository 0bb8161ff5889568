//! How busy each GPU was, over all the processes that used it.

use capture::{Error, Parts, Process, Request, Slice, TimeRange, Timed};
use itertools::Itertools;

use super::Summary;
use crate::durations::share_pct;
use crate::intervals::Periods;
use crate::tally::{GpuTotals, Run};
use crate::timeline::{Work, works};
use crate::{Column, Kind, Table, row};

#[derive(Clone, Debug)]
pub struct GpuUse<'a> {
    /// The first process that used it, and that one's number for it.
    pub process: &'a Process,
    pub device: u32,
    pub totals: GpuTotals,
}

impl GpuUse<'_> {
    pub fn name(&self) -> Option<&str> {
        let name = &self.process.strings[self.process.device(self.device)?.name];
        (!name.is_empty()).then_some(name)
    }

    pub fn span_ns(&self) -> u64 {
        self.totals.work.span_ns()
    }

    /// Ranks often each see their own GPU as number 0, so only a UUID shows that they share one.
    fn is(&self, process: &Process, device: u32) -> bool {
        fn uuid(process: &Process, device: u32) -> Option<&str> {
            Some(&process.strings[process.device(device)?.uuid]).filter(|uuid| !uuid.is_empty())
        }
        let (ours, theirs) = (&self.process.info, &process.info);
        let is_same = match uuid(self.process, self.device).zip(uuid(process, device)) {
            Some((a, b)) => a == b,
            None => self.device == device && ours.rank == theirs.rank,
        };
        is_same && ours.host == theirs.host && ours.pass == theirs.pass
    }
}

pub fn gpus<'a>(runs: &[Run<'a>]) -> Result<Vec<GpuUse<'a>>, Error> {
    let mut gpus: Vec<(GpuUse, Vec<(&Run, u32)>)> = Vec::new();
    for run in runs {
        for (&device, &totals) in &run.totals.gpus {
            match gpus.iter_mut().find(|(gpu, _)| gpu.is(run.process, device)) {
                Some((_, users)) => users.push((run, device)),
                None => gpus
                    .push((GpuUse { process: run.process, device, totals }, vec![(run, device)])),
            }
        }
    }
    let unite = |(gpu, users): (GpuUse<'a>, Vec<_>)| {
        Ok(if users.len() > 1 { GpuUse { totals: shared(&users)?, ..gpu } } else { gpu })
    };
    let mut gpus = gpus.into_iter().map(unite).collect::<Result<Vec<_>, Error>>()?;
    gpus.sort_by_key(|gpu| {
        (gpu.process.info.rank, &gpu.process.info.host, gpu.device, gpu.process.info.pass)
    });
    Ok(gpus)
}

/// Goes through the work of the processes that share a GPU again, all in one order.
fn shared(users: &[(&Run, u32)]) -> Result<GpuTotals, Error> {
    let recorded = users.iter().flat_map(|(run, device)| {
        // Nothing says what the GPU did before a window's first work, or after its last.
        let windows = Periods::recorded(run.process);
        let own = if windows.is_all() {
            run.process.time_range()
        } else {
            run.totals.gpus[device].work.hull
        };
        let own = windows.intersection(&own.into_iter().collect());
        own.intersection(&run.choice.shown).iter().collect::<Vec<_>>()
    });
    let recorded: Periods = recorded.collect();
    let work = users.iter().map(|&(run, device)| {
        let request = Request::whole_run(Parts::DEVICE_WORK);
        let is_here = move |work: &Work| {
            work.is_timed
                && work.device.is_none_or(|own| own == device)
                && run.choice.shown.contains(work.start_ns)
        };
        let periods = move |slice: Slice| -> Vec<_> {
            let here = works(run.process, &slice).filter(is_here);
            here.map(|work| (work.time_range(), work.launch().is_some())).collect()
        };
        run.process.slices(&request).map_ok(periods).flatten_ok()
    });
    let start_ns =
        |work: &Result<(TimeRange, bool), Error>| work.as_ref().map_or(0, |work| work.0.start_ns);
    let mut totals = GpuTotals::default();
    for work in work.kmerge_by(|a, b| start_ns(a) < start_ns(b)) {
        let (period, is_kernel) = work?;
        totals.add_period(period, is_kernel, &recorded);
    }
    Ok(totals)
}

impl Summary<'_> {
    pub(super) fn gpu_table(&self) -> Table {
        let mut table = Table::new([
            Column::for_people("GPU", Kind::Text),
            Column::for_scripts("host", Kind::Text),
            Column::for_scripts("rank", Kind::Exact),
            Column::for_scripts("device", Kind::Exact),
            Column::for_scripts("name", Kind::Text),
            Column::new("busy_pct", "Busy", Kind::Percent),
            Column::new("kernels_ns", "Kernels", Kind::Duration),
            Column::new("copies_only_ns", "Copies only", Kind::Duration),
            Column::new("idle_ns", "Idle", Kind::Duration),
        ]);
        for gpu in &self.gpus {
            let info = &gpu.process.info;
            let rank = info.rank.map(|rank| format!("rank {rank}, ")).unwrap_or_default();
            let name = gpu.name().map(|name| format!(" ({name})")).unwrap_or_default();
            let timed = |ns: u64| (gpu.totals.work.busy_ns > 0).then_some(ns);
            table.push(row![
                format!("{rank}GPU {}{name}", gpu.device),
                &info.host,
                info.rank,
                gpu.device,
                gpu.name(),
                timed(gpu.totals.work.busy_ns).map(|ns| share_pct(ns, gpu.span_ns())),
                timed(gpu.totals.kernels.busy_ns),
                timed(gpu.totals.work.busy_ns - gpu.totals.kernels.busy_ns),
                timed(gpu.totals.work.idle_ns),
            ]);
        }
        table
    }
}
