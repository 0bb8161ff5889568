//! Where in the program a finding lies.

use capture::{ApiCall, Kernel, MarkerKind, OperatorId, Process, TimeRange, Timed};
use serde::Serialize;

use crate::operators::{self, Attributions};
use crate::timeline::{Gap, WorkId};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    /// In full. For an idle GPU, the kernel that ended the longest wait.
    pub kernel: Option<String>,
    pub operator: Option<String>,
    /// `file:line`.
    pub source: Option<String>,
    /// The innermost of the program's own ranges.
    pub range: Option<String>,
    /// When its worst case happened.
    pub start_ns: Option<u64>,
    pub end_ns: Option<u64>,
}

impl Place {
    fn during(self, period: TimeRange) -> Self {
        Self { start_ns: Some(period.start_ns), end_ns: Some(period.end_ns), ..self }
    }
}

pub(super) struct Places<'a> {
    process: &'a Process,
    attributions: Attributions<'a>,
}

impl<'a> Places<'a> {
    pub fn new(process: &'a Process) -> Self {
        Self { process, attributions: Attributions::new(process) }
    }

    pub fn of_kernel(&self, kernel: &Kernel) -> Place {
        let name = self.process.kernel_name(kernel).to_owned();
        let operator = self.of_operator(self.attributions.operator_id(kernel));
        Place { kernel: Some(name), ..operator }.during(kernel.time_range())
    }

    /// The call to blame has the better claim to the operator than the kernel that waited.
    pub fn of_gap(&self, gap: &Gap) -> Place {
        let waiting = match gap.next.id {
            WorkId::Kernel(kernel) => self.of_kernel(&self.process.tables.kernels[kernel]),
            _ => Place::default(),
        };
        let place = match gap.call.and_then(|call| self.operator_around(call)) {
            Some(operator) => Place { kernel: waiting.kernel, ..self.of_operator(Some(operator)) },
            None => waiting,
        };
        Place { range: self.range_around(gap), ..place }.during(gap.period)
    }

    fn of_operator(&self, id: Option<OperatorId>) -> Place {
        Place {
            operator: id.map(|id| operators::path(self.process, id)),
            source: id
                .and_then(|id| operators::location(self.process, id))
                .map(|line| line.to_string()),
            ..Place::default()
        }
    }

    fn operator_around(&self, call: &ApiCall) -> Option<OperatorId> {
        let around = self.process.tables.operator_calls.iter().filter(|operator| {
            operator.thread_id == call.thread_id
                && operator.time_range().contains(call.time_range())
        });
        Some(around.min_by_key(|operator| operator.duration_ns())?.operator_id)
    }

    fn range_around(&self, gap: &Gap) -> Option<String> {
        let period = gap.call.map_or(gap.period, Timed::time_range);
        let around = self.process.tables.markers.iter().filter(|range| {
            let is_on_thread = gap.call.is_none_or(|call| call.thread_id == range.thread_id);
            range.time_range().contains(period)
                && (is_on_thread || range.kind == MarkerKind::ProcessRange)
        });
        Some(self.process.strings[around.min_by_key(|range| range.duration_ns())?.name].to_owned())
    }
}
