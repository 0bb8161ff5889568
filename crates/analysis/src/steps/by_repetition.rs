//! Steps from the repetition of the kernels themselves: a sample shows the loop, and one pass cuts
//! the run at the end of each round.

use std::ops::ControlFlow::Continue;

use capture::{Error, Kernel, Process, TimeRange, Timed};
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::cycle::{Cycle, Hint};
use super::marks::for_each_range;
use super::sample::Sample;
use super::sequence::{Item, Meaning, Sequence, Symbol};
use super::{Marks, Phase, Step, Steps, rounds_in_a_step};
use crate::Category;
use crate::intervals::Periods;

/// Of different names, in a loop that is taken for a model's.
const FEWEST_MODEL_KERNELS: usize = 6;
/// A first prefill with a pause this long holds the program's start-up.
const START_UP_PAUSE_NS: u64 = 20_000_000;

pub fn steps(process: &Process, marks: &Marks, least: Hint) -> Result<Option<Steps>, Error> {
    let sequence = Sequence::new(process, &marks.compiling);
    let sample = Sample::new(process, &sequence)?;
    let find = |items| Some((Cycle::find(&sequence, items, sample.is_whole, least)?, items));
    let untuned = sample.without_tuning();
    let is_model = |(cycle, items): &(Cycle, &[Item])| {
        let round = &items[cycle.usual_round.clone()];
        let has_products = round
            .iter()
            .any(|item| sequence.traits_of(item).category.is_some_and(Category::is_product));
        has_products && round.iter().map(|item| item.name).unique().count() >= FEWEST_MODEL_KERNELS
    };
    let model = untuned.as_deref().and_then(find).filter(is_model);
    let Some((cycle, items)) = model.or_else(|| find(&sample.items)) else { return Ok(None) };
    let usual = &items[cycle.usual_round.clone()];
    let rounds = rounds_in_a_step((process.count::<Kernel>() / usual.len()) as u64);
    let recorded = Periods::recorded(process);
    let mut cutter = Cutter::new(&sequence, &cycle, &recorded, usual, rounds);
    if sample.is_whole {
        sample.items.iter().for_each(|item| cutter.add(item));
    } else {
        sequence.visit(TimeRange::ALL, |item, device| {
            if device.is_none_or(|device| Some(device) == sample.device) {
                cutter.add(&item);
            }
            Continue(())
        })?;
    }
    let generates = generates_tokens(&sequence, usual, &cutter.done);
    let steps = cutter.done.iter().enumerate().map(|(number, round)| round.step(number, generates));
    let mut all: Vec<_> = steps.filter(|step| recorded.covers(step.period)).collect();
    if generates {
        start_with_ranges(process, &mut all)?;
    }
    Ok((all.len() > 1).then_some(Steps { basis: cycle.basis, all, rounds }))
}

/// A range that opens between two requests and outlasts the next prefill says when that began.
fn start_with_ranges(process: &Process, steps: &mut [Step]) -> Result<(), Error> {
    let first_items_ns: Vec<_> = steps.iter().map(|step| step.period.start_ns).collect();
    for_each_range(process, |range| {
        let next = steps.partition_point(|step| step.period.end_ns <= range.start_ns);
        let is_request = |step: &&mut Step| {
            step.phase == Phase::Prefill
                && range.start_ns < first_items_ns[next]
                && range.end_ns >= step.period.end_ns
        };
        if let Some(step) = steps.get_mut(next).filter(is_request).filter(|_| next > 0) {
            step.period.start_ns = range.start_ns;
        }
    })
}

#[derive(Clone, Copy, Debug, Default)]
struct Round {
    start_ns: u64,
    end_ns: u64,
    /// Matrix products with shapes that a usual round has, and with others.
    usual_products: u32,
    other_products: u32,
    /// The longest pause before the first product, with its end.
    lead_in: (u64, u64),
    longest_pause_ns: u64,
}

impl Round {
    fn is_prefill(&self) -> bool {
        self.other_products > self.usual_products
    }

    fn step(&self, number: usize, generates: bool) -> Step {
        let period = TimeRange { start_ns: self.start_ns, end_ns: self.end_ns };
        match (generates, self.is_prefill()) {
            (false, _) => Step { period, phase: Phase::Steady },
            (true, false) => Step { period, phase: Phase::Decode },
            _ if number == 0 && self.longest_pause_ns >= START_UP_PAUSE_NS => {
                Step { period, phase: Phase::WarmUp }
            }
            // What lies before the pause ends the request before.
            _ => Step {
                period: TimeRange { start_ns: self.lead_in.1.max(self.start_ns), ..period },
                phase: Phase::Prefill,
            },
        }
    }
}

struct Cutter<'s> {
    sequence: &'s Sequence<'s>,
    cycle: &'s Cycle,
    recorded: &'s Periods,
    usual_shapes: FxHashSet<Symbol>,
    rounds_in_a_step: u64,
    rounds: u64,
    items_since_anchor: usize,
    /// After an anchor: its stream, and how many items of that stream the round still has.
    closing: Option<(u32, usize)>,
    last_end_ns: Option<u64>,
    current: Round,
    done: Vec<Round>,
}

impl<'s> Cutter<'s> {
    fn new(
        sequence: &'s Sequence,
        cycle: &'s Cycle,
        recorded: &'s Periods,
        usual: &[Item],
        rounds_in_a_step: u64,
    ) -> Self {
        Self {
            sequence,
            cycle,
            recorded,
            usual_shapes: usual.iter().map(|item| item.shape).collect(),
            rounds_in_a_step,
            rounds: 0,
            items_since_anchor: cycle.least_length,
            closing: None,
            last_end_ns: None,
            current: Round::default(),
            done: Vec::new(),
        }
    }

    #[inline]
    fn add(&mut self, item: &Item) {
        // A round that a pause in recording cuts goes on to the next sure end, and is left out.
        let start_ns = self.last_end_ns.unwrap_or_default();
        if !self.recorded.covers(TimeRange { start_ns, end_ns: item.period.start_ns }) {
            (self.closing, self.items_since_anchor) = (None, self.cycle.least_length);
        }
        let is_anchor = [item.name, item.exact].contains(&self.cycle.anchor)
            && self.items_since_anchor >= self.cycle.least_length;
        self.items_since_anchor += 1;
        if is_anchor {
            if let Some(end_ns) = self.closing.and(self.last_end_ns) {
                self.cut(end_ns);
            }
            (self.closing, self.items_since_anchor) = (Some((item.stream, self.cycle.tail + 1)), 0);
        }
        self.describe(item);
        if let Some((_, left)) = self.closing.as_mut().filter(|(stream, _)| *stream == item.stream)
        {
            *left -= 1;
            if *left == 0 {
                self.cut(item.period.end_ns);
            }
        }
    }

    #[inline]
    fn describe(&mut self, item: &Item) {
        let (round, start_ns) = (&mut self.current, item.period.start_ns);
        if self.last_end_ns.is_none() {
            round.start_ns = start_ns;
        }
        let pause_ns =
            TimeRange { start_ns: self.last_end_ns.unwrap_or(start_ns), end_ns: start_ns }
                .duration_ns();
        round.longest_pause_ns = round.longest_pause_ns.max(pause_ns);
        if round.usual_products + round.other_products == 0 && pause_ns > round.lead_in.0 {
            round.lead_in = (pause_ns, start_ns);
        }
        if self.sequence.traits_of(item).category == Some(Category::Matmul) {
            let is_usual = self.usual_shapes.contains(&item.shape);
            round.usual_products += u32::from(is_usual);
            round.other_products += u32::from(!is_usual);
        }
        self.last_end_ns = self.last_end_ns.max(Some(item.period.end_ns));
    }

    fn cut(&mut self, end_ns: u64) {
        (self.closing, self.rounds) = (None, self.rounds + 1);
        if self.rounds.is_multiple_of(self.rounds_in_a_step) && end_ns > self.current.start_ns {
            self.done.push(Round { end_ns, ..self.current });
            self.current = Round { start_ns: end_ns, ..Round::default() };
        }
    }
}

/// Whether the loop is that of a language model: now and then a round with large products, the
/// prefill, and after each of those many with the same small ones.
fn generates_tokens(sequence: &Sequence, usual: &[Item], rounds: &[Round]) -> bool {
    let traits = || usual.iter().map(|item| sequence.traits_of(item));
    let is_model = traits()
        .any(|one| one.meaning == Meaning::Sampling || one.category == Some(Category::Attention));
    let trains = traits().any(|one| one.meaning == Meaning::Optimizer);
    let prefills = rounds.iter().filter(|round| round.is_prefill()).count();
    let has_prefills = rounds.first().is_some_and(Round::is_prefill) || prefills > 1;
    let ends_in_decode = rounds.last().is_some_and(|round| !round.is_prefill());
    is_model && !trains && has_prefills && ends_in_decode && prefills * 3 <= rounds.len()
}
