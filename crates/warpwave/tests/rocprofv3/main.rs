//! The `rocprofv3` and `rocpd` front ends, against the CUDA doubles, and `export`.

mod closed_pipes;
mod contract;
mod export;
mod flags;
mod job_files;
mod names;
mod newer_files;
mod rocpd;
mod round_trip;
mod saved_files;
mod scene;
#[path = "../support/mod.rs"]
mod support;
mod tracing;
