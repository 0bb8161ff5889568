//! How counters were taken, and what sampled counters say of each kernel.

mod measured;
mod sampled;

use capture::Capture;

use crate::Table;

/// The property of a process that says what ran several times for its counters: `none`, `kernel`
/// or `app`.
pub const REPLAY_PROPERTY: &str = "counter_replay";

/// Those that the capture has data for, each with the longest-running kernels first.
pub fn tables(capture: &Capture) -> Vec<Table> {
    let tables = [measured::table(capture), sampled::table(capture)];
    tables.into_iter().filter(|table| !table.rows.is_empty()).collect()
}
