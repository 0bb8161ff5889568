//! Viewers' formats have only begin and end events, so the spans of a track must nest. One that
//! does not moves to a further lane of its track; its times are never trimmed.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

/// Places the spans of one track, which come in the order of [`Span::all`](super::Span::all).
#[derive(Default)]
pub struct Lanes {
    open_ends: Vec<u64>,
    /// Further lanes hold one span at a time, so the one that is free soonest is the one to try.
    further: BinaryHeap<Reverse<(u64, u32)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// 0 for the track's own lane.
    pub lane: u32,
    /// How many spans of the lane lie around it.
    pub depth: usize,
}

impl Lanes {
    #[inline]
    pub fn place(&mut self, start_ns: u64, end_ns: u64) -> Place {
        while self.open_ends.pop_if(|end| *end <= start_ns).is_some() {}
        if self.open_ends.last().is_none_or(|&end| end_ns <= end) {
            self.open_ends.push(end_ns);
            return Place { lane: 0, depth: self.open_ends.len() - 1 };
        }
        let unused = self.further.len() as u32 + 1;
        let free = self.further.peek_mut().filter(|soonest| soonest.0.0 <= start_ns);
        let lane = free.map_or(unused, |free| PeekMut::pop(free).0.1);
        self.further.push(Reverse((end_ns, lane)));
        Place { lane, depth: 0 }
    }
}
