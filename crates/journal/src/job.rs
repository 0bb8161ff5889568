//! What launchers tell a process about its place in a parallel job.

use std::{env, fs};

/// Rank and world size. Inner launchers come first: under `srun torchrun`, Slurm counts nodes.
const RANK_VARIABLES: &[(&str, &str)] = &[
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", "PALS_NRANKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
    ("PMIX_RANK", "PMIX_JOB_SIZE"),
    ("MPI_RANKID", "MPI_NRANKS"),
    ("MPI_RANK", "MPI_SIZE"),
];

/// Together these are equal for the ranks of one launch, and differ between launches.
const JOB_VARIABLES: &[&str] = &[
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "PMIX_NAMESPACE",
    "OMPI_MCA_ess_base_jobid",
    "PMI_KVSNAME",
    "PALS_APID",
    "TORCHELASTIC_RUN_ID",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub rank: u32,
    pub world_size: Option<u32>,
}

pub fn place() -> Option<Place> {
    let number = |name: &str| env::var(name).ok()?.trim().parse().ok();
    RANK_VARIABLES
        .iter()
        .find_map(|(rank, size)| Some(Place { rank: number(rank)?, world_size: number(size) }))
}

/// `None` where the launcher gives its jobs no name.
pub fn identity() -> Option<String> {
    let values = JOB_VARIABLES.iter().filter_map(|name| env::var(name).ok());
    // `none` is torchrun's default.
    let values: Vec<_> = values.filter(|value| value != "none").collect();
    (!values.is_empty()).then(|| values.join("."))
}

pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}
