//! Kernels as the counting side of `rocprof` sees them: with shapes and counters, but no call.

use capture::consistency::CLOCK_TOLERANCE_NS;
use capture::{Cause, CounterValue, Kernel, Launch, Severity, TimeRange};

use super::Records;

#[rustfmt::skip]
pub const NUMBERS: [&str; 13] = [
    "Index", "gpu-id", "queue-id", "pid", "tid", "grd", "wgr", "lds", "scr", "vgpr", "arch_vgpr",
    "accum_vgpr", "sgpr",
];
#[rustfmt::skip]
pub const OTHER_COLUMNS: [&str; 11] = [
    "KernelName", "queue-index", "wave_size", "fbar", "sig", "obj", "DispatchNs", "BeginNs", "EndNs",
    "CompleteNs", "DurationNs",
];

impl Records {
    pub(super) fn add_dispatch(
        &mut self,
        symbol: &str,
        numbers: [Option<u64>; NUMBERS.len()],
        time: Option<TimeRange>,
        dispatched_ns: Option<u64>,
        counters: &[(&str, Option<f64>)],
    ) -> Option<()> {
        let [index, gpu, _, pid, tid, _, block, lds, scratch, vgpr, arch_vgpr, accum_vgpr, sgpr] =
            numbers.map(|number| number.and_then(|number| u32::try_from(number).ok()));
        let [_, _, queue, _, _, grid, ..] = numbers;
        let (dispatch_id, device) = (index?, gpu?);
        let (process, name) = self.process_and_kernel(pid.unwrap_or(0), symbol);
        let lead_ns =
            time.zip(dispatched_ns).map_or(0, |(time, ns)| ns.saturating_sub(time.start_ns));
        let is_early = lead_ns > CLOCK_TOLERANCE_NS;
        let mut launch = Launch {
            name,
            device,
            queue,
            thread_id: tid,
            registers: arch_vgpr.or(vgpr),
            accumulator_registers: accum_vgpr,
            scalar_registers: sgpr,
            shared_bytes: lds,
            scratch_bytes: scratch,
            doubtful_times: time.is_none() || is_early,
            ..Launch::default()
        };
        // Only the products of the three axes are known.
        grid.inspect(|&threads| launch.set_grid_threads([threads, 1, 1]));
        block.inspect(|&threads| launch.set_block([threads, 1, 1]));
        let launch_id = process.intern_launch(launch);
        let (start_ns, end_ns) = time.map_or((0, 0), |time| (time.start_ns, time.end_ns));
        process.tables.kernels.push(Kernel {
            start_ns,
            end_ns,
            dispatch_id,
            launch_id,
            correlation_id: 0,
        });
        for &(name, value) in counters {
            let name = process.strings.intern(name);
            let row = value.map(|value| CounterValue {
                dispatch_id,
                name,
                value,
                ..CounterValue::default()
            });
            process.tables.counters.extend(row);
        }
        if time.is_none() {
            let message = "The dispatches have no timestamps, so their durations show as 0. Run rocprof \
                           with `--timestamp on` to get times.";
            process.add_loss(Cause::NoKernelTimes, Severity::Doubtful, Some(1), message);
        }
        if is_early {
            let message = "Kernels have a BeginNs before their own DispatchNs. They are counted, but \
                           left out of times, and have doubtful_times set in the kernels table.";
            process.add_loss(Cause::DoubtfulTimes, Severity::Doubtful, Some(1), message);
        }
        Some(())
    }
}
