//! Rows added up by their keys.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Stop;
use super::formula::{Formula, Rows};
use crate::Values;
use crate::sql::attribute::Type;
use crate::sql::statistics::{Number, Statistic, Tally};

/// With more, grouping saves little and holds much. SQLite then sorts the rows instead.
const MOST_GROUPS: usize = 1 << 19;
/// Keys that span no more than this are numbered by an array, without hashing.
const DENSE_SPAN: u64 = 1 << 17;

#[derive(Clone, Copy, PartialEq)]
pub enum Aggregate {
    Tally(Statistic),
    Least,
    Most,
}

#[derive(Default)]
pub struct Grouping {
    pub keys: Vec<Formula>,
    pub measures: Vec<(Aggregate, Formula)>,
}

/// One measure of every group.
pub enum Measured {
    Tallies(Statistic, Vec<Tally>),
    Extremes { is_least: bool, bits: Vec<Option<u64>> },
}

pub struct Groups<'a> {
    grouping: &'a Grouping,
    /// In the order of their first rows.
    pub keys: IndexMap<Box<[Option<u64>]>, (), FxBuildHasher>,
    pub measures: Vec<Measured>,
}

impl<'a> Groups<'a> {
    pub fn new(grouping: &'a Grouping) -> Self {
        let measures = grouping.measures.iter().map(|&(aggregate, _)| match aggregate {
            Aggregate::Tally(statistic) => Measured::Tallies(statistic, Vec::new()),
            _ => Measured::Extremes { is_least: aggregate == Aggregate::Least, bits: Vec::new() },
        });
        Self { grouping, keys: IndexMap::default(), measures: measures.collect() }
    }

    pub fn add(&mut self, rows: &Rows) -> Result<(), Stop> {
        let keys = self.grouping.keys.iter().map(|key| key.evaluate(rows));
        let keys = keys.collect::<Result<Vec<_>, _>>()?;
        let (mut numbers, mut firsts) = (vec![0; rows.count], vec![0]);
        keys.iter().for_each(|key| firsts = split(&mut numbers, firsts.len(), key));
        let key_in = |&row: &usize| keys.iter().map(|key| key.get(row)).collect();
        let places = self.places(firsts.iter().map(key_in))?;
        for (measured, (_, formula)) in self.measures.iter_mut().zip(&self.grouping.measures) {
            let (values, sql_type) = (formula.evaluate(rows)?, formula.sql_type);
            let pairs = numbers.iter().zip(values.iter());
            let pairs = pairs.filter_map(|(&number, bits)| Some((places[number as usize], bits?)));
            match measured {
                Measured::Tallies(_, tallies) if sql_type == Type::Real => {
                    pairs
                        .for_each(|(at, bits)| tallies[at].add(Number::Real(f64::from_bits(bits))));
                }
                Measured::Tallies(_, tallies) => {
                    pairs.for_each(|(at, bits)| tallies[at].add(Number::Integer(bits as i64)));
                }
                Measured::Extremes { is_least, bits } => extend(bits, *is_least, sql_type, pairs),
            }
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Self) -> Result<(), Stop> {
        let places = self.places(other.keys.into_keys())?;
        let pairs = self.measures.iter_mut().zip(other.measures);
        for (pair, (_, formula)) in pairs.zip(&self.grouping.measures) {
            match pair {
                (Measured::Tallies(_, own), Measured::Tallies(_, more)) => {
                    places.iter().zip(&more).for_each(|(&at, tally)| own[at].merge(tally));
                }
                (Measured::Extremes { is_least, bits }, Measured::Extremes { bits: more, .. }) => {
                    let pairs = places.iter().zip(more).filter_map(|(&at, it)| Some((at, it?)));
                    extend(bits, *is_least, formula.sql_type, pairs);
                }
                _ => unreachable!("both follow one grouping"),
            }
        }
        Ok(())
    }

    /// The position of each key's group, which is added if it is new.
    fn places(
        &mut self,
        keys: impl Iterator<Item = Box<[Option<u64>]>>,
    ) -> Result<Vec<usize>, Stop> {
        let places = keys.map(|key| self.keys.insert_full(key, ()).0).collect();
        let count = self.keys.len();
        for measured in &mut self.measures {
            match measured {
                Measured::Tallies(statistic, all) => {
                    all.resize_with(count, || Tally::new(*statistic))
                }
                Measured::Extremes { bits, .. } => bits.resize(count, None),
            }
        }
        if count > MOST_GROUPS { Err(Stop::Unfit) } else { Ok(places) }
    }
}

fn extend(
    extremes: &mut [Option<u64>],
    is_least: bool,
    sql_type: Type,
    pairs: impl Iterator<Item = (usize, u64)>,
) {
    let is_less = |a: u64, b: u64| match sql_type {
        Type::Real => f64::from_bits(a) < f64::from_bits(b),
        _ => a.cast_signed() < b.cast_signed(),
    };
    for (at, new) in pairs {
        if extremes[at]
            .is_none_or(|old| if is_least { is_less(new, old) } else { is_less(old, new) })
        {
            extremes[at] = Some(new);
        }
    }
}

/// Splits `count` groups by one more key, renumbering each row. Returns each group's first row.
fn split(numbers: &mut [u32], count: usize, key: &Values) -> Vec<usize> {
    let known = key.iter().flatten();
    let (least, most) = known.fold((u64::MAX, 0), |(a, b), bits| (bits.min(a), bits.max(b)));
    let span = most.saturating_sub(least).saturating_add(2);
    let (mut firsts, rows) = (Vec::new(), numbers.iter_mut().zip(key.iter()).enumerate());
    let mut number_of = |known: &mut u32, row| {
        if *known == u32::MAX {
            *known = firsts.len() as u32;
            firsts.push(row);
        }
        *known
    };
    if span.saturating_mul(count as u64) <= DENSE_SPAN {
        let mut known = vec![u32::MAX; span as usize * count];
        for (row, (number, bits)) in rows {
            let place = u64::from(*number) * span + bits.map_or(0, |bits| bits - least + 1);
            *number = number_of(&mut known[place as usize], row);
        }
    } else {
        let mut known = FxHashMap::default();
        for (row, (number, bits)) in rows {
            *number = number_of(known.entry((*number, bits)).or_insert(u32::MAX), row);
        }
    }
    firsts
}
