//! A process's events in time order, one stretch at a time, with their joins.

mod groups;
mod joins;
mod lookup;
mod ordered;
mod parts;

use schema::rows::{
    Allocation, ApiCall, Kernel, Marker, MemoryCopy, Memset, OperatorCall, OperatorId, Record,
    Tables, Wait,
};
use schema::{TimeRange, Timed};

use joins::Joins;
pub use joins::Origin;
use ordered::{ByTime, Ordered};
pub use parts::{Parts, Request};

use crate::{Error, Process};

/// The events that start in one stretch of time. Where slices are cut depends on how the rows are
/// stored, so no answer may depend on it.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    /// Only the event tables that were asked for have rows, and `attributions` never has. Each is
    /// sorted by start, then by end, then by stored order.
    pub tables: Tables,
    /// Its rows start before this and all later rows at or after it; `u64::MAX` for the last.
    pub end_ns: u64,
    /// Beside `tables.kernels`; empty unless one of [`Parts::ORIGINS`] was asked for.
    pub kernel_origins: Vec<Origin>,
    pub copy_origins: Vec<Origin>,
    pub memset_origins: Vec<Origin>,
    /// Beside `tables.api_calls`; empty without [`Parts::CALL_OPERATORS`].
    pub call_operators: Vec<Option<OperatorId>>,
}

impl Process {
    /// Every row that overlaps the period is in exactly one. Nothing follows an error.
    pub fn slices<'a>(
        &'a self,
        request: &Request,
    ) -> impl Iterator<Item = Result<Slice, Error>> + Send + use<'a> {
        let mut slicer = Some(Slicer::new(self, *request));
        std::iter::from_fn(move || {
            let slice = slicer.as_mut()?.next();
            slicer.take_if(|slicer| slice.is_err() || slicer.is_done());
            Some(slice)
        })
    }
}

trait Source: Send {
    fn is_done(&self) -> bool;
    fn next_bound(&mut self) -> Result<Option<u64>, Error>;
    fn take_into(&mut self, tables: &mut Tables, bound: Option<u64>, period: TimeRange);
}

impl<R: Record + Timed> Source for Ordered<'_, R, ByTime> {
    fn is_done(&self) -> bool {
        self.is_done()
    }

    fn next_bound(&mut self) -> Result<Option<u64>, Error> {
        self.next_bound()
    }

    fn take_into(&mut self, tables: &mut Tables, bound: Option<u64>, period: TimeRange) {
        let mut rows = self.take(bound);
        if period != TimeRange::ALL {
            rows.retain(|row| row.time_range().overlaps(period));
        }
        *R::rows_mut(tables) = rows;
    }
}

struct Slicer<'a> {
    period: TimeRange,
    /// Apart from the others, since the joins share its groups.
    calls: Ordered<'a, ApiCall, ByTime>,
    others: Vec<Box<dyn Source + 'a>>,
    joins: Joins<'a>,
}

impl<'a> Slicer<'a> {
    fn new(process: &'a Process, Request { period, parts }: Request) -> Self {
        fn source<R: Record + Timed>(
            process: &Process,
            period: Option<TimeRange>,
        ) -> Box<dyn Source + '_> {
            Box::new(Ordered::<R, ByTime>::new(process, period))
        }
        let of = |part| parts.has(part).then_some(period);
        let calls = Ordered::new(process, of(Parts::API_CALLS));
        let others = vec![
            source::<Kernel>(process, of(Parts::KERNELS)),
            source::<MemoryCopy>(process, of(Parts::COPIES)),
            source::<Memset>(process, of(Parts::MEMSETS)),
            source::<Allocation>(process, of(Parts::ALLOCATIONS)),
            source::<Marker>(process, of(Parts::MARKERS)),
            source::<Wait>(process, of(Parts::WAITS)),
            source::<OperatorCall>(process, of(Parts::OPERATOR_CALLS)),
        ];
        Self { period, joins: Joins::new(process, parts, &calls.groups), calls, others }
    }

    fn is_done(&self) -> bool {
        self.calls.is_done() && self.others.iter().all(|source| source.is_done())
    }

    fn next(&mut self) -> Result<Slice, Error> {
        let mut bound = self.calls.next_bound()?;
        for source in &mut self.others {
            bound = bound.into_iter().chain(source.next_bound()?).min();
        }
        let mut slice = Slice { end_ns: bound.unwrap_or(u64::MAX), ..Slice::default() };
        self.calls.take_into(&mut slice.tables, bound, self.period);
        for source in &mut self.others {
            source.take_into(&mut slice.tables, bound, self.period);
        }
        self.joins.fill(&mut slice, &mut self.calls.groups)?;
        Ok(slice)
    }
}
