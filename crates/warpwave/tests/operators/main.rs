//! Operator attribution and PC sampling, from recording to the verbs that show them.

mod attribution;
mod disassembly;
mod fixture;
mod flops;
mod flops_of_real_runs;
mod globs;
mod hot_spots;
mod kernel_rules;
mod products;
mod rocprof_compute;
mod rocprofv3;
mod sampling;
#[path = "../support/mod.rs"]
mod support;
mod trace;
mod tree;
mod workloads;
