//! Collection on AMD: the real collector, loaded by a test double of ROCm.

mod attribution;
mod endings;
mod lookup;
mod machine;
mod replay;
#[path = "../support/mod.rs"]
mod support;
mod tracing;
