//! The part of a run in which its loop is sought.

use std::ops::ControlFlow::{Break, Continue};

use capture::{Error, Kernel, Process, TimeRange};
use itertools::Itertools;

use super::sequence::{Item, Sequence};

/// Holds several rounds of the longest loops.
const MOST_ITEMS: usize = 1 << 18;
/// A tuner times a kernel by running it, and one or two that clear the cache, this often or more.
const TUNING_NAMES: usize = 3;
const FEWEST_TUNING_ITEMS: usize = 128;

/// The items of the busiest GPU: all of them, or some from the middle of a long run.
pub struct Sample {
    pub items: Vec<Item>,
    pub device: Option<u32>,
    pub is_whole: bool,
}

impl Sample {
    pub fn new(process: &Process, sequence: &Sequence) -> Result<Self, Error> {
        let (mut items, mut devices) = (Vec::new(), Vec::new());
        let mut reaches_the_end = |start_ns| {
            items.clear();
            devices.clear();
            sequence.visit(TimeRange { start_ns, ..TimeRange::ALL }, |item, device| {
                items.push(item);
                devices.push(device);
                if items.len() < MOST_ITEMS { Continue(()) } else { Break(()) }
            })?;
            Ok::<_, Error>(items.len() < MOST_ITEMS)
        };
        let long_run = process.time_range().filter(|_| process.count::<Kernel>() > 4 * MOST_ITEMS);
        let middle_ns = long_run.map(|run| run.start_ns.midpoint(run.end_ns));
        // A long run may do nearly all its work in its first half.
        let is_whole = middle_ns.map_or(Ok(true), &mut reaches_the_end)? && reaches_the_end(0)?;

        let runs = devices.iter().flatten().dedup_with_count();
        let counts = runs.map(|(count, &device)| (device, count)).into_grouping_map().sum();
        let busiest = counts.into_iter().max_by_key(|&(device, count)| (count, !device));
        let (device, mut devices) = (busiest.map(|(device, _)| device), devices.into_iter());
        items.retain(|_| devices.next().flatten().is_none_or(|own| Some(own) == device));
        Ok(Self { items, device, is_whole })
    }

    /// A model's loop can be far shorter than the tuning of its kernels. `None` if nothing looks
    /// tuned.
    pub fn without_tuning(&self) -> Option<Vec<Item>> {
        let mut recent = [None; TUNING_NAMES];
        let is_new = |item: &Item| {
            let position = recent.iter().position(|&name| name == Some(item.name));
            recent[..=position.unwrap_or(TUNING_NAMES - 1)].rotate_right(1);
            recent[0] = Some(item.name);
            position.is_none()
        };
        let starts = self.items.iter().positions(is_new).chain([self.items.len()]);
        let tunings =
            starts.tuple_windows().filter(|(first, end)| end - first >= FEWEST_TUNING_ITEMS);
        let (mut kept, mut next) = (Vec::new(), 0);
        for (first, end) in tunings {
            kept.extend_from_slice(&self.items[next..first]);
            next = end;
        }
        (next > 0).then(|| [&kept, &self.items[next..]].concat())
    }
}
