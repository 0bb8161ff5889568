//! Which rank this is, and whether it is profiled.

use anyhow::{Context, bail, ensure};
use cli::number_list::ranges;
use journal::job::{self, Place};

use super::options::Selection;

impl Selection {
    pub fn place(&self) -> anyhow::Result<Option<Place>> {
        let number = |name: &String| std::env::var(name).ok()?.trim().parse().ok();
        match (&self.mpi_world_rank_variable, &self.mpi_world_size_variable) {
            (None, None) => Ok(job::place()),
            (Some(rank), Some(size)) => {
                Ok(number(rank).map(|rank| Place { rank, world_size: number(size) }))
            }
            _ => bail!("give --mpi-world-rank-variable and --mpi-world-size-variable together."),
        }
    }

    /// Outside a parallel job, the one process is always profiled.
    pub fn profiles(&self, place: Option<Place>) -> anyhow::Result<bool> {
        let Some(text) = self.profile_mpi_ranks.clone().or(std::env::var("ROCPROF_MPI_RANKS").ok())
        else {
            return Ok(true);
        };
        let ranks = (ranges(&text).filter(|ranks| !ranks.is_empty()))
            .with_context(|| format!("--profile-mpi-ranks {text:?} is not ranks, as in 0-3,8."))?;
        let Some(Place { rank, world_size }) = place else { return Ok(true) };
        if let Some(size) = world_size {
            ensure!(
                ranks.iter().all(|range| *range.end() < size.into()),
                "--profile-mpi-ranks {text} names a rank that a job of {size} does not have."
            );
        }
        Ok(ranks.iter().any(|range| range.contains(&rank.into())))
    }
}
