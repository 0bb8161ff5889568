//! Fills the gaps that arise when successive launches take different groups of counters.

use std::ops::Range;
use std::str::FromStr;

use rustc_hash::FxHashSet;

use super::{Frame, Identity};

/// The property of a process whose counters rotated. Its value is a [`Policy`].
pub const ROTATION_PROPERTY: &str = "iteration_multiplexing";

/// Which launches lend each other values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Kernel,
    KernelLaunchParams,
}

impl FromStr for Policy {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "kernel" => Ok(Self::Kernel),
            "kernel_launch_params" => Ok(Self::KernelLaunchParams),
            _ => Err("the policies are kernel and kernel_launch_params"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Rotation {
    /// All rows, group after group.
    pub order: Vec<u32>,
    /// A part of `order`, and how many launches it takes to go once through the counters.
    groups: Vec<(Range<usize>, usize)>,
    pub left_out: Vec<u32>,
}

impl Rotation {
    pub fn new(frame: &Frame, policy: Policy, passes: usize) -> Self {
        let identity = match policy {
            Policy::Kernel => Identity::Name,
            Policy::KernelLaunchParams => Identity::NameAndSize,
        };
        let key = |&row: &u32| {
            let shape = identity.of(frame.dispatches[row as usize].shape);
            let size = (shape.grid, shape.workgroup, shape.shared_bytes);
            (&frame.strings[shape.name], size, shape.lane)
        };
        let mut order: Vec<u32> = (0..frame.dispatches.len() as u32).collect();
        order.sort_by_key(key);
        let fingerprints = frame.columns.fingerprints(order.len());
        let (mut groups, mut left_out, mut start) = (Vec::new(), Vec::new(), 0);
        for rows in order.chunk_by(|a, b| key(a) == key(b)) {
            if rows.len() < passes {
                left_out.extend(rows);
            } else {
                let mut seen = FxHashSet::default();
                let round = rows.iter().take_while(|&&row| seen.insert(fingerprints[row as usize]));
                groups.push((start..start + rows.len(), round.count()));
            }
            start += rows.len();
        }
        Self { order, groups, left_out }
    }

    /// A gap takes the next value in its round, else the last one before it.
    pub fn fill(&self, values: &mut [f64]) {
        for (group, round) in &self.groups {
            let rows = &self.order[group.clone()];
            rows.chunks(*round).for_each(|round| carry(round.iter().rev(), values));
            carry(rows.iter(), values);
        }
        self.left_out.iter().for_each(|&row| values[row as usize] = f64::NAN);
    }
}

fn carry<'a>(rows: impl Iterator<Item = &'a u32>, values: &mut [f64]) {
    let mut last = f64::NAN;
    for &row in rows {
        let value = &mut values[row as usize];
        last = if value.is_nan() { last } else { *value };
        *value = last;
    }
}
