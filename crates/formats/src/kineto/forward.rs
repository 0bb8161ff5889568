//! Finds the forward operator of an autograd node. Both carry a sequence number, which each thread
//! counts for itself.

use rustc_hash::FxHashMap;

use super::event::Event;

/// The arrows that newer versions draw from an operator to its node.
#[derive(Default)]
pub struct Arrows {
    /// The forward thread, by the arrow's id.
    tails: FxHashMap<u64, u32>,
    /// The arrow's id, by the thread and start of the node.
    heads: FxHashMap<(u32, u64), u64>,
}

impl Arrows {
    pub fn add(&mut self, event: &Event) -> Option<()> {
        let (id, thread_id) = (event.id.number()?, event.thread_id());
        match &*event.ph.0 {
            b"s" => _ = self.tails.insert(id, thread_id),
            _ => _ = self.heads.insert((thread_id, event.time_range()?.start_ns), id),
        }
        Some(())
    }

    pub fn forward_thread(&self, thread_id: u32, start_ns: u64) -> Option<u32> {
        self.tails.get(self.heads.get(&(thread_id, start_ns))?).copied()
    }
}

/// By sequence number: the threads that used it, each with its span.
#[derive(Default)]
pub struct Forward(FxHashMap<u32, Vec<(u32, usize)>>);

impl Forward {
    /// Spans come thread by thread. Operators that make no autograd node repeat a number; the last
    /// to have it made the node.
    pub fn add(&mut self, sequence: u32, thread_id: u32, span: usize) {
        let users = self.0.entry(sequence).or_default();
        users.pop_if(|user| user.0 == thread_id);
        users.push((thread_id, span));
    }

    /// With no arrow to name the thread, a number that several threads used names no operator.
    pub fn find(&self, sequence: u32, own_thread: u32, named: Option<u32>) -> Option<usize> {
        let users = self.0.get(&sequence)?;
        let mut fitting = users.iter().filter(|user| match named {
            Some(thread_id) => user.0 == thread_id,
            None => users.len() == 1 || user.0 != own_thread,
        });
        fitting.next().filter(|_| fitting.next().is_none()).map(|user| user.1)
    }
}
