//! Matches the dispatches of several runs of a program.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::columns::Columns;
use super::{Block, Dispatch, Frame, Shape};
use crate::Strings;

/// A dispatch as one pass saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Run {
    pub pass: u32,
    pub dispatch: Dispatch,
}

/// What must agree, besides the GPU and how many such launches came before, for two passes to be
/// showing the same dispatch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Identity {
    #[default]
    NameAndSize,
    Name,
}

/// What becomes of a duration or a counter that several passes took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeats {
    #[default]
    Mean,
    /// Also means, but a duration is the mean end less the mean start, each as a float. That is how
    /// `rocprof-compute` joins wide files; it differs by less than a nanosecond.
    MeanTimes,
    /// The first duration and the last count, which is what a file joined by `rocprof-compute` means.
    AsJoined,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub passes: usize,
    /// Dispatches found in every pass.
    pub matched: usize,
    /// The others, counted by kernel. They keep the counters of the passes that have them.
    pub unmatched: BTreeMap<String, usize>,
}

/// The rows of `blocks` are positions in `runs`.
#[derive(Debug, Default)]
pub struct Readings {
    pub strings: Strings,
    pub runs: Vec<Run>,
    pub blocks: Vec<Block>,
}

/// A launch shape, and which of the launches of that shape it is.
type Key = (Shape, u32);

impl Identity {
    pub(super) fn of(self, shape: Shape) -> Shape {
        let Shape { name, lane, gpu, grid, workgroup, shared_bytes, .. } = shape;
        let named = Shape { name, lane, gpu, ..Shape::default() };
        match self {
            Self::NameAndSize => Shape { grid, workgroup, shared_bytes, ..named },
            Self::Name => named,
        }
    }
}

impl Readings {
    /// With [`Repeats::Mean`], how the passes are numbered makes no difference.
    pub fn join(mut self, identity: Identity, repeats: Repeats) -> Frame {
        let is_next = |pair: &[Run]| {
            let [a, b] = [&pair[0], &pair[1]].map(|run| (run.dispatch.shape.lane, run.dispatch.id));
            pair[0].pass == pair[1].pass && a < b
        };
        if self.runs.windows(2).all(is_next) {
            return self.without_matching(repeats);
        }
        let mut matches: Vec<_> = self.matches(identity).into_iter().collect();
        matches.sort_by_cached_key(|((shape, occurrence), runs)| {
            let id = runs.iter().map(|&run| self.runs[run as usize].dispatch.id).min();
            let size = (shape.grid, shape.workgroup, shape.shared_bytes);
            (shape.lane, id, &self.strings[shape.name], shape.gpu, size, *occurrence)
        });
        let passes = self.runs.iter().map(|run| run.pass).collect::<FxHashSet<_>>().len();
        let mut coverage = Coverage { passes, ..Coverage::default() };
        let mut row_of_run = vec![0; self.runs.len()];
        let mut dispatches = Vec::with_capacity(matches.len());
        for (((shape, _), runs), row) in matches.into_iter().zip(0..) {
            runs.iter().for_each(|&run| row_of_run[run as usize] = row);
            dispatches.push(self.combine(&runs, repeats));
            if runs.len() == passes {
                coverage.matched += 1;
            } else {
                *coverage.unmatched.entry(self.strings[shape.name].into()).or_default() += 1;
            }
        }
        let place = |dispatch: &Dispatch| (dispatch.shape.lane, dispatch.id);
        if dispatches.windows(2).any(|pair| place(&pair[0]) == place(&pair[1])) {
            let first = dispatches[0].id;
            dispatches.iter_mut().zip(first..).for_each(|(dispatch, id)| dispatch.id = id);
        }
        let rows = self.blocks.iter_mut().flat_map(|block| &mut block.rows);
        rows.for_each(|row| *row = row_of_run[*row as usize]);
        let columns = Columns::new(self.blocks, dispatches.len(), repeats);
        Frame { strings: self.strings, dispatches, coverage, columns, ..Frame::default() }
    }

    /// For one pass whose runs are in order.
    fn without_matching(self, repeats: Repeats) -> Frame {
        let dispatches: Vec<_> = self.runs.into_iter().map(|run| run.dispatch).collect();
        let matched = dispatches.len();
        let coverage = Coverage { passes: matched.min(1), matched, ..Coverage::default() };
        let columns = Columns::new(self.blocks, matched, repeats);
        Frame { strings: self.strings, dispatches, coverage, columns, ..Frame::default() }
    }

    /// The runs of each dispatch, in order of pass.
    fn matches(&self, identity: Identity) -> IndexMap<Key, Vec<u32>, FxBuildHasher> {
        let mut order: Vec<u32> = (0..self.runs.len() as u32).collect();
        order.sort_by_key(|&run| {
            let Run { pass, dispatch } = &self.runs[run as usize];
            (*pass, dispatch.id)
        });
        let mut launches = FxHashMap::<(u32, Shape), u32>::default();
        let mut matches = IndexMap::<Key, Vec<u32>, _>::default();
        for run in order {
            let Run { pass, dispatch } = self.runs[run as usize];
            let shape = identity.of(dispatch.shape);
            let occurrence = launches.entry((pass, shape)).or_default();
            *occurrence += 1;
            matches.entry((shape, *occurrence)).or_default().push(run);
        }
        matches
    }

    fn combine(&self, runs: &[u32], repeats: Repeats) -> Dispatch {
        let all = || runs.iter().map(|&run| &self.runs[run as usize].dispatch);
        let wanted = if repeats == Repeats::AsJoined { 1 } else { runs.len() };
        let timed = || all().filter(|dispatch| !dispatch.duration_ns.is_nan()).take(wanted);
        let earliest = timed().min_by_key(|dispatch| (dispatch.start_ns, dispatch.id));
        let total_ns: f64 = timed().map(|dispatch| dispatch.duration_ns).sum();
        let mean_ns = total_ns / timed().count() as f64;
        Dispatch {
            id: all().map(|dispatch| dispatch.id).min().unwrap_or_default(),
            duration_ns: match repeats {
                Repeats::MeanTimes => between_mean_times(timed()).unwrap_or(mean_ns),
                _ => mean_ns,
            },
            ..earliest.or(all().next()).copied().unwrap_or_default()
        }
    }
}

/// `None` where floats are too coarse for the timestamps, or there is nothing to average.
fn between_mean_times<'a>(runs: impl Iterator<Item = &'a Dispatch>) -> Option<f64> {
    let (mut starts, mut durations, mut count) = (0_u128, 0_u128, 0);
    for run in runs {
        (starts, durations, count) =
            (starts + u128::from(run.start_ns), durations + run.duration_ns as u128, count + 1);
    }
    let mean = |sum: u128| (sum / count) as f64 + (sum % count) as f64 / count as f64;
    let is_fine = count > 1 && (starts + durations) / count < 1 << f64::MANTISSA_DIGITS;
    is_fine.then(|| mean(starts + durations) - mean(starts))
}
