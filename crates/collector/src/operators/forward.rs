//! Remembers which operator made each autograd node, for the thread that later runs the node.

use std::sync::{Arc, Mutex};

use vendor::torch::Sequence;

use super::context::Context;
use crate::guard::lock;

/// A node that runs after this many newer ones were made has lost its operator.
const SLOTS: usize = 1 << 17;
/// Keeps threads, whose numbers all start at 0, apart in the ring.
const THREAD_SPACING: u64 = 50_021;

type Slot = Option<(Sequence, Arc<Context>)>;

static RING: Mutex<Vec<Slot>> = Mutex::new(Vec::new());

fn slot(sequence: Sequence) -> usize {
    sequence.thread.wrapping_mul(THREAD_SPACING).wrapping_add(sequence.number) as usize % SLOTS
}

/// Operators that make no node see the same number as the next that does, so the last one wins.
pub fn remember(sequence: Sequence, operator: Arc<Context>) {
    let mut ring = lock(&RING);
    ring.resize(SLOTS, None);
    ring[slot(sequence)] = Some((sequence, operator));
}

pub fn recall(sequence: Sequence) -> Option<Arc<Context>> {
    let ring = lock(&RING);
    let (remembered, operator) = ring.get(slot(sequence))?.as_ref()?;
    (*remembered == sequence).then(|| operator.clone())
}
