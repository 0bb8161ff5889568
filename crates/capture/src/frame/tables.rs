//! Between a frame and the `kernels` and `counters` tables.

use std::iter::repeat_n;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::passes::{ACCUMULATOR, accumulated_level, pass_of_each};
use super::sites::{Lenders, has_sites};
use super::{Block, Counter, Dispatch, Frame, Identity, ROTATION_PROPERTY};
use super::{Readings, Repeats, Run, Shape};
use crate::{CounterValue, Kernel, Launch, Process, Text};

impl Readings {
    /// Adds the dispatches of `process` that have counters.
    pub fn add_process(&mut self, process: &Process, pass: u32, lane: u32) {
        let kernels: FxHashMap<u32, &Kernel> =
            process.tables.kernels.iter().map(|kernel| (kernel.dispatch_id, kernel)).collect();
        let mut runs = FxHashMap::<u32, u32>::default();
        let mut columns = IndexMap::<_, (Vec<u32>, Vec<f64>), FxBuildHasher>::default();
        for counter in &process.tables.counters {
            let Some(kernel) = kernels.get(&counter.dispatch_id) else { continue };
            let run = *runs.entry(counter.dispatch_id).or_insert_with(|| {
                let dispatch = self.dispatch(process, kernel, lane);
                self.runs.push(Run { pass, dispatch });
                self.runs.len() as u32 - 1
            });
            let key = (counter.name, counter.instance, counter.imputed);
            let (rows, values) = columns.entry(key).or_default();
            rows.push(run);
            values.push(counter.value);
        }
        let accumulated = accumulated_level(columns.keys().map(|key| &process.strings[key.0]));
        for ((name, instance, imputed), (rows, values)) in columns {
            let name = &process.strings[name];
            let alias = accumulated.as_deref().filter(|_| name == ACCUMULATOR);
            for (name, rows) in [name].into_iter().chain(alias).zip(repeat_n(rows, 2)) {
                let name = match &process.strings[instance] {
                    "" => self.strings.intern(name),
                    instance => self.strings.intern(&format!("{name}[{instance}]")),
                };
                let mut block = Block::of_one(name, rows, &values);
                block.imputed = imputed;
                self.blocks.push(block);
            }
        }
    }

    /// Adds every dispatch of `process`, without its counters.
    pub fn add_kernels(&mut self, process: &Process, lane: u32) {
        for kernel in &process.tables.kernels {
            let dispatch = self.dispatch(process, kernel, lane);
            self.runs.push(Run { pass: 0, dispatch });
        }
    }

    fn dispatch(&mut self, process: &Process, kernel: &Kernel, lane: u32) -> Dispatch {
        let launch = process.launch(kernel);
        let product = |sizes: [u64; 3]| sizes.into_iter().try_fold(1_u64, u64::checked_mul);
        let workgroup = launch.block().and_then(|block| product(block.map(u64::from)));
        let shape = Shape {
            name: self.strings.intern(process.kernel_name(kernel)),
            lane,
            gpu: launch.device,
            grid: launch.grid_threads().and_then(product),
            workgroup: workgroup.and_then(|threads| threads.try_into().ok()),
            shared_bytes: launch.shared_bytes,
            scratch_bytes: launch.scratch_bytes,
            registers: launch.registers,
            // Files from before these registers existed do not list them.
            accumulator_registers: launch.accumulator_registers.or(launch.registers.and(Some(0))),
            scalar_registers: launch.scalar_registers,
        };
        let duration_ns = kernel.end_ns.saturating_sub(kernel.start_ns) as f64;
        let (id, pid) = (kernel.dispatch_id, process.info.pid);
        Dispatch { id, pid, shape, start_ns: kernel.start_ns, duration_ns }
    }
}

impl Frame {
    /// The counters of `processes`, with their passes joined and their gaps imputed.
    pub fn from_processes(processes: &[Process]) -> Self {
        let mut counted: Vec<_> =
            processes.iter().filter(|process| !process.tables.counters.is_empty()).collect();
        counted.sort_by_key(|process| (process.info.rank, process.info.start_ns, process.info.pid));
        let mut readings = Readings::default();
        let mut lanes = FxHashMap::<u32, u32>::default();
        for (process, pass) in counted.iter().zip(pass_of_each(&counted)) {
            let lane = lanes.entry(pass).or_default();
            readings.add_process(process, pass, *lane);
            *lane += 1;
        }
        let mut frame = readings.join(Identity::NameAndSize, Repeats::Mean);
        let policy = |process: &&Process| process.property(None, ROTATION_PROPERTY)?.parse().ok();
        if let Some(policy) = counted.iter().find_map(policy) {
            let fewest = counted.iter().find_map(|process| {
                process.property(None, Self::FEWEST_LAUNCHES_PROPERTY)?.parse().ok()
            });
            frame.rotate(policy, fewest.unwrap_or(0));
        }
        frame.lenders = Lenders::new(&frame, &counted);
        frame
    }

    /// The property that holds the `passes` of [`Frame::rotate`].
    pub const FEWEST_LAUNCHES_PROPERTY: &str = "iteration_multiplexing_passes";

    pub fn write_kernels(&self, process: &mut Process) {
        for dispatch in &self.dispatches {
            let Dispatch { id, shape, start_ns, duration_ns, .. } = *dispatch;
            let mut launch = Launch {
                name: process.strings.intern(self.kernel_name(dispatch)),
                device: shape.gpu,
                shared_bytes: shape.shared_bytes,
                scratch_bytes: shape.scratch_bytes,
                registers: shape.registers,
                accumulator_registers: shape.accumulator_registers,
                scalar_registers: shape.scalar_registers,
                ..Launch::default()
            };
            shape.grid.inspect(|&threads| launch.set_grid_threads([threads, 1, 1]));
            shape.workgroup.inspect(|&threads| launch.set_block([threads, 1, 1]));
            let launch_id = process.intern_launch(launch);
            let end_ns = start_ns.saturating_add(duration_ns.round() as u64);
            let kernel =
                Kernel { start_ns, end_ns, dispatch_id: id, launch_id, ..Kernel::default() };
            process.tables.kernels.push(kernel);
        }
    }

    /// The measured and the imputed values of `counter`, as rows of `process`.
    pub fn counter_rows(
        &self,
        counter: Counter,
        process: &mut Process,
    ) -> impl Iterator<Item = CounterValue> + use<'_> {
        let (name, instance) = split_instance(self.counter_name(counter), process);
        let [mut measured, mut filled] = [(); 2].map(|()| vec![0.0; self.dispatches.len()]);
        self.read_measured(counter, &mut measured);
        self.read(counter, &mut filled);
        let values = self.dispatches.iter().zip(measured.into_iter().zip(filled));
        values.filter_map(move |(dispatch, (measured, filled))| {
            let imputed = measured.is_nan();
            let value = if imputed { filled } else { measured };
            let dispatch_id = dispatch.id;
            (!value.is_nan()).then_some(CounterValue {
                dispatch_id,
                name,
                value,
                imputed,
                instance,
            })
        })
    }
}

/// A plain channel number, as in `TCC_HIT[3]`, is part of the name.
fn split_instance(column: &str, process: &mut Process) -> (Text, Text) {
    let parts = column.strip_suffix(']').and_then(|rest| rest.split_once('['));
    let (name, instance) = parts.filter(|parts| parts.1.contains('=')).unwrap_or((column, ""));
    (process.strings.intern(name), process.strings.intern(instance))
}

/// Adds the imputed rows to the `counters` table of a process whose counters rotated.
pub fn impute(process: &mut Process) {
    if process.property(None, ROTATION_PROPERTY).is_some() {
        process.tables.counters.retain(|row| !row.imputed);
    } else if !has_sites(process) {
        return;
    }
    let frame = Frame::from_processes(std::slice::from_ref(process));
    process.tables.counters.retain(|row| !row.imputed);
    for counter in frame.counters() {
        let rows = frame.counter_rows(counter, process);
        process.tables.counters.extend(rows.filter(|row| row.imputed));
    }
}
