//! Tells the program's streams from the driver's. CUPTI reports both alike, and the driver makes
//! several with each context and each graph; the program's come from a call that creates one.

use journal::Batch;
use journal::rows::{Stream, StreamKind};
use rustc_hash::FxHashMap;

/// By correlation id, whichever half came first: buffers do not return in order.
#[derive(Default)]
pub(super) struct Streams(FxHashMap<u32, Half>);

enum Half {
    Stream(u32),
    CreatingCall,
}

impl Streams {
    /// A call that also makes the context has several, of which the program's is the last.
    pub fn add_stream(&mut self, correlation: u32, id: u32, batch: &mut Batch) {
        if let Some(Half::CreatingCall) = self.0.insert(correlation, Half::Stream(id)) {
            self.add_creating_call(correlation, batch);
        }
    }

    pub fn add_creating_call(&mut self, correlation: u32, batch: &mut Batch) {
        if let Some(Half::Stream(id)) = self.0.remove(&correlation) {
            return declare(id, StreamKind::Created, batch);
        }
        self.0.insert(correlation, Half::CreatingCall);
    }
}

pub(super) fn declare(vendor_id: u32, kind: StreamKind, batch: &mut Batch) {
    batch.push(&Stream { vendor_id: vendor_id.into(), kind, ..Stream::default() });
}
