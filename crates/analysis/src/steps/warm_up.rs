//! Tells the first steps, which load, compile and tune, from the steady run.

use capture::Timed;

use super::statistics::quantile;
use super::{Phase, Step};

/// How far beyond the later steps a step of the warm-up lies.
const SLOWER: f64 = 1.25;
/// The first step has no step before it to be measured from, so it must be very like the rest.
const FIRST_TOLERANCE: f64 = 0.01;
/// Graphs are captured and kernels tuned after a step or two that look steady.
const MOST_STEADY_BETWEEN: usize = 2;
const FAR_SLOWER: f64 = 2.0;

pub fn mark(steps: &mut [Step]) {
    let kinds = [Phase::Steady, Phase::Decode, Phase::Prefill];
    let main = kinds.into_iter().find(|&phase| steps.iter().any(|step| step.phase == phase));
    for phase in kinds {
        let numbers: Vec<_> =
            (0..steps.len()).filter(|&number| steps[number].phase == phase).collect();
        let times: Vec<_> = numbers.iter().map(|&number| steps[number].duration_ns()).collect();
        // Prompts differ in length, so a long prefill is warm-up only at the very start.
        let count = match warm_up_count(&times, numbers.first() == Some(&0)) {
            count if Some(phase) == main => count,
            count => count.min(usize::from(numbers.first() == Some(&0))),
        };
        if let Some(&last) = count.checked_sub(1).and_then(|position| numbers.get(position)) {
            steps[..=last].iter_mut().for_each(|step| step.phase = Phase::WarmUp);
        }
    }
}

fn warm_up_count(times: &[u64], starts_the_run: bool) -> usize {
    let mut later = times[times.len() / 2..].to_vec();
    later.sort_unstable();
    let (Some(&fastest), Some(&slowest)) = (later.first(), later.last()) else { return 0 };
    let usual_ns = quantile(&later, 0.75) as f64;
    let is_slow = |&ns: &u64| ns as f64 > SLOWER * usual_ns;
    let is_far_slower = |&ns: &u64| ns as f64 > FAR_SLOWER * slowest as f64;
    let early = &times[..times.len() / 2];

    let usual = (1.0 - FIRST_TOLERANCE) * fastest as f64..=(1.0 + FIRST_TOLERANCE) * usual_ns;
    let is_odd = |&ns: &u64| starts_the_run && !usual.contains(&(ns as f64));
    let mut count = usize::from(early.first().is_some_and(is_odd));
    loop {
        count += early[count..].iter().take_while(|ns| is_slow(ns)).count();
        match early[count..].iter().take(MOST_STEADY_BETWEEN + 1).position(is_far_slower) {
            Some(position) => count += position + 1,
            None => return count,
        }
    }
}
