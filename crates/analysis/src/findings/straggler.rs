//! A rank that holds up the others.

use super::{Finding, Place, Rule};
use crate::ranks::{Job, Straggler};

pub(crate) fn in_job(job: &Job) -> Vec<Finding> {
    let finding = |slow: &Straggler| {
        let kernel = slow.kernels.first().filter(|_| slow.is_slow_on_gpu());
        let place = Place { kernel: kernel.map(|kernel| kernel.name.clone()), ..Place::default() };
        let finding = Finding::new(
            Rule("straggler"),
            slow.delay_ns,
            slow.evidence(),
            slow.next_step(),
            place,
        );
        let rank = format!("rank {}", slow.rank);
        Finding { saving_pct: Some(slow.delay_pct), process: Some(rank.clone()), ..finding }
            .about(&rank)
    };
    job.stragglers.iter().map(finding).collect()
}
