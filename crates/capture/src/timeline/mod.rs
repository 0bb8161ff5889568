//! A process's events as a viewer draws them, on tracks.

mod event;
mod lanes;

pub use event::{Event, Span};
pub use lanes::{Lanes, Place};
