//! Makes the trace show what the program did, whatever the collector did in its place or besides.
//!
//! Work that is started inside a callback is recorded under the correlation id of the program's
//! call. So what each call's records will be is noted beforehand, and they are matched as they come.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use journal::Batch;
use journal::clock::now_ns;
use journal::rows::{Allocation, AllocationAction, Memory};
use vendor::cupti::records::{Kernel, Memcpy, Memset, Record, memory_operation};

use super::launch_facts::{self, Limits};
use crate::cuda::Cuda;
use crate::guard::lock;

/// CUPTI launches this after each measured kernel, as if the program had.
const PROFILERS_KERNEL: &[u8] = b"WaitNs";
/// More than come between two flushes.
const MOST_CALLS: usize = 1 << 16;

/// By correlation id, in the order in which the work was started.
static EXPECTED: Mutex<BTreeMap<u32, VecDeque<(Subject, Fate)>>> = Mutex::new(BTreeMap::new());
/// Of the launches that are kept for a replay, by dispatch.
static DURATIONS: Mutex<BTreeMap<u32, u64>> = Mutex::new(BTreeMap::new());
/// The names of the program's latest calls to the driver, by correlation id.
static CALLS: Mutex<BTreeMap<u32, &str>> = Mutex::new(BTreeMap::new());
static ALL_KERNELS_NS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The correlation id of the call that this thread is in, if its work is traced.
    static CALL: Cell<Option<u32>> = const { Cell::new(None) };
}

/// What a record is known by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// Of a call that launches just one.
    OnlyKernel,
    Kernel {
        grid: [u32; 3],
        block: [u32; 3],
    },
    Copy {
        bytes: u64,
    },
    Fill {
        bytes: u64,
    },
    Allocation {
        bytes: u64,
    },
    Release {
        address: u64,
    },
    Wait,
}

#[derive(Clone, Copy)]
pub struct InGraph {
    pub graph: u32,
    pub node: u64,
}

pub struct Dispatch {
    pub id: u32,
    pub launched_ns: u64,
    /// `None` if the facts of the launch are not wanted.
    pub limits: Option<Limits>,
    pub is_kept: bool,
}

pub enum Fate {
    Hidden,
    Shown { place: Option<InGraph>, dispatch: Option<Dispatch> },
}

pub fn set_call(correlation: Option<u32>) {
    let _ = CALL.try_with(|call| call.set(correlation));
}

pub fn note_call(correlation: u32, name: &'static str) {
    let mut calls = lock(&CALLS);
    calls.insert(correlation, name);
    if calls.len() > MOST_CALLS {
        calls.pop_first();
    }
}

/// CUPTI records our calls too, unless the runtime made the one that they are inside.
pub fn is_own_call(correlation: u32, name: &str) -> bool {
    lock(&CALLS).get(&correlation).is_some_and(|&programs| programs != name)
}

/// Call this before the work is started.
pub fn expect(subject: Subject, fate: Fate) {
    if let Ok(Some(call)) = CALL.try_with(Cell::get) {
        lock(&EXPECTED).entry(call).or_default().push_back((subject, fate));
    }
}

/// Waits for all the work of the current context.
pub fn synchronise_unseen(cuda: &Cuda) -> vendor::Result<()> {
    if cuda.recorder.settings.domains.all_calls {
        expect(Subject::Wait, Fate::Hidden);
    }
    cuda.driver.synchronise()
}

/// # Safety
/// As for [`vendor::cuda::Driver::free`].
pub unsafe fn free_unseen(cuda: &Cuda, address: u64) {
    expect(Subject::Release { address }, Fate::Hidden);
    // SAFETY: the caller vouches for it.
    let _ = unsafe { cuda.driver.free(address) };
}

/// For the program this memory is freed now, though the driver hears of it later or never.
pub fn show_release(cuda: &Cuda, range: &Range<u64>) {
    let Some(call) = CALL.get().filter(|_| cuda.recorder.settings.domains.allocations) else {
        return;
    };
    let (time_ns, device) = (now_ns(), cuda.driver.current_device().ok());
    let row = Allocation {
        action: AllocationAction::Free,
        memory: Memory::Device,
        bytes: Some(range.end - range.start),
        address: Some(range.start),
        start_ns: time_ns,
        end_ns: time_ns,
        correlation_id: call.into(),
        device,
        ..Allocation::default()
    };
    cuda.recorder.write(|batch| batch.push(&row));
}

pub fn duration_ns(kept_dispatch: u32) -> Option<u64> {
    lock(&DURATIONS).get(&kept_dispatch).copied()
}

pub fn all_kernels_ns() -> u64 {
    ALL_KERNELS_NS.load(Relaxed)
}

/// Hands on the record as it belongs in the trace, if it does.
pub fn correct(record: &Record, batch: &mut Batch, add: impl FnOnce(&Record, &mut Batch)) {
    let (call, subject) = match *record {
        Record::Kernel(kernel) if kernel.name.bytes() == PROFILERS_KERNEL => return,
        Record::Kernel(kernel) => {
            ALL_KERNELS_NS.fetch_add(kernel.end.saturating_sub(kernel.start), Relaxed);
            let grid = [kernel.grid_x, kernel.grid_y, kernel.grid_z];
            let block = [kernel.block_x, kernel.block_y, kernel.block_z];
            (kernel.correlation, Subject::Kernel { grid, block })
        }
        Record::Memcpy(copy) => (copy.correlation, Subject::Copy { bytes: copy.bytes }),
        Record::Memset(fill) => (fill.correlation, Subject::Fill { bytes: fill.bytes }),
        Record::Memory(change) if change.operation == memory_operation::RELEASE => {
            (change.correlation, Subject::Release { address: change.address })
        }
        Record::Memory(change) => (change.correlation, Subject::Allocation { bytes: change.bytes }),
        Record::Synchronization(wait) => (wait.correlation, Subject::Wait),
        _ => return add(record, batch),
    };
    match (take_fate(call, subject), record) {
        (Some(Fate::Hidden), _) => {}
        (Some(Fate::Shown { place, dispatch }), &Record::Kernel(&kernel)) => {
            let mut kernel = dispatch.map_or(kernel, |dispatch| complete(kernel, dispatch, batch));
            place.inspect(|place| (kernel.graph, kernel.graph_node) = (place.graph, place.node));
            add(&Record::Kernel(&kernel), batch);
        }
        (
            Some(Fate::Shown { place: Some(InGraph { graph, node }), .. }),
            &Record::Memcpy(&copy),
        ) => {
            add(&Record::Memcpy(&Memcpy { graph, graph_node: node, ..copy }), batch);
        }
        (
            Some(Fate::Shown { place: Some(InGraph { graph, node }), .. }),
            &Record::Memset(&fill),
        ) => {
            add(&Record::Memset(&Memset { graph, graph_node: node, ..fill }), batch);
        }
        _ => add(record, batch),
    }
}

fn take_fate(call: u32, subject: Subject) -> Option<Fate> {
    let mut expected = lock(&EXPECTED);
    let of_call = expected.get_mut(&call)?;
    let is_kernel = matches!(subject, Subject::Kernel { .. });
    let fits = |own| own == subject || (own == Subject::OnlyKernel && is_kernel);
    let position = of_call.iter().position(|&(own, _)| fits(own))?;
    let fate = of_call.remove(position).map(|(_, fate)| fate);
    if of_call.is_empty() {
        expected.remove(&call);
    }
    fate
}

fn complete(mut kernel: Kernel, dispatch: Dispatch, batch: &mut Batch) -> Kernel {
    // A kernel that CUPTI has replayed has no times. The reader gives it the length that the
    // hardware counted.
    if kernel.end <= kernel.start {
        (kernel.start, kernel.end) = (dispatch.launched_ns, dispatch.launched_ns);
    }
    if dispatch.is_kept {
        lock(&DURATIONS).insert(dispatch.id, kernel.end - kernel.start);
    }
    if let Some(limits) = dispatch.limits {
        launch_facts::add(&kernel, dispatch.id, limits, batch);
    }
    kernel
}
