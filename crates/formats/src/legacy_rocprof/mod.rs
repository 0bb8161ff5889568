//! The files of `rocprof`, the forerunner of `rocprofv3`. Its database holds all that its CSV and
//! JSON files are made from.

mod csv;
mod database;
mod dispatches;
mod json;
mod traced;

use std::path::PathBuf;

use capture::{Capture, Process, Text, Vendor, demangle};
use rustc_hash::FxHashMap;

use crate::Source;
use crate::import::{Processes, add_bare_devices, note_skipped, renumber_devices};
pub use csv::LegacyCsv;
pub use database::LegacyDatabase;
pub use json::LegacyJson;

const NO_DISPATCHES: &str = "this rocprof result has no dispatches";
const RUN_AGAIN: &str = "Check that the profiled program launched a kernel.";

fn run_name(source: &Source) -> PathBuf {
    source.plain_path().with_extension("")
}

struct Records {
    processes: Processes,
    demangled: FxHashMap<String, String>,
    /// What copying calls were given, by pid and correlation id.
    sizes: FxHashMap<(u32, u64), u64>,
    /// Those have no dispatch id, and name their GPU by its node.
    has_traced_kernels: bool,
    barriers: u64,
}

impl Records {
    fn new() -> Self {
        let (demangled, sizes, has_traced_kernels, barriers) = Default::default();
        Self {
            processes: Processes::new("rocprof"),
            demangled,
            sizes,
            has_traced_kernels,
            barriers,
        }
    }

    fn process_and_kernel(&mut self, pid: u32, symbol: &str) -> (&mut Process, Text) {
        let name = self.demangled.entry(symbol.into()).or_insert_with(|| {
            demangle(symbol.trim().trim_matches('"').trim_end_matches(" [clone .kd]"))
        });
        let process = self.processes.get(pid);
        let name = process.strings.intern(name);
        (process, name)
    }

    fn finish(mut self) -> Capture {
        note_skipped(self.processes.first(), "barrier packets", self.barriers);
        for process in self.processes.iter_mut() {
            let size =
                |correlation_id| self.sizes.get(&(process.info.pid, correlation_id)).copied();
            let tables = &mut process.tables;
            tables.copies.iter_mut().for_each(|copy| copy.bytes = size(copy.correlation_id));
            tables.memsets.iter_mut().for_each(|set| set.bytes = size(set.correlation_id));
            if !self.has_traced_kernels && !tables.kernels.is_empty() {
                // Copies number the GPUs in another way than dispatches do.
                tables.copies.iter_mut().for_each(|copy| copy.device = None);
                tables.memsets.iter_mut().for_each(|memset| memset.device = None);
            }
            add_bare_devices(process, Vendor::Amd);
            if self.has_traced_kernels {
                process.number_dispatches();
                renumber_devices(process);
            }
        }
        self.processes.into_capture()
    }
}
