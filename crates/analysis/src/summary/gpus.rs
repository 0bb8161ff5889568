//! How busy each GPU was, over all the processes that used it.

use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use capture::Process;

use super::Summary;
use crate::durations::share_pct;
use crate::timeline::{Coverage, Timeline, WorkId};
use crate::{Column, Kind, Table, row};

#[derive(Clone, Debug)]
pub struct GpuUse<'a> {
    /// The first process that used it, and that one's number for it.
    pub process: &'a Process,
    pub device: u32,
    pub kernels: Coverage,
    /// With copies and memsets.
    pub work: Coverage,
}

impl GpuUse<'_> {
    pub fn name(&self) -> Option<&str> {
        let name = &self.process.strings[self.process.device(self.device)?.name];
        (!name.is_empty()).then_some(name)
    }

    pub fn span_ns(&self) -> u64 {
        self.work.busy_ns + self.work.idle_ns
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

pub fn gpus<'a>(timelines: &[Timeline<'a>]) -> Vec<GpuUse<'a>> {
    let mut gpus: Vec<GpuUse> = Vec::new();
    // For each process, its device numbers and their positions in `gpus`.
    let mut known: Vec<Vec<(u32, usize)>> = vec![Vec::new(); timelines.len()];
    let entry = |process: usize, left: usize| {
        left.checked_sub(1)
            .map(|position| (timelines[process].work(position).end_ns, process, position))
    };
    let mut latest: BinaryHeap<_> = (0..timelines.len())
        .filter_map(|process| entry(process, timelines[process].work_count()))
        .collect();
    while let Some(mut top) = latest.peek_mut() {
        let (_, process, position) = *top;
        let (timeline, known) = (&timelines[process], &mut known[process]);
        let work = timeline.work(position);
        let device = work.device.or(known.first().map(|&(device, _)| device)).unwrap_or(0);
        let found = known.iter().find(|&&(number, _)| number == device).map(|&(_, gpu)| gpu);
        let gpu = found.unwrap_or_else(|| {
            let gpu = find_or_add(&mut gpus, timeline.process, device);
            known.push((device, gpu));
            gpu
        });
        gpus[gpu].work.add(timeline, &work);
        if let WorkId::Kernel(_) = work.id {
            gpus[gpu].kernels.add(timeline, &work);
        }
        match entry(process, position) {
            Some(next) => *top = next,
            None => drop(PeekMut::pop(top)),
        }
    }
    gpus.sort_by_key(|gpu| {
        (gpu.process.info.rank, &gpu.process.info.host, gpu.device, gpu.process.info.pass)
    });
    gpus
}

fn find_or_add<'a>(gpus: &mut Vec<GpuUse<'a>>, process: &'a Process, device: u32) -> usize {
    gpus.iter().position(|gpu| gpu.is(process, device)).unwrap_or_else(|| {
        gpus.push(GpuUse {
            process,
            device,
            kernels: Coverage::default(),
            work: Coverage::default(),
        });
        gpus.len() - 1
    })
}

impl Summary<'_> {
    pub fn gpu_table(&self) -> Table {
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
            let timed = |ns: u64| (gpu.work.busy_ns > 0).then_some(ns);
            table.push(row![
                format!("{rank}GPU {}{name}", gpu.device),
                &info.host,
                info.rank,
                gpu.device,
                gpu.name(),
                timed(gpu.work.busy_ns).map(|ns| share_pct(ns, gpu.span_ns())),
                timed(gpu.kernels.busy_ns),
                timed(gpu.work.busy_ns - gpu.kernels.busy_ns),
                timed(gpu.work.idle_ns),
            ]);
        }
        table
    }
}
