//! Fills in what rocprofv3's formats state on every record, and a capture only implies.

use std::cmp::Reverse;
use std::env::temp_dir;

use capture::{
    Allocation, ApiCall, Direction, Kernel, Launch, LaunchId, Marker, MarkerKind, MemoryCopy,
    NoProgress, Process, Record, Tables, Text,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The JSON lists symbols and code objects by position, so a source's own ids are kept only while they are small.
const LARGEST_KEPT_ID: u64 = 200_000;

/// Afterwards every launch has a thread, queue, kernel id and, if it was made inside one, a range;
/// every copy has a thread and its GPU ends; and every marker has a correlation id of its own.
///
/// Some of this comes from calls and markers, so it is done before any are left out.
/// Events may be on disk unless there are counters or PC samples; markers are loaded.
pub fn prepare(process: &mut Process) -> Result<(), capture::Error> {
    process.unpack_counters();
    process.load_tables(|name| name == Marker::TABLE, &NoProgress)?;
    place_launches(process)?;
    place_memory_work(process)?;
    number_symbols(&mut process.tables.launches);
    number_code_objects(&mut process.tables);
    MarkerNumbers::new(process).give(&mut process.tables.markers);
    place_samples(&mut process.tables);
    Ok(())
}

/// The part of that which needs neither calls nor markers: queues and kernel ids.
pub fn prepare_launches(process: &mut Process) -> Result<(), capture::Error> {
    let used = process.distinct::<Kernel>("launch_id")?;
    let all = &mut process.tables.launches;
    let mut launches: Vec<_> = used.iter().map(|&id| all[id as usize]).collect();
    number_symbols(&mut launches);
    for (id, launch) in used.into_iter().zip(launches) {
        all[id as usize] = Launch { queue: Some(queue(&launch)), ..launch };
    }
    Ok(())
}

/// NVIDIA does not show its queues, so each stream counts as one, from 1.
fn queue(launch: &Launch) -> u64 {
    launch.queue.unwrap_or(launch.stream.unwrap_or(0).saturating_add(1))
}

pub(crate) fn fill_in_ends(copy: &mut MemoryCopy) {
    if !matches!(copy.direction, Direction::HostToDevice | Direction::HostToHost) {
        copy.source_device = copy.source_device.or(copy.device);
    }
    if !matches!(copy.direction, Direction::DeviceToHost | Direction::HostToHost) {
        copy.destination_device = copy.destination_device.or(copy.device);
    }
}

fn place_launches(process: &mut Process) -> Result<(), capture::Error> {
    let (ranges, pid) = (ThreadRanges::new(&process.tables.markers), process.info.pid);
    let originals = std::mem::take(&mut process.tables.launches);
    let (mut placed, mut launches) = (FxHashMap::default(), Vec::new());
    process.rewrite(&temp_dir(), |kernel: &mut Kernel, call| {
        let launch = &originals[kernel.launch_id.index()];
        let thread = launch.thread_id.or(call.map(|call| call.thread_id));
        let enclosing = call.and_then(|call| ranges.innermost(call.thread_id, call.start_ns));
        let range = if launch.range.is_empty() { enclosing } else { Some(launch.range) };
        kernel.launch_id = *placed.entry((kernel.launch_id, thread, range)).or_insert_with(|| {
            launches.push(Launch {
                thread_id: thread.or(Some(pid)),
                range: range.unwrap_or_default(),
                queue: Some(queue(launch)),
                ..*launch
            });
            LaunchId::from_index(launches.len() - 1)
        });
    })?;
    process.tables.launches = launches;
    Ok(())
}

fn place_memory_work(process: &mut Process) -> Result<(), capture::Error> {
    let pid = process.info.pid;
    let thread = |call: Option<ApiCall>| call.map_or(pid, |call| call.thread_id);
    process.rewrite(&temp_dir(), |copy: &mut MemoryCopy, call| {
        copy.thread_id.get_or_insert(thread(call));
        fill_in_ends(copy);
    })?;
    process.rewrite(&temp_dir(), |allocation: &mut Allocation, call| {
        allocation.thread_id.get_or_insert(thread(call));
    })
}

fn number_symbols(launches: &mut [Launch]) {
    let symbol = |launch: &Launch| {
        let registers = [launch.registers, launch.accumulator_registers, launch.scalar_registers];
        (launch.name, launch.symbol, launch.code_object_id, registers, launch.static_shared_bytes)
    };
    let mut by_id = FxHashMap::default();
    let ids_hold = launches.iter().all(|launch| {
        launch.kernel_id.is_some_and(|id| {
            (1..=LARGEST_KEPT_ID).contains(&id)
                && *by_id.entry(id).or_insert(symbol(launch)) == symbol(launch)
        })
    });
    if !ids_hold {
        let mut ids = FxHashMap::default();
        for launch in launches {
            let next = ids.len() as u64 + 1;
            launch.kernel_id = Some(*ids.entry(symbol(launch)).or_insert(next));
        }
    }
}

fn number_code_objects(tables: &mut Tables) {
    let launches = tables.launches.iter_mut().filter_map(|launch| launch.code_object_id.as_mut());
    let sampled = tables.instructions.iter_mut().filter_map(|code| code.code_object_id.as_mut());
    let objects = tables.code_objects.iter_mut().map(|object| &mut object.id);
    let uses: Vec<&mut u64> = objects.chain(launches).chain(sampled).collect();
    if uses.iter().any(|id| !(1..=LARGEST_KEPT_ID).contains(id)) {
        let mut new_ids = FxHashMap::default();
        for id in uses {
            let next = new_ids.len() as u64 + 1;
            *id = *new_ids.entry(*id).or_insert(next);
        }
    }
}

/// The kernels of a graph share a correlation id, so there the sampled function decides.
fn place_samples(tables: &mut Tables) {
    if tables.pc_samples.iter().all(|sample| sample.dispatch_id.is_some()) {
        return;
    }
    let mut dispatches = FxHashMap::default();
    for kernel in tables.kernels.iter().filter(|kernel| kernel.correlation_id != 0) {
        let launch = &tables.launches[kernel.launch_id.index()];
        let key = (kernel.correlation_id, launch.graph_id.map(|_| launch.symbol));
        // Two nodes of one kernel cannot be told apart.
        dispatches.entry(key).and_modify(|id| *id = None).or_insert(Some(kernel.dispatch_id));
    }
    for sample in &mut tables.pc_samples {
        let function = sample.instruction_id.map(|id| tables.instructions[id.index()].function);
        let find = |symbol| *dispatches.get(&(sample.correlation_id, symbol))?;
        sample.dispatch_id = sample.dispatch_id.or_else(|| find(None)).or_else(|| find(function));
    }
}

/// Gives each marker a correlation id of its own, by which the JSON finds its text.
pub(crate) struct MarkerNumbers {
    last: u64,
    /// The ids that markers came with. A streamed process forgets them now and then.
    taken: FxHashSet<u64>,
}

impl MarkerNumbers {
    const REMEMBERED: usize = 1 << 22;

    pub fn new(process: &Process) -> Self {
        let tables = [
            Process::last_correlation_id::<ApiCall>,
            Process::last_correlation_id::<Kernel>,
            Process::last_correlation_id::<MemoryCopy>,
            Process::last_correlation_id::<Marker>,
        ];
        Self {
            last: tables.map(|last| last(process)).into_iter().fold(0, u64::max),
            taken: FxHashSet::default(),
        }
    }

    pub fn give(&mut self, markers: &mut [Marker]) {
        if self.taken.len() > Self::REMEMBERED {
            self.taken.clear();
        }
        for Marker { correlation_id, .. } in markers {
            if *correlation_id == 0 || !self.taken.insert(*correlation_id) {
                self.last = self.last.wrapping_add(1);
                while self.last == 0 || self.taken.contains(&self.last) {
                    self.last = self.last.wrapping_add(1);
                }
                *correlation_id = self.last;
            }
        }
    }
}

/// Push and pop ranges by thread and start, each with the position of the one around it.
struct ThreadRanges(Vec<(Marker, Option<usize>)>);

impl ThreadRanges {
    fn new(markers: &[Marker]) -> Self {
        let mut sorted: Vec<&Marker> =
            markers.iter().filter(|marker| marker.kind == MarkerKind::ThreadRange).collect();
        sorted.sort_by_key(|range| (range.thread_id, range.start_ns, Reverse(range.end_ns)));
        let mut ranges = Self(Vec::with_capacity(sorted.len()));
        for range in sorted {
            let parent = ranges.outward_from(ranges.0.len(), range.thread_id, range.end_ns);
            ranges.0.push((*range, parent));
        }
        ranges
    }

    fn innermost(&self, thread_id: u32, time_ns: u64) -> Option<Text> {
        let started = |range: &Marker| (range.thread_id, range.start_ns) <= (thread_id, time_ns);
        let count = self.0.partition_point(|(range, _)| started(range));
        self.outward_from(count, thread_id, time_ns).map(|at| self.0[at].0.name)
    }

    /// Of the first `count` ranges, the innermost one of the thread that lasts until `time_ns`.
    fn outward_from(&self, count: usize, thread_id: u32, time_ns: u64) -> Option<usize> {
        let last = count.checked_sub(1).filter(|&at| self.0[at].0.thread_id == thread_id);
        std::iter::successors(last, |&at| self.0[at].1).find(|&at| self.0[at].0.end_ns >= time_ns)
    }
}
