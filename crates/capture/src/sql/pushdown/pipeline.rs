//! Takes each chunk of the first table through the joins and filters, and into groups.

use rayon::prelude::*;

use super::Stop;
use super::formula::Rows;
use super::groups::{Grouping, Groups};
use super::lookup::{Lookup, Span, hashes};
use super::steps::Step;
use crate::Values;
use crate::sql::page::{self, Page, repeated};

/// A join passes its rows on when it has this many, however many partners a row has.
const JOINED_ROWS: usize = 1 << 16;
const CHUNKS_AT_ONCE: usize = 8;

struct Pipeline<'a> {
    steps: &'a [Step],
    /// One for each step after the first.
    lookups: Vec<Lookup<'a>>,
}

pub fn run<'a>(steps: &[Step], grouping: &'a Grouping) -> Result<Groups<'a>, Stop> {
    let (first, limits) = (&steps[0], steps[0].limits());
    let lookups = steps[1..].iter().map(Lookup::new).collect::<Result<_, _>>()?;
    let (mut pipeline, mut all) = (Pipeline { steps, lookups }, Groups::new(grouping));
    let chunks = 0..first.relation.chunks.len();
    let chunks: Vec<usize> = chunks.filter(|&it| first.relation.may_hold(it, &limits)).collect();
    for some in chunks.chunks(CHUNKS_AT_ONCE) {
        let parts = some.par_iter().map(|&chunk| {
            let mut groups = Groups::new(grouping);
            pipeline.pass_on(pipeline.read(chunk)?, 0, &mut groups).map(|()| groups)
        });
        // In the order of the chunks, so that the answer does not depend on the threads.
        parts.collect::<Vec<_>>().into_iter().try_for_each(|part| all.merge(part?))?;
        pipeline.lookups.iter_mut().for_each(Lookup::forget_unused);
    }
    Ok(all)
}

impl Pipeline<'_> {
    fn read(&self, chunk: usize) -> Result<Rows, Stop> {
        let (first, page) = (&self.steps[0], Page::new(&self.steps[0].relation, chunk));
        let slots = self.steps.iter().flat_map(|step| &step.slots).map(|_| Values::default());
        let mut rows = Rows { count: page.chunk().rows.len(), slots: slots.collect() };
        for (&slot, values) in first.slots.iter().zip(page.into_columns(&first.attributes)?) {
            rows.slots[slot] = values;
        }
        Ok(rows)
    }

    /// `rows` have been joined with the table of `step`.
    fn pass_on(&self, mut rows: Rows, step: usize, groups: &mut Groups) -> Result<(), Stop> {
        for filter in &self.steps[step].filters {
            let passes = filter.evaluate(&rows)?;
            let kept = (0..rows.count as u32).filter(|&row| passes.get(row as usize) == Some(1));
            let kept: Vec<u32> = kept.collect();
            if kept.len() < rows.count {
                rows = picked(&rows, &kept);
            }
        }
        match rows.count {
            0 => Ok(()),
            _ if step + 1 == self.steps.len() => groups.add(&rows),
            _ => self.join(&rows, step + 1, groups),
        }
    }

    fn join(&self, rows: &Rows, step: usize, groups: &mut Groups) -> Result<(), Stop> {
        let Step { keys, slots, is_outer, .. } = &self.steps[step];
        let keys: Vec<&Values> = keys.iter().map(|&[earlier, _]| &rows.slots[earlier]).collect();
        let spans: Vec<Span> = keys.iter().map(|key| Span::of(key)).collect();
        let (hashes, mut is_matched) = (hashes(&keys), vec![false; rows.count]);
        let mut pass_on = |(left, right): (Vec<u32>, Vec<u32>), columns: &[Values]| {
            let mut joined = picked(rows, &left);
            for (&slot, values) in slots.iter().zip(columns) {
                joined.slots[slot] = pick(values, &right);
            }
            self.pass_on(joined, step, groups)
        };
        for table in self.lookups[step - 1].tables(&spans) {
            let (table, mut pairs) = (table?, (Vec::new(), Vec::new()));
            for (row, hash) in hashes.iter().enumerate().filter_map(|(row, it)| Some((row, (*it)?)))
            {
                for partner in table.matches(&keys, row, hash) {
                    is_matched[row] = true;
                    pairs.0.push(row as u32);
                    pairs.1.push(partner);
                }
                if pairs.0.len() > JOINED_ROWS {
                    pass_on(std::mem::take(&mut pairs), &table.columns)?;
                }
            }
            pass_on(pairs, &table.columns)?;
        }
        let alone = (0..rows.count as u32).filter(|&row| *is_outer && !is_matched[row as usize]);
        let mut alone = picked(rows, &alone.collect::<Vec<_>>());
        slots.iter().for_each(|&slot| alone.slots[slot] = repeated(None, alone.count));
        self.pass_on(alone, step, groups)
    }
}

fn picked(rows: &Rows, positions: &[u32]) -> Rows {
    let pick = |values: &Values| match values.bits.is_empty() {
        true => Values::default(),
        false => pick(values, positions),
    };
    Rows { count: positions.len(), slots: rows.slots.iter().map(pick).collect() }
}

fn pick(values: &Values, positions: &[u32]) -> Values {
    page::pick(values, positions.iter().map(|&position| position as usize))
}
