//! Questions asked of a capture, answered as typed tables.

pub mod hotspots;
mod kernel_label;
pub mod operators;
mod table;
pub mod units;

pub use kernel_label::{kernel_label, kernel_tag};
pub use table::{Audience, Cell, Column, Kind, Table};
