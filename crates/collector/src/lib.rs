//! The library that is loaded into a profiled program.

pub mod rotation;
