//! A value that has a part for each hardware instance.
//!
//! Which instances exist is known before anything is computed, so `reduce` and `select` turn into
//! plain operations on the instances' columns.

use std::collections::BTreeMap;

use capture::frame::{Counter, Frame};
use rustc_hash::FxHashMap;

use super::{Graph, Id};
use crate::Unavailable;
use crate::expression::{Operator, Selection, Statistic};

/// An index along each dimension. It is empty for a total.
pub type Place<'a> = BTreeMap<&'a str, u32>;

#[derive(Clone, Debug)]
pub struct Instances<'a>(pub Vec<(Place<'a>, Id)>);

impl From<Id> for Instances<'_> {
    fn from(id: Id) -> Self {
        Self(vec![(Place::new(), id)])
    }
}

/// The columns of `frame` that are named with dimensions, by counter. Outer dimensions count
/// first, so a counter's channels are in the order `xcd * banks + bank`.
pub fn by_counter(frame: &Frame) -> FxHashMap<&str, Vec<(Place<'_>, Counter)>> {
    let mut counters = FxHashMap::<_, Vec<_>>::default();
    for counter in frame.counters() {
        if let Some((name, place)) = split(frame.counter_name(counter)) {
            counters.entry(name).or_default().push((place, counter));
        }
    }
    for instances in counters.values_mut() {
        instances.sort_by_key(|(place, _): &(Place, _)| {
            let mut inner = place.clone();
            let bank = inner.remove("DIMENSION_INSTANCE");
            (inner.remove("DIMENSION_XCC"), inner, bank)
        });
    }
    counters
}

fn split(column: &str) -> Option<(&str, Place<'_>)> {
    let (name, place) = column.strip_suffix(']')?.split_once('[')?;
    let indices = place.split(',').map(|pair| {
        let (dimension, index) = pair.split_once('=')?;
        Some((dimension.trim(), index.trim().parse().ok()?))
    });
    Some((name, indices.collect::<Option<_>>()?))
}

impl<'a> Instances<'a> {
    pub fn single(&self) -> Result<Id, Unavailable> {
        match self.0[..] {
            [(_, id)] => Ok(id),
            _ => Err(Unavailable::Invalid("it has a value for each instance and needs reduce()")),
        }
    }

    /// A single value goes with every instance of the other side.
    pub fn combine(
        &self,
        operator: Operator,
        other: &Self,
        graph: &mut Graph,
    ) -> Result<Self, Unavailable> {
        let (left, right) = (&self.0, &other.0);
        let same_places = || left.iter().map(|one| &one.0).eq(right.iter().map(|one| &one.0));
        if left.len() > 1 && right.len() > 1 && !same_places() {
            return Err(Unavailable::Invalid("it combines counters of different dimensions"));
        }
        let places = if left.len() >= right.len() { left } else { right };
        let parts = places.iter().enumerate().map(|(at, (place, _))| {
            let id = graph.binary(operator, left[at % left.len()].1, right[at % right.len()].1);
            (place.clone(), id)
        });
        Ok(Self(parts.collect()))
    }

    pub fn reduce(&self, fold: Statistic, along: &[Box<str>], graph: &mut Graph) -> Self {
        let mut groups = BTreeMap::<Place, Vec<Id>>::new();
        for (place, id) in &self.0 {
            let mut rest = place.clone();
            rest.retain(|kept, _| !along.is_empty() && along.iter().all(|gone| **gone != **kept));
            groups.entry(rest).or_default().push(*id);
        }
        let operator = match fold {
            Statistic::Min => Operator::Least,
            Statistic::Max => Operator::Greatest,
            _ => Operator::Add,
        };
        let folded = groups.into_iter().filter_map(|(place, ids)| {
            let id = graph.fold(operator, &ids)?;
            if fold != Statistic::Mean {
                return Some((place, id));
            }
            let count = graph.constant(ids.len() as f64);
            Some((place, graph.binary(Operator::Divide, id, count)))
        });
        Self(folded.collect())
    }

    pub fn select(mut self, selections: &[Selection]) -> Result<Self, Unavailable> {
        for (dimension, ranges) in selections {
            let is_kept = |index: &u32| ranges.iter().any(|range| range.contains(index));
            self.0.retain(|(place, _)| place.get(&**dimension).is_some_and(is_kept));
        }
        if self.0.is_empty() {
            return Err(Unavailable::Invalid("select() matches no instance that was recorded"));
        }
        Ok(self)
    }
}
