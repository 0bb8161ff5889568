//! The known answers of a trace.

use anyhow::{Context, ensure};
use capture::{Direction, Vendor};

use super::known_work::{BLOCK_THREADS, LAUNCHES, Size, UPLOAD_BYTES};
use super::{Check, Run, outcome};

/// GPU times are mapped onto the host's clock, which leaves a small error.
const CLOCK_TOLERANCE_NS: u64 = 200_000;

pub fn checks(size: Size) -> anyhow::Result<Vec<Check>> {
    let run = Run::record(size, |_| {})?;
    Ok(vec![
        outcome("Tracing: kernels", kernels(&run)),
        outcome("Tracing: calls and times", times(&run)),
        outcome("Tracing: copies", copies(&run)),
    ])
}

fn kernels(run: &Run) -> anyhow::Result<String> {
    let (count, gpus) = (run.kernels().count(), run.devices().len());
    ensure!(count == LAUNCHES * gpus, "{count} kernels were recorded, and {} ran", LAUNCHES * gpus);
    for launch in run.kernels().map(|kernel| run.process.launch(kernel)) {
        let found = (launch.grid_threads(), launch.block(), launch.stream);
        let expected =
            (Some([run.size.threads().into(), 1, 1]), Some([BLOCK_THREADS, 1, 1]), Some(0));
        ensure!(
            found == expected,
            "a kernel's grid, block and stream are {found:?}, not {expected:?}"
        );
    }
    Ok(format!("{count} of {count} on {gpus} GPU(s), with their names, shapes and stream"))
}

fn times(run: &Run) -> anyhow::Result<String> {
    let (calls, strings) = (&run.process.tables.api_calls, &run.process.strings);
    for kernel in run.kernels() {
        let launch = calls.iter().find(|call| call.correlation_id == kernel.correlation_id);
        let launch = launch.context("a kernel has no call that launched it")?;
        let waits = calls.iter().filter(|call| strings[call.name].contains("Synchronize"));
        let wait =
            waits.filter(|call| call.start_ns >= launch.end_ns).min_by_key(|call| call.start_ns);
        let wait = wait.context("the call that waited for the kernels is missing")?;
        let moments = [
            launch.start_ns - CLOCK_TOLERANCE_NS,
            kernel.start_ns,
            kernel.end_ns,
            wait.end_ns + CLOCK_TOLERANCE_NS,
        ];
        ensure!(
            moments.is_sorted() && kernel.start_ns < kernel.end_ns,
            "a kernel ran from {} to {} ns, but was launched at {} and waited for until {}",
            kernel.start_ns,
            kernel.end_ns,
            launch.start_ns,
            wait.end_ns
        );
    }
    Ok("each kernel lies between its launch and the wait for it".to_owned())
}

fn copies(run: &Run) -> anyhow::Result<String> {
    let process = &run.process;
    let uploads =
        process.tables.copies.iter().filter(|copy| copy.direction == Direction::HostToDevice);
    let (bytes, expected) = (
        uploads.filter_map(|copy| copy.bytes).sum::<u64>(),
        (UPLOAD_BYTES * run.devices().len()) as u64,
    );
    let mut names = process.tables.kernels.iter().map(|kernel| process.kernel_name(kernel));
    if bytes < expected
        && process.vendor() == Vendor::Amd
        && names.any(|name| name.contains("rocclr_copy"))
    {
        return Ok("the runtime copied with a kernel of its own, which is recorded".to_owned());
    }
    // AMD's runtime uploads its code in the same way.
    let most = if process.vendor() == Vendor::Amd { expected + expected / 8 } else { expected };
    ensure!(
        (expected..=most).contains(&bytes),
        "uploads of {bytes} bytes were recorded, not {expected}"
    );
    Ok(format!("{bytes} bytes uploaded"))
}
