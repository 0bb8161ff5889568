//! What launchers tell a process about its place in a parallel job.

use std::{env, fs};

/// The variables for the rank, for the world size, and for what is equal on all ranks of a launch
/// and differs between launches.
type Launcher = (&'static str, &'static str, &'static [&'static str]);

/// Inner launchers come first: under `srun torchrun`, Slurm counts nodes. Slurm's step names a
/// launch only where it made the ranks, as `mpirun` starts a step for the other nodes alone.
const LAUNCHERS: &[Launcher] = &[
    ("RANK", "WORLD_SIZE", &["TORCHELASTIC_RUN_ID", "MASTER_PORT"]),
    (
        "OMPI_COMM_WORLD_RANK",
        "OMPI_COMM_WORLD_SIZE",
        &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"],
    ),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", &["PMI_KVSNAME"]),
    ("PMI_RANK", "PMI_SIZE", &["PMI_KVSNAME", "PMI_JOBID"]),
    ("PALS_RANKID", "PALS_NRANKS", &["PALS_APID"]),
    ("SLURM_PROCID", "SLURM_NTASKS", &["SLURM_STEP_ID"]),
    ("PMIX_RANK", "PMIX_JOB_SIZE", &["PMIX_NAMESPACE"]),
    ("MPI_RANKID", "MPI_NRANKS", &[]),
    ("MPI_RANK", "MPI_SIZE", &[]),
];
const BATCH_JOB_VARIABLES: &[&str] = &["SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub rank: u32,
    pub world_size: Option<u32>,
}

pub fn place() -> Option<Place> {
    let (rank, size, _) = launcher()?;
    Some(Place { rank: number(rank)?, world_size: number(size) })
}

fn launcher() -> Option<&'static Launcher> {
    LAUNCHERS.iter().find(|(rank, ..)| number(rank).is_some())
}

fn number(name: &str) -> Option<u32> {
    env::var(name).ok()?.trim().parse().ok()
}

/// `None` where the launcher gives its jobs no name.
pub fn identity() -> Option<String> {
    identity_without("")
}

/// How the [`identity`] of each attempt starts. torchrun can choose a new port for a restart.
pub fn lasting_identity() -> Option<String> {
    identity_without("MASTER_PORT")
}

fn identity_without(variable: &str) -> Option<String> {
    let names = BATCH_JOB_VARIABLES.iter().chain(launcher()?.2).filter(|&&name| name != variable);
    // `none` is torchrun's default.
    let values: Vec<_> =
        names.filter_map(|name| env::var(name).ok()).filter(|value| value != "none").collect();
    (!values.is_empty()).then(|| values.join("."))
}

/// From 2, once the launcher has restarted the job.
pub fn attempt() -> Option<u32> {
    number("TORCHELASTIC_RESTART_COUNT").filter(|&restarts| restarts > 0)?.checked_add(1)
}

pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}
