//! Operator attribution and PC sampling, from recording to the verbs that show them.

mod attribution;
mod disassembly;
mod fixture;
mod globs;
mod hot_spots;
mod products;
mod rocprof_compute;
mod rocprofv3;
mod sampling;
#[path = "../support/mod.rs"]
mod support;
mod tree;
mod workloads;
