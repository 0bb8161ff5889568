//! Who waits in collectives. The last rank to arrive has the shortest kernel, so what any other
//! kernel takes beyond that is waiting, whatever the clocks say.

use super::Rank;
use super::pairing::Group;
use super::spread::Peers;

#[derive(Clone, Copy, Debug, Default)]
pub struct Waiting {
    pub wait_ns: f64,
    /// The sum of how much later than the typical other rank it arrived; negative for earlier.
    pub late_ns: f64,
    /// The same without its latest and its earliest arrival, which may be a start-up or a hiccup.
    pub steadily_late_ns: f64,
    /// What chance would make of that sum, judged by the times that it was early.
    pub noise_ns: f64,
    pub collectives: u64,
}

/// For each call of the group's first member, how long it took on every member.
pub fn durations(group: &Group) -> Vec<Peers> {
    let mut durations = vec![Vec::new(); group.call_count()];
    for (position, call) in group.0.iter().flat_map(|member| group.calls_of(member)) {
        durations[position].push(call.duration_ns);
    }
    durations.into_iter().map(Peers::new).collect()
}

pub fn measure(ranks: &[Rank], groups: &[Group]) -> Vec<Option<Waiting>> {
    let mut all = vec![None; ranks.len()];
    for group in groups.iter().filter(|group| group.0.len() > 1) {
        let durations = durations(group);
        for member in &group.0 {
            let (mut wait_ns, mut late_ns, mut compared) = (0.0, Vec::new(), 0_u32);
            for (position, call) in group.calls_of(member) {
                let (peers, own_ns) = (&durations[position], call.duration_ns);
                let Some(typical_ns) = peers.typical_beside(own_ns) else { continue };
                wait_ns += (own_ns - peers.least().unwrap_or(own_ns)) as f64;
                late_ns.extend(call.operation.synchronises().then_some(typical_ns - own_ns as f64));
                compared += 1;
            }
            let series = member.series;
            let scale = match series.is_sampled() {
                true => f64::from(series.count) / f64::from(compared.max(1)),
                false => 1.0,
            };
            late_ns.sort_unstable_by(f64::total_cmp);
            let steady = late_ns.get(1..late_ns.len().saturating_sub(1)).unwrap_or_default();
            let early_squares: f64 = steady.iter().map(|late| late.min(0.0).powi(2)).sum();
            let waiting: &mut Waiting = all[member.rank].get_or_insert_default();
            waiting.wait_ns += (scale * wait_ns).min(series.total_ns as f64);
            waiting.late_ns += scale * late_ns.iter().sum::<f64>();
            waiting.steadily_late_ns += scale * steady.iter().sum::<f64>();
            waiting.noise_ns = waiting.noise_ns.hypot(scale * (2.0 * early_squares).sqrt());
            waiting.collectives += late_ns.len() as u64;
        }
    }
    all
}
