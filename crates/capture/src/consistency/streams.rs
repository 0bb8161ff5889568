//! What follows from a stream running its kernels in order.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::{Kernel, Process, Timed};

/// Neighbours do overlap: by dependent launch, and in AMD's timestamps. But no kernel outlasts
/// this many that follow it.
const OUTLASTED: u8 = 4;
/// How many kernels of a stream are watched at once.
const WATCHED: usize = 8;
/// For how many kernels of any stream one is watched.
pub const LOOKAHEAD: usize = 2048;

#[derive(Default)]
pub struct Streams {
    /// By device, stream and queue.
    streams: IndexMap<(u32, Option<u64>, Option<u64>), Stream, FxBuildHasher>,
    /// Positions in `streams`, by launch id.
    of_launch: Vec<usize>,
    longest_ns: u64,
}

#[derive(Default)]
struct Stream {
    /// Of the kernel that ended last.
    launched_ns: u64,
    end_ns: u64,
}

impl Streams {
    /// The positions, in order, of the kernels that run past later ones of their stream.
    pub fn overrunning(&mut self, process: &Process) -> Vec<usize> {
        for launch in &process.tables.launches[self.of_launch.len()..] {
            let entry = self.streams.entry((launch.device, launch.stream, launch.queue));
            self.of_launch.push(entry.index());
            entry.or_default();
        }
        let (kernels, mut found) = (&process.tables.kernels, Vec::new());
        // For each stream, the kernels that have not ended, and how many each has outlasted.
        let mut running = vec![Vec::<(usize, u8)>::new(); self.streams.len()];
        for (at, kernel) in kernels.iter().enumerate() {
            let launch = process.launch(kernel);
            if launch.stream.is_none() || kernel.start_ns == 0 || kernel.end_ns < kernel.start_ns {
                continue;
            }
            let running = &mut running[self.of_launch[kernel.launch_id.index()]];
            running.retain_mut(|(earlier, outlasted)| {
                let other = &kernels[*earlier];
                if at - *earlier > LOOKAHEAD {
                    return false;
                }
                // The branches of a graph run side by side, whatever stream they are listed on.
                let is_same_launch = other.correlation_id == kernel.correlation_id
                    && (kernel.correlation_id != 0 || launch.graph_id.is_some());
                let is_within = other.start_ns < kernel.start_ns && kernel.end_ns < other.end_ns;
                *outlasted += u8::from(is_within && !is_same_launch);
                found.extend((*outlasted == OUTLASTED).then_some(*earlier));
                *outlasted < OUTLASTED && kernel.start_ns < other.end_ns
            });
            if running.len() == WATCHED {
                let shortest = (0..WATCHED).min_by_key(|&at| kernels[running[at].0].end_ns);
                running.swap_remove(shortest.unwrap_or(0));
            }
            running.push((at, 0));
        }
        found.sort_unstable();
        found
    }

    #[inline]
    pub fn note_launch(&mut self, kernel: &Kernel, launched_ns: u64) {
        self.longest_ns = self.longest_ns.max(kernel.duration_ns());
        let stream = &mut self.streams[self.of_launch[kernel.launch_id.index()]];
        if kernel.end_ns >= stream.end_ns {
            *stream = Stream { launched_ns, end_ns: kernel.end_ns };
        }
    }

    /// What was launched before this had left every stream's queue when the recording ended.
    pub fn horizon_ns(&self) -> u64 {
        let used = || self.streams.values().filter(|stream| stream.end_ns > 0);
        let end_ns = used().map(|stream| stream.end_ns).max().unwrap_or(0);
        let is_behind = |stream: &&Stream| {
            end_ns - stream.end_ns <= stream.end_ns.saturating_sub(stream.launched_ns)
        };
        // One stream can go on while a long kernel, which crosses the end, holds up another.
        let held_up_ns = if used().count() > 1 { self.longest_ns.saturating_mul(2) } else { 0 };
        let launches = used().filter(is_behind).map(|stream| stream.launched_ns);
        launches.fold(end_ns.saturating_sub(held_up_ns), u64::min)
    }
}
