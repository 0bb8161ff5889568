//! What an aggregate function has seen so far. Tallies of parts merge into that of the whole.

use rusqlite::types::{Value, ValueRef};

use super::sum::Sum;

#[derive(Clone, Copy, PartialEq)]
pub enum Statistic {
    Count,
    Sum,
    Total,
    Average,
    Median,
    Percentile,
    Stddev,
}

impl Statistic {
    pub const ALL: [Self; 7] = {
        use Statistic::*;
        [Count, Sum, Total, Average, Median, Percentile, Stddev]
    };

    pub fn name(self) -> &'static str {
        ["count", "sum", "total", "avg", "median", "percentile", "stddev"][self as usize]
    }

    pub fn argument_count(self) -> usize {
        if self == Self::Percentile { 2 } else { 1 }
    }

    /// The statistic whose tally also serves this one.
    pub fn basis(self) -> Self {
        match self {
            Self::Total | Self::Average => Self::Sum,
            Self::Percentile => Self::Median,
            other => other,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Number {
    Integer(i64),
    Real(f64),
}

impl Number {
    pub fn of(value: ValueRef) -> Option<Self> {
        value.as_i64().map(Self::Integer).or_else(|_| value.as_f64().map(Self::Real)).ok()
    }

    #[inline]
    pub fn real(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) => real,
        }
    }

    /// Integers are subtracted first, since a timestamp has more digits than a real.
    #[inline]
    fn minus(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) if a.checked_sub(b).is_some() => (a - b) as f64,
            _ => self.real() - other.real(),
        }
    }
}

pub enum Tally {
    Count(u64),
    Sum(Sum),
    Values(Vec<f64>),
    Spread(Option<Spread>),
}

/// By Welford's method.
#[derive(Clone, Copy)]
pub struct Spread {
    first: Number,
    count: f64,
    /// Counted from `first`.
    mean: f64,
    squared_deviations: f64,
}

impl Spread {
    #[inline]
    fn merged(own: Option<Self>, other: Self) -> Self {
        let Some(own) = own else { return other };
        let gap = other.first.minus(own.first) + other.mean - own.mean;
        let count = own.count + other.count;
        let step = gap * other.count / count;
        let squared_deviations =
            own.squared_deviations + other.squared_deviations + gap * step * own.count;
        Self { first: own.first, count, mean: own.mean + step, squared_deviations }
    }
}

impl Tally {
    pub fn new(statistic: Statistic) -> Self {
        match statistic.basis() {
            Statistic::Count => Self::Count(0),
            Statistic::Median => Self::Values(Vec::new()),
            Statistic::Stddev => Self::Spread(None),
            _ => Self::Sum(Sum::default()),
        }
    }

    #[inline]
    pub fn add(&mut self, number: Number) {
        match self {
            Self::Count(count) => *count += 1,
            Self::Sum(sum) => sum.add(number),
            Self::Values(values) => values.push(number.real()),
            Self::Spread(spread) => {
                let one = Spread { first: number, count: 1.0, mean: 0.0, squared_deviations: 0.0 };
                *spread = Some(Spread::merged(*spread, one));
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Count(own), Self::Count(other)) => *own += other,
            (Self::Sum(own), Self::Sum(other)) => own.merge(other),
            (Self::Values(own), Self::Values(other)) => own.extend(other),
            (Self::Spread(own), Self::Spread(Some(other))) => {
                *own = Some(Spread::merged(*own, *other));
            }
            _ => {}
        }
    }

    /// `None` if a sum of integers does not fit one.
    pub fn finish(self, statistic: Statistic, percent: f64) -> Option<Value> {
        Some(match (self, statistic) {
            (Self::Count(count), _) => count.cast_signed().into(),
            (Self::Sum(sum), Statistic::Total) => sum.real().into(),
            (Self::Sum(Sum { count: 0, .. }), _) => Value::Null,
            (Self::Sum(sum), Statistic::Average) => (sum.real() / sum.count as f64).into(),
            (Self::Sum(sum), _) => match sum.integer() {
                Some(integer) => i64::try_from(integer).ok()?.into(),
                None => sum.real().into(),
            },
            (Self::Values(mut values), _) => percentile(&mut values, percent).into(),
            (Self::Spread(spread), _) => {
                let spread = spread.filter(|spread| spread.count > 1.0);
                spread.map(|it| (it.squared_deviations / (it.count - 1.0)).sqrt()).into()
            }
        })
    }
}

/// Between two values it is interpolated linearly.
fn percentile(values: &mut [f64], percent: f64) -> Option<f64> {
    let place = percent * values.len().checked_sub(1)? as f64 / 100.0;
    let (_, &mut below, higher) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = higher.iter().copied().reduce(f64::min).filter(|_| place.fract() > 0.0);
    Some(above.map_or(below, |above| below + (above - below) * place.fract()))
}
