//! The GPU memory that a process took from the driver: its peak, and what grows from step to step.

mod owners;
mod table;

use std::collections::BTreeMap;

use capture::{Allocation, AllocationAction, Error, Memory, OperatorId, Parts, Request};
use rustc_hash::FxHashMap;

use crate::operators::{Location, location};
use crate::tally::Run;
use owners::Owners;
pub use table::memory_table;

/// The steady run is looked at in this many parts.
const PARTS: usize = 3;
/// Fewer new blocks than this are a cache that fills, not a leak.
const FEWEST_LEAKED_BLOCKS: i64 = 5;

/// Bytes, in some number of blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Held {
    pub bytes: i64,
    pub blocks: i64,
}

/// What one line of the program allocated on one GPU.
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// Of its largest block.
    pub operator: Option<OperatorId>,
    pub at_peak: Held,
    pub at_end: Held,
    /// At the start of the steady run, and at the end of each part of it.
    steady: [Held; PARTS + 1],
    largest_bytes: i64,
    /// The peak that `at_peak` is of. It is brought up to date only when the line changes.
    peak_number: u64,
}

#[derive(Debug, Default)]
pub struct Gpu<'a> {
    pub peak_bytes: i64,
    pub live_bytes: i64,
    pub lines: BTreeMap<Option<Location<'a>>, Line>,
    peak_number: u64,
    /// By address.
    blocks: FxHashMap<u64, (i64, Option<Location<'a>>)>,
}

#[derive(Debug, Default)]
pub struct Usage<'a> {
    pub gpus: BTreeMap<u32, Gpu<'a>>,
    /// How many steps the steady run has; `None` if too few to show growth.
    step_count: Option<u64>,
}

impl<'a> Usage<'a> {
    /// Finding each block's line means reading all calls, so it is done only if asked for.
    pub fn new(run: &Run<'a>, finds_lines: bool) -> Result<Self, Error> {
        let process = run.process;
        let (moments, step_count) = moments(run).unzip();
        let mut moments = moments.into_iter().flatten().enumerate().peekable();
        let (mut usage, mut owners) = (Self { step_count, ..Self::default() }, Owners::default());
        let finds_lines = finds_lines && !process.tables.operators.is_empty();
        let parts = Parts::ALLOCATIONS | if finds_lines { Owners::PARTS } else { Parts::NONE };
        for slice in process.slices(&Request::whole_run(parts)) {
            let slice = slice?;
            for (allocation, operator) in owners.of_allocations(&slice) {
                while let Some((part, _)) = moments.next_if(|&(_, ns)| ns < allocation.start_ns) {
                    usage.note_part(part);
                }
                let is_the_programs = allocation.memory != Memory::Scratch;
                if let Some(device) = allocation.device.filter(|_| is_the_programs) {
                    let line = operator.and_then(|id| location(process, id));
                    usage.gpus.entry(device).or_default().add(allocation, operator, line);
                }
            }
        }
        moments.for_each(|(part, _)| usage.note_part(part));
        for gpu in usage.gpus.values_mut() {
            gpu.lines.values_mut().for_each(|line| line.catch_up(gpu.peak_number));
        }
        Ok(usage)
    }

    fn note_part(&mut self, part: usize) {
        let lines = self.gpus.values_mut().flat_map(|gpu| gpu.lines.values_mut());
        lines.for_each(|line| line.steady[part] = line.at_end);
    }

    pub fn growth_per_step(&self, line: &Line) -> Option<f64> {
        Some(line.growth().bytes as f64 / self.step_count? as f64)
    }

    /// The line whose memory grows most, among those for which it grows all along.
    pub fn leak(&self) -> Option<(&Gpu<'a>, &Line)> {
        let lines =
            self.gpus.values().flat_map(|gpu| gpu.lines.values().map(move |line| (gpu, line)));
        lines.filter(|(_, line)| line.leaks()).max_by_key(|(_, line)| line.growth().bytes)
    }
}

/// When the host began the steady run and ended each part of it, and the number of its steps. The
/// GPU's times would not do, since the host allocates as far ahead of it as it launches.
fn moments(run: &Run) -> Option<([u64; PARTS + 1], u64)> {
    let numbers = Some(&run.choice.numbers).filter(|numbers| numbers.len() > PARTS)?;
    let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
    let step = |part: usize| &run.steps.all[first + (last - first) * part / PARTS];
    Some((
        std::array::from_fn(|part| step(part).launched_ns),
        (last - first) as u64 * run.choice.rounds(),
    ))
}

impl<'a> Gpu<'a> {
    fn add(
        &mut self,
        allocation: &Allocation,
        operator: Option<OperatorId>,
        line: Option<Location<'a>>,
    ) {
        let Some(address) = allocation.address else { return };
        // An address that is given out again was freed, whether or not that was recorded.
        if let Some((bytes, line)) = self.blocks.remove(&address) {
            self.change(line, Held { bytes: -bytes, blocks: -1 });
        }
        let bytes = allocation.bytes.filter(|_| allocation.action == AllocationAction::Allocate);
        // No GPU has this much, and the sums stay in range.
        let Some(bytes) = bytes.filter(|&bytes| bytes < 1 << 42).map(|bytes| bytes as i64) else {
            return;
        };
        self.blocks.insert(address, (bytes, line));
        let own = self.change(line, Held { bytes, blocks: 1 });
        if bytes > own.largest_bytes {
            (own.operator, own.largest_bytes) = (operator, bytes);
        }
        if self.live_bytes > self.peak_bytes {
            (self.peak_bytes, self.peak_number) = (self.live_bytes, self.peak_number + 1);
        }
    }

    fn change(&mut self, line: Option<Location<'a>>, by: Held) -> &mut Line {
        let line = self.lines.entry(line).or_default();
        line.catch_up(self.peak_number);
        line.at_end.bytes = line.at_end.bytes.saturating_add(by.bytes);
        line.at_end.blocks += by.blocks;
        self.live_bytes = self.live_bytes.saturating_add(by.bytes);
        line
    }
}

impl Line {
    fn catch_up(&mut self, peak_number: u64) {
        if self.peak_number != peak_number {
            (self.at_peak, self.peak_number) = (self.at_end, peak_number);
        }
    }

    pub fn growth(&self) -> Held {
        let (first, last) = (self.steady[0], self.steady[PARTS]);
        Held { bytes: last.bytes - first.bytes, blocks: last.blocks - first.blocks }
    }

    /// A cache grows ever more slowly, and a leak does not.
    fn leaks(&self) -> bool {
        let [first, middle, last] =
            std::array::from_fn(|part| self.steady[part + 1].bytes - self.steady[part].bytes);
        self.growth().blocks >= FEWEST_LEAKED_BLOCKS && first > 0 && middle.min(last) > first / 2
    }
}
