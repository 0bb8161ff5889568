//! The files of AMD's `rocprofv3`: CSV sets, JSON and rocpd, and what they have in common with its
//! Perfetto and OTF2 output.
//!
//! These formats need numbers that a capture may lack, so writers expect [`prepare`]d processes.

mod agents;
pub mod kinds;
mod prepare;

pub use agents::{Agent, AgentIndex, Agents};
pub use kinds::Domain;
pub use prepare::prepare;
