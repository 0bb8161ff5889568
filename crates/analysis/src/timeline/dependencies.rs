//! Which streams the host and other streams waited for, where the source says.

use capture::{Wait, WaitKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Work;

const MOST_EVENTS: usize = 1 << 16;

#[derive(Default)]
pub struct Dependencies {
    /// By the correlation id of a synchronising call.
    awaited_streams: FxHashMap<u64, u64>,
    /// The stream of each event.
    recorded_on: FxHashMap<u64, u64>,
    /// A stream, and one on whose event it waited.
    stream_pairs: FxHashSet<(u64, u64)>,
}

impl Dependencies {
    /// Waits must come in the order of their starts.
    pub fn add(&mut self, wait: &Wait) {
        let event_stream = wait.event_id.and_then(|event| self.recorded_on.get(&event).copied());
        let on_host = |stream| (wait.correlation_id, stream);
        match wait.kind {
            WaitKind::EventRecord => self.recorded_on.extend(wait.event_id.zip(wait.stream)),
            WaitKind::StreamOnEvent => self.stream_pairs.extend(wait.stream.zip(event_stream)),
            WaitKind::Event => self.awaited_streams.extend(event_stream.map(on_host)),
            WaitKind::Stream => self.awaited_streams.extend(wait.stream.map(on_host)),
            WaitKind::Device => {}
        }
    }

    /// Keeps memory flat. An event is waited for soon after it is recorded.
    pub fn forget_calls(&mut self) {
        self.awaited_streams.clear();
        if self.recorded_on.len() > MOST_EVENTS {
            self.recorded_on.clear();
        }
    }

    /// Whether the synchronising call with this id can have waited for `work`.
    pub fn call_covers(&self, correlation_id: u64, work: &Work) -> bool {
        let awaited = self.awaited_streams.get(&correlation_id);
        awaited.zip(work.stream).is_none_or(|(&awaited, stream)| awaited == stream)
    }

    /// Whether a stream or an event is known to order `later` after `earlier`.
    pub fn orders(&self, earlier: &Work, later: &Work) -> bool {
        later.shares_stream_with(earlier)
            || later
                .stream
                .zip(earlier.stream)
                .is_some_and(|pair| self.stream_pairs.contains(&pair))
    }
}
