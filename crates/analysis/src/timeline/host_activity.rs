//! What the host did during one gap, going by its calls.

use capture::{TimeRange, Timed};

use super::Call;
use crate::intervals::overlap_ns;

#[derive(Default)]
pub struct HostActivity<'t> {
    pub allocating: TimeInCalls<'t>,
    pub staging: TimeInCalls<'t>,
    pub other: TimeInCalls<'t>,
    /// The call that was waiting when the GPU ran dry.
    pub drain: Option<&'t Call>,
    /// The last call to return before the launch that ends the gap.
    pub previous: Option<&'t Call>,
}

#[derive(Default)]
pub struct TimeInCalls<'t> {
    pub ns: u64,
    /// The call with the most of it.
    pub call: Option<&'t Call>,
    pub longest_ns: u64,
    /// Calls come in the order of their ends; this keeps nested ones from counting twice.
    counted_until_ns: u64,
}

impl<'t> TimeInCalls<'t> {
    #[inline]
    pub fn add(&mut self, call: &'t Call, period: TimeRange) {
        let ns = overlap_ns(call.time_range(), period);
        let uncounted =
            TimeRange { start_ns: period.start_ns.max(self.counted_until_ns), ..period };
        self.ns = ns.max(self.ns + overlap_ns(call.time_range(), uncounted));
        self.counted_until_ns = call.record.end_ns;
        if ns > self.longest_ns {
            (self.call, self.longest_ns) = (Some(call), ns);
        }
    }
}
